#pragma once

#include <chrono>
#include <memory>

#include "base/thread_pool.h"
#include "triga/options.h"

namespace triga::api {

/// The threads that a session may use: a share of the process's pool, or a pool of its own.
class Cores {
 public:
  /// Throws for a count or a CPU that makes no sense.
  explicit Cores(const SessionOptions& options);

  int threads() const { return threads_; }
  /// The caller, with workers up to `threads` in all.
  ThreadLease lease(int threads, const StopConditions& stop = {}) const;

 private:
  std::unique_ptr<ThreadPool> own_pool_;
  int threads_;
  std::chrono::microseconds spin_;
  int priority_;
};

}  // namespace triga::api
