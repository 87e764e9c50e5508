#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <span>

#include "base/bytes.h"
#include "base/function_ref.h"
#include "base/help_ledger.h"
#include "base/thread_mover.h"

namespace triga {

class RunGate;

/// Where one thread of a pool finds its work, and waits for more.
///
/// A job's slices are dealt out as one range per queue. The owner takes from the front of its
/// range, and threads that have run dry take from the back. The leader waits for slices, never for
/// threads, so a worker that is asleep or has lost its core delays nobody: its share is stolen.
/// One that loses its core in the middle of a slice is moved to the leader's, to finish it there.
class WorkQueue {
 public:
  /// One call of ThreadGroup::run. It lives on the leader's stack until all its slices are done, so
  /// a thread may touch it only while it holds a slice that it has not yet counted as done.
  struct alignas(kAlignment) Job {
    const void* body;
    void (*call)(const void* body, size_t slice, int thread);
    std::span<WorkQueue* const> queues;
    size_t first_slice;
    RunGate* gate;
    std::atomic<uint32_t> done{0};
    std::atomic<bool> failed{false};
    std::exception_ptr error;
  };

  /// Deals out `slices` of `job` among its queues, works as thread 0, and waits for the rest.
  static void lead(Job& job, uint32_t slices);

  /// Serves jobs until `ready()` holds. Only the queue's own thread may call it.
  void serve_until(FunctionRef<bool()> ready);

  /// Makes `serve_until` look again, after a sequentially consistent write that it may care about.
  void wake();

  void set_spin(std::chrono::microseconds spin) { spin_.store(spin, std::memory_order_relaxed); }

  /// While other runs need its core, the thread sleeps as soon as it has nothing to do.
  void set_may_spin(bool may_spin) { may_spin_.store(may_spin, std::memory_order_relaxed); }

  /// The thread sleeps until its next job, even if it may spin.
  void end_spin() { ends_spin_.store(true, std::memory_order_relaxed); }

  /// For ThreadGroup::divide. Only the leader of the queue's job touches it.
  float* pace() { return &pace_; }
  /// Whether this queue's thread, as a leader, is doing without help for a while.
  bool works_alone() { return ledger_.works_alone(std::chrono::steady_clock::now); }
  /// Attached to the thread if it is one of the pool's own.
  ThreadMover& mover() { return mover_; }

 private:
  enum class End { kFront, kBack };

  bool has_slices() const;
  std::optional<uint32_t> claim(End end);
  /// Runs this queue's slices and then the other threads', and returns how many it ran.
  static uint32_t work(Job& job, int thread);
  void serve();
  /// Returns once other threads have done `slices` of the job.
  void wait_for_helpers(const Job& job, uint32_t slices);
  void leave_leaders_cpu(int former_cpu);
  /// The leader alone runs what lies between jobs, so it takes a helper's core if that is less
  /// busy.
  void trade_for_a_freer_core(const Job& job);
  /// Polls until `ready()` holds or `limit` has passed, and says which.
  template <typename Ready>
  bool spin_until(const Ready& ready, std::chrono::microseconds limit,
                  std::chrono::microseconds yield_after) const;
  void sleep_until(FunctionRef<bool()> ready);

  // What a hand-off touches shares one cache line.
  /// The next slice in the low half, and the end in the high half.
  alignas(kAlignment) std::atomic<uint64_t> range_{0};
  Job* job_ = nullptr;
  int thread_ = 0;
  std::atomic<int> leaders_cpu_{-1};
  std::atomic<int> cpu_{-1};
  /// From its first slice of a job until it has counted them all as done.
  std::atomic<bool> is_helping_{false};
  std::atomic<bool> asleep_{false};
  std::atomic<bool> may_spin_{true};
  std::atomic<bool> ends_spin_{false};
  std::atomic<std::chrono::microseconds> spin_{};

  alignas(kAlignment) std::mutex mutex_;
  std::condition_variable awake_;
  ThreadMover mover_;
  // Only the leader of the queue's job touches these.
  float pace_ = 1;
  std::chrono::nanoseconds cpu_time_seen_{};
  std::chrono::nanoseconds cpu_time_reviewed_{};
  ThreadUsage reviewed_;
  HelpLedger ledger_;
};

}  // namespace triga
