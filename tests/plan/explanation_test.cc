#include "plan/fake_backends.h"

namespace triga::plan {
namespace {

using enum ir::OpKind;
using explain::to_dot;
using explain::to_json;
using explain::to_text;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;

class Explaining : public PlannerTest {
 protected:
  Explaining() {
    add_cpu("cpu", {{{kAdd}, 10}, {{kSub}, 500}, {{kAdd}, 20}});
    add_device("gpu", {{{kAdd}, 5}, {{kSub}, 40}, {{kMul}, 40}});
  }

  Explanation explain(const ir::Graph& graph, const std::vector<Rejection>& rejections = {}) {
    const std::unique_ptr<Planner> planner = make_planner();
    return planner->explain(graph, planner->plan(graph, rejections), rejections);
  }
};

TEST_F(Explaining, GivesStepsAlternativesRefusalsAndEdges) {
  const Explanation told = explain(chain_of({kSub, kMul, kDiv}));
  ASSERT_EQ(told.steps.size(), 5);
  EXPECT_THAT(told.processors, ElementsAre("core 0", "gpu"));
  EXPECT_EQ(told.steps[0].kind, "copy");
  EXPECT_EQ(told.steps[0].to, "gpu nhwc");
  EXPECT_EQ(told.steps[0].bytes, 64);

  const Explanation::Step& sub = told.steps[1];
  EXPECT_EQ(sub.backend, "gpu");
  EXPECT_THAT(sub.processors, ElementsAre(1));
  EXPECT_EQ(sub.reason, "the fastest; next is cpu 1");
  EXPECT_THAT(sub.alternatives[0], FieldsAre("cpu", "1", ElementsAre(0), 1, 500, "estimated"));
  EXPECT_THAT(told.steps[2].refusals, ElementsAre(FieldsAre("cpu", "it is not in the table")));
  EXPECT_EQ(told.steps[4].reason, "every other backend refuses it");

  std::vector<std::pair<int, int>> edges;
  edges.reserve(told.edges.size());
  for (const Explanation::Edge& edge : told.edges) edges.emplace_back(edge.from, edge.to);
  EXPECT_THAT(
      edges, ElementsAre(Pair(-1, 0), Pair(0, 1), Pair(1, 2), Pair(2, 3), Pair(3, 4), Pair(4, -1)));
}

TEST_F(Explaining, SaysWhyTheFastestKernelWasPassedOver) {
  const ir::Graph graph = chain_of({kAdd});
  EXPECT_EQ(explain(graph).steps[0].reason, "gpu 0 is faster alone, but not in the whole plan");
  EXPECT_THAT(explain(graph, {{"gpu", 0, "build failed"}}).steps[0].refusals,
              ElementsAre(FieldsAre("gpu", "it failed while preparing: build failed")));
  options_.pins = {{Pin::By::kType, "ADD", "reference"}};
  EXPECT_EQ(explain(graph).steps[0].reason, "pinned by the rule for ADD");
}

TEST_F(Explaining, SetsMeasuredBesidePredictedTimes) {
  struct SteadyTrial : Trial {
    void run(std::span<double> step_us) override { std::fill(step_us.begin(), step_us.end(), 7); }
  } trial;
  Explanation told = explain(chain_of({kAdd}));
  EXPECT_THAT(to_json({&told, 1}), HasSubstr(R"("measured_us":null)"));
  add_measurements(told, trial, 0);
  EXPECT_THAT(to_json({&told, 1}), HasSubstr(R"("measured_us":7.0)"));
  EXPECT_THAT(to_text({&told, 1}), ::testing::ContainsRegex("10.0 +7.0  core 0 +ADD"));
}

TEST_F(Explaining, KeepsAModelsNamesAsText) {
  ir::Graph graph = chain_of({kAdd});
  graph.name = "\"];\n\x1b[2J\\&lt;\xff";
  const Explanation told = explain(graph);
  EXPECT_THAT(to_text({&told, 1}), AllOf(Not(HasSubstr("\x1b")), Not(HasSubstr("];\n"))));
  EXPECT_THAT(to_dot({&told, 1}), AllOf(HasSubstr(R"(label="\"];\\)"), HasSubstr("&amp;lt;")));
  EXPECT_THAT(to_json({&told, 1}), Not(HasSubstr("\xff")));
}

}  // namespace
}  // namespace triga::plan
