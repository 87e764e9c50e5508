#include "base/cpus.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <fstream>
#include <thread>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "base/math.h"

namespace triga {
namespace {

#if defined(__x86_64__)
// MXCSR: all exceptions masked, round to nearest, flush to zero, denormals are zero.
constexpr unsigned long kRunFloatMode = 0x9FC0;
unsigned long float_mode() { return _mm_getcsr(); }
void set_float_mode(unsigned long mode) { _mm_setcsr(mode); }
#elif defined(__aarch64__)
// FPCR: round to nearest, flush to zero.
constexpr unsigned long kRunFloatMode = 1UL << 24;
unsigned long float_mode() {
  unsigned long mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(unsigned long mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
constexpr unsigned long kRunFloatMode = 0;
unsigned long float_mode() { return 0; }
void set_float_mode(unsigned long) {}
#endif

/// The quota that one control group sets. "max" (version 2) and -1 (version 1) mean none.
std::optional<int> quota_of_group(const std::string& folder, bool unified) {
  long long quota = 0;
  long long period = 0;
  if (unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else if (std::ifstream(folder + "/cpu.cfs_quota_us") >> quota && quota > 0) {
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<long long>(ceil_div(quota, period), CPU_SETSIZE));
}

/// Of the thread with that id, or the caller for 0. Empty if the system will not say.
cpu_set_t affinity_of(pid_t thread) {
  cpu_set_t set{};
  sched_getaffinity(thread, sizeof set, &set);
  return set;
}

cpu_set_t set_of(const std::vector<int>& cpus) {
  cpu_set_t set{};
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  return set;
}

std::vector<int> list_of(const cpu_set_t& set) {
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus.empty() ? std::vector{0} : cpus;
}

}  // namespace

std::vector<int> allowed_cpus() { return list_of(affinity_of(0)); }

std::vector<int> process_cpus() {
  cpu_set_t both = affinity_of(0);
  const cpu_set_t main = affinity_of(getpid());
  CPU_OR(&both, &both, &main);
  return list_of(both);
}

std::optional<int> cpu_quota(const std::string& root) {
  std::optional<int> smallest;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Any ancestor may hold the quota, and a container sees its own group at the mount's top.
    for (size_t end = path.size(); end != std::string::npos;) {
      path.resize(end);
      const std::optional<int> quota = quota_of_group(mount + path, unified);
      if (quota && (!smallest || *quota < *smallest)) smallest = quota;
      end = path.rfind('/');
    }
  }
  return smallest;
}

int usable_cpu_count(const std::vector<int>& cpus) {
  static const std::optional<int> quota = cpu_quota();
  const int allowed = static_cast<int>(cpus.size());
  return std::min(allowed, quota.value_or(allowed));
}

void set_affinity(pthread_t thread, const std::vector<int>& cpus) {
  const cpu_set_t set = set_of(cpus);
  pthread_setaffinity_np(thread, sizeof set, &set);
}

AffinityScope::AffinityScope() : restore_(std::bit_cast<Mask>(affinity_of(0))) {}

AffinityScope::AffinityScope(const std::vector<int>& cpus) {
  cpu_set_t current;
  if (cpus.empty() || sched_getaffinity(0, sizeof current, &current) != 0) return;
  const cpu_set_t wanted = set_of(cpus);
  if (!CPU_EQUAL(&current, &wanted) && sched_setaffinity(0, sizeof wanted, &wanted) == 0) {
    restore_ = std::bit_cast<Mask>(current);
  }
}

AffinityScope::~AffinityScope() {
  if (!restore_) return;
  const auto set = std::bit_cast<cpu_set_t>(*restore_);
  sched_setaffinity(0, sizeof set, &set);
}

DenormalScope::DenormalScope() : saved_(float_mode()) { set_float_mode(kRunFloatMode); }

DenormalScope::~DenormalScope() { set_float_mode(saved_); }

void wait_for_other_threads(std::chrono::milliseconds longest) {
  const auto end = std::chrono::steady_clock::now() + longest;
  while (std::chrono::steady_clock::now() < end) {
    int running = 0;
    std::error_code ignored;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
      std::string status;
      std::getline(std::ifstream(task.path() / "stat"), status);
      // The state follows the thread's name, which is in parentheses.
      running += status.find(") R ") != std::string::npos ? 1 : 0;
    }
    if (running <= 1) return;
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
}

}  // namespace triga
