#pragma once

#include <atomic>
#include <chrono>
#include <span>
#include <vector>

#include "base/cpus.h"
#include "base/function_ref.h"
#include "base/thread_group.h"

namespace triga {

class WorkQueue;

/// Long enough to bridge a kernel that runs on one thread, or the gap between two runs, where
/// waking a sleeper would cost tens of microseconds; short enough that an idle pool is soon quiet.
inline constexpr std::chrono::microseconds kDefaultSpin{1000};

/// Worker threads, lent out through a ThreadLease. Each starts when it is first lent, and a forked
/// child starts its own.
class ThreadPool {
 public:
  /// A pool for `threads` threads, of which a lease's caller is one. With `cpus`, workers stay on
  /// those, and so does a caller for as long as its lease lives.
  explicit ThreadPool(int threads, std::vector<int> cpus = {});
  /// No lease may be left.
  ~ThreadPool();

  /// The process's pool, with a thread for each CPU that affinity and the cgroup quota allow.
  static ThreadPool& shared();

  /// Adds `cpus` to those that the workers may use, with a thread for each that the quota allows.
  /// For a pool that was given none.
  void widen(const std::vector<int>& cpus);

  int size() const { return size_.load(std::memory_order_relaxed); }
  const std::vector<int>& cpus() const { return cpus_; }

 private:
  friend class ThreadLease;
  struct State;

  /// The workers of this process, as opposed to those of a parent.
  State& state();

  std::atomic<int> size_;
  std::vector<int> cpus_;
  std::atomic<State*> state_;
};

/// Some threads of a lease, as the group that runs one kernel. The first of them calls `run`.
class LeasedGroup final : public ThreadGroup {
 public:
  /// `queues`, at least one, must outlive the group.
  explicit LeasedGroup(std::span<WorkQueue* const> queues) : queues_(queues) {
    size_ = static_cast<int>(queues.size());
  }

 private:
  void distribute(size_t slices, const void* body, Call call) override;
  float* pace_of(int thread) override;

  std::span<WorkQueue* const> queues_;
};

/// The calling thread, as thread 0, and the workers that it borrows for as long as the lease lives.
/// All threads flush denormals to zero meanwhile. Taking one allocates nothing once the pool has
/// lent as many workers before.
///
///     ThreadLease lease(ThreadPool::shared(), 2);
///     lease.group().run(slices, [&](size_t slice, int thread) { ... });
class ThreadLease {
 public:
  /// A lease of at most `threads`. A thread with nothing to do spins for `spin`, and then sleeps.
  ThreadLease(ThreadPool& pool, int threads, std::chrono::microseconds spin = kDefaultSpin);
  ThreadLease(const ThreadLease&) = delete;
  ThreadLease& operator=(const ThreadLease&) = delete;
  ~ThreadLease();

  /// The threads at hand. It is below what was asked for where other leases keep the cores busy:
  /// a lease never waits for a worker.
  int size() const { return static_cast<int>(queues_.size()); }
  WorkQueue* queue(int thread) const { return queues_[thread]; }

  /// Up to `count` threads from `first` on. They must be idle, or within `wait_until`.
  LeasedGroup group(int first, int count) const;
  LeasedGroup group() const { return LeasedGroup(queues_); }

  /// Calls `body(thread)` on every thread at once, and returns when all have. It must not throw.
  void each(FunctionRef<void(int thread)> body);

  /// Returns to `thread` once `ready()` holds; meanwhile it serves the groups that include it.
  /// Whoever makes `ready` true does so with a sequentially consistent write, and then calls
  /// `wake`.
  void wait_until(int thread, FunctionRef<bool()> ready);
  void wake(int thread);

 private:
  AffinityScope affinity_;
  DenormalScope denormals_;
  ThreadPool::State& pool_;
  std::vector<WorkQueue*> queues_;
};

}  // namespace triga
