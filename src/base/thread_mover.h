#pragma once

#include <pthread.h>

#include <chrono>
#include <mutex>
#include <optional>
#include <vector>

namespace triga {

/// What the calling thread has had of the CPUs.
struct ThreadUsage {
  static ThreadUsage now();

  /// Whether the same thread wanted a CPU all the time since `earlier`, and for over a quarter of
  /// it had none.
  bool was_kept_waiting(const ThreadUsage& earlier) const;

  pthread_t thread{};
  std::chrono::steady_clock::time_point time;
  std::chrono::nanoseconds cpu_time{};
  long sleeps = 0;
};

/// Moves one thread between CPUs, from any thread. Where the system refuses, nothing happens.
class ThreadMover {
 public:
  /// Until this is called there is no thread, and all else does nothing.
  void attach(pthread_t thread);

  void set_affinity(const std::vector<int>& cpus);

  // Each leaves the affinity as it was, so the system may move the thread on later.
  // They say whether it was moved.
  bool move_to(int cpu);
  bool move_off(int cpu);

  /// For how long the thread has been on any CPU.
  std::chrono::nanoseconds cpu_time() const;

 private:
  bool move(int cpu, bool is_wanted);

  mutable std::mutex mutex_;
  std::optional<pthread_t> thread_;
};

}  // namespace triga
