#pragma once

#include <span>
#include <string>
#include <vector>

#include "plan/backend_set.h"

namespace triga::planner {

/// A plan apart from its graph and its backends.
struct SavedPlan {
  struct Backend {
    /// Empty for a plug-in. Only the user names libraries to load, never a file.
    std::string name;
    std::string id;
    std::string hardware;
  };

  /// profile::fingerprint of the graph.
  std::string graph;
  Scheduler scheduler = Scheduler::kSearch;
  bool tuned = false;
  /// Just those that it uses, so that no other is loaded to run it.
  std::vector<Backend> backends;
  /// Of its offers, only the operators and the algorithm count. It has no `backends`.
  plan::Plan plan;
};

/// `plan` was made with `backend set`.
SavedPlan detach(const ir::Graph& graph, const plan::BackendSet& backend_set, plan::Plan plan);

/// The plan's backends, in its order. Plug-ins are looked for among those that the options name.
/// Throws if one is missing or is for other hardware.
plan::BackendSet open_backends(const SavedPlan& saved, plan::BackendPool& pool,
                               const plan::Options& options);

/// Asks the backends for the plan's offers again. Throws unless the result is a valid plan of
/// `graph` that meets the options' pins.
plan::Plan attach(const SavedPlan& saved, const ir::Graph& graph, plan::BackendPool& pool,
                  const plan::Options& options);

}  // namespace triga::planner
