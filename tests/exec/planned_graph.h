#pragma once

#include <memory>
#include <vector>

#include "exec/runner.h"
#include "planner/planner.h"

namespace triga::exec {

/// Plans, lowers and runs one graph without control operators, on a pool of its own.
class PlannedGraph {
 public:
  using Results = std::vector<std::vector<std::byte>>;

  /// `reference` stands behind `backends`.
  PlannedGraph(const ir::Graph& graph, const plan::Backends& backends, plan::Options options);

  const Program& program() const { return runner_->program(); }

  /// On seeded inputs, with at most `threads` of the plan's threads.
  Results run(uint32_t seed, int threads = 99, Observer* observer = nullptr);

  std::atomic<bool> cancelled = false;

 private:
  ThreadPool pool_;
  plan::Plan plan_;
  backend::WeightCache weights_;
  Resources resources_{UINT64_MAX};
  Workspace workspace_{resources_.budget()};
  std::unique_ptr<Runner> runner_;
};

}  // namespace triga::exec
