#pragma once

#include <span>

#include "planner/saved_plan.h"

// A plan file of version 1 does not say which of the file's operators a step stands for, nor which
// subgraph and shapes a plan is for. It numbers the operators as they were after `passes::prepare`
// and `passes::specialize`, and has a hash of that graph. So such a plan is migrated when a graph
// at that stage is at hand, before later passes rewrite it.
namespace triga::planner {

/// Whether the plan is of version 1, and has not been migrated.
inline bool needs_migration(const SavedPlan& saved) { return saved.key.subgraph.empty(); }

/// Migrates a plan whose hash is that of `graph`.
void migrate(SavedPlan& saved, const ir::Graph& graph);

/// For a graph whose hash none of `old_plans` has, which may be only because the passes or the hash
/// have changed: a migrated copy of the plan with the nearest number of operators. If the numbers
/// differ, it keeps just its backends, threads and executor. Its key has no shapes.
SavedPlan migrate_nearest(std::span<const SavedPlan* const> old_plans, const ir::Graph& graph);

}  // namespace triga::planner
