#include "backend/gpu/fusion.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "ir/parameters.h"
#include "ir/topology.h"

namespace triga::gpu {
namespace {

using ir::OpId;
using ir::OpKind;
using ir::TensorId;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// One or two operators that amount to a function of one tensor.
struct CurveMatch {
  Curve curve = kCurveNone;
  Clamp shape{};
  TensorId slopes = ir::kNoTensor;
  TensorId input = ir::kNoTensor;
  std::vector<OpId> ops;
};

CurveMatch curve_of(const ir::Op& op) {
  switch (op.kind) {
    case OpKind::kRelu: return {kCurveClamp, {0, kInfinity}};
    case OpKind::kRelu6: return {kCurveClamp, {0, 6}};
    case OpKind::kRelu0To1: return {kCurveClamp, {0, 1}};
    case OpKind::kReluN1To1: return {kCurveClamp, {-1, 1}};
    case OpKind::kLeakyRelu: return {kCurveLeaky, {op.attributes.real("alpha")}};
    case OpKind::kLogistic: return {kCurveLogistic};
    case OpKind::kHardSwish: return {kCurveHardSwish};
    case OpKind::kTanh: return {kCurveTanh};
    case OpKind::kGelu: return {op.attributes.flag("approximate") ? kCurveGeluTanh : kCurveGelu};
    case OpKind::kElu: return {kCurveElu};
    case OpKind::kAbs: return {kCurveAbs};
    case OpKind::kNeg: return {kCurveNegate};
    case OpKind::kSquare: return {kCurveSquare};
    case OpKind::kSqrt: return {kCurveSqrt};
    case OpKind::kRsqrt: return {kCurveRsqrt};
    case OpKind::kExp: return {kCurveExp};
    case OpKind::kLog: return {kCurveLog};
    case OpKind::kSin: return {kCurveSin};
    case OpKind::kCos: return {kCurveCos};
    case OpKind::kFloor: return {kCurveFloor};
    case OpKind::kCeil: return {kCurveCeil};
    default: return {};
  }
}

/// Where a layer has its bias among its inputs; 0 for any other operator.
int bias_position(OpKind kind) {
  switch (kind) {
    case OpKind::kConv2D:
    case OpKind::kDepthwiseConv2D:
    case OpKind::kFullyConnected: return 2;
    case OpKind::kTransposeConv: return 3;
    default: return 0;
  }
}

Clamp clamp_after(const ir::Op& op) {
  const ir::Range<float> range = ir::clamp_of(ir::fused_activation(op));
  return {range.min, range.max};
}

bool has_activation(const ir::Op& op) { return ir::fused_activation(op) != ir::Activation::kNone; }

bool is_per_channel(const ir::Shape& operand, const ir::Shape& result) {
  return operand.elements() == operand.back() && operand.back() == result.back();
}

/// Searches backwards from one operator. Each `match` method gives the fusions of its pattern.
class Matcher {
 public:
  Matcher(const ir::Graph& graph, const Producer& producer) : graph_(graph), producer_(producer) {}

  std::vector<Fusion> match(OpId last) const {
    std::vector<Fusion> found = match_body(last);
    for (const CurveMatch& curve : match_curves(last)) {
      // On its own, PRELU is a binary operator.
      if (curve.curve != kCurveSlopes) found.push_back(curved({.source = curve.input}, curve));
      const OpId before = producer_(curve.input);
      const bool layers_have_it = curve.curve <= kCurveElu;
      if (before == ir::kNoOp || !layers_have_it) continue;
      for (Fusion& body : match_body(before)) {
        if (is_open(body)) found.push_back(curved(std::move(body), curve));
      }
    }
    match_scaled_softmax(last, found);
    match_normalization(last, found);
    return found;
  }

 private:
  const ir::Shape& shape(TensorId tensor) const { return graph_.tensors[tensor].shape; }

  /// The operator that writes `tensor`, if it is of that kind and has no activation.
  OpId made_by(TensorId tensor, OpKind kind) const {
    const OpId id = producer_(tensor);
    const bool fits =
        id != ir::kNoOp && graph_.ops[id].kind == kind && !has_activation(graph_.ops[id]);
    return fits ? id : ir::kNoOp;
  }

  std::optional<float> scalar(TensorId id) const {
    const ir::Tensor& tensor = graph_.tensors[id];
    if (!tensor.is_constant() || tensor.type != DataType::kFloat32 ||
        tensor.shape.elements() != 1) {
      return std::nullopt;
    }
    const Bytes bytes = tensor.constant.pin();
    return bytes.as<float>()[0];
  }

  static bool is_open(const Fusion& fusion) {
    return fusion.head != nullptr && takes_epilogue(fusion.head->kind) &&
           fusion.epilogue.curve == kCurveNone;
  }

