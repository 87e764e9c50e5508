#pragma once

#include <atomic>
#include <chrono>
#include <span>
#include <string_view>
#include <vector>

#include "base/cpus.h"
#include "base/function_ref.h"
#include "base/run_gate.h"
#include "base/thread_group.h"

namespace triga {

class WorkQueue;
struct LeaseRecord;
struct Urgency;

/// Long enough to bridge a kernel that runs on one thread, or the gap between two runs, where
/// waking a sleeper would cost tens of microseconds; short enough that an idle pool is soon quiet.
inline constexpr std::chrono::microseconds kDefaultSpin{1000};

/// Worker threads, lent out through a ThreadLease. Each starts when it is first lent, and a forked
/// child starts its own. Leases share the pool's cores by the rule in base/core_shares.h, and so do
/// those of pools whose CPUs overlap.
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
  State* make_state() const;

  std::atomic<int> size_;
  std::vector<int> cpus_;
  /// Whether its cores are real ones, for which other pools compete.
  bool has_cpus_;
  std::atomic<State*> state_;
};

/// Some threads of a lease, as the group that runs one kernel. The first of them calls `run`.
class LeasedGroup final : public ThreadGroup {
 public:
  /// `queues`, at least one, and the gate must outlive the group.
  LeasedGroup(std::span<WorkQueue* const> queues, RunGate& gate) : queues_(queues), gate_(&gate) {
    size_ = static_cast<int>(queues.size());
  }

  void checkpoint() override { gate_->pass(); }
  void rest() override;

 private:
  void distribute(size_t slices, const void* body, Call call) override;
  float* pace_of(int thread) override;
  bool works_alone() override;

  std::span<WorkQueue* const> queues_;
  RunGate* gate_;
};

/// The calling thread, as thread 0, and the workers that it borrows. All threads flush denormals to
/// zero meanwhile. Taking one allocates nothing once the pool has lent as many workers before.
///
/// A lease never waits for a worker. It gets its own at once where it outranks others, whose
/// threads then sleep at their next checkpoint; equals hand workers over at `resize`.
///
///     ThreadLease lease(ThreadPool::shared(), 2);
///     lease.group().run(slices, [&](size_t slice, int thread) { ... });
class ThreadLease {
 public:
  /// A lease of at most `threads`. A thread with nothing to do spins for `spin`, and then sleeps.
  /// Its urgency is `priority` and the deadline, or that of a lease which this thread works for.
  ThreadLease(ThreadPool& pool, int threads, std::chrono::microseconds spin = kDefaultSpin,
              int priority = 0, const StopConditions& stop = {});
  ThreadLease(const ThreadLease&) = delete;
  ThreadLease& operator=(const ThreadLease&) = delete;
  ~ThreadLease();

  /// The threads at hand. It is below what was asked for where other leases keep the cores busy.
  int size() const { return static_cast<int>(queues_.size()); }
  WorkQueue* queue(int thread) const { return queues_[thread]; }
  RunGate& gate() const { return gate_; }

  /// Borrows or returns workers if the lease's share of the cores has changed. For thread 0,
  /// between steps: it ends all groups. While the steps are a device's, others may have the cores.
  void resize(bool needs_cores = true) {
    if (needs_cores != needs_cores_ || should_resize_.load(std::memory_order_relaxed)) {
      take_share(needs_cores);
    }
  }
  /// To be called before each launch on a device. Waits while a more urgent lease uses one of this
  /// lease's devices.
  void use_device(std::string_view name);

  /// Up to `count` threads from `first` on. They must be idle, or within `wait_until`.
  LeasedGroup group(int first, int count) const;
  LeasedGroup group() const { return {queues_, gate_}; }

  /// Calls `body(thread)` on every thread at once, and returns when all have. It must not throw.
  void each(FunctionRef<void(int thread)> body);

  /// Returns to `thread` once `ready()` holds; meanwhile it serves the groups that include it.
  /// Whoever makes `ready` true does so with a sequentially consistent write, and then calls
  /// `wake`.
  void wait_until(int thread, FunctionRef<bool()> ready);
  void wake(int thread);

 private:
  void take_share(bool needs_cores);

  AffinityScope affinity_;
  DenormalScope denormals_;
  ThreadPool::State& pool_;
  LeaseRecord& record_;
  // Parts of the record.
  std::vector<WorkQueue*>& queues_;
  RunGate& gate_;
  const std::atomic<bool>& should_resize_;
  bool needs_cores_ = true;
  /// What this thread worked for before.
  const Urgency* outer_;
};

}  // namespace triga
