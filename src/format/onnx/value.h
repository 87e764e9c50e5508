#pragma once

#include <optional>
#include <vector>

#include "format/onnx/options.h"
#include "ir/graph.h"

// The expressions that lowerings are written in. Each function emits operators of the IR, unless
// there is nothing to do, and throws for operands that do not suit it. Axes may be negative.
namespace triga::format::onnx {

class Builder;

/// A tensor of known shape in the graph that is being built, or none.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, ir::TensorId id) : builder_(&builder), id_(id) {}

  explicit operator bool() const { return id_ != ir::kNoTensor; }
  Builder& builder() const { return *builder_; }
  ir::TensorId id() const { return id_; }
  /// Valid until the next tensor is added.
  const ir::Tensor& tensor() const;

  DataType type() const { return tensor().type; }
  bool is_float() const;
  bool is_constant() const { return tensor().is_constant(); }
  int rank() const { return tensor().shape.rank(); }
  Dims dims() const { return dims(0, rank()); }
  Dims dims(int first, int last) const;
  /// Counted from the outermost.
  int axis(int64_t listed) const;
  int64_t dim(int64_t listed) const { return tensor().shape[axis(listed)]; }
  int64_t size() const { return tensor().shape.elements(); }
  /// The product of the dimensions in [first, last).
  int64_t size(int first, int last) const { return tensor().shape.elements(first, last); }

 private:
  Builder* builder_ = nullptr;
  ir::TensorId id_ = ir::kNoTensor;
};

Dims joined(Dims outer, const Dims& inner);
/// first, first + 1, ... last - 1.
Dims range(int64_t first, int64_t last);
void require_rank(Value x, int rank, std::string_view what);
void require_min_rank(Value x, int rank, std::string_view what);

// The contents of constants.
Dims integers_in(Value constant);
/// The same, where each must fit in an int32.
Dims sizes_in(Value constant);
std::vector<double> reals_in(Value constant);
/// Throws unless it has one element.
double real_in(Value constant);
/// Nothing unless `x` is a constant of one element.
std::optional<double> number_in(Value x);

/// An operator whose output has the type and quantization of its first input.
Value apply(ir::OpKind kind, const std::vector<Value>& inputs, ir::Attributes attributes = {});

Value cast(Value x, DataType type);
/// The same stored values under other scales, or under none.
Value with_quantization(Value x, const ir::Quantization& quantization);
/// `x` without scales, and in float32 if it is a 16-bit float. Such floats are rounded only where
/// the model casts to them or they leave the graph.
Value computable(Value x);
/// The float32 tensor that a lowering rounded to give `x`, or else `x`.
Value unrounded(Value x);

/// An elementwise operator on any type of number. Comparisons give bool.
Value binary(ir::OpKind kind, Value a, Value b);
Value binary(ir::OpKind kind, Value a, double b);
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
Value operator+(Value a, double b);
Value operator-(Value a, double b);
Value operator*(Value a, double b);
Value operator/(Value a, double b);
Value operator-(double a, Value b);
Value operator/(double a, Value b);
Value clamp(Value x, double least, double most);
Value where(Value condition, Value a, Value b);
Value where(Value condition, Value a, double b);
/// MEAN, SUM or a REDUCE operator.
Value reduce(ir::OpKind kind, Value x, const Dims& axes, bool keeps_dims = true);

Value reshape(Value x, const Dims& dims);
Value unsqueeze(Value x, int64_t axis);
/// A vector, shaped to broadcast along one axis of a tensor of this rank.
Value along(Value vector, int axis, int rank);
Value transpose(Value x, const Dims& order);
Value move_axis(Value x, int64_t from, int64_t to);
Value broadcast_to(Value x, const Dims& dims);
Value concat(const std::vector<Value>& parts, int64_t axis);
std::vector<Value> split(Value x, int64_t axis, const Dims& sizes);
/// `count` elements along one axis.
Value slice(Value x, int64_t axis, int64_t begin, int64_t count, int64_t step = 1);
/// Pads with zeros, or with the one element of `fill`.
Value pad(Value x, const Dims& before, const Dims& after, Value fill = {});
/// The indices must not be negative.
Value gather(Value x, Value indices, int64_t axis);
/// Each index along the axis `times` times in a row.
Value repeat(Value x, int64_t axis, int64_t times);

}  // namespace triga::format::onnx
