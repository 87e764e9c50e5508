#pragma once

#include <vector>

#include "plan/task_graph.h"

// From prices to a plan: pick the sets of operators that run as one, then schedule them.
namespace triga::plan {

enum class Effort {
  kQuick,     ///< Microseconds an operator, for opening a model.
  kThorough,  ///< A tenth of a second, for tuning.
};

/// All candidates alike, and the fallback behind them.
std::vector<int> equal_ranks(const BackendSet& backend_set);
/// `backend`, then the fallback, and the others only where pins demand it.
std::vector<int> ranks_favouring(const BackendSet& backend_set, int backend);

/// Those that `search_plan` would choose.
Regions choose_regions(const Prices& prices, const SearchSpace& search_space, Effort effort);

/// The fastest plan found, alternating between the cover and the schedule.
Plan search_plan(const Prices& prices, const SearchSpace& search_space, Effort effort);

/// Whether the graph has operators that could run at the same time.
bool has_branches(const Prices& prices);

/// The plan that the options' scheduler and executor give. With no executor named, steps overlap
/// only if a backend has a processor of its own and the predicted gain is clear.
Plan place(const Prices& prices, const Options& options, const std::vector<int>& ranks,
           Effort effort);

}  // namespace triga::plan
