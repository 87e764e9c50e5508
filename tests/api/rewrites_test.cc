#include <map>
#include <nlohmann/json.hpp>

#include "models.h"

// What a user sees of the rewrites, which should be nothing but the speed.
namespace triga::testing {
namespace {

using enum ir::OpKind;

constexpr int kAttentionOperators = 5;
constexpr int kSoftmaxIndex = 3;

/// Attention of its one input to itself.
Model attention_model() {
  GraphBuilder b;
  const ir::TensorId x = b.input({2, 12, 8});
  const ir::TensorId keys = b.op(kTranspose, {x, b.integers({0, 2, 1})});
  const ir::TensorId scores = b.op(kMul, {b.op(kBatchMatmul, {x, keys}), b.floats({}, {0.25})});
  const ir::TensorId weights = b.op(kSoftmax, {scores}, {{"beta", 1.0}});
  return model_of(b.finish({b.op(kBatchMatmul, {weights, x})}));
}

/// The step of each of the file's operators.
std::map<int, nlohmann::json> steps_by_operator(Session& session) {
  std::map<int, nlohmann::json> steps;
  const nlohmann::json plan = nlohmann::json::parse(session.explain(ExplainFormat::kJson));
  for (const nlohmann::json& step : plan["steps"]) {
    for (const nlohmann::json& op : step["operators"]) steps[op.get<int>()] = step;
  }
  return steps;
}

Floats attention_answer(Session& session) {
  Floats input(size_t{2} * 12 * 8);
  for (size_t i = 0; i < input.size(); ++i) input[i] = static_cast<float>(i * 7 % 11) / 5 - 1;
  return answer(session, input);
}

TEST(Rewrites, OneKernelAnswersForAllTheFilesOperators) {
  const Model model = attention_model();
  Session session(model), exact(model, {.backends = {"reference"}});
  const std::map<int, nlohmann::json> steps = steps_by_operator(session);
  ASSERT_EQ(steps.size(), kAttentionOperators);
  for (const auto& [op, step] : steps) EXPECT_EQ(step["algorithm"], "attention") << op;
  EXPECT_THAT(attention_answer(session),
              ::testing::Pointwise(::testing::FloatNear(1e-5F), attention_answer(exact)));
}

TEST(Rewrites, NoneDefeatsAPin) {
  for (const Pin& pin : {Pin{Pin::By::kIndex, std::to_string(kSoftmaxIndex), "reference"},
                         Pin{Pin::By::kType, "SOFTMAX", "reference"}}) {
    Session session(attention_model(), {.pins = {pin}});
    const std::map<int, nlohmann::json> steps = steps_by_operator(session);
    ASSERT_EQ(steps.size(), kAttentionOperators);
    for (const auto& [op, step] : steps) {
      EXPECT_EQ(step["backend"], op == kSoftmaxIndex ? "reference" : "cpu") << op;
    }
  }
}

TEST(Rewrites, APlugInSeesTheFilesOperators) {
  const Model model = attention_model();
  std::vector<ir::OpKind> ran;
  add_backend(model,
              {.id = "npu", .on_run = [&](const ir::Op& op, auto) { ran.push_back(op.kind); }});
  Session session(model, {.backends = {"npu"}, .threads = 1});
  attention_answer(session);
  EXPECT_EQ(ran, (std::vector{kTranspose, kBatchMatmul, kMul, kSoftmax, kBatchMatmul}));
}

}  // namespace
}  // namespace triga::testing
