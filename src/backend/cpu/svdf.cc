#include <cmath>
#include <cstring>

#include "backend/cpu/cell_parts.h"
#include "backend/cpu/chain/map_stage.h"
#include "backend/cpu/family.h"
#include "ir/parameters.h"
#include "ir/types.h"

// SVDF: each filter remembers its last few features, and some filters add up to one unit.
namespace triga::cpu {
namespace {

constexpr std::string_view kSvdf = "svdf";

struct SvdfShape {
  enum Input : size_t { kFeatureWeights = 1, kTimeWeights, kBias, kState };

  SvdfShape(const ir::Graph& graph, const ir::Op& op)
      : batch(graph.input(op).shape[0]),
        depth(graph.input(op).shape[1]),
        filters(graph.input(op, kTimeWeights).shape[0]),
        memory(graph.input(op, kTimeWeights).shape[1]),
        units(graph.output(op).shape[1]) {}

  /// What one sequence remembers.
  int history() const { return filters * memory; }
  /// The input as floats, its features, the weighted history and the units' sums.
  int64_t scratch_floats() const { return int64_t{batch} * (depth + filters + history() + units); }

  int batch;
  int depth;
  int filters;
  int memory;
  int units;
};

class SvdfKernel : public backend::Kernel {
 public:
  SvdfKernel(const Machine& machine, const ir::Graph& graph, const ir::Op& op,
             const backend::Offer& offer, backend::WeightCache& cache)
      : kernels_(machine.kernels),
        shape_(graph, op),
        input_(graph.input(op)),
        state_(graph.input(op, SvdfShape::kState)),
        time_(graph.input(op, SvdfShape::kTimeWeights)),
        output_(graph.output(op)),
        state_port_(backend::input_index(offer, op.inputs[SvdfShape::kState])),
        features_(machine, graph, op, {SvdfShape::kFeatureWeights}, cache),
        time_weights_(graph.input(op, SvdfShape::kTimeWeights).constant.pin()),
        zeros_(shape_.filters + simd::kMaxLanes),
        bias_(shape_.units) {
    if (op.has_input(SvdfShape::kBias))
      bias_ = real_bias(graph.input(op, SvdfShape::kBias), double{state_.scale} * time_.scale);
    // LiteRT's integer kernel leaves the activation to the output's range.
    if (output_.output.quantized) return;
    const auto [least, most] = ir::clamp_of(ir::fused_activation(op));
    output_.output = {{}, false, std::isfinite(least), least, most};
  }

  void run(const backend::Launch& launch) const override {
    using enum simd::MapOp;
    const auto [batch, depth, filters, memory, units] = shape_;
    const int history = shape_.history();
    float* const inputs = launch.shared_scratch.as<float>();
    float* const features = inputs + batch * depth;
    float* const weighted = features + batch * filters;
    float* const sums = weighted + batch * history;
    auto* const state = launch.inputs[state_port_].as<std::byte>();

    features_.run(input_.source(launch.inputs[0].as<std::byte>(), depth), batch, inputs,
                  zeros_.data(), float_target(features, filters));
    // One shift ages every filter. The oldest feature of each lands where a new one then goes.
    std::memmove(state, state + state_.bytes, size_t(batch * history - 1) * state_.bytes);
    run_map(kernels_, {.a = float_source(features, 1),
                       .to = state_.target(state + (memory - 1) * state_.bytes, memory),
                       .pixels = batch * filters,
                       .channels = 1});
    run_map(kernels_,
            {kMultiply, 0, state_.source(state, history), time_.source(time_weights_.data(), 0),
             float_target(weighted, history), batch, history});
    kernels_.reduce_channels({.from = float_source(weighted, history / units),
                              .to = float_target(sums, 1),
                              .pixels = batch * units,
                              .channels = history / units});
    run_map(kernels_, {kAdd, 0, float_source(sums, units), float_source(bias_.data(), 0),
                       output_.target(launch.outputs[0].as<std::byte>(), units), batch, units});
  }

 private:
  const simd::Kernels& kernels_;
  SvdfShape shape_;
  Storage input_;
  Storage state_;
  Storage time_;
  Storage output_;
  int state_port_;
  CellProduct features_;
  Bytes time_weights_;
  std::vector<float> zeros_;
  std::vector<float> bias_;
};

bool is_usual_svdf(const ir::Graph& graph, const ir::Op& op) {
  const ir::Tensor& features = graph.input(op, SvdfShape::kFeatureWeights);
  const ir::Tensor& time = graph.input(op, SvdfShape::kTimeWeights);
  const ir::Tensor& state = graph.input(op, SvdfShape::kState);
  for (const ir::Tensor* tensor : {&graph.input(op), &features, &time, &state, &graph.output(op)}) {
    const bool is_weights = tensor == &features || tensor == &time;
    if (!format_of(*tensor) || tensor->type == DataType::kUInt8 ||
        !grid_of(tensor->shape, GridMapping::kFlat) || tensor->is_constant() != is_weights)
      return false;
  }
  if (features.type == DataType::kInt16) return false;
  if (op.has_input(SvdfShape::kBias) &&
      !is_usual_bias(graph.input(op, SvdfShape::kBias), graph.input(op)))
    return false;
  const ir::Activation activation = ir::fused_activation(op);
  return activation != ir::Activation::kTanh && activation != ir::Activation::kSignBit;
}

void offer_svdf(const Machine& machine, const ir::Topology& topology, ir::OpId id,
                std::vector<backend::Offer>& offers) {
  const ir::Graph& graph = topology.graph();
  const ir::Op& op = graph.ops[id];
  if (op.kind != ir::OpKind::kSvdf || !is_usual_svdf(graph, op)) return;
  const SvdfShape shape(graph, op);
  backend::Offer& offer = offers.emplace_back(backend::make_offer(graph, {id}, std::string(kSvdf)));
  // Estimates. With one row on the left, each product waits on the load of its weights.
  constexpr double kCyclesForCalls = 800;
  constexpr double kCyclesPerProduct = 2;
  constexpr double kCyclesPerVectorOfHistory = 12;
  constexpr double kCyclesPerFilter = 8;
  constexpr double kCyclesPerUnit = 16;
  const double cycles = kCyclesPerProduct * machine.vectors(shape.filters) * shape.depth +
                        kCyclesPerVectorOfHistory * machine.vectors(shape.history()) +
                        kCyclesPerFilter * shape.filters + kCyclesPerUnit * shape.units;
  offer.estimate_us = (kCyclesForCalls + shape.batch * cycles) / kCyclesPerUs;
  offer.shared_scratch = shape.scratch_floats() * sizeof(float);
}

std::unique_ptr<backend::Kernel> prepare_svdf(const Machine& machine, const ir::Graph& graph,
                                              const backend::Offer& offer,
                                              backend::WeightCache& weights) {
  if (offer.algorithm != kSvdf) return nullptr;
  return std::make_unique<SvdfKernel>(machine, graph, graph.ops[offer.ops[0]], offer, weights);
}

}  // namespace

const Family kSvdfs = {offer_svdf, prepare_svdf};

}  // namespace triga::cpu
