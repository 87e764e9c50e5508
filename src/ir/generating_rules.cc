#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/rule.h"

namespace triga::ir {
namespace {

Shapes shape_rule(const Node& node) { return {{node.shape().rank()}}; }

Shapes scalar_rule(const Node& /*node*/) { return {Shape()}; }

Shapes fill_rule(const Node& node) {
  require_rank(node, 0, 1, "the dimensions");
  require_elements(node, 1, 1, "the value");
  return {Shape(node.values(0))};
}

Shapes broadcast_args_rule(const Node& node) {
  return {
      {std::max(require_rank(node, 0, 1, "a shape")[0], require_rank(node, 1, 1, "a shape")[0])}};
}

/// Long double holds every int64 on the processors that Triga runs on.
long double range_operand(const Node& node, size_t index) {
  require_elements(node, index, 1, "start, limit and delta");
  if (node.input().type != DataType::kFloat32) return node.values(index).front();
  const Bytes bytes = node.input(index).constant.pin();
  return bytes.as<float>().front();
}

Shapes range_rule(const Node& node) {
  const long double start = range_operand(node, 0);
  const long double limit = range_operand(node, 1);
  const long double delta = range_operand(node, 2);
  require(delta != 0, "delta must not be 0");
  long double steps = (limit - start) / delta;
  // In float, as LiteRT has it: the rounding decides whether the last value is in.
  if (node.input().type == DataType::kFloat32) {
    steps = (static_cast<float>(limit) - static_cast<float>(start)) / static_cast<float>(delta);
  }
  require(steps >= 0 && steps <= std::numeric_limits<int>::max(),
          "{} cannot be reached from {} in steps of {}", static_cast<double>(limit),
          static_cast<double>(start), static_cast<double>(delta));
  return {{static_cast<int64_t>(std::ceil(steps))}};
}

Shapes one_hot_rule(const Node& node) {
  const Shape& indices = node.shape();
  const int axis = require_axis(node.integer("axis"), indices.rank() + 1);
  require_elements(node, 2, 1, "the on value");
  require_elements(node, 3, 1, "the off value");
  const Shape outer =
      concatenated(part_of(indices, 0, axis), {require_scalar(node, 1, "the depth")});
  return {concatenated(outer, part_of(indices, axis, indices.rank()))};
}

Shapes matrix_diag_rule(const Node& node) {
  const Shape& diagonal = require_min_rank(node, 0, 1, "the diagonal");
  return {concatenated(diagonal, {diagonal.back()})};
}

Shapes set_diag_rule(const Node& node) {
  const Shape& input = require_min_rank(node, 0, 2, "the input");
  const int length = std::min(input[input.rank() - 2], input.back());
  require_shape(node, 1, concatenated(part_of(input, 0, input.rank() - 2), {length}),
                "the diagonal");
  return {input};
}

Shapes band_part_rule(const Node& node) {
  require_elements(node, 1, 1, "the number of lower diagonals");
  require_elements(node, 2, 1, "the number of upper diagonals");
  return {require_min_rank(node, 0, 2, "the input")};
}

/// Whether a random operator has the two inputs that passes::add_random_states appends.
template <size_t kOwnInputs>
bool has_random_state(const Op& op) {
  return op.inputs.size() == kOwnInputs + 2;
}

void require_random_state(const Node& node) {
  const size_t last = node.op.inputs.size() - 1;
  const Tensor& seeds = node.input(last - 1);
  const Tensor& drawn = node.input(last);
  require(seeds.type == DataType::kInt64 && seeds.shape == Shape{2} && seeds.is_constant() &&
              drawn.type == DataType::kInt64 && drawn.shape.rank() == 0 && drawn.is_variable,
          "takes {} inputs, not {}", last - 1, last + 1);
}

Shapes random_rule(const Node& node) {
  require_random_state(node);
  require_rank(node, 0, 1, "the shape");
  return {Shape(node.values(0))};
}

Shapes multinomial_rule(const Node& node) {
  require_random_state(node);
  const Shape& logits = require_rank(node, 0, 2, "the logits");
  require(logits[1] > 0, "logits of shape {} have no classes", logits);
  return {{logits[0], require_scalar(node, 1, "the number of samples")}};
}

}  // namespace

std::span<const Rule> generating_rules() {
  using enum OpKind;
  static constexpr Rule kRules[] = {
      {kBroadcastArgs, "I I -> I", broadcast_args_rule},
      {kFill, "I! T -> T", fill_rule},
      {kMatrixBandPart, "T I I -> T", band_part_rule},
      {kMatrixDiag, "T -> T", matrix_diag_rule},
      {kMatrixSetDiag, "T T -> T", set_diag_rule},
      {kMultinomial, "X I! X X -> I", multinomial_rule, has_random_state<2>},
      {kOneHot, "I I! T T -> T", one_hot_rule},
      {kRandomStandardNormal, "I! X X -> X", random_rule, has_random_state<1>},
      {kRandomUniform, "I! X X -> X", random_rule, has_random_state<1>},
      {kRange, "T! T! T! -> T", range_rule},
      {kRank, "X -> I", scalar_rule},
      {kShape, "X -> I", shape_rule},
      {kZerosLike, "T -> T", same_shape},
  };
  return kRules;
}

}  // namespace triga::ir
