#include "planner/plan_list.h"

#include <utility>

#include "planner/migration.h"
#include "profile/workload.h"

namespace triga::planner {

const PlanList::Entry* PlanList::find(const ir::Graph& graph) const {
  if (entries_.empty()) return nullptr;
  const std::string fingerprint = profile::fingerprint(graph);
  for (const Entry& entry : entries_) {
    if (entry.saved.fingerprint == fingerprint) return &entry;
  }
  const GraphKey key = key_of(graph);
  for (const Entry& entry : entries_) {
    if (!entry.path.empty() && entry.saved.key == key) return &entry;
  }
  for (const Entry& guess : guesses_) {
    if (guess.saved.key.subgraph == key.subgraph) return &guess;
  }
  return nullptr;
}

void PlanList::add(Entry entry) {
  std::erase_if(entries_, [&](const Entry& old) {
    const bool is_same_graph = old.saved.fingerprint == entry.saved.fingerprint;
    // One file may hold a plan for each of two subgraphs that look alike.
    if (!entry.path.empty()) return is_same_graph && old.saved.key == entry.saved.key;
    return is_same_graph || (!old.path.empty() && old.saved.key == entry.saved.key);
  });
  entries_.push_back(std::move(entry));
}

void PlanList::remove(const ir::Graph& graph) {
  const std::string fingerprint = profile::fingerprint(graph);
  std::erase_if(entries_,
                [&](const Entry& entry) { return entry.saved.fingerprint == fingerprint; });
}

void PlanList::remove_narrowed() {
  std::erase_if(entries_, [](const Entry& entry) { return !entry.saved.layers.empty(); });
}

void PlanList::migrate(const ir::Graph& graph) {
  std::vector<const SavedPlan*> old_plans;
  std::string fingerprint;
  std::string path;
  for (Entry& entry : entries_) {
    if (!needs_migration(entry.saved)) continue;
    if (fingerprint.empty()) fingerprint = profile::fingerprint(graph);
    if (entry.saved.fingerprint == fingerprint) return planner::migrate(entry.saved, graph);
    old_plans.push_back(&entry.saved);
    path = entry.path;
  }
  if (old_plans.empty() || find(graph) != nullptr) return;
  guesses_.push_back({migrate_nearest(old_plans, graph), path});
}

std::vector<SavedPlan> PlanList::plans() const {
  std::vector<SavedPlan> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) all.push_back(entry.saved);
  return all;
}

}  // namespace triga::planner
