#include "kernels/cpu_gaps.h"

#include <algorithm>

#include "ir/parameters.h"
#include "ir/types.h"

namespace triga::testing {
namespace {

using enum ir::OpKind;

bool is_one_of(ir::OpKind kind, std::initializer_list<ir::OpKind> kinds) {
  return std::find(kinds.begin(), kinds.end(), kind) != kinds.end();
}

}  // namespace

std::string_view excuse_for_cpu(ir::OpKind kind) {
  if (is_one_of(kind, {kShape, kRank, kBroadcastArgs, kRange, kWhere, kUnique}))
    return "its operands are constant by the time that it is planned, so it is folded away";
  if (is_one_of(kind, {kDetectionPostProcess, kNonMaxSuppressionV4, kNonMaxSuppressionV5}))
    return "each box depends on those chosen before it";
  if (is_one_of(kind, {kScatterNd, kSparseToDense, kSegmentSum, kUnsortedSegmentMax,
                       kUnsortedSegmentMin, kUnsortedSegmentProd, kUnsortedSegmentSum}))
    return "its writes may collide, and must keep their order";
  if (is_one_of(kind, {kBucketize, kFakeQuant, kFusedBatchNorm, kMatrixBandPart, kMatrixDiag,
                       kMatrixSetDiag, kReduceWindow, kReverseSequence, kReal, kImag}))
    return "converters rewrite it, or it is a small part of the few models that have it";
  if (kind == kBidirectionalSequenceLstm) return "only the usual LSTM has a kernel";
  if (is_one_of(kind, {kStablehloGather, kStablehloPad}))
    return "converters write its common forms as GATHER and PAD";
  if (kind == kHashtableLookup) return "each key is a search, which vectors do not speed up";
  if (kind == kEinsum) return "converters write it as transposes and BATCH_MATMUL";
  return {};
}

std::string_view excuse_for_cpu(const ir::Graph& graph, const ir::Op& op) {
  if (const std::string_view reason = excuse_for_cpu(op.kind); !reason.empty()) return reason;
  if (is_one_of(op.kind, {kLstm, kUnidirectionalSequenceLstm, kSvdf, kRfft2d, kComplexAbs,
                          kMaxPoolWithArgmax, kMaxUnpool}))
    return "its kernel takes the forms that published models have";
  for (const ir::TensorId id : op.inputs) {
    if (id != ir::kNoTensor && graph.tensors[id].shape.elements() == 0)
      return "with an empty input there is next to nothing to compute";
  }
  if (ir::fused_activation(op) == ir::Activation::kSignBit)
    return "no converter writes this activation";
  if (ir::fused_activation(op) == ir::Activation::kTanh && !ir::is_float(graph.output(op).type))
    return "no converter fuses tanh into an operator on integers";
  if (graph.input(op).type == DataType::kInt16 &&
      is_one_of(op.kind,
                {kExp, kGelu, kLog, kLogistic, kRsqrt, kSoftmax, kSquaredDifference, kTanh}))
    return "LiteRT's coarse int16 tables are followed to the bit";
  if (op.kind == kDequantize && graph.input(op).type == DataType::kInt32)
    return "only biases are quantized to int32, and they are folded away";
  if (is_one_of(op.kind, {kAveragePool2D, kMaxPool2D, kResizeBilinear}) &&
      graph.input(op).type == DataType::kInt32)
    return "float32 does not hold every int32";
  return {};
}

}  // namespace triga::testing
