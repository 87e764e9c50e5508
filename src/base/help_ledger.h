#pragma once

#include <algorithm>
#include <chrono>

namespace triga {

/// Decides whether a thread is better off without its helpers. One on a core that is often taken
/// away saves a little in each job, and now and then holds up everything. It reads no clock.
class HelpLedger {
 public:
  using Clock = std::chrono::steady_clock;

  /// Whether helpers are being left out at present, which is the only time that `now` is asked for.
  template <typename Now>
  bool works_alone(const Now& now) {
    if (is_alone_) is_alone_ = now() < alone_until_;
    return is_alone_;
  }

  /// For a job that ended at `now`: the time that helpers saved, less the wait for them.
  void add(Clock::duration gain, Clock::time_point now) {
    balance_ = std::min(balance_ + gain, kMostCredit);
    if (balance_ == kMostCredit) pause_ = kFirstPause;
    if (balance_ > -kMostDebt) return;
    is_alone_ = true;
    alone_until_ = now + pause_;
    pause_ = std::min(2 * pause_, kLongestPause);
    balance_ = {};
  }

  /// Outlasts one interruption of a helper that is otherwise useful.
  static constexpr Clock::duration kMostCredit = std::chrono::milliseconds(5);
  /// What a trial of the helpers may lose: under 1% of the longest pause between trials.
  static constexpr Clock::duration kMostDebt = std::chrono::microseconds(250);
  static constexpr Clock::duration kFirstPause = std::chrono::milliseconds(2);
  static constexpr Clock::duration kLongestPause = std::chrono::milliseconds(128);

 private:
  Clock::duration balance_{};
  Clock::duration pause_ = kFirstPause;
  Clock::time_point alone_until_;
  bool is_alone_ = false;
};

}  // namespace triga
