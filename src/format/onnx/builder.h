#pragma once

#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "format/onnx/node.h"
#include "format/onnx/value.h"
#include "ir/rule.h"

namespace triga::format::onnx {

using ir::OpKind;
using ir::require;

/// The lowering of one node, for one set of shapes.
class Builder {
 public:
  Builder(ir::Emitter& emitter, const ir::Op& op, const ImportedNode& node);

  const ir::Op& op() const { return op_; }
  const ImportedNode& node() const { return node_; }
  const Options& options() const { return node_.options; }
  int64_t opset() const { return node_.opset; }

  size_t input_count() const { return op_.inputs.size(); }
  bool has(size_t index) const { return op_.has_input(index); }
  /// An input to compute with: see `computable`. Throws if it is left out.
  Value input(size_t index = 0) { return computable(stored(index)); }
  Value optional(size_t index) { return has(index) ? input(index) : Value(); }
  /// An input as it is, which may be a 16-bit float, or carry the scale that it was quantized with.
  Value stored(size_t index = 0);
  /// A list that later opsets take as an input, and earlier ones as an attribute.
  Dims list(size_t index, std::string_view attribute);

  /// Counting those that are left out.
  int output_count() const;
  bool wants(int position) const;
  /// Of the first output that is not left out.
  DataType output_type() const { return emitter_.graph().output(op_).type; }

  Value value(ir::TensorId id) { return id == ir::kNoTensor ? Value() : Value(*this, id); }
  Value add(ir::Tensor tensor);
  Value constant(DataType type, const Dims& shape, std::span<const double> values);
  Value scalar(DataType type, double value) { return constant(type, {}, {&value, 1}); }
  /// An int64 constant; a vector, unless it is given a shape.
  Value integers(const Dims& values, const std::optional<Dims>& shape = {});
  Value integer(int64_t value) { return integers({value}, Dims()); }
  /// 0, 1, ... count - 1, in int64.
  Value iota(int64_t count);
  Value filled(DataType type, const Dims& shape, double value);
  /// Throws unless a table of this shape, of 8-byte elements, is within the limits. Gives its size.
  int64_t check_table(const Dims& shape) const;

  /// Adds an operator with one output. `like` gives it the origins of an operator that it replaces.
  Value emit(OpKind kind, const std::vector<Value>& inputs, ir::Attributes attributes,
             DataType type, ir::Quantization quantization = {}, const ir::Op* like = nullptr);
  std::vector<Value> emit_several(OpKind kind, const std::vector<Value>& inputs,
                                  ir::Attributes attributes, const std::vector<DataType>& types);
  /// The constant that `make` derives from `sources`, which is made once for all shapes. `key`
  /// tells apart those that have the same sources.
  Value derive(const std::vector<Value>& sources, const ir::Quantization& key,
               FunctionRef<ir::Tensor()> make);

  ir::Emitter& emitter() const { return emitter_; }

 private:
  Value remembered(DerivedConstants::Recipe recipe, FunctionRef<Value()> make,
                   FunctionRef<Value(ir::Tensor)> recall);

  ir::Emitter& emitter_;
  const ir::Op& op_;
  const ImportedNode& node_;
  size_t derived_ = 0;
};

/// The node that gave `value`, if it is of this type; else null.
const ir::Op* source_of(Value value, std::string_view type);
/// The operator that writes `value`, if it is of this kind; else null.
const ir::Op* writer_of(Value value, OpKind kind);

}  // namespace triga::format::onnx
