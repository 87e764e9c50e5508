#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "base/error.h"
#include "exec/poison.h"
#include "exec/tracer.h"
#include "planned_graph.h"
#include "simulated/simulated_backend.h"
#include "support/graph_builder.h"

namespace triga::exec {
namespace {

using ir::OpKind;
using testing::GraphBuilder;
using testing::simulate;
using testing::Simulation;

/// A tangle of arithmetic, views, joins and splits, whose outputs include an input, a tensor that
/// is read further on, and one that is listed twice.
ir::Graph random_graph(uint32_t seed) {
  GraphBuilder b(seed);
  const ir::Shape shape = {1, 4, 3, 6};
  std::vector<ir::TensorId> made = {b.input(shape), b.input(shape)};
  const auto any = [&] {
    return made[made.size() - 1 - b.random()() % std::min<size_t>(made.size(), 6)];
  };
  while (made.size() < 30) {
    const ir::TensorId x = any();
    const ir::TensorId y = any();
    switch (b.random()() % 6) {
      case 0: made.push_back(b.op(OpKind::kTanh, {x})); break;
      case 1: made.push_back(b.op(OpKind::kSub, {x, y})); break;
      case 2: made.push_back(b.op(OpKind::kMul, {x, b.random_constant({6})})); break;
      case 3: made.push_back(b.op(OpKind::kReshape, {x, b.integers({1, 4, 3, 6})})); break;
      case 4: {
        const ir::TensorId both = b.op(OpKind::kConcatenation, {x, y}, {{"axis", int64_t{0}}});
        made.push_back(
            b.op(OpKind::kSlice, {both, b.integers({1, 0, 0, 0}), b.integers({1, 4, 3, 6})}));
        break;
      }
      default: {
        const ir::TensorId both = b.op(OpKind::kConcatenation, {x, y}, {{"axis", int64_t{3}}});
        const auto halves = b.op(OpKind::kSplit, {b.integers({}, {3}), both},
                                 {{"num_splits", int64_t{2}}}, std::vector<ir::Tensor>(2));
        made.insert(made.end(), halves.begin(), halves.end());
      }
    }
  }
  ir::TensorId sum = made.back();
  for (size_t i = 2; i < made.size(); i += 1 + b.random()() % 3)
    sum = b.op(OpKind::kAdd, {sum, made[i]});
  return b.finish({sum, made[0], made[10], made[20], sum});
}

/// TANH beside LOGISTIC, and then their sum.
ir::Graph fork_and_join() {
  GraphBuilder b;
  const ir::TensorId x = b.input({1, 2, 2, 2});
  const ir::TensorId left = b.op(OpKind::kTanh, {x});
  return b.finish({b.op(OpKind::kAdd, {left, b.op(OpKind::kLogistic, {x})})});
}

Simulation only(OpKind kind, Simulation simulation) {
  simulation.accepts = [kind](const ir::Op& op) { return op.kind == kind; };
  return simulation;
}

class EveryExecutor : public ::testing::TestWithParam<Executor> {
 protected:
  plan::Options options(Scheduler scheduler, int threads, uint64_t seed = 0) const {
    return {.scheduler = scheduler, .seed = seed, .executor = GetParam(), .threads = threads};
  }
};

INSTANTIATE_TEST_SUITE_P(, EveryExecutor,
                         ::testing::Values(Executor::kLinear, Executor::kDataflow,
                                           Executor::kParallel));

TEST_P(EveryExecutor, GivesTheReferenceBitsForShuffledRandomGraphs) {
  const plan::Backends backends = {
      simulate(
          {.id = "wide", .layout = ir::Layout::kBlocked8, .max_threads = 3, .estimate_us = 50}),
      simulate({.id = "narrow", .estimate_us = 20}),
      simulate({.id = "dsp", .uses_cpu_cores = false, .estimate_us = 30}),
      simulate({.id = "gpu", .has_memory = true, .uses_cpu_cores = false, .estimate_us = 5}),
      simulate(
          {.id = "igpu", .has_memory = true, .shares_host_memory = true, .uses_cpu_cores = false}),
      simulate({.id = "npu",
                .has_memory = true,
                .uses_cpu_cores = false,
                .max_allocation = 1024,
                .layout = ir::Layout::kPlanar})};
  for (uint32_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    const ir::Graph graph = random_graph(seed);
    const plan::Backends some(backends.begin(), backends.begin() + (seed % 3 == 0 ? 2 : 6));
    PlannedGraph reference(graph, {}, {});
    PlannedGraph shuffled(graph, some, options(Scheduler::kShuffle, 3, seed));
    for (const int threads : {3, 3, 2, 1}) {
      ASSERT_EQ(shuffled.run(seed + threads, threads), reference.run(seed + threads));
    }
  }
}

TEST_P(EveryExecutor, CopiesNothingAtCutsToADeviceThatSharesMemory) {
  GraphBuilder b;
  ir::TensorId x = b.op(OpKind::kLogistic, {b.input({5000})});
  for (int i = 0; i < 2; ++i) x = b.op(OpKind::kLogistic, {b.op(OpKind::kTanh, {x})});
  const ir::Graph graph = b.finish({x});
  for (const bool shares : {false, true}) {
    std::atomic<int> copies = 0;
    const Simulation device{.id = "gpu",
                            .has_memory = true,
                            .shares_host_memory = shares,
                            .uses_cpu_cores = false,
                            .on_copy = [&] { ++copies; }};
    PlannedGraph planned(graph, {simulate(only(OpKind::kTanh, device))},
                         options(Scheduler::kPriority, 2));
    for (const int seed : {1, 2})
      EXPECT_EQ(planned.run(seed), PlannedGraph(graph, {}, {}).run(seed));
    EXPECT_EQ(copies, shares ? 0 : 8);
  }
}

TEST_P(EveryExecutor, ReusesMemoryWithinEachBranch) {
  GraphBuilder b;
  const ir::TensorId x = b.input({1024});
  std::vector<ir::TensorId> ends = {x, x};
  for (int i = 0; i < 100; ++i) ends[i % 2] = b.op(OpKind::kTanh, {ends[i % 2]});
  const PlannedGraph planned(b.finish({b.op(OpKind::kAdd, ends)}), {},
                             options(Scheduler::kHeft, 2));
  size_t arena = 0;
  for (const Region& region : planned.program().regions) {
    if (region.kind == Region::Kind::kArena) arena += region.bytes;
  }
  EXPECT_GT(arena, 0);
  EXPECT_LT(arena, 5 * (4096 + kRedZoneBytes));
}

TEST_P(EveryExecutor, AnErrorOnAnyProcessorEndsOnlyThatRun) {
  for (const bool on_device : {false, true}) {
    std::atomic<bool> faulty = true;
    Simulation fragile{.id = "fragile", .has_memory = on_device, .uses_cpu_cores = !on_device};
    fragile.on_run = [&](const ir::Op&, auto) {
      if (faulty) fail(ErrorCode::kRuntime, "overheated");
    };
    const Simulation sound{.id = "sound", .has_memory = true, .uses_cpu_cores = false};
    PlannedGraph planned(
        fork_and_join(),
        {simulate(only(OpKind::kTanh, fragile)), simulate(only(OpKind::kLogistic, sound))},
        options(Scheduler::kPriority, 2));
    EXPECT_THAT([&] { planned.run(1); },
                ::testing::ThrowsMessage<Error>(::testing::HasSubstr("fragile: overheated")));
    faulty = false;
    EXPECT_EQ(planned.run(2), PlannedGraph(fork_and_join(), {}, {}).run(2));
  }
}

TEST_P(EveryExecutor, StopsBeforeTheNextStepWhenCancelled) {
  std::atomic<bool>* flag = nullptr;
  std::atomic<int> sums = 0;
  Simulation simulation{.id = "cancelling"};
  simulation.on_run = [&](const ir::Op& op, auto) {
    sums += op.kind == OpKind::kAdd;
    if (flag != nullptr) *flag = true;
  };
  PlannedGraph planned(fork_and_join(), {simulate(simulation)}, options(Scheduler::kPriority, 2));
  flag = &planned.cancelled;
  EXPECT_THAT([&] { planned.run(1); },
              ::testing::Throws<Error>(::testing::Property(&Error::code, ErrorCode::kCancelled)));
  EXPECT_EQ(sums, 0);
  flag = nullptr;
  planned.cancelled = false;
  planned.run(1);
  EXPECT_EQ(sums, 1);
}

/// Two kernels that can end only if they run at the same time.
class Rendezvous {
 public:
  Simulation join(Simulation simulation) {
    simulation.estimate_us = 1e4;
    simulation.on_run = [this](const ir::Op& op, auto) {
      if (op.kind == OpKind::kAdd) return;
      ++arrived_;
      const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(10);
      while (arrived_ < 2) {
        if (std::chrono::steady_clock::now() > give_up) fail(ErrorCode::kRuntime, "alone");
        std::this_thread::yield();
      }
    };
    return simulation;
  }

