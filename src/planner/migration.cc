#include "planner/migration.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>

namespace triga::planner {
namespace {

/// How many more or fewer operators the plan runs than the graph has.
std::ptrdiff_t size_difference(const SavedPlan& saved, const ir::Graph& graph) {
  std::ptrdiff_t count = 0;
  for (const plan::Step& step : saved.plan.steps) count += std::ssize(step.offer.ops);
  return std::abs(count - std::ssize(graph.ops));
}

void name_file_operators(SavedPlan& saved, const ir::Graph& graph) {
  for (size_t index = 0; index < saved.plan.steps.size(); ++index) {
    const backend::Offer& offer = saved.plan.steps[index].offer;
    const auto exists = [&](ir::OpId op) { return op < graph.ops.size(); };
    if (!std::all_of(offer.ops.begin(), offer.ops.end(), exists)) continue;
    saved.file_operators[index] = plan::file_operators(graph, offer);
  }
}

}  // namespace

void migrate(SavedPlan& saved, const ir::Graph& graph) {
  saved.key = key_of(graph);
  name_file_operators(saved, graph);
}

SavedPlan migrate_nearest(std::span<const SavedPlan* const> old_plans, const ir::Graph& graph) {
  SavedPlan saved = **std::min_element(
      old_plans.begin(), old_plans.end(), [&](const SavedPlan* a, const SavedPlan* b) {
        return size_difference(*a, graph) < size_difference(*b, graph);
      });
  saved.key = {.subgraph = key_of(graph).subgraph};
  saved.fingerprint.clear();
  if (size_difference(saved, graph) == 0) name_file_operators(saved, graph);
  return saved;
}

}  // namespace triga::planner
