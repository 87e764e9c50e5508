#include "plan/prices.h"

#include "plan/fake_backends.h"
#include "plan/placement.h"
#include "plan/validation.h"

namespace triga::plan {
namespace {

using enum ir::OpKind;

using Observation = PlannerTest;

TEST_F(Observation, JoinsTheBestStretchesOfRivalPlans) {
  add_cpu("cpu",
          {{{kAdd}, 100}, {{kSub}, 10}, {{kSub}, 11}, {{kMul}, 10}, {{kMul}, 11}, {{kMul}, 11.5}});
  const ir::Graph graph = chain_of({kAdd, kSub, kMul});
  BackendPool pool([&](std::string_view name) { return backends_.at(std::string(name)); });
  const BackendSet backend_set = make_backend_set(pool, options_);
  const OfferTable offers(graph, backend_set, {});
  const profile::CostModel estimates;
  Prices prices(offers, estimates, 1);
  const auto search = [&](const Prices& by) {
    return search_plan(by, {equal_ranks(backend_set)}, Effort::kQuick);
  };
  const auto algorithms = [](const Plan& plan) {
    return plan.steps[1].offer.algorithm + plan.steps[2].offer.algorithm;
  };

  const Plan first = search(prices);
  Prices exploring = prices;
  exploring.surcharge(first, 1.2);
  const Plan rival = search(exploring);
  EXPECT_EQ(algorithms(first), "13");
  EXPECT_EQ(algorithms(rival), "24");

  // All takes about twice its price. The last MUL would then take 23, but no run has shown that.
  const Prices cautious = prices.observe({{{&first, {200, 30, 24}}, {&rival, {200, 22, 26}}}});
  EXPECT_EQ(algorithms(search(prices)), "25");
  EXPECT_EQ(algorithms(search(cautious)), "23");
  EXPECT_EQ(search(cautious).predicted_us, 200 + 22 + 24);
}

using Retiming = PlannerTest;

TEST_F(Retiming, AgreesWithTheSimulatorAndFollowsNewPrices) {
  add_cpu("cpu", {{{kAdd}, 1000}, {{kSub}, 1000}, {{kMul}, 3000}});
  add_device("npu", {{{kDiv}, 2000}});
  const ir::Graph graph = branched_graph();
  BackendPool pool([&](std::string_view name) { return backends_.at(std::string(name)); });
  const BackendSet backend_set = make_backend_set(pool, options_);
  const OfferTable offers(graph, backend_set, {});
  const profile::CostModel estimates;
  Prices prices(offers, estimates, 1);
  Plan plan = search_plan(prices, {equal_ranks(backend_set), true, 1}, Effort::kQuick);
  const double simulated_us = plan.predicted_us;
  prices.retime(plan);
  EXPECT_NEAR(plan.predicted_us, simulated_us, 0.01 * simulated_us);

  // The device's branch stays hidden behind the CPU's.
  prices.surcharge(plan, 2);
  prices.retime(plan);
  EXPECT_NEAR(plan.predicted_us, 16000, 1);
  validate(graph, plan);
}

}  // namespace
}  // namespace triga::plan
