#include "planned_graph.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <utility>

#include "backend/reference/reference_backend.h"
#include "plan/lower.h"
#include "support/graph_builder.h"

namespace triga::exec {

PlannedGraph::PlannedGraph(const ir::Graph& graph, const plan::Backends& backends,
                           plan::Options options)
    : pool_(options.threads) {
  for (const auto& backend : backends) options.backends.push_back(backend->describe().id);
  if (backends.empty()) options.backends = {"reference"};
  const auto open = [&](std::string_view id) -> std::shared_ptr<const backend::Backend> {
    for (const auto& backend : backends) {
      if (backend->describe().id == id) return backend;
    }
    return reference::make_backend();
  };
  plan_ = planner::Planner(std::move(options), open, {}).plan(graph);
  Program program = plan::lower(std::make_shared<const ir::Graph>(graph), plan_);
  ThreadGroup alone;
  EXPECT_TRUE(plan::prepare_kernels(program, plan_, weights_, alone).empty());
  runner_ = std::make_unique<Runner>(std::move(program), resources_, workspace_, Values(),
                                     [](const ir::Op&) { return std::unique_ptr<Control>(); });
}

PlannedGraph::Results PlannedGraph::run(uint32_t seed, int threads, Observer* observer) {
  const ir::Graph& graph = *program().graph;
  std::mt19937 random(seed);
  const ValueList inputs(resources_.budget(), graph.inputs.size());
  std::vector<Bytes> given;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::Tensor& tensor = graph.tensors[graph.inputs[i]];
    given.push_back(testing::random_values(tensor, random));
    inputs[i].resize(tensor);
    std::copy_n(given[i].data(), given[i].size(), inputs[i].data());
  }
  const ValueList outputs(resources_.budget(), graph.outputs.size());
  ThreadLease lease(pool_, threads, std::chrono::microseconds(seed % 2 == 0 ? 0 : 50), 0,
                    {&cancelled});
  Run run{lease, observer};
  runner_->run(inputs, outputs, run);

  for (size_t i = 0; i < inputs.size(); ++i) {
    EXPECT_TRUE(std::equal(given[i].data(), given[i].data() + given[i].size(), inputs[i].data()))
        << "the run changed input " << i;
  }
  Results results;
  for (const Value* output : Values(outputs)) {
    results.emplace_back(output->data(), output->data() + output->bytes());
  }
  return results;
}

}  // namespace triga::exec
