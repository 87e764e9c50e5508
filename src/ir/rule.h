#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/node.h"

// What the rules of the operator families are written with. The rest of Triga uses ir/rules.h.
namespace triga::ir {

using Shapes = std::vector<Shape>;

struct Rule {
  OpKind kind;
  /// The operands, one word each, with "->" before the outputs. A word starts with a type:
  ///
  ///   T  the same in every T     I  int16, int32 or int64     B  bool
  ///   X  any                     F  float32
  ///
  /// and goes on with any of these marks:
  ///
  ///   ?  may be left out         q  if 16-bit or less, has one scale and zero point, unless
  ///   +  one or more                all the q and w operands are plain
  ///   !  a shape operand         w  the same, with scales: one, per channel or per block
  std::string_view operands;
  /// Makes the remaining checks and gives each output's shape. It runs once `operands` holds, all
  /// input shapes are known and all shape operands are constant.
  Shapes (*infer)(const Node&);
  /// Set where a kind has several forms: the first rule that applies is used.
  bool (*applies)(const Op&) = nullptr;
};

std::span<const Rule> detection_rules();
std::span<const Rule> elementwise_rules();
std::span<const Rule> generating_rules();
std::span<const Rule> indexing_rules();
std::span<const Rule> joining_rules();
std::span<const Rule> normalization_rules();
std::span<const Rule> product_rules();
std::span<const Rule> recurrent_rules();
std::span<const Rule> reduction_rules();
std::span<const Rule> reshaping_rules();
std::span<const Rule> slicing_rules();
std::span<const Rule> stablehlo_rules();
std::span<const Rule> window_rules();

/// Refuses the model unless `holds`.
template <typename... Args>
void require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw_error(ErrorCode::kInvalidModel, format, fmt::make_format_args(args...));
}

// In the checks below, `what` names the operand or value in the message: "the filter".

/// Both return the shape of input `index`.
const Shape& require_rank(const Node& node, size_t index, int rank, std::string_view what);
const Shape& require_min_rank(const Node& node, size_t index, int rank, std::string_view what);

/// These two pass if the input is left out.
void require_shape(const Node& node, size_t index, const Shape& shape, std::string_view what);
void require_elements(const Node& node, size_t index, int64_t count, std::string_view what);

/// Checks that a stride, dilation, window or block size is positive, and small enough that
/// arithmetic on it cannot overflow.
int require_step(int64_t value, std::string_view what);

/// The `count` values of a shape operand, each within int32.
std::vector<int64_t> require_values(const Node& node, size_t index, int64_t count,
                                    std::string_view what);
int require_scalar(const Node& node, size_t index, std::string_view what);

/// Counts a negative axis from the end.
int require_axis(int64_t axis, int rank);

/// Checks the types, quantization and bias of a convolution or matrix product.
struct WeightedOperands {
  size_t input = 0;
  size_t weights = 1;
  size_t bias = 2;
  /// The axis of the weights that holds the output channels.
  int channel_axis = 0;
};
void require_weighted(const Node& node, const WeightedOperands& operands);

/// NumPy's broadcasting.
Shape broadcast(const Shape& left, const Shape& right);

/// The dimensions in [first, last).
Shape part_of(const Shape& shape, int first, int last);
Shape concatenated(Shape outer, const Shape& inner);
/// `shape` with one dimension replaced.
Shape with_dim(const Shape& shape, int axis, int64_t dim);

/// The rule of every operator whose output is shaped like its first input.
Shapes same_shape(const Node& node);

}  // namespace triga::ir
