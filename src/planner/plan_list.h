#pragma once

#include <string>
#include <vector>

#include "planner/saved_plan.h"

namespace triga::planner {

/// The plans that one session has tuned or loaded, and which of them is for a graph.
class PlanList {
 public:
  struct Entry {
    SavedPlan saved;
    /// The file that the user named; empty for a plan from tuning or the cache.
    std::string path;
  };

  /// The plan of this very graph; or else a loaded one of the same subgraph and input shapes; or
  /// else what `migrate` has guessed for the subgraph. Null if there is none.
  const Entry* find(const ir::Graph& graph) const;

  /// Takes the place of any plan of the same graph.
  void add(Entry entry);

  /// Drops the plan of this very graph.
  void remove(const ir::Graph& graph);
  /// Drops the plans that give layers a precision of their own.
  void remove_narrowed();
  bool empty() const { return entries_.empty(); }
  /// Migrates the plan of version 1 that is for `graph`, or the likeliest. See migration.h.
  void migrate(const ir::Graph& graph);

  /// All but the guesses.
  std::vector<SavedPlan> plans() const;

 private:
  std::vector<Entry> entries_;
  /// At most one for each subgraph.
  std::vector<Entry> guesses_;
};

}  // namespace triga::planner
