// The time of an untuned plan, from asking the backends for offers to the finished steps.
//
//     planning_bench [PLUGIN]
//
// With the path of the simulated accelerator, it also plans over the CPU and two of those.

#include <benchmark/benchmark.h>

#include <string>
#include <vector>

#include "backend/registry/registry.h"
#include "planner/planner.h"
#include "support/graph_builder.h"

namespace {

using namespace triga;

/// Blocks of five operators: two branches of convolutions, and their sum.
ir::Graph branching_network(int64_t operators) {
  testing::GraphBuilder builder;
  const ir::TensorId point = builder.random_constant({32, 1, 1, 32});
  const ir::TensorId window = builder.random_constant({32, 3, 3, 32});
  const ir::TensorId bias = builder.random_constant({32});
  const auto convolve = [&](ir::TensorId x, ir::TensorId weights) {
    return builder.op(ir::OpKind::kConv2D, {x, weights, bias},
                      {{"stride_w", int64_t{1}}, {"stride_h", int64_t{1}}});
  };
  ir::TensorId x = builder.input({1, 28, 28, 32});
  while (builder.graph().ops.size() < operators) {
    const ir::TensorId left = convolve(convolve(x, point), window);
    const ir::TensorId right = convolve(x, window);
    x = builder.op(ir::OpKind::kRelu, {builder.op(ir::OpKind::kAdd, {left, right})});
  }
  return builder.finish({x});
}

void plan_untuned(benchmark::State& state, const plan::Options& options) {
  const ir::Graph graph = branching_network(state.range());
  const planner::Planner planner(options, backend::open_backend, {});
  while (state.KeepRunning()) benchmark::DoNotOptimize(planner.plan(graph));
}

void add(const char* name, const plan::Options& options) {
  benchmark::RegisterBenchmark(name, plan_untuned, options)
      ->Arg(100)
      ->Arg(1000)
      ->Arg(10000)
      ->Unit(benchmark::kMillisecond);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  add("cpu", {.threads = 4});
  add("cpu_parallel", {.executor = Executor::kParallel, .threads = 4});
  if (argc > 1) {
    const std::string plugin = argv[1];
    add("two_accelerators",
        {.backends = {"cpu", plugin + ":id=npu0", plugin + ":id=npu1"}, .threads = 4});
  }
  benchmark::RunSpecifiedBenchmarks();
}
