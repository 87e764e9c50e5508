#pragma once

#include <span>

#include "planner/saved_plan.h"
#include "profile/cost_model.h"

namespace triga::planner {

/// A plan, and how much of a saved one it keeps. A decision is one kernel of the saved plan: some
/// of the file's operators, a backend and an algorithm.
struct AdaptedPlan {
  plan::Plan plan;
  plan::BackendSet backend_set;
  int decisions = 0;
  int replaced = 0;
  /// Kernels that carry out no decision.
  int added = 0;
};

/// Plans `graph` as nearly as possible as `saved` says, where that cannot be followed step for
/// step. Each decision that a backend still offers is kept, with its number of threads. The other
/// operators stay on their backends if those run them, and `costs` choose their kernels. The
/// executor stays, and the order and the copies are found anew.
AdaptedPlan adapt(const SavedPlan& saved, const ir::Graph& graph, plan::BackendPool& pool,
                  const plan::Options& options, const profile::CostModel& costs,
                  std::span<const plan::Rejection> rejections);

}  // namespace triga::planner
