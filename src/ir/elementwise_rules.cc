#include <algorithm>
#include <cmath>

#include "ir/rule.h"
#include "ir/types.h"

namespace triga::ir {
namespace {

Shapes broadcast_inputs(const Node& node) {
  Shape shape = node.shape();
  for (size_t i = 1; i < node.op.inputs.size(); ++i) shape = broadcast(shape, node.shape(i));
  return {shape};
}

Shapes prelu_rule(const Node& node) {
  const DataType input = node.input(0).type;
  const DataType slopes = node.input(1).type;
  require(slopes == input || (input == DataType::kInt16 && slopes == DataType::kInt8),
          "{} slopes do not suit a {} input", name_of(slopes), name_of(input));
  return broadcast_inputs(node);
}

Shapes equal_inputs(const Node& node) {
  for (size_t i = 1; i < node.op.inputs.size(); ++i) {
    require_shape(node, i, node.shape(), "every input");
  }
  return {node.shape()};
}

/// The condition is a scalar, has the values' shape, or picks whole rows.
Shapes select_rows(const Node& node) {
  const Shape& condition = node.shape(0);
  const Shape& values = node.shape(1);
  if (condition.elements() == 1 && values.elements() == 1 && node.shape(2).elements() == 1) {
    return broadcast_inputs(node);
  }
  require_shape(node, 2, values, "the second value");
  const bool picks_rows = condition.rank() == 1 && values.rank() > 0 && condition[0] == values[0];
  require(condition.rank() == 0 || condition == values || picks_rows,
          "a condition of shape {} does not suit values of shape {}", condition, values);
  return {values};
}

Shapes quantize_rule(const Node& node) {
  require(is_quantized(node.output()), "the output must be quantized, not plain {}",
          name_of(node.output().type));
  const bool is_real = is_float(node.input().type) || is_quantized(node.input());
  require(is_real, "the input must be float or quantized, not plain {}",
          name_of(node.input().type));
  return {node.shape()};
}

Shapes leaky_relu_rule(const Node& node) {
  require(std::isfinite(node.real("alpha")), "alpha must be finite, not {}", node.real("alpha"));
  return {node.shape()};
}

Shapes fake_quant_rule(const Node& node) {
  const int64_t bits = node.integer("num_bits");
  const float min = node.real("min");
  const float max = node.real("max");
  require(bits >= 2 && bits <= 16, "num_bits must be from 2 to 16, not {}", bits);
  require(min < max && std::isfinite(max - min), "the range from {} to {} is not valid", min, max);
  return {node.shape()};
}

Shapes bucketize_rule(const Node& node) {
  const auto boundaries = node.op.attributes.reals("boundaries");
  require(std::is_sorted(boundaries.begin(), boundaries.end()), "the boundaries must be sorted");
  return {node.shape()};
}

}  // namespace

std::span<const Rule> elementwise_rules() {
  using enum OpKind;
  static constexpr Rule kRules[] = {
      {kAbs, "T -> T", same_shape},
      {kBucketize, "X -> I", bucketize_rule},
      {kCast, "X -> X", same_shape},
      {kCeil, "T -> T", same_shape},
      {kComplexAbs, "X -> X", same_shape},
      {kCos, "Tq -> Tq", same_shape},
      {kDequantize, "Xw -> Xw", same_shape},
      {kElu, "Tq -> Tq", same_shape},
      {kErf, "T -> T", same_shape},
      {kExp, "Tq -> Tq", same_shape},
      {kFakeQuant, "F -> F", fake_quant_rule},
      {kFloor, "T -> T", same_shape},
      {kGelu, "Tq -> Tq", same_shape},
      {kHardSwish, "Tq -> Tq", same_shape},
      {kImag, "X -> X", same_shape},
      {kLeakyRelu, "Tq -> Tq", leaky_relu_rule},
      {kLog, "Tq -> Tq", same_shape},
      {kLogicalNot, "B -> B", same_shape},
      {kLogistic, "Tq -> Tq", same_shape},
      {kNeg, "T -> T", same_shape},
      {kQuantize, "Xw -> Xw", quantize_rule},
      {kReal, "X -> X", same_shape},
      {kRelu, "Tq -> Tq", same_shape},
      {kRelu0To1, "Tq -> Tq", same_shape},
      {kRelu6, "Tq -> Tq", same_shape},
      {kReluN1To1, "Tq -> Tq", same_shape},
      {kRound, "T -> T", same_shape},
      {kRsqrt, "Tq -> Tq", same_shape},
      {kSign, "T -> T", same_shape},
      {kSin, "Tq -> Tq", same_shape},
      {kSqrt, "Tq -> Tq", same_shape},
      {kSquare, "Tq -> Tq", same_shape},
      {kTanh, "Tq -> Tq", same_shape},

      {kAdd, "Tq Tq -> Tq", broadcast_inputs},
      {kAtan2, "T T -> T", broadcast_inputs},
      {kBitwiseXor, "T T -> T", broadcast_inputs},
      {kDiv, "Tq Tq -> Tq", broadcast_inputs},
      {kFloorDiv, "T T -> T", broadcast_inputs},
      {kFloorMod, "T T -> T", broadcast_inputs},
      {kLogicalAnd, "B B -> B", broadcast_inputs},
      {kLogicalOr, "B B -> B", broadcast_inputs},
      {kMaximum, "T T -> T", broadcast_inputs},
      {kMinimum, "T T -> T", broadcast_inputs},
      {kMul, "Tq Tq -> Tq", broadcast_inputs},
      {kPow, "T T -> T", broadcast_inputs},
      {kPrelu, "Tq Xq -> Tq", prelu_rule},
      {kRightShift, "T T -> T", broadcast_inputs},
      {kSquaredDifference, "Tq Tq -> Tq", broadcast_inputs},
      {kSub, "Tq Tq -> Tq", broadcast_inputs},

      {kEqual, "T T -> B", broadcast_inputs},
      {kGreater, "T T -> B", broadcast_inputs},
      {kGreaterEqual, "T T -> B", broadcast_inputs},
      {kLess, "T T -> B", broadcast_inputs},
      {kLessEqual, "T T -> B", broadcast_inputs},
      {kNotEqual, "T T -> B", broadcast_inputs},

      {kAddN, "T+ -> T", equal_inputs},
      {kSelect, "B T T -> T", select_rows},
      {kSelectV2, "B T T -> T", broadcast_inputs},
  };
  return kRules;
}

}  // namespace triga::ir
