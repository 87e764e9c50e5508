#include "passes/canonical/operators.h"

#include <algorithm>
#include <cmath>

#include "ir/parameters.h"

namespace triga::passes {
namespace {

/// Exporters reshape and broadcast a number once or twice. The bound keeps the passes linear.
constexpr int kMostStepsToAConstant = 4;

const ir::Op* if_values_are_kept(const Editor& editor, const ir::Op* op) {
  const ir::Graph& graph = editor.graph();
  const bool keeps = op != nullptr && can_be_moved(graph.input(*op)) &&
                     graph.input(*op).quantization == graph.output(*op).quantization;
  return keeps ? op : nullptr;
}

}  // namespace

bool is_elementwise(ir::OpKind kind) {
  using enum ir::OpKind;
  static constexpr ir::OpKind kKinds[] = {kAbs,
                                          kAdd,
                                          kAtan2,
                                          kCast,
                                          kCeil,
                                          kCos,
                                          kDequantize,
                                          kDiv,
                                          kElu,
                                          kEqual,
                                          kErf,
                                          kExp,
                                          kFloor,
                                          kFloorDiv,
                                          kFloorMod,
                                          kGelu,
                                          kGreater,
                                          kGreaterEqual,
                                          kHardSwish,
                                          kLeakyRelu,
                                          kLess,
                                          kLessEqual,
                                          kLog,
                                          kLogicalAnd,
                                          kLogicalNot,
                                          kLogicalOr,
                                          kLogistic,
                                          kMaximum,
                                          kMinimum,
                                          kMul,
                                          kNeg,
                                          kNotEqual,
                                          kPow,
                                          kPrelu,
                                          kQuantize,
                                          kRelu,
                                          kRelu0To1,
                                          kRelu6,
                                          kReluN1To1,
                                          kRound,
                                          kRsqrt,
                                          kSelectV2,
                                          kSign,
                                          kSin,
                                          kSqrt,
                                          kSquare,
                                          kSquaredDifference,
                                          kSub,
                                          kTanh};
  return std::find(std::begin(kKinds), std::end(kKinds), kind) != std::end(kKinds);
}

bool is_reduction(ir::OpKind kind) {
  using enum ir::OpKind;
  return kind == kMean || kind == kSum || kind == kReduceMax || kind == kReduceMin ||
         kind == kReduceProd || kind == kReduceAny || kind == kReduceAll;
}

bool is_reshape(ir::OpKind kind) {
  using enum ir::OpKind;
  return kind == kReshape || kind == kSqueeze || kind == kExpandDims;
}

std::pair<size_t, size_t> data_inputs(const ir::Graph& graph, const ir::Op& op) {
  using enum ir::OpKind;
  if (is_elementwise(op.kind) || op.kind == kConcatenation) return {0, op.inputs.size()};
  if (is_reduction(op.kind)) return {0, op.attributes.flag("keep_dims") ? 1 : 0};
  switch (op.kind) {
    case kMirrorPad:
    case kPad:
    case kPadv2:
    case kSlice:
    case kSplitV: return {0, 1};
    case kSplit: return {1, 2};
    case kStridedSlice: {
      const ir::Slice slice = ir::slice_of(graph, op);
      const bool is_forward = *std::min_element(slice.step.begin(), slice.step.end()) >= 0;
      return {0, is_forward && slice.count == graph.output(op).shape ? 1 : 0};
    }
    default: return {0, 0};
  }
}

bool can_be_moved(const ir::Tensor& tensor) {
  return bits_of(tensor.type) >= 8 && tensor.type != DataType::kOpaque &&
         tensor.type != DataType::kResource && tensor.quantization.scales.size() <= 1 &&
         tensor.quantization.block_size == 0;
}

bool can_be_moved(const ir::Graph& graph, const ir::Op& op) {
  const auto can = [&](ir::TensorId id) {
    return id == ir::kNoTensor || can_be_moved(graph.tensors[id]);
  };
  return std::all_of(op.inputs.begin(), op.inputs.end(), can) &&
         std::all_of(op.outputs.begin(), op.outputs.end(), can);
}

bool is_plain_float(const ir::Graph& graph, const ir::Op& op) {
  return graph.output(op).type == DataType::kFloat32 &&
         ir::fused_activation(op) == ir::Activation::kNone;
}

const ir::Op* reshape_behind(const Editor& editor, ir::TensorId tensor) {
  const ir::OpId id = editor.writer(tensor);
  if (id == ir::kNoOp || !is_reshape(editor.op(id).kind)) return nullptr;
  return if_values_are_kept(editor, &editor.op(id));
}

const ir::Op* transpose_behind(const Editor& editor, ir::TensorId tensor) {
  return if_values_are_kept(editor, editor.written_by(tensor, ir::OpKind::kTranspose));
}

std::optional<float> uniform_value(const Editor& editor, ir::TensorId tensor) {
  using enum ir::OpKind;
  if (editor.tensor(tensor).type != DataType::kFloat32) return {};
  for (int step = 0; !editor.tensor(tensor).is_constant(); ++step) {
    const ir::OpId id = editor.writer(tensor);
    if (id == ir::kNoOp || step == kMostStepsToAConstant) return {};
    const ir::Op& op = editor.op(id);
    if (op.kind != kFill && op.kind != kBroadcastTo && op.kind != kTile && !is_reshape(op.kind)) {
      return {};
    }
    tensor = op.inputs[op.kind == kFill ? 1 : 0];
  }
  const Bytes bytes = editor.tensor(tensor).constant.pin();
  const std::span<const float> values = bytes.as<float>();
  const auto is_first = [&](float value) { return value == values[0]; };
  if (!std::all_of(values.begin(), values.end(), is_first)) return {};
  return values[0];
}

std::optional<Scaling> scaling_of(const Editor& editor, const ir::Op& op) {
  const ir::Graph& graph = editor.graph();
  const bool divides = op.kind == ir::OpKind::kDiv;
  if ((!divides && op.kind != ir::OpKind::kMul) || !is_plain_float(graph, op)) return {};
  for (int side = 0; side < (divides ? 1 : 2); ++side) {
    if (graph.input(op, side).shape.elements() != graph.output(op).shape.elements()) continue;
    const std::optional<float> number = uniform_value(editor, op.inputs[1 - side]);
    if (!number || !std::isnormal(*number) || *number < 0) continue;
    return Scaling{op.inputs[side], divides ? 1 / *number : *number};
  }
  return {};
}

Order order_of(const ir::Graph& graph, const ir::Op& transpose) {
  Order order = ir::integers_of(graph.input(transpose, 1));
  for (int64_t& axis : order) axis += axis < 0 ? std::ssize(order) : 0;
  return order;
}

Order inverse(const Order& order) {
  Order result(order.size());
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) result[order[axis]] = axis;
  return result;
}

Order composed(const Order& first, const Order& second) {
  Order result = second;
  for (int64_t& axis : result) axis = first[axis];
  return result;
}

bool moves_data(const ir::Shape& shape, const Order& order) {
  Order moved = order;
  std::erase_if(moved, [&](int64_t axis) { return shape[static_cast<int>(axis)] == 1; });
  return !std::is_sorted(moved.begin(), moved.end());
}

bool swaps_last_two(const Order& order) {
  const int64_t rank = std::ssize(order);
  return rank >= 2 && order[rank - 2] == rank - 1 && order[rank - 1] == rank - 2 &&
         std::is_sorted(order.begin(), order.end() - 2);
}

ir::Shape with_rank(const ir::Shape& shape, int rank) {
  ir::Shape result;
  for (int axis = shape.rank(); axis < rank; ++axis) result.push_back(1);
  for (const int dim : shape) result.push_back(dim);
  return result;
}

}  // namespace triga::passes
