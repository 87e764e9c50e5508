#include "backend/gpu/operators.h"

#include "base/error.h"
#include "ir/parameters.h"

namespace triga::gpu {
namespace {

using Family = Recipes (*)(const Target&, const Fusion&);

/// Null for an operator without a kernel, and for the unary ones, which are never a head.
Family family_of(ir::OpKind kind) {
  using enum ir::OpKind;
  switch (kind) {
    case kConv2D:
    case kTransposeConv: return convolution_recipes;
    case kFullyConnected:
    case kBatchMatmul: return matrix_recipes;
    case kDepthwiseConv2D: return depthwise_recipes;
    case kAveragePool2D:
    case kMaxPool2D:
    case kMaxPoolWithArgmax: return pool_recipes;
    case kMaxUnpool: return unpool_recipes;
    case kResizeBilinear:
    case kResizeNearestNeighbor: return resize_recipes;
    case kMean:
    case kSum:
    case kReduceMax:
    case kReduceMin:
    case kReduceProd: return reduction_recipes;
    case kSoftmax:
    case kLogSoftmax: return row_recipes;
    case kReshape:
    case kSqueeze:
    case kExpandDims:
    case kTranspose:
    case kSlice:
    case kStridedSlice:
    case kPad:
    case kPadv2:
    case kConcatenation:
    case kPack:
    case kSplit:
    case kSplitV:
    case kUnpack:
    case kTile:
    case kBroadcastTo:
    case kDepthToSpace:
    case kSpaceToDepth: return movement_recipes;
    case kGather:
    case kGatherNd:
    case kEmbeddingLookup: return gather_recipes;
    default:
      if (logic_of(kind)) return logic_recipes;
      return combine_of(kind) ? pointwise_recipes : nullptr;
  }
}

/// Whether the operator may hold integers and masks as well as floats.
bool takes_masks(const ir::Graph& graph, const ir::Op& op) {
  using enum ir::OpKind;
  const bool is_view = (op.kind == kReshape || op.kind == kSqueeze || op.kind == kExpandDims) &&
                       !graph.input(op).is_constant();
  return is_view || family_of(op.kind) == logic_recipes || family_of(op.kind) == gather_recipes;
}

std::string refusal_of(const DeviceInfo& device, const ir::Tensor& tensor, bool may_be_mask) {
  const bool is_index = tensor.type == DataType::kInt32 || tensor.type == DataType::kInt64;
  if (is_index && tensor.is_constant() && !may_be_mask) return {};
  if (tensor.type != DataType::kFloat32 &&
      !(may_be_mask && (is_index || tensor.type == DataType::kBool))) {
    return fmt::format("{} is not supported", name_of(tensor.type));
  }
  if (tensor.is_variable) return "variables stay in host memory";
  if (!tensor.shape_known) return "a shape is not known before the run";
  if (tensor.shape.elements() == 0) return "an operand is empty";
  if (tensor.shape.elements() > kMaxElements) {
    return fmt::format("{} has over {} elements", describe(tensor), kMaxElements);
  }
  if (tensor.byte_size() > device.max_allocation) {
    return fmt::format("{} needs a buffer of {} bytes, and the device's limit is {}",
                       describe(tensor), tensor.byte_size(), device.max_allocation);
  }
  return {};
}

}  // namespace

std::string refusal_of(const Target& target, const ir::Op& op) {
  if (family_of(op.kind) == nullptr && !is_curve(op)) {
    return fmt::format("{} is not supported", name_of(op.kind));
  }
  for (const std::vector<ir::TensorId>* tensors : {&op.inputs, &op.outputs}) {
    for (const ir::TensorId id : *tensors) {
      if (id == ir::kNoTensor) continue;
      std::string reason =
          refusal_of(target.device, target.graph.tensors[id], takes_masks(target.graph, op));
      if (!reason.empty()) return reason;
    }
  }
  const ir::Activation activation = ir::fused_activation(op);
  const bool is_clamp = activation <= ir::Activation::kRelu6;
  if (!is_clamp && !(activation == ir::Activation::kTanh && takes_epilogue(op.kind))) {
    return "its fused activation is not supported";
  }
  return {};
}

Recipes recipes_for(const Target& target, const Fusion& fusion) {
  if (fusion.head != nullptr) return family_of(fusion.head->kind)(target, fusion);
  return fusion.rows ? row_recipes(target, fusion) : pointwise_recipes(target, fusion);
}

}  // namespace triga::gpu
