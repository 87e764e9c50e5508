#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/timing.h"
#include "cli/workload_file.h"
#include "triga/session.h"

namespace triga::cli {

struct WorkloadTimes {
  /// Of the runs that ended in time, in milliseconds from when each was due to start.
  Samples latencies;
  int64_t misses = 0;
};

/// Runs each model on a thread of its own, at its rate. `sessions` is parallel to `models`.
std::vector<WorkloadTimes> run_workload(std::span<const WorkloadModel> models,
                                        std::span<Session> sessions, double seconds);

/// Ends the sessions' traces, and joins them into one with a process for each model.
std::string joined_trace(std::span<const WorkloadModel> models, std::span<Session> sessions);

}  // namespace triga::cli
