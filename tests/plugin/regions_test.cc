// Regions from end to end of the planner, on the simulated accelerator.
#include "plan/regions.h"

#include <gmock/gmock.h>

#include "backend/registry/registry.h"
#include "plan/validation.h"
#include "planner/planner.h"
#include "support/graph_builder.h"

namespace triga::plan {
namespace {

using enum ir::OpKind;
using ::testing::ElementsAre;

const std::string kRegions = SIMULATED_NPU ":regions=1";

/// Convolutions of several sizes, ADD and RELU, which the accelerator runs, and TANH, which it does
/// not. Each reads any of the last few tensors.
ir::Graph random_network(uint32_t seed, int operators) {
  testing::GraphBuilder builder(seed);
  std::vector<ir::TensorId> tensors = {builder.input({1, 16, 16, 48})};
  std::vector<ir::TensorId> unread;
  const auto pick = [&] {
    const ir::TensorId id =
        tensors[tensors.size() - 1 - builder.random()() % std::min<size_t>(tensors.size(), 3)];
    std::erase(unread, id);
    return id;
  };
  for (int i = 0; i < operators; ++i) {
    const auto kind = builder.random()() % 6;
    const int size = kind == 0 ? 1 : 3;
    const ir::TensorId x = pick();
    tensors.push_back(kind < 3    ? builder.op(kConv2D,
                                               {x, builder.random_constant({48, size, size, 48}),
                                                builder.random_constant({48})},
                                               {{"stride_w", 1},
                                                {"stride_h", 1},
                                                {"dilation_w_factor", 1},
                                                {"dilation_h_factor", 1}})
                      : kind == 3 ? builder.op(kAdd, {x, pick()})
                                  : builder.op(kind == 4 ? kRelu : kTanh, {x}));
    unread.push_back(tensors.back());
  }
  return builder.finish(unread);
}

Plan plan_with(const ir::Graph& graph, Options options) {
  Plan plan = planner::Planner(std::move(options), backend::open_backend, {}).plan(graph);
  validate(graph, plan);
  return plan;
}

/// The best of all the ways to divide the operators between the two.
double best_by_pins(const ir::Graph& graph, Options options) {
  double best = HUGE_VAL;
  for (unsigned on_npu = 0; on_npu < 1U << graph.ops.size(); ++on_npu) {
    options.pins.clear();
    bool is_possible = true;
    for (int op = 0; op < graph.ops.size(); ++op) {
      const bool is_there = (on_npu >> op & 1) != 0;
      is_possible &= !is_there || graph.ops[op].kind != kTanh;
      options.pins.push_back({{Pin::By::kIndex, std::to_string(op), is_there ? "npu" : "cpu"}});
    }
    if (is_possible) best = std::min(best, plan_with(graph, options).predicted_us);
  }
  return best;
}

TEST(Regions, AreWithinTwoPercentOfExhaustiveSearch) {
  int mixed = 0;
  for (uint32_t seed = 0; seed < 12; ++seed) {
    const ir::Graph graph = random_network(seed, 8);
    const std::string npu = kRegions + ":copy_us=1:launch_us=" + std::to_string(1 + seed % 4 * 6);
    const Options options{.backends = {"cpu", npu}, .executor = Executor::kLinear};
    const Plan plan = plan_with(graph, options);
    EXPECT_LE(plan.predicted_us, 1.02 * best_by_pins(graph, options)) << seed;
    const auto is_on_cpu = [](const Step& step) {
      return step.kind == Step::Kind::kKernel && !step.offer.is_region;
    };
    mixed +=
        !regions_of(plan).empty() && std::any_of(plan.steps.begin(), plan.steps.end(), is_on_cpu);
  }
  EXPECT_GE(mixed, 4);
}

TEST(Regions, MakeValidPlansUnderEverySchedulerAndExecutor) {
  for (uint32_t seed = 0; seed < 16; ++seed) {
    const Plan plan = plan_with(random_network(seed, 40),
                                {.backends = {kRegions, kRegions + ":id=other:without=ADD", "cpu"},
                                 .scheduler = static_cast<Scheduler>(seed % 4),
                                 .seed = seed,
                                 .executor = seed < 8 ? Executor::kLinear : Executor::kParallel,
                                 .threads = 2});
    for (const Step& step : plan.steps) {
      if (step.kind == Step::Kind::kKernel) {
        EXPECT_EQ(step.offer.is_region, step.backend < 2);
      }
    }
  }
}

TEST(Regions, AreCutWhereAPathLeavesAndComesBack) {
  testing::GraphBuilder builder;
  const ir::TensorId fork = builder.op(kRelu, {builder.input({1, 4, 4, 4})});
  const ir::TensorId side = builder.op(kRelu, {fork});
  const ir::TensorId sum = builder.op(kAdd, {builder.op(kTanh, {fork}), side});
  const Regions regions =
      regions_of(plan_with(builder.finish({sum, side}),
                           {.backends = {kRegions, "cpu"}, .scheduler = Scheduler::kPriority}));
  ASSERT_EQ(regions.size(), 2);
  EXPECT_THAT(regions[0].offer.ops, ElementsAre(0, 1));
  EXPECT_EQ(regions[0].offer.outputs.size(), 2);
  EXPECT_THAT(regions[1].offer.ops, ElementsAre(3));
}

TEST(Regions, BlameWhatFailsAloneOrElseTheMiddle) {
  const std::vector<ir::OpId> ops = {2, 3, 5, 7, 11, 13, 17};
  const auto holds_bad = [](std::span<const ir::OpId> part) {
    return std::count(part.begin(), part.end(), 3) + std::count(part.begin(), part.end(), 13) > 0;
  };
  EXPECT_THAT(find_culprits(ops, holds_bad), ElementsAre(3, 13));
  EXPECT_THAT(find_culprits(ops, [](std::span<const ir::OpId> part) { return part.size() > 4; }),
              ElementsAre(7));
}

}  // namespace
}  // namespace triga::plan
