#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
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
  const std::atomic<bool>* cancelled = nullptr;
  std::optional<std::chrono::steady_clock::time_point> deadline;
  int64_t loop_iterations = 0;

  /// Throws if the run is cancelled or past its deadline.
  void check() const {
    if (cancelled != nullptr && cancelled->load(std::memory_order_relaxed)) fail_cancelled();
    if (deadline && std::chrono::steady_clock::now() >= *deadline) fail_late();
  }

 private:
  [[noreturn]] static void fail_cancelled();
  [[noreturn]] static void fail_late();
};

}  // namespace triga::exec
