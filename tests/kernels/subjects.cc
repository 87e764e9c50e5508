#include "kernels/subjects.h"

#include <algorithm>

#include "backend/cpu/cpu_backend.h"
#include "backend/registry/registry.h"
#include "ir/types.h"
#include "kernels/cpu_gaps.h"

namespace triga::testing {
namespace {

/// A convolution or fully connected layer with constant weights of its input's type, and at most a
/// clamp for an activation.
bool is_ordinary_layer(const ir::Graph& graph, const ir::Op& op) {
  using enum ir::OpKind;
  return (op.kind == kConv2D || op.kind == kDepthwiseConv2D || op.kind == kFullyConnected) &&
         graph.input(op).shape.elements() > 0 && graph.input(op, 1).is_constant() &&
         graph.input(op, 1).type == graph.input(op).type &&
         ir::fused_activation(op) < ir::Activation::kTanh;
}

bool is_cpu_duty(const ir::Graph& graph, const ir::Op& op) {
  return excuse_for_cpu(graph, op).empty();
}

bool is_float_convolution(const ir::Graph& graph, const ir::Op& op) {
  return is_ordinary_layer(graph, op) && op.kind != ir::OpKind::kFullyConnected &&
         graph.input(op).type == DataType::kFloat32;
}

/// The operators of the float networks that must run on a GPU from end to end.
bool is_gpu_duty(const ir::Graph& graph, const ir::Op& op) {
  using enum ir::OpKind;
  constexpr ir::OpKind kKinds[] = {kAdd,
                                   kAveragePool2D,
                                   kBatchMatmul,
                                   kConcatenation,
                                   kConv2D,
                                   kDepthToSpace,
                                   kDepthwiseConv2D,
                                   kFullyConnected,
                                   kGelu,
                                   kHardSwish,
                                   kLogistic,
                                   kMaxPool2D,
                                   kMaxPoolWithArgmax,
                                   kMaxUnpool,
                                   kMean,
                                   kMul,
                                   kPad,
                                   kPrelu,
                                   kRelu,
                                   kReshape,
                                   kResizeBilinear,
                                   kRsqrt,
                                   kSoftmax,
                                   kSqueeze,
                                   kSub,
                                   kTranspose,
                                   kTransposeConv};
  const auto is_plain = [&](ir::TensorId id) {
    if (id == ir::kNoTensor) return true;
    const ir::Tensor& tensor = graph.tensors[id];
    return (tensor.type == DataType::kFloat32 && tensor.shape.elements() > 0) ||
           (tensor.type == DataType::kInt32 && tensor.is_constant());
  };
  return std::count(std::begin(kKinds), std::end(kKinds), op.kind) > 0 &&
         std::all_of(op.inputs.begin(), op.inputs.end(), is_plain) && is_plain(op.outputs[0]) &&
         ir::fused_activation(op) < ir::Activation::kTanh &&
         (op.kind != kSoftmax || op.attributes.real("beta") > 0) &&
         (op.kind != kDepthwiseConv2D || is_ordinary_layer(graph, op));
}

auto by_name(const std::string& name) {
  return [name] { return backend::open_backend(name); };
}

}  // namespace

std::vector<Subject> subjects() {
  std::vector<Subject> all = {
      {"reference", by_name("reference"), [](const ir::Graph&, const ir::Op&) { return true; }},
  };
  for (const Isa isa : supported_isas()) {
    all.push_back({"cpu_" + std::string(name_of(isa)), [isa] { return cpu::make_backend(isa); },
                   is_cpu_duty});
    // The loops that are scheduled for in-order cores run on any core.
    if (isa == Isa::kNeon || isa == Isa::kNeonDot) {
      all.push_back({all.back().name + "_in_order",
                     [isa] { return cpu::make_backend(isa, cpu::core_kind_named("cortex-a53")); },
                     is_cpu_duty});
    }
  }
  for (const std::string id : {"opencl", "cuda"}) {
    all.push_back({id, by_name(id + ":exhaustive"), is_gpu_duty, true});
    all.push_back({id + "_fp16", by_name(id + ":fp16"), is_gpu_duty, true, 0x1p-10});
  }
  all.push_back({"onednn", by_name("onednn"), is_ordinary_layer, !TRIGA_HAS_ONEDNN});
  all.push_back({"plugin", by_name(SIMULATED_NPU ":launch_us=0:copy_us=0"), is_float_convolution});
  all.push_back({"plugin_regions", by_name(SIMULATED_NPU ":launch_us=0:copy_us=0:regions=1"),
                 is_float_convolution});
  return all;
}

}  // namespace triga::testing
