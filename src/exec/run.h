#pragma once

#include <cstdint>
#include <span>

#include "base/function_ref.h"
#include "base/thread_pool.h"
#include "exec/program.h"

namespace triga::exec {

/// Watches the steps of a run. A concurrent executor calls it from several threads.
class Observer {
 public:
  struct Visit {
    const Program& program;
    int step;
    const backend::Launch& launch;
    /// The threads of the lease that work on a step on the host.
    std::span<const int> cores;
  };

  virtual ~Observer() = default;

  /// Must call `execute` once. That returns when the step has ended, on a device too.
  virtual void around(const Visit& visit, FunctionRef<void()> execute) = 0;
};

/// What holds for one run of a session, through all the subgraphs that it calls.
struct Run {
  ThreadLease& lease;
  Observer* observer = nullptr;
  int64_t loop_iterations = 0;

  /// Sleeps while more urgent runs need the core. Throws if the run is to stop.
  void check() const { lease.gate().pass(); }
};

}  // namespace triga::exec
