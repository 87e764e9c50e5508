#include "base/run_gate.h"

#include <utility>

#include "base/error.h"

namespace triga {
namespace {

/// How often a paused thread looks at its stop conditions. `cancel` is one store, so that a signal
/// handler may call it, and wakes nobody.
constexpr std::chrono::milliseconds kPausePoll{1};
/// A run that was paused this long goes on for a moment regardless, 5% of the time as under Linux's
/// real-time throttling. An urgent run that waits for it, as in a callback, then cannot deadlock.
constexpr std::chrono::milliseconds kLongestPause{190};
constexpr std::chrono::milliseconds kUnpausedTime{10};

/// The gate that counts this thread as computing.
thread_local RunGate* passed_gate = nullptr;

}  // namespace

void RunGate::reset(const StopConditions& stop) {
  stop_ = stop;
  unpaused_until_ = {};
}

void RunGate::fail_cancelled() { fail(ErrorCode::kCancelled, "the run was cancelled"); }

void RunGate::fail_late() { fail(ErrorCode::kDeadlineExceeded, "the run passed its deadline"); }

void RunGate::wait_for_core() {
  const auto free_cores = [&] { return limit_.load() - computing_.load(); };
  if (passed_gate == this && free_cores() >= 0) return;
  leave();
  std::unique_lock lock(mutex_);
  pause_until(lock, [&] { return free_cores() > 0; });
  ++computing_;
  passed_gate = this;
}

void RunGate::wait_for_devices() {
  if (!waits_for_device_.load()) return;
  leave();
  std::unique_lock lock(mutex_);
  pause_until(lock, [&] { return !waits_for_device_.load(); });
}

void RunGate::pause_until(std::unique_lock<std::mutex>& lock, FunctionRef<bool()> ready) {
  const Clock::time_point start = Clock::now();
  while (!ready()) {
    const Clock::time_point now = Clock::now();
    if (now - start >= kLongestPause) unpaused_until_ = now + kUnpausedTime;
    if (now < unpaused_until_) return;
    changed_.wait_for(lock, kPausePoll);
    lock.unlock();
    check_stop();
    lock.lock();
  }
}

void RunGate::leave() {
  if (passed_gate == nullptr) return;
  RunGate& gate = *std::exchange(passed_gate, nullptr);
  const std::lock_guard lock(gate.mutex_);
  if (--gate.computing_ < gate.limit_) gate.changed_.notify_all();
}

void RunGate::set_limits(int threads, bool waits_for_device) {
  if (threads == limit_.load() && waits_for_device == waits_for_device_.load()) return;
  {
    const std::lock_guard lock(mutex_);
    limit_ = threads;
    waits_for_device_ = waits_for_device;
  }
  changed_.notify_all();
}

}  // namespace triga
