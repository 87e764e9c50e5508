#pragma once

#include <atomic>
#include <chrono>
#include <climits>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

#include "base/function_ref.h"

namespace triga {

/// What ends a run early. The pointers may be null.
struct StopConditions {
  const std::atomic<bool>* cancelled = nullptr;
  std::optional<std::chrono::steady_clock::time_point> deadline;
  const std::function<bool()>* should_stop = nullptr;
};

/// What the threads of one run pass at each checkpoint: there they end the run if it is to stop,
/// and sleep while more urgent runs need their cores. A thread sleeps with its work half done and
/// goes on from there, so pauses change no result.
class RunGate {
 public:
  static constexpr int kNoLimit = INT_MAX;

  /// For another run. No thread may be using the gate.
  void reset(const StopConditions& stop);

  /// Throws ErrorCode::kCancelled or kDeadlineExceeded, also from within a pause.
  void pass() {
    check_stop();
    if (limit_.load(std::memory_order_relaxed) != kNoLimit) wait_for_core();
  }
  /// Returns once the run may launch work on its devices. Throws as `pass` does.
  void wait_for_devices();
  /// Says that the calling thread is about to wait, so that another of its run may compute.
  static void leave();

  /// At most `threads` compute at once, from their next checkpoints on.
  void set_limits(int threads, bool waits_for_device);

 private:
  using Clock = std::chrono::steady_clock;

  void check_stop() const {
    if (stop_.cancelled && stop_.cancelled->load(std::memory_order_relaxed)) fail_cancelled();
    if (stop_.deadline && Clock::now() >= *stop_.deadline) fail_late();
    if (stop_.should_stop && (*stop_.should_stop)()) fail_cancelled();
  }
  [[noreturn]] static void fail_cancelled();
  [[noreturn]] static void fail_late();

  void wait_for_core();
  void pause_until(std::unique_lock<std::mutex>& lock, FunctionRef<bool()> ready);

  StopConditions stop_;
  // These change under the mutex.
  std::atomic<int> limit_{kNoLimit};
  std::atomic<bool> waits_for_device_{false};
  /// The threads that have passed under a limit, and not left.
  std::atomic<int> computing_{0};
  Clock::time_point unpaused_until_;

  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace triga
