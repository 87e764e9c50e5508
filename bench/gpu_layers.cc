// Times every offer of a device backend on typical layers, by the device's own clock.
//
//   gpu_layers_bench BACKEND [--all]
//
// For each layer it prints the fastest offer, and the one that an untuned plan would take. With
// --all it prints every offer beside its estimate. Where it was built with cuDNN and cuBLAS,
// `cuda` is compared with the faster of them.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>
#include <random>
#include <string_view>
#include <vector>

#include "backend/registry/registry.h"
#include "ir/rules.h"
#include "ir/work.h"

#ifdef TRIGA_HAS_CUDA_PEERS
#include "cuda_peers.h"
#endif

namespace {

using namespace triga;

struct Layer {
  std::string_view family;
  int side;
  int inputs;
  /// 0 for a depthwise convolution.
  int outputs;
  int window = 1;
  int stride = 1;
  /// Where it is not `side`.
  int height = 0;
};

constexpr Layer kLayers[] = {
    {"resnet", 224, 3, 64, 7, 2},
    {"resnet", 56, 64, 64, 3},
    {"resnet", 56, 64, 256},
    {"resnet", 56, 256, 64},
    {"resnet", 28, 128, 128, 3},
    {"resnet", 28, 128, 512},
    {"resnet", 28, 512, 128},
    {"resnet", 14, 256, 256, 3},
    {"resnet", 14, 256, 1024},
    {"resnet", 14, 1024, 256},
    {"resnet", 7, 512, 512, 3},
    {"resnet", 7, 512, 2048},
    {"resnet", 7, 2048, 512},
    {"resnet", 1, 2048, 1000},
    {"inception", 147, 32, 64, 3},
    {"inception", 71, 80, 192, 3},
    {"inception", 35, 48, 64, 5},
    {"inception", 17, 768, 192},
    {"mobilenet", 224, 3, 32, 3, 2},
    {"mobilenet", 112, 32, 16},
    {"mobilenet", 112, 16, 96},
    {"mobilenet", 56, 144, 24},
    {"mobilenet", 28, 32, 192},
    {"mobilenet", 14, 384, 64},
    {"mobilenet", 14, 96, 576},
    {"mobilenet", 7, 960, 160},
    {"mobilenet", 1, 672, 28},
    {"mobilenet", 112, 32, 0, 3},
    {"mobilenet", 112, 96, 0, 3, 2},
    {"mobilenet", 14, 672, 0, 5},
    {"mobilenet", 7, 960, 0, 3},
    {"bert", 128, 256, 256, 1, 1, 1},
    {"bert", 128, 256, 1024, 1, 1, 1},
    {"bert", 128, 1024, 256, 1, 1, 1},
    {"large", 4096, 4096, 4096, 1, 1, 1},
};

Bytes random_floats(size_t count) {
  static std::minstd_rand random;
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return Bytes::copy_of(std::span<const float>(values));
}

ir::Graph graph_of(const Layer& layer) {
  ir::Graph graph;
  const auto constant = [&](const ir::Shape& shape) {
    return graph.add({.shape = shape, .constant = ir::Constant(random_floats(shape.elements()))});
  };
  const bool is_depthwise = layer.outputs == 0;
  const int channels = is_depthwise ? layer.inputs : layer.outputs;
  graph.inputs = {graph.add(
      {.shape = {1, layer.height > 0 ? layer.height : layer.side, layer.side, layer.inputs}})};
  graph.outputs = {graph.add({})};
  const int64_t stride = layer.stride;
  graph.ops.push_back(
      {is_depthwise ? ir::OpKind::kDepthwiseConv2D : ir::OpKind::kConv2D,
       {graph.inputs[0],
        constant({is_depthwise ? 1 : channels, layer.window, layer.window, layer.inputs}),
        constant({channels})},
       graph.outputs,
       {{"stride_h", stride}, {"stride_w", stride}, {"fused_activation_function", int64_t{1}}}});
  ir::infer(graph, graph.ops[0]);
  return graph;
}

/// The median of five batches of launches, after two that warm up.
double time_us(const backend::Backend& backend, const ir::Graph& graph, const backend::Offer& offer,
               backend::Address input, backend::Stream& stream, const backend::Kernel& kernel) {
  const auto output = backend.device()->allocate(graph.tensors[graph.outputs[0]].byte_size());
  const auto scratch = backend.device()->allocate(offer.shared_scratch);
  const backend::Address outputs[] = {{output.get()}};
  ThreadGroup group;
  const int launches = std::clamp<int>(2000 / offer.estimate_us, 1, 20);
  std::vector<double> times(7);
  for (double& time : times) {
    time = stream.time_us([&] {
      for (int i = 0; i < launches; ++i)
        kernel.run({{&input, 1}, outputs, {scratch.get()}, {}, group, &stream});
    });
  }
  std::sort(times.begin() + 2, times.end());
  return times[4] / launches;
}

/// NaN without a peer.
double peer_us([[maybe_unused]] const backend::Backend& backend,
               [[maybe_unused]] const ir::Graph& graph) {
#ifdef TRIGA_HAS_CUDA_PEERS
  if (backend.describe().id.starts_with("cuda")) return bench::CudaPeers().best_us(graph);
#endif
  return NAN;
}

/// Times over that of the best offer.
struct Ratios {
  double untuned;
  double peer;
};

Ratios measure(const backend::Backend& backend, const Layer& layer, bool prints_all) {
  const ir::Graph graph = graph_of(layer);
  const ir::Tensor& input = graph.tensors[graph.inputs[0]];
  const Bytes values = random_floats(input.shape.elements());
  const auto buffer = backend.device()->allocate(values.size());
  const auto stream = backend.device()->open_stream();
  stream->upload({buffer.get()}, values.data(), values.size());
  stream->wait();

  const std::vector<backend::Offer> offers = backend.offer(ir::Topology(graph), 0).offers;
  backend::WeightCache weights;
  std::vector<std::unique_ptr<backend::Kernel>> kernels;
  std::vector<double> times;
  for (const backend::Offer& offer : offers) {
    kernels.push_back(backend.prepare(graph, offer, weights));
    times.push_back(time_us(backend, graph, offer, {buffer.get()}, *stream, *kernels.back()));
  }
  const size_t best = std::min_element(times.begin(), times.end()) - times.begin();
  fmt::print("{:9} {:>17} * {:<16} {:8.1f} us {:6.0f} GFLOP/s  {:22} untuned {:.2f}x\n",
             layer.family, to_string(input.shape), to_string(graph.input(graph.ops[0], 1).shape),
             times.at(best), 2e-3 * ir::work_of(graph, graph.ops[0]).macs / times[best],
             offers[best].algorithm, times[0] / times[best]);
  const double peer = peer_us(backend, graph) / times[best];
  if (!std::isnan(peer)) fmt::print("    {:.2f}x the speed of cuDNN or cuBLAS\n", peer);
  for (size_t i = 0; prints_all && i < offers.size(); ++i) {
    fmt::print("    {:28} {:8.1f} us, estimated {:.1f}\n", offers[i].algorithm, times[i],
               offers[i].estimate_us);
  }
  return {times[0] / times[best], peer};
}

}  // namespace

int main(int argc, char** argv) try {
  const auto backend = argc > 1 ? backend::open_backend(argv[1]) : nullptr;
  if (!backend || backend->device() == nullptr) {
    std::fputs("usage: gpu_layers_bench opencl|cuda [--all]\n", stderr);
    return 2;
  }
  fmt::print("{}\n", backend->describe().hardware);
  Ratios means{1, 1};
  for (const Layer& layer : kLayers) {
    const Ratios ratios =
        measure(*backend, layer, argc > 2 && argv[2] == std::string_view("--all"));
    means.untuned *= std::pow(ratios.untuned, 1.0 / std::size(kLayers));
    means.peer *= std::pow(ratios.peer, 1.0 / std::size(kLayers));
  }
  fmt::print("untuned over best, geometric mean: {:.2f}x\n", means.untuned);
  if (!std::isnan(means.peer))
    fmt::print("speed over cuDNN and cuBLAS, geometric mean: {:.2f}x\n", means.peer);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
