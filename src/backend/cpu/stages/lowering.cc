#include "backend/cpu/stages/lowering.h"

#include <algorithm>

namespace triga::cpu {
namespace {

struct Lowering {
  bool (*lower)(Builder&, const ir::Op&) = nullptr;
  Role role = Role::kNone;
};

/// Goes by what a convolution computes, whichever operator spells it. With one input channel, a
/// depthwise convolution is an ordinary one.
bool lower_filter(Builder& builder, const ir::Op& op) {
  if (builder.graph.input(op).shape.back() == 1) return lower_convolution(builder, op);
  if (op.kind == ir::OpKind::kDepthwiseConv2D) return lower_depthwise(builder, op);
  const bool has_one_channel_per_group = builder.graph.input(op, 1).shape[3] == 1;
  if (!has_one_channel_per_group) return lower_convolution(builder, op);
  return builder.variation.winograd == nullptr && lower_depthwise(builder, op);
}

Lowering lowering_of(ir::OpKind kind) {
  using enum ir::OpKind;
  switch (kind) {
    case kConv2D:
    case kDepthwiseConv2D: return {lower_filter, Role::kHeavy};
    case kTransposeConv: return {lower_transposed_convolution, Role::kHeavy};
    case kFullyConnected:
    case kBatchMatmul: return {lower_matrix_product, Role::kHeavy};
    case kMaxPool2D:
    case kAveragePool2D: return {lower_pool, Role::kHeavy};
    case kResizeBilinear:
    case kResizeNearestNeighbor: return {lower_resize, Role::kHeavy};
    case kDepthToSpace: return {lower_depth_to_space, Role::kLight};
    case kMean:
    case kSum:
    case kReduceMax: return {lower_reduction, Role::kLight};
    case kSoftmax: return {lower_softmax, Role::kLight};
    case kLayerNorm:
    case kRmsNorm: return {lower_normalization, Role::kLight};
    case kPad:
    case kPadv2: return {lower_pad, Role::kMover};
    case kSlice:
    case kStridedSlice: return {lower_channel_slice, Role::kMover};
    case kConcatenation: return {lower_concatenation, Role::kMover};
    default: return is_elementwise(kind) ? Lowering{lower_elementwise, Role::kLight} : Lowering{};
  }
}

/// Whether the operator plainly looks at a pixel's neighbours, which saves trying other mappings.
bool needs_image(const ir::Graph& graph, const ir::Op& op) {
  if (op.kind != ir::OpKind::kConv2D && op.kind != ir::OpKind::kDepthwiseConv2D) return false;
  return graph.input(op, 1).shape[2] > 1;
}

}  // namespace

bool keeps_quantization(const ir::Graph& graph, const ir::Op& op) {
  return graph.input(op).type == DataType::kFloat32 ||
         graph.input(op).quantization == graph.output(op).quantization;
}

bool uses_int16_table(const ir::Graph& graph, const ir::Op& op) {
  using enum ir::OpKind;
  constexpr ir::OpKind kCoarse[] = {
      kExp, kGelu, kLog, kLogistic, kRsqrt, kSoftmax, kSquaredDifference, kTanh};
  return graph.input(op).type == DataType::kInt16 &&
         std::find(std::begin(kCoarse), std::end(kCoarse), op.kind) != std::end(kCoarse);
}

Role role_of(ir::OpKind kind) { return lowering_of(kind).role; }

std::optional<Chain> lower_chain(const Machine& machine, const ir::Graph& graph,
                                 std::span<const ir::OpId> ops, const Variation& variation) {
  const bool is_image = std::any_of(ops.begin(), ops.end(),
                                    [&](ir::OpId op) { return needs_image(graph, graph.ops[op]); });
  for (const GridMapping mapping :
       {GridMapping::kFlat, GridMapping::kMatrices, GridMapping::kSequence, GridMapping::kImage}) {
    if (is_image && mapping != GridMapping::kImage) continue;
    Chain chain(machine, graph);
    Builder builder(chain, ops, mapping, variation);
    const auto lower = [&](ir::OpId id) {
      const Lowering lowering = lowering_of(graph.ops[id].kind);
      return lowering.lower != nullptr && !uses_int16_table(graph, graph.ops[id]) &&
             lowering.lower(builder, graph.ops[id]);
    };
    if (std::all_of(ops.begin(), ops.end(), lower) && builder.finish()) return chain;
  }
  return {};
}

}  // namespace triga::cpu
