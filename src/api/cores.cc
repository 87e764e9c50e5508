#include "api/cores.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace triga::api {
namespace {

std::unique_ptr<ThreadPool> pool_on(std::vector<int> cpus) {
  if (cpus.empty()) return nullptr;
  std::sort(cpus.begin(), cpus.end());
  cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
  const std::vector<int> allowed = process_cpus();
  for (const int cpu : cpus) {
    if (std::binary_search(allowed.begin(), allowed.end(), cpu)) continue;
    fail(ErrorCode::kInvalidArgument, "CPU {} is not among those that this process may use: {}",
         cpu, fmt::join(allowed, ","));
  }
  const int threads = static_cast<int>(cpus.size());
  return std::make_unique<ThreadPool>(threads, std::move(cpus));
}

}  // namespace

Cores::Cores(const SessionOptions& options)
    : own_pool_(pool_on(options.cpus)),
      threads_(usable_cpu_count(own_pool_ ? own_pool_->cpus() : process_cpus())),
      spin_(options.spin),
      priority_(options.priority) {
  if (options.threads < 0) {
    fail(ErrorCode::kInvalidArgument, "the number of threads cannot be {}", options.threads);
  }
  // The main thread may have been pinned when the pool was made.
  if (!own_pool_) ThreadPool::shared().widen(process_cpus());
  if (options.threads > 0) threads_ = std::min(threads_, options.threads);
}

ThreadLease Cores::lease(int threads, const StopConditions& stop) const {
  return {own_pool_ ? *own_pool_ : ThreadPool::shared(), std::min(threads, threads_), spin_,
          priority_, stop};
}

}  // namespace triga::api
