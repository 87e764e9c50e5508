#include "base/thread_mover.h"

#include <sched.h>
#include <sys/resource.h>

#include <ctime>

#include "base/cpus.h"

namespace triga {
namespace {

std::chrono::nanoseconds cpu_time_of(pthread_t thread) {
  clockid_t clock{};
  timespec time{};
  if (pthread_getcpuclockid(thread, &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

ThreadUsage ThreadUsage::now() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return {pthread_self(), std::chrono::steady_clock::now(), cpu_time_of(pthread_self()),
          usage.ru_nvcsw};
}

bool ThreadUsage::was_kept_waiting(const ThreadUsage& earlier) const {
  return pthread_equal(thread, earlier.thread) != 0 && sleeps == earlier.sleeps &&
         4 * (cpu_time - earlier.cpu_time) < 3 * (time - earlier.time);
}

void ThreadMover::attach(pthread_t thread) {
  const std::lock_guard lock(mutex_);
  thread_ = thread;
}

void ThreadMover::set_affinity(const std::vector<int>& cpus) {
  const std::lock_guard lock(mutex_);
  if (thread_) triga::set_affinity(*thread_, cpus);
}

bool ThreadMover::move_to(int cpu) { return move(cpu, true); }

bool ThreadMover::move_off(int cpu) { return move(cpu, false); }

bool ThreadMover::move(int cpu, bool is_wanted) {
  const std::lock_guard lock(mutex_);
  cpu_set_t allowed;
  if (!thread_ || cpu < 0 || pthread_getaffinity_np(*thread_, sizeof allowed, &allowed) != 0)
    return false;
  if (!CPU_ISSET(cpu, &allowed) || CPU_COUNT(&allowed) == 1) return false;
  cpu_set_t targets = allowed;
  if (is_wanted) {
    CPU_ZERO(&targets);
    CPU_SET(cpu, &targets);
  } else {
    CPU_CLR(cpu, &targets);
  }
  // The first call returns only once the thread is on one of them.
  if (pthread_setaffinity_np(*thread_, sizeof targets, &targets) != 0) return false;
  pthread_setaffinity_np(*thread_, sizeof allowed, &allowed);
  return true;
}

std::chrono::nanoseconds ThreadMover::cpu_time() const {
  const std::lock_guard lock(mutex_);
  return thread_ ? cpu_time_of(*thread_) : std::chrono::nanoseconds();
}

}  // namespace triga
