#pragma once

#include <optional>
#include <span>
#include <vector>

// Several models that run again and again on one machine: how late each is, and which of its plans
// each should use. All times are in one unit.
namespace triga::sched {

/// What one run needs, with one plan, when it has the machine to itself.
struct Demand {
  /// On the cores, with `threads` of them.
  double core_time = 0;
  int threads = 1;
  /// By device.
  std::vector<double> device_times;

  double latency() const;
};

struct PeriodicTask {
  /// Without one, each run starts when the last has ended.
  std::optional<double> period;
  /// After its release, a run is ended.
  std::optional<double> deadline;
  int priority = 0;
  /// At least one, each of which takes some time.
  std::vector<Demand> plans;
};

struct Forecast {
  struct Task {
    /// Of the runs that are released.
    double missed_share = 0;
    /// Of the runs that end; 0 if none does.
    double mean_latency = 0;
    double worst_latency = 0;
  };

  /// By task: the index of its plan.
  std::vector<int> choices;
  std::vector<Task> tasks;
  /// The share of their time that tasks with a period ask of the cores, and then of each device.
  std::vector<double> loads;

  bool meets_deadlines() const;
};

/// Simulates the tasks, all first released at once. The cores are shared by the runtime's own rule.
/// A device takes one run's work at a time and does not interrupt it.
Forecast forecast(std::span<const PeriodicTask> tasks, int cores, std::vector<int> choices);

/// Each task with the plan that is fastest alone.
Forecast choose_separately(std::span<const PeriodicTask> tasks, int cores);

/// The plans that miss the fewest deadlines, by priority; then those that leave a margin; then
/// those that are fastest. Where there are too many to try all, it changes one or two at a time.
Forecast choose_jointly(std::span<const PeriodicTask> tasks, int cores);

}  // namespace triga::sched