  static Fusion curved(Fusion fusion, const CurveMatch& curve) {
    fusion.ops.insert(fusion.ops.end(), curve.ops.begin(), curve.ops.end());
    fusion.epilogue.curve = curve.curve;
    fusion.epilogue.shape = curve.shape;
    fusion.slopes = curve.slopes;
    return fusion;
  }

  std::vector<CurveMatch> match_curves(OpId id) const {
    const ir::Op& op = graph_.ops[id];
    if (const CurveMatch unary = curve_of(op); unary.curve != kCurveNone) {
      return {{unary.curve, unary.shape, ir::kNoTensor, op.inputs[0], {id}}};
    }
    if (op.kind == OpKind::kPrelu && graph_.input(op, 1).is_constant() &&
        is_per_channel(shape(op.inputs[1]), shape(op.inputs[0]))) {
      return {{kCurveSlopes, {}, op.inputs[1], op.inputs[0], {id}}};
    }
    for (int side = 0; op.kind == OpKind::kMul && !has_activation(op) && side < 2; ++side) {
      const OpId gate = made_by(op.inputs[side], OpKind::kLogistic);
      if (gate != ir::kNoOp && graph_.ops[gate].inputs[0] == op.inputs[1 - side]) {
        return {{kCurveSwish, {}, ir::kNoTensor, op.inputs[1 - side], {gate, id}}};
      }
    }
    return {};
  }

  /// The operator alone, and with the padding before it.
  std::vector<Fusion> match_head(OpId id) const {
    const ir::Op& op = graph_.ops[id];
    if (is_curve(op)) return {};
    Fusion alone{.ops = {id}, .head = &op};
    alone.epilogue.clamp = clamp_after(op);
    if (ir::fused_activation(op) == ir::Activation::kTanh) alone.epilogue.curve = kCurveTanh;
    if (const int bias = bias_position(op.kind); bias != 0 && op.has_input(bias)) {
      alone.bias = op.inputs[bias];
      alone.epilogue.has_bias = 1;
    }
    std::vector<Fusion> found = {alone};
    if (op.kind != OpKind::kConv2D && op.kind != OpKind::kDepthwiseConv2D) return found;

    const OpId pad = made_by(op.inputs[0], OpKind::kPad);
    if (pad == ir::kNoOp || op.inputs[1] == op.inputs[0]) return found;
    const ir::Shape& inner = graph_.input(graph_.ops[pad]).shape;
    if (inner[0] == shape(op.inputs[0])[0] && inner[3] == shape(op.inputs[0])[3]) {
      alone.ops.push_back(pad);
      alone.pad = &graph_.ops[pad];
      found.push_back(std::move(alone));
    }
    return found;
  }

  /// A head, and if `id` is an ADD, also the heads that it adds a tensor to.
  std::vector<Fusion> match_body(OpId id) const {
    std::vector<Fusion> found = match_head(id);
    const ir::Op& add = graph_.ops[id];
    for (int side = 0; add.kind == OpKind::kAdd && side < 2; ++side) {
      const TensorId main = add.inputs[side];
      const TensorId other = add.inputs[1 - side];
      const OpId head = producer_(main);
      const bool per_element = shape(other).elements() == shape(main).elements();
      if (head == ir::kNoOp || main == other || shape(main) != shape(add.outputs[0]) ||
          !(per_element || is_per_channel(shape(other), shape(main)))) {
        continue;
      }
      for (Fusion& fusion : match_head(head)) {
        if (!is_open(fusion) || (fusion.pad != nullptr && fusion.pad->outputs[0] == other))
          continue;
        fusion.ops.push_back(id);
        fusion.addend = other;
        fusion.epilogue.addend = per_element ? kAddendPerElement : kAddendPerChannel;
        fusion.epilogue.sum_clamp = clamp_after(add);
        if (ir::fused_activation(add) == ir::Activation::kTanh) fusion.epilogue.curve = kCurveTanh;
        found.push_back(std::move(fusion));
      }
    }
    return found;
  }

  /// For an operator with a scalar constant on either side: the other operand, and the scalar.
  std::optional<std::pair<TensorId, float>> with_scalar(OpId id) const {
    for (int side = 0; id != ir::kNoOp && side < 2; ++side) {
      if (const std::optional<float> value = scalar(graph_.ops[id].inputs[side])) {
        return std::pair(graph_.ops[id].inputs[1 - side], *value);
      }
    }
    return std::nullopt;
  }

  /// SOFTMAX(x * scale), as in attention.
  void match_scaled_softmax(OpId last, std::vector<Fusion>& found) const {
    const ir::Op& softmax = graph_.ops[last];
    if (softmax.kind != OpKind::kSoftmax) return;
    const OpId multiply = made_by(softmax.inputs[0], OpKind::kMul);
    const auto scaled = with_scalar(multiply);
    if (!scaled || !(scaled->second > 0 && scaled->second < kInfinity)) return;
    const float beta = softmax.attributes.real("beta") * scaled->second;
    found.push_back(
        {.ops = {multiply, last}, .rows = {{kRowSoftmax, beta}}, .source = scaled->first});
  }

