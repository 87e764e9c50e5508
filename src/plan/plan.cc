#include "plan/plan.h"

#include <algorithm>

namespace triga::plan {

std::vector<int> file_operators(const ir::Graph& graph, const backend::Offer& offer) {
  std::vector<int> origins;
  for (const ir::OpId op : offer.ops) {
    origins.insert(origins.end(), graph.ops[op].origins.begin(), graph.ops[op].origins.end());
  }
  std::sort(origins.begin(), origins.end());
  origins.erase(std::unique(origins.begin(), origins.end()), origins.end());
  return origins;
}

}  // namespace triga::plan
