#pragma once

#include <pthread.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace triga {

/// The CPUs that the calling thread may run on, ascending.
std::vector<int> allowed_cpus();

/// The CPUs of the process, ascending: those of its main thread, which is what `taskset` sets, and
/// those of the calling thread. So a thread that pins itself does not narrow them.
std::vector<int> process_cpus();

/// How many CPUs' worth of time the process's control groups grant, rounded up; nothing if they
/// set no quota. `root` is put in front of /proc and /sys.
std::optional<int> cpu_quota(const std::string& root = "");

/// How many threads can run at once on `cpus`: their number, or the quota if that is smaller.
int usable_cpu_count(const std::vector<int>& cpus = process_cpus());

/// Moves a thread to `cpus`, if the system allows that.
void set_affinity(pthread_t thread, const std::vector<int>& cpus);

/// Keeps the calling thread on `cpus`, if any are given, while it lives, and then puts it back.
class AffinityScope {
 public:
  /// Leaves the thread where it is, and undoes what other code does to it meanwhile.
  AffinityScope();
  explicit AffinityScope(const std::vector<int>& cpus);
  AffinityScope(const AffinityScope&) = delete;
  AffinityScope& operator=(const AffinityScope&) = delete;
  ~AffinityScope();

 private:
  /// A cpu_set_t, without the system's header.
  struct Mask {
    unsigned long words[1024 / (8 * sizeof(unsigned long))];
  };
  std::optional<Mask> restore_;
};

/// Flushes denormal floats to zero on the calling thread while it lives. Every thread of a run
/// holds one, so that results do not depend on who computed them, and speed does not depend on
/// the data.
class DenormalScope {
 public:
  DenormalScope();
  DenormalScope(const DenormalScope&) = delete;
  DenormalScope& operator=(const DenormalScope&) = delete;
  ~DenormalScope();

 private:
  unsigned long saved_;
};

/// Sleeps until no other thread of the process is running, or for `longest`.
void wait_for_other_threads(std::chrono::milliseconds longest);

}  // namespace triga
