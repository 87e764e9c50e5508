#include "ir/work.h"

#include <algorithm>

#include "ir/attention.h"
#include "ir/volume.h"

namespace triga::ir {
namespace {

double elements_of(const Tensor& tensor) { return static_cast<double>(tensor.shape.elements()); }

double window_macs(const Graph& graph, const Op& op, bool per_input) {
  const Volume volume = volume_of(graph, op);
  double macs = 1.0 * volume.batch * volume.input_channels * volume.output_channels;
  for (const WindowAxis& axis : {volume.z, volume.y, volume.x}) {
    macs *= 1.0 * (per_input ? axis.input : axis.output) * axis.size;
  }
  return macs / std::max(volume.groups, 1);
}

/// Each step of each sequence goes once through every constant matrix.
double recurrent_macs(const Graph& graph, const Op& op) {
  double weights = 0;
  for (const TensorId id : op.inputs) {
    if (id == kNoTensor || !graph.tensors[id].is_constant()) continue;
    if (graph.tensors[id].shape.rank() == 2) weights += elements_of(graph.tensors[id]);
  }
  return weights * elements_of(graph.input(op)) / std::max(graph.input(op).shape.back(), 1);
}

double macs_of(const Graph& graph, const Op& op) {
  using enum OpKind;
  switch (op.kind) {
    case kConv2D:
    case kConv3D:
    case kDepthwiseConv2D:
    case kAveragePool2D:
    case kL2Pool2D:
    case kMaxPool2D:
    case kMaxPoolWithArgmax: return window_macs(graph, op, false);
    case kTransposeConv:
    case kConv3DTranspose: return window_macs(graph, op, true);
    case kFullyConnected:
    case kBatchMatmul: return elements_of(graph.output(op)) * matrix_product_of(graph, op).depth;
    case kScaledDotProductAttention: {
      const Attention attention = attention_of(graph, op);
      return static_cast<double>(attention.queries()) * static_cast<double>(attention.keys.size) *
             static_cast<double>(attention.depth.size + attention.width.size);
    }
    case kRnn:
    case kLstm:
    case kGru:
    case kSvdf:
    case kUnidirectionalSequenceRnn:
    case kUnidirectionalSequenceLstm:
    case kBidirectionalSequenceRnn:
    case kBidirectionalSequenceLstm: return recurrent_macs(graph, op);
    default: return 0;
  }
}

/// Whether the operator reads no more of an input than it writes.
bool reads_only_part(OpKind kind) {
  using enum OpKind;
  return kind == kGather || kind == kGatherNd || kind == kEmbeddingLookup || kind == kSlice ||
         kind == kStridedSlice || kind == kShape || kind == kRank;
}

}  // namespace

Work work_of(const Graph& graph, const Op& op) {
  Work work{.macs = macs_of(graph, op)};
  for (const auto* operands : {&op.outputs, &op.inputs}) {
    for (const TensorId id : *operands) {
      if (id == kNoTensor) continue;
      double elements = elements_of(graph.tensors[id]);
      if (reads_only_part(op.kind)) elements = std::min(elements, elements_of(graph.output(op)));
      work.elements = std::max(work.elements, elements);
      work.bytes += elements * bits_of(graph.tensors[id].type) / 8;
    }
  }
  return work;
}

}  // namespace triga::ir
