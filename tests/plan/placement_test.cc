#include <fmt/core.h>

#include <set>

#include "plan/fake_backends.h"
#include "plan/pins.h"
#include "plan/validation.h"
#include "triga/error.h"

namespace triga::plan {
namespace {

using enum ir::OpKind;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::ThrowsMessage;

using Placement = PlannerTest;

constexpr Executor kAllExecutors[] = {Executor::kLinear, Executor::kDataflow, Executor::kParallel};

std::vector<FakeBackend::Row> all_four(double us) {
  return {{{kAdd}, us}, {{kSub}, us}, {{kMul}, us}, {{kDiv}, us}};
}

/// ONE's file for one backend: `times` by operator or destination.
std::string one_times(const std::map<std::string, int>& times) {
  std::string text;
  for (const auto& [name, us] : times) {
    text += fmt::format(R"({}"{}": {{"0": [[1072812, {}]]}})", text.empty() ? "" : ",", name, us);
  }
  return '{' + text + '}';
}

TEST_F(Placement, FollowsOnesStraightGraphAsTransfersAllow) {
  add_cpu("cpu", all_four(1));
  add_device("gpu", all_four(1));
  add_device("npu", all_four(1));
  const ir::Graph graph = chain_of({kAdd, kSub, kMul}, {268203});
  for (const int transfer : {1, 100000}) {
    const auto times = [&](const std::string& fast) {
      std::map<std::string, int> all = {{"Add", 10000},    {"Sub", 10000},    {"Mul", 10000},
                                        {"cpu", transfer}, {"gpu", transfer}, {"npu", transfer}};
      all[fast] = 1;
      return one_times(all);
    };
    use_profile(fmt::format(R"({{"cpu": {}, "gpu": {}, "npu": {}}})", times("Add"), times("Sub"),
                            times("Mul")));
    for (const Executor executor : kAllExecutors) {
      options_.executor = executor;
      const Plan plan = plan_of(graph);
      EXPECT_EQ(plan.executor, executor);
      EXPECT_THAT(placement_of(plan), transfer == 1 ? ElementsAre("cpu", "gpu", "npu")
                                                    : ElementsAre("cpu", "cpu", "cpu"));
    }
  }
}

TEST_F(Placement, OverlapsOnesBranchesOnlyWhenStepsMayOverlap) {
  add_cpu("cpu", all_four(10000));
  add_device("gpu", {{{kAdd}, 10000}, {{kSub}, 10000}, {{kMul}, 6000}, {{kDiv}, 6000}});
  add_device("npu", all_four(5000));
  const Plan chosen = plan_of(branched_graph());
  EXPECT_EQ(chosen.executor, Executor::kParallel);
  EXPECT_THAT(placement_of(chosen),
              ::testing::AnyOf(ElementsAre("npu", "npu", "npu", "gpu", "gpu", "npu"),
                               ElementsAre("npu", "gpu", "gpu", "npu", "npu", "npu")));
  // 5000 + 2 * 6000 + 5000, and six short copies.
  EXPECT_NEAR(chosen.predicted_us, 22100, 20);
  options_.executor = Executor::kDataflow;
  EXPECT_EQ(placement_of(plan_of(branched_graph())), placement_of(chosen));
  options_.executor = Executor::kLinear;
  EXPECT_THAT(placement_of(plan_of(branched_graph())), Each("npu"));
}

TEST_F(Placement, HonoursOnesMarkForNotSupported) {
  add_cpu("npu", all_four(1));
  use_profile(R"({"npu": {"Sub": {"0": [[80, 2147483647]]}}})");
  EXPECT_THAT(placement_of(plan_of(chain_of({kAdd, kSub}))), ElementsAre("npu", "reference"));
}

TEST_F(Placement, KeepsAChainOnOneProcessorWhenAHandOffOutweighsTheGain) {
  add_cpu("cpu", {{{kAdd}, 10}, {{kSub}, 10}, {{kMul}, 10}});
  // It shares the host's memory, so only the hand-offs, of 1 us each, stand in its way.
  add_device("npu", {{{kSub}, 9}, {{kMul}, 7}}).has_memory = false;
  options_.executor = Executor::kParallel;
  EXPECT_THAT(placement_of(plan_of(chain_of({kAdd, kSub, kAdd}))), Each("cpu"));
  const Plan split = plan_of(chain_of({kAdd, kMul, kAdd}));
  EXPECT_THAT(placement_of(split), ElementsAre("cpu", "npu", "cpu"));
  EXPECT_EQ(split.predicted_us, 29);
}

TEST_F(Placement, PricesEachCopyByItsOwnType) {
  add_device("npu", {{{kGather}, 1}});
  testing::GraphBuilder builder;
  const ir::TensorId bytes = builder.input({60000}, DataType::kInt8);
  const ir::TensorId floats = builder.input({60000});
  ir::Graph graph = builder.finish({builder.graph().add({.shape = {1}})});
  graph.ops.push_back({.kind = kGather, .inputs = {bytes, floats}, .outputs = graph.outputs});
  std::map<ir::TensorId, double> times;
  for (const Step& copy : copies_of(plan_of(graph))) {
    times[copy.tensor] = copy.end_us - copy.start_us;
  }
  // The estimate is 15 us, and 1 us for each 6000 bytes.
  EXPECT_NEAR(times[bytes], 25, 1e-6);
  EXPECT_NEAR(times[floats], 55, 1e-6);
  EXPECT_NEAR(times[graph.outputs[0]], 15, 0.01);
}

TEST_F(Placement, CopiesOnceForAllReadersAndNeverWithinSharedMemory) {
  add_cpu("cpu", {{{kAdd}, 1}});
  add_cpu("onednn", {{{kSub}, 1}});
  add_device("gpu", {{{kMul}, 1}, {{kDiv}, 1}}).layout = ir::Layout::kPlanar;
  EXPECT_THAT(copies_of(plan_of(chain_of({kAdd, kSub, kAdd}))), SizeIs(0));
  // A change of layout and a transfer: once for the fork's two readers, and once for each result.
  EXPECT_THAT(copies_of(plan_of(branched_graph())), SizeIs(6));
}

TEST_F(Placement, ChargesTheCopiesOfInputsAndOutputs) {
  add_cpu("cpu", {{{kAdd}, 25}});
  add_device("gpu", {{{kAdd}, 1}});
  EXPECT_THAT(placement_of(plan_of(chain_of({kAdd}))), Each("cpu"));
  EXPECT_THAT(placement_of(plan_of(chain_of({kAdd, kAdd}))), Each("gpu"));
}

TEST_F(Placement, PicksTheCheapestOfOverlappingFusions) {
  add_cpu("cpu", {{{kAdd}, 10},
                  {{kSub}, 10},
                  {{kMul}, 10},
                  {{kAdd, kSub}, 14},
                  {{kSub, kMul}, 12},
                  {{kAdd, kSub, kMul}, 23}});
  const Plan plan = plan_of(chain_of({kAdd, kSub, kMul}));
  ASSERT_THAT(plan.steps, SizeIs(2));
  EXPECT_THAT(plan.steps[1].offer.ops, ElementsAre(1, 2));
  EXPECT_EQ(plan.predicted_us, 22);
}

TEST_F(Placement, IgnoresAFusionThatWouldHideATensorFromItsReader) {
  add_cpu("cpu", all_four(10)).rows.push_back({{kAdd, kMul}, 1});
  EXPECT_THAT(plan_of(branched_graph()).steps, SizeIs(6));
}

TEST_F(Placement, GivesUpAFusionThatCostsCopies) {
  // The cheapest kernels alone would take SUB and MUL to the device and back.
  add_cpu("cpu", {{{kAdd}, 20}, {{kSub}, 20}, {{kMul}, 20}, {{kAdd, kSub}, 25}});
  add_device("gpu", {{{kSub, kMul}, 10}, {{kDiv}, 1}});
  EXPECT_THAT(placement_of(plan_of(chain_of({kAdd, kSub, kMul}))), Each("cpu"));
  // Here the data has to go there anyway.
  EXPECT_THAT(placement_of(plan_of(chain_of({kAdd, kSub, kMul, kDiv}))),
              ElementsAre("cpu", "gpu", "gpu", "gpu"));
}

TEST_F(Placement, GivesThreadsOnlyToKernelsThatGainFromThem) {
  add_cpu("cpu", {{{kAdd}, 1000}, {{kSub}, 0.5}}).max_threads = 3;
  options_.threads = 4;
  const Plan plan = plan_of(chain_of({kAdd, kSub}));
  EXPECT_EQ(plan.steps[0].core_count, 3);
  EXPECT_EQ(plan.steps[1].core_count, 1);
  EXPECT_EQ(plan.executor, Executor::kLinear);
}

TEST_F(Placement, BooksCoresAndNotBackends) {
  add_cpu("cpu", {{{kAdd}, 100}, {{kSub}, 100}, {{kMul}, 100}});
  add_cpu("onednn", {{{kDiv}, 100}});
  options_.executor = Executor::kParallel;
  EXPECT_EQ(plan_of(branched_graph()).predicted_us, 600);
  options_.threads = 2;
  EXPECT_NEAR(plan_of(branched_graph()).predicted_us, 400, 2);
}

TEST_F(Placement, ByPriorityTakesTheFirstBackendThatAccepts) {
  add_device("gpu", {{{kAdd}, 1000}});
  add_cpu("cpu", {{{kAdd}, 1}, {{kSub}, 1}, {{kAdd, kSub}, 1}});
  options_.scheduler = Scheduler::kPriority;
  EXPECT_THAT(placement_of(plan_of(chain_of({kAdd, kSub, kMul}))),
              ElementsAre("gpu", "cpu", "reference"));
}

TEST_F(Placement, LeavesTheFallbackOnlyWhatOthersRefuseUnlessItIsNamed) {
  add_cpu("cpu", {{{kAdd}, 1e8}});
  EXPECT_THAT(placement_of(plan_of(chain_of({kAdd}))), Each("cpu"));
  options_.backends.emplace_back("reference");
  EXPECT_THAT(placement_of(plan_of(chain_of({kAdd}))), Each("reference"));
}

TEST_F(Placement, ByShuffleIsValidVariedAndRepeatable) {
  add_cpu("cpu", all_four(1)).rows.push_back({{kMul, kMul}, 1});
  add_cpu("blocked", all_four(1)).layout = ir::Layout::kBlocked8;
  add_device("gpu", all_four(1)).layout = ir::Layout::kPlanar;
  add_device("npu", all_four(1));
  options_.scheduler = Scheduler::kShuffle;
  options_.threads = 3;
  std::set<std::vector<std::string>> seen;
  for (options_.seed = 0; options_.seed < 30; ++options_.seed) {
    options_.executor = kAllExecutors[options_.seed % 3];
    const std::vector<std::string> placement = placement_of(plan_of(branched_graph()));
    EXPECT_EQ(placement, placement_of(plan_of(branched_graph())));
    seen.insert(placement);
  }
  EXPECT_GT(seen.size(), 25);
}

TEST_F(Placement, MeetsPinsUnderEveryScheduler) {
  add_cpu("cpu", {{{kAdd}, 1}, {{kSub}, 1}, {{kAdd, kSub}, 1}});
  add_device("gpu", all_four(1000));
  options_.backends = {"cpu"};
  ir::Graph graph = chain_of({kAdd, kSub, kAdd, kAdd});
  graph.tensors[graph.ops[2].outputs[0]].name = "third";
  options_.pins = {{Pin::By::kType, "ADD", "gpu"},
                   {Pin::By::kName, "third", "reference"},
                   {Pin::By::kIndex, "3", "cpu"}};
  for (const Scheduler scheduler :
       {Scheduler::kSearch, Scheduler::kHeft, Scheduler::kPriority, Scheduler::kShuffle}) {
    options_.scheduler = scheduler;
    EXPECT_THAT(placement_of(plan_of(graph)), ElementsAre("gpu", "cpu", "reference", "cpu"));
  }
}

TEST_F(Placement, SaysWhyAPinCannotBeMet) {
  add_cpu("cpu", {{{kAdd}, 1}});
  const ir::Graph graph = chain_of({kAdd, kSub});
  options_.pins = {{Pin::By::kType, "SUB", "cpu"}};
  EXPECT_THAT(
      [&] { plan_of(graph); },
      ThrowsMessage<Error>("cannot pin operator 1 (SUB) to cpu (cpu: it is not in the table)"));
  options_.pins = {{Pin::By::kType, "SUB", "tpu"}};
  EXPECT_THAT([&] { plan_of(graph); }, ThrowsMessage<Error>(HasSubstr("tpu is not installed")));

  const ir::Module module{{graph}};
  check_pins(module, {{{Pin::By::kType, "CONV_2D", "cpu"}, {Pin::By::kIndex, "1", "cpu"}}});
  for (const Pin& pin :
       {Pin{Pin::By::kType, "CONV2D"}, Pin{Pin::By::kIndex, "2"}, Pin{Pin::By::kName, "absent"}}) {
    EXPECT_THAT(
        [&] {
          check_pins(module, {&pin, 1});
        },
        ThrowsMessage<Error>(AllOf(HasSubstr(pin.key), HasSubstr("no operator has"))));
  }
}

TEST_F(Placement, NamesAnOperatorThatNoBackendRuns) {
  add_cpu("cpu", {});
  EXPECT_THAT([&] { plan_of(chain_of({kPow})); },
              ThrowsMessage<Error>(HasSubstr("no backend runs operator 0 (POW) (cpu: it is not")));
}

TEST_F(Placement, TakesOnlyTheFailedOperatorFromABackend) {
  add_cpu("cpu", all_four(1));
  const std::vector<Rejection> rejections = {{"cpu", 1, "no memory"}};
  const Plan plan = make_planner()->plan(chain_of({kAdd, kAdd, kAdd}), rejections);
  EXPECT_THAT(placement_of(plan), ElementsAre("cpu", "reference", "cpu"));
}

TEST_F(Placement, KeepsVariablesAndHugeTensorsOffADevice) {
  FakeBackend& gpu = add_device("gpu", all_four(1));
  ir::Graph graph = chain_of({kAdd, kSub});
  graph.tensors[graph.inputs[0]].is_variable = true;
  graph.inputs.clear();
  EXPECT_THAT(placement_of(plan_of(graph)), ElementsAre("reference", "gpu"));
  gpu.largest_buffer = 63;
  EXPECT_THAT(placement_of(plan_of(graph)), Each("reference"));
}

TEST_F(Placement, KeepsControlOperatorsInOrderAndOnTheHost) {
  add_device("gpu", all_four(1));
  ir::Graph graph = branched_graph();
  graph.ops[2].kind = kIf;
  graph.ops[3].kind = kWhile;
  options_.scheduler = Scheduler::kShuffle;
  options_.executor = Executor::kParallel;
  for (options_.seed = 0; options_.seed < 10; ++options_.seed) {
    EXPECT_THAT(placement_of(plan_of(graph)),
                ElementsAre("gpu", "gpu", "runtime", "runtime", "gpu", "gpu"));
  }
}

TEST_F(Placement, FinishesOneBranchBeforeTheNextWhenThatSavesMemory) {
  add_cpu("cpu", {{{kMul}, 1}, {{kMean}, 1}, {{kAdd}, 1}});
  testing::GraphBuilder builder;
  const ir::TensorId x = builder.input({1});
  const auto widen = [&] { return builder.op(kMul, {x, builder.random_constant({1000})}); };
  const auto narrow = [&](ir::TensorId wide) {
    return builder.op(kMean, {wide, builder.integers({0})});
  };
  const std::vector<ir::TensorId> wide = {widen(), widen()};
  const std::vector<ir::TensorId> means = {narrow(wide[0]), narrow(wide[1])};
  std::vector<ir::OpId> order;
  for (const Step& step : plan_of(builder.finish({builder.op(kAdd, means)})).steps) {
    order.push_back(step.offer.ops[0]);
  }
  EXPECT_THAT(order, ElementsAre(0, 2, 1, 3, 4));
}

TEST_F(Placement, CopesWithAGraphOfNoOperators) {
  add_device("gpu", all_four(1));
  for (const Executor executor : kAllExecutors) {
    options_.executor = executor;
    EXPECT_THAT(plan_of(chain_of({})).steps, SizeIs(0));
  }
}

}  // namespace
}  // namespace triga::plan
