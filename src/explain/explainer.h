#pragma once

#include <span>

#include "explain/explanation.h"
#include "plan/backend_set.h"
#include "profile/cost_model.h"

namespace triga::explain {

/// What a plan was chosen from.
struct PlanInputs {
  /// Holds at least the plan's backends, in any order.
  const plan::BackendSet& backend_set;
  const profile::CostModel& costs;
  const plan::Options& options;
  std::span<const plan::Rejection> rejections;
  bool tuned = false;
};

Explanation explain_plan(const ir::Graph& graph, const plan::Plan& plan, const PlanInputs& inputs);

}  // namespace triga::explain