  /// The MEAN over the last axis alone that writes `tensor`.
  OpId row_mean(TensorId tensor) const {
    const OpId id = made_by(tensor, OpKind::kMean);
    if (id == ir::kNoOp) return id;
    const int rank = graph_.input(graph_.ops[id]).shape.rank();
    const bool fits = rank > 0 && shape(tensor).rank() == rank &&
                      ir::reduced_axes(graph_, graph_.ops[id]) == 1U << (rank - 1);
    return fits ? id : ir::kNoOp;
  }

  /// The operator that squares `centred`, the output of `subtract`, into `tensor`.
  OpId square_of(TensorId tensor, const ir::Op& subtract) const {
    const OpId id = producer_(tensor);
    if (id == ir::kNoOp || has_activation(graph_.ops[id])) return ir::kNoOp;
    const ir::Op& op = graph_.ops[id];
    const TensorId centred = subtract.outputs[0];
    const bool fits = (op.kind == OpKind::kMul && op.inputs == std::vector{centred, centred}) ||
                      (op.kind == OpKind::kSquare && op.inputs[0] == centred) ||
                      (op.kind == OpKind::kSquaredDifference && op.inputs == subtract.inputs);
    return fits ? id : ir::kNoOp;
  }

  /// (x - MEAN(x)) * RSQRT(MEAN((x - MEAN(x))^2) + epsilon)
  void match_normalization(OpId last, std::vector<Fusion>& found) const {
    const ir::Op& scale = graph_.ops[last];
    for (int side = 0; scale.kind == OpKind::kMul && !has_activation(scale) && side < 2; ++side) {
      const OpId centre = made_by(scale.inputs[side], OpKind::kSub);
      const OpId root = made_by(scale.inputs[1 - side], OpKind::kRsqrt);
      if (centre == ir::kNoOp || root == ir::kNoOp) continue;
      const ir::Op& subtract = graph_.ops[centre];
      const TensorId source = subtract.inputs[0];
      const OpId mean = row_mean(subtract.inputs[1]);
      const OpId add = made_by(graph_.ops[root].inputs[0], OpKind::kAdd);
      const auto guarded = with_scalar(add);
      if (mean == ir::kNoOp || graph_.ops[mean].inputs[0] != source || !guarded) continue;
      const OpId variance = row_mean(guarded->first);
      if (variance == ir::kNoOp) continue;
      const OpId square = square_of(graph_.ops[variance].inputs[0], subtract);
      if (square == ir::kNoOp) continue;
      found.push_back({.ops = {mean, centre, square, variance, add, root, last},
                       .rows = {{kRowNormalize, guarded->second}},
                       .source = source});
    }
  }

  const ir::Graph& graph_;
  const Producer& producer_;
};

}  // namespace

Epilogue plain_epilogue() {
  return {.clamp = {-kInfinity, kInfinity}, .sum_clamp = {-kInfinity, kInfinity}};
}

std::optional<Combine> combine_of(OpKind kind) {
  switch (kind) {
    case OpKind::kAdd: return kCombineAdd;
    case OpKind::kSub: return kCombineSubtract;
    case OpKind::kMul: return kCombineMultiply;
    case OpKind::kDiv: return kCombineDivide;
    case OpKind::kMaximum: return kCombineMaximum;
    case OpKind::kMinimum: return kCombineMinimum;
    case OpKind::kSquaredDifference: return kCombineSquaredDifference;
    case OpKind::kPrelu: return kCombinePrelu;
    case OpKind::kPow: return kCombinePower;
    default: return std::nullopt;
  }
}

bool is_curve(const ir::Op& op) { return curve_of(op).curve != kCurveNone; }

bool takes_epilogue(OpKind kind) {
  return bias_position(kind) != 0 || kind == OpKind::kBatchMatmul || combine_of(kind).has_value();
}

std::vector<Operand> Fusion::with_tail(std::vector<Operand> operands) const {
  for (const TensorId tensor : {bias, addend, slopes, result}) {
    operands.push_back(Operand::of(tensor));
  }
  return operands;
}

std::vector<Fusion> fusions_ending_in(const ir::Graph& graph, OpId last, const Producer& producer) {
  std::vector<Fusion> fusions = Matcher(graph, producer).match(last);
  for (Fusion& fusion : fusions) {
    std::sort(fusion.ops.begin(), fusion.ops.end());
    fusion.result = graph.ops[last].outputs[0];
  }
  return fusions;
}

}  // namespace triga::gpu
