#pragma once

#include <string>
#include <vector>

#include "cli/workload_file.h"
#include "sched/periodic.h"
#include "triga/session.h"

namespace triga::cli {

/// What a workload may run on.
struct WorkloadMachine {
  struct Device {
    /// As it is opened, and as plans call it.
    std::string name;
    std::string id;
  };
  /// The backends that use the cores.
  std::vector<std::string> host;
  std::vector<Device> devices;
  int cores = 1;
  /// The most for one model.
  int threads = 1;
};

/// With no `backends`: cpu, and every device that is found. `threads` may be 0, for all cores.
WorkloadMachine find_machine(const std::vector<std::string>& backends, int threads);

/// A model's candidate plans, each tuned and timed alone. Times are in milliseconds.
struct WorkloadCandidates {
  sched::PeriodicTask task;
  /// Parallel to the task's plans, and filled with noise.
  std::vector<Session> sessions;
};

/// `tuning` has the budget for all of them together.
WorkloadCandidates make_candidates(const WorkloadModel& model, const WorkloadMachine& machine,
                                   TuneOptions tuning);

}  // namespace triga::cli