 private:
  std::atomic<int> arrived_ = 0;
};

std::set<std::string> lanes_in(const Tracer& tracer) {
  const nlohmann::json trace = nlohmann::json::parse(tracer.to_json());
  std::set<std::string> lanes;
  for (const nlohmann::json& event : trace["traceEvents"]) {
    if (event["ph"] == "M") lanes.insert(event["args"]["name"].get<std::string>());
  }
  return lanes;
}

class ConcurrentExecutors : public EveryExecutor {};

INSTANTIATE_TEST_SUITE_P(, ConcurrentExecutors,
                         ::testing::Values(Executor::kDataflow, Executor::kParallel));

TEST_P(ConcurrentExecutors, RunBranchesOnSeparateCores) {
  Rendezvous rendezvous;
  PlannedGraph planned(fork_and_join(), {simulate(rendezvous.join({.id = "slow"}))},
                       options(Scheduler::kPriority, 2));
  Tracer tracer;
  planned.run(1, 2, &tracer);
  EXPECT_THAT(lanes_in(tracer), ::testing::ElementsAre("core 0", "core 1"));
}

TEST_P(ConcurrentExecutors, RunBranchesOnSeparateDevicesWithOneThread) {
  Rendezvous rendezvous;
  const auto device = [&](const char* id, OpKind kind) {
    return simulate(
        only(kind, rendezvous.join({.id = id, .has_memory = true, .uses_cpu_cores = false})));
  };
  PlannedGraph planned(fork_and_join(),
                       {device("gpu", OpKind::kTanh), device("npu", OpKind::kLogistic)},
                       options(Scheduler::kPriority, 1));
  Tracer tracer;
  planned.run(1, 1, &tracer);
  EXPECT_THAT(lanes_in(tracer), ::testing::ElementsAre("core 0", "gpu", "npu"));
}

TEST(Lowering, ViewsAndOutputsCostNoStepAndOverwritingSavesABuffer) {
  GraphBuilder b;
  ir::TensorId x = b.input({64, 64});
  for (int i = 0; i < 4; ++i) x = b.op(OpKind::kTanh, {x});
  const PlannedGraph planned(b.finish({b.op(OpKind::kReshape, {x, b.integers({4096})})}),
                             {simulate({.id = "in place"})}, {.scheduler = Scheduler::kPriority});
  EXPECT_EQ(planned.program().steps.size(), 4);
  EXPECT_LT(planned.program().regions.back().bytes, 2 * 64 * 64 * sizeof(float));
}

}  // namespace
}  // namespace triga::exec
