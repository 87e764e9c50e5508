#include "exec/poison.h"

#include <gtest/gtest.h>

#include "planned_graph.h"
#include "support/graph_builder.h"

#ifdef TRIGA_UNDER_ASAN

namespace triga::exec {
namespace {

/// Looks at the bytes after each step's output, and at the output of the step before last.
class PoisonProbe final : public Observer {
 public:
  void around(const Visit& visit, FunctionRef<void()> execute) override {
    const size_t bytes =
        visit.program.graph->tensors[visit.program.infos[visit.step].tensor].byte_size();
    std::byte* output = visit.launch.outputs[0].as<std::byte>();
    EXPECT_EQ(__asan_region_is_poisoned(output, bytes), nullptr);
    EXPECT_TRUE(__asan_address_is_poisoned(output + bytes));
    if (visit.step == 0) first_ = output;
    // Only the last step reads the first result again.
    if (visit.step == 2) {
      EXPECT_TRUE(__asan_address_is_poisoned(first_));
    }
    ++steps;
    execute();
  }

  int steps = 0;

 private:
  const std::byte* first_ = nullptr;
};

TEST(Poison, LeavesAStepOnlyItsOwnTensors) {
  testing::GraphBuilder b;
  std::vector<ir::TensorId> series = {b.input({16})};
  for (int i = 0; i < 3; ++i) series.push_back(b.op(ir::OpKind::kTanh, {series.back()}));
  PlannedGraph planned(b.finish({b.op(ir::OpKind::kAdd, {series[1], series[3]})}), {},
                       {.threads = 1});
  PoisonProbe probe;
  planned.run(1, 1, &probe);
  EXPECT_EQ(probe.steps, 4);
}

}  // namespace
}  // namespace triga::exec

#endif
