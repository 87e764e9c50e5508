#pragma once

#include <span>
#include <string>
#include <vector>

#include "plan/backend_set.h"
#include "plan/layer.h"

namespace triga::planner {

/// Tells a graph from the model's others, however the passes have rewritten it.
struct GraphKey {
  /// A digest of its name, and of the names of its inputs and outputs.
  std::string subgraph;
  /// Of its inputs: "[1,28,28,1]".
  std::string shapes;

  bool operator==(const GraphKey&) const = default;
};

GraphKey key_of(const ir::Graph& graph);

/// A plan apart from its graph and its backends.
struct SavedPlan {
  struct Backend {
    /// Empty for a plug-in or a delegate. Only the user names libraries to load, never a file.
    std::string name;
    std::string id;
    std::string hardware;
  };

  /// Empty in a plan of version 1, until it is migrated.
  GraphKey key;
  /// profile::fingerprint of the graph after its rewrites. Only for that very graph do the steps'
  /// numbers of operators and tensors mean anything.
  std::string fingerprint;
  /// profile::host_hardware of the machine that made it.
  std::string hardware;
  Scheduler scheduler = Scheduler::kSearch;
  bool tuned = false;
  /// Just those that it uses, so that no other is loaded to run it.
  std::vector<Backend> backends;
  /// Of its offers, only the operators and the algorithm count. It has no `backends`.
  plan::Plan plan;
  /// By step, the file's operators that it does the work of; none where they are not known.
  std::vector<std::vector<int>> file_operators;
  /// Those that run in a narrower arithmetic, and those that tuning kept from one.
  std::vector<plan::Layer> layers;
};

/// `plan` was made with `backend_set`.
SavedPlan detach(const ir::Graph& graph, const plan::BackendSet& backend_set, plan::Plan plan);

/// Those of the plan's backends that open, in its order; the others are absent. Plug-ins are looked
/// for among those that the options name.
plan::BackendSet open_backends(const SavedPlan& saved, plan::BackendPool& pool,
                               const plan::Options& options);

/// How this machine and these options differ from what the plan was made for, in sentences.
/// `opened` is from `open_backends`.
std::vector<std::string> mismatches(const SavedPlan& saved, const plan::BackendSet& opened,
                                    const plan::Options& options);

/// The plan step for step, with offers that `opened` makes again. Throws unless all its backends
/// and offers are there, and the result is a valid plan of `graph`.
plan::Plan attach(const SavedPlan& saved, const ir::Graph& graph, const plan::BackendSet& opened,
                  const plan::Options& options);

/// Throws if the plan, which is over `backend_set`, runs a pinned operator elsewhere.
void check_pins_met(const ir::Graph& graph, const plan::Plan& plan,
                    const plan::BackendSet& backend_set, std::span<const plan::Pin> pins);

}  // namespace triga::planner
