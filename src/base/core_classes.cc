#include "base/core_classes.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <map>
#include <set>

#include "base/cpus.h"

namespace triga {
namespace {

/// The clusters of one design differ by a few percent in their highest frequency.
constexpr double kLeastShareWithinClass = 0.85;
/// An estimate: an efficiency core of Intel's has half the vector units of a performance core.
constexpr double kEfficiencyCoreSpeed = 0.5;

/// "0-3,8"
std::set<int> read_cpu_list(const std::string& path) {
  constexpr int kMostCpus = 4096;
  std::set<int> cpus;
  std::ifstream file(path);
  for (int first = 0; file >> first; file.ignore()) {
    int last = first;
    if (file.peek() == '-') file.ignore() >> last;
    for (int cpu = first; cpu <= std::min(last, kMostCpus); ++cpu) cpus.insert(cpu);
  }
  return cpus;
}

}  // namespace

std::vector<CoreClass> core_classes(const std::vector<int>& cpus, const std::string& root) {
  // Linux gives capacities on Arm. For a hybrid Intel it lists the efficiency cores.
  const std::set<int> efficient = read_cpu_list(root + "/sys/devices/cpu_atom/cpus");
  std::multimap<double, int, std::greater<>> by_capacity;
  for (const int cpu : cpus) {
    double capacity = efficient.contains(cpu) ? kEfficiencyCoreSpeed : 1;
    if (efficient.empty() && cpus.size() > 1) {
      std::ifstream(fmt::format("{}/sys/devices/system/cpu/cpu{}/cpu_capacity", root, cpu)) >>
          capacity;
    }
    by_capacity.emplace(capacity > 0 ? capacity : 1, cpu);
  }
  std::vector<CoreClass> classes;
  for (const auto& [capacity, cpu] : by_capacity) {
    const double speed = capacity / by_capacity.begin()->first;
    if (classes.empty() || speed < kLeastShareWithinClass * classes.back().speed)
      classes.push_back({{}, speed});
    classes.back().cpus.push_back(cpu);
  }
  for (CoreClass& found : classes) std::sort(found.cpus.begin(), found.cpus.end());
  return classes;
}

std::span<const CoreClass> process_core_classes() {
  static const auto& kClasses = *new std::vector(core_classes(process_cpus()));
  return kClasses;
}

const CoreClass& class_of_thread(std::span<const CoreClass> classes, int thread) {
  for (const CoreClass& candidate : classes) {
    thread -= static_cast<int>(candidate.cpus.size());
    if (thread < 0) return candidate;
  }
  return classes.back();
}

}  // namespace triga
