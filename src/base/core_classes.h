#pragma once

#include <span>
#include <string>
#include <vector>

// A run's threads are numbered from the fastest class of core down, and workers stay on the class
// of their number. So a step on n threads has the n best cores, a time measured for n threads is
// one for those classes, and choosing n chooses whether little cores help.
namespace triga {

/// Cores of about one speed.
struct CoreClass {
  std::vector<int> cpus;
  /// As a share of the fastest class's.
  double speed = 1;
};

/// The classes among `cpus`, the fastest first. `root` is put in front of /sys.
std::vector<CoreClass> core_classes(const std::vector<int>& cpus, const std::string& root = "");

/// Those of the process, as of the first call.
std::span<const CoreClass> process_core_classes();

/// The class of a run's thread of this number. The slowest takes any beyond the cores.
const CoreClass& class_of_thread(std::span<const CoreClass> classes, int thread);

}  // namespace triga
