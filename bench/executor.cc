// What the executors and the thread pool cost by themselves, on kernels that do nothing.

#include <benchmark/benchmark.h>

#include <atomic>

#include "exec/draft.h"
#include "exec/runner.h"
#include "model_writer/model_writer.h"
#include "support/graph_builder.h"
#include "triga/triga.h"

namespace triga {
namespace {

constexpr int kSteps = 1000;

struct IdleKernel final : backend::Kernel {
  void run(const backend::Launch& launch) const override { benchmark::DoNotOptimize(&launch); }
};

/// One chain of idle steps on each core.
exec::Program idle_chains(Executor executor, int cores) {
  exec::Draft draft;
  draft.program.graph = std::make_shared<ir::Graph>();
  draft.program.executor = executor;
  draft.program.threads = cores;
  std::vector<std::vector<exec::Draft::Slice>> ends(cores);
  for (int step = 0; step < kSteps; ++step) {
    const int core = step % cores;
    const int turn = step / cores;
    draft.program.steps.push_back({.kernel = std::make_unique<IdleKernel>(), .first_core = core});
    draft.program.infos.push_back({.start_us = turn + 0.0, .end_us = turn + 1.0});
    draft.operands.push_back({ends[core], {draft.add_buffer({.bytes = 64})}});
    ends[core] = draft.operands.back().outputs;
  }
  return exec::finish(std::move(draft));
}

void step_overhead(benchmark::State& state, Executor executor, int cores) {
  exec::Resources resources(Limits().memory_bytes);
  exec::Workspace workspace(resources.budget());
  exec::Runner runner(idle_chains(executor, cores), resources, workspace, {},
                      [](const ir::Op&) { return std::unique_ptr<exec::Control>(); });
  const std::atomic<bool> cancelled = false;
  while (state.KeepRunningBatch(kSteps)) {
    ThreadLease lease(ThreadPool::shared(), cores, kDefaultSpin, 0, {&cancelled});
    exec::Run run{lease};
    runner.run({}, {}, run);
  }
}
BENCHMARK_CAPTURE(step_overhead, linear, Executor::kLinear, 1)->UseRealTime();
BENCHMARK_CAPTURE(step_overhead, dataflow, Executor::kDataflow, 2)->UseRealTime();
BENCHMARK_CAPTURE(step_overhead, parallel, Executor::kParallel, 2)->UseRealTime();

/// There and back: the leader's slice lasts until the worker has begun its own.
void hand_off(benchmark::State& state) {
  const ThreadLease lease(ThreadPool::shared(), 2);
  if (lease.size() < 2) return state.SkipWithError("needs two cores");
  LeasedGroup group = lease.group();
  while (state.KeepRunning()) {
    std::atomic<bool> begun = false;
    group.run(2, [&](size_t slice, int) {
      if (slice == 1) begun.store(true, std::memory_order_relaxed);
      while (!begun.load(std::memory_order_relaxed)) {
      }
    });
  }
}
BENCHMARK(hand_off)->UseRealTime();

/// All of Session::run, for one operator on one number.
void smallest_run(benchmark::State& state) {
  testing::GraphBuilder builder;
  const std::string file =
      testing::write_model(builder.finish({builder.op(ir::OpKind::kRelu, {builder.input({1})})}));
  Session session(Model::from_bytes(std::as_bytes(std::span(file))));
  while (state.KeepRunning()) session.run();
}
BENCHMARK(smallest_run)->UseRealTime();

}  // namespace
}  // namespace triga

BENCHMARK_MAIN();
