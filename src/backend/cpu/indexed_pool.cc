#include "backend/cpu/family.h"
#include "base/error.h"
#include "ir/parameters.h"

// A maximum pool that also gives the tap of each maximum, and its inverse, for windows that tile
// the image. Threads take rows of windows; the lanes are channels.
namespace triga::cpu {
namespace {

constexpr std::string_view kIndexedPool = "indexed_pool";

/// With `input` the side of the image, and `output` that of the windows, in both directions.
ir::Window pooling_window(const ir::Graph& graph, const ir::Op& op) {
  ir::Window window = ir::window_of(graph, op);
  if (op.kind == ir::OpKind::kMaxUnpool) {
    std::swap(window.y.input, window.y.output);
    std::swap(window.x.input, window.x.output);
  }
  return window;
}

class IndexedPoolKernel : public backend::Kernel {
 public:
  IndexedPoolKernel(const Machine& machine, const ir::Graph& graph, const ir::Op& op)
      : kernels_(machine.kernels),
        window_(pooling_window(graph, op)),
        unpools_(op.kind == ir::OpKind::kMaxUnpool) {}

  void run(const backend::Launch& launch) const override {
    const backend::Address image = unpools_ ? launch.outputs[0] : launch.inputs[0];
    const std::span<const backend::Address> pooled = unpools_ ? launch.inputs : launch.outputs;
    const ptrdiff_t row_floats = ptrdiff_t{window_.x.input} * window_.input_channels;
    launch.threads.run(size_t{1} * window_.batch * window_.y.output, [&](size_t row,
                                                                         int /*thread*/) {
      const size_t first = row * window_.x.output * window_.input_channels;
      const simd::IndexedPool job{.image = image.as<float>() + row * window_.y.size * row_floats,
                                  .row_floats = row_floats,
                                  .values = pooled[0].as<float>() + first,
                                  .taps = pooled[1].as<float>() + first,
                                  .height = window_.y.size,
                                  .width = window_.x.size,
                                  .windows = window_.x.output,
                                  .channels = window_.input_channels};
      if (!unpools_) return kernels_.pool_with_taps(job);
      if (!kernels_.unpool(job)) {
        fail(ErrorCode::kRuntime, "an index is out of range for a window of {}",
             job.height * job.width);
      }
    });
  }

 private:
  const simd::Kernels& kernels_;
  ir::Window window_;
  bool unpools_;
};

void offer_indexed_pool(const Machine& machine, const ir::Topology& topology, ir::OpId id,
                        std::vector<backend::Offer>& offers) {
  const ir::Graph& graph = topology.graph();
  const ir::Op& op = graph.ops[id];
  if (op.kind != ir::OpKind::kMaxPoolWithArgmax && op.kind != ir::OpKind::kMaxUnpool) return;
  const ir::Window window = pooling_window(graph, op);
  const auto tiles = [](const ir::WindowAxis& axis) {
    return axis.size == axis.stride && axis.pad == 0 &&
           int64_t{axis.output} * axis.size == axis.input;
  };
  backend::Offer offer = backend::make_offer(graph, {id}, std::string(kIndexedPool));
  if (!tiles(window.y) || !tiles(window.x) || offer.inputs.size() != op.inputs.size() ||
      graph.input(op).type != DataType::kFloat32 ||
      ir::fused_activation(op) != ir::Activation::kNone) {
    return;
  }
  // An estimate, for a vector of the image: a load or store, a comparison and two selections.
  constexpr double kCyclesPerVector = 10;
  offer.estimate_us = kCyclesPerVector * window.batch * window.y.input * window.x.input *
                      machine.vectors(window.input_channels) / kCyclesPerUs;
  offer.max_threads = threads_for(offer.estimate_us, 1.0 * window.batch * window.y.output);
  offers.push_back(std::move(offer));
}

std::unique_ptr<backend::Kernel> prepare_indexed_pool(const Machine& machine,
                                                      const ir::Graph& graph,
                                                      const backend::Offer& offer,
                                                      backend::WeightCache& /*weights*/) {
  if (offer.algorithm != kIndexedPool) return nullptr;
  return std::make_unique<IndexedPoolKernel>(machine, graph, graph.ops[offer.ops[0]]);
}

}  // namespace

const Family kIndexedPools = {offer_indexed_pool, prepare_indexed_pool};

}  // namespace triga::cpu
