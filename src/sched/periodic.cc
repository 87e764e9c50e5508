#include "sched/periodic.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "base/core_shares.h"
#include "sched/simulator.h"

namespace triga::sched {
namespace {

/// Enough for a backlog to build up, and for the periods to drift against each other.
constexpr double kSimulatedPeriods = 20;
/// Of the most frequent task, unless one period of the slowest takes more. It bounds the work.
constexpr double kMostSimulatedRuns = 2000;
/// A latency below this share of its deadline counts as safe. Times under load exceed those that
/// were measured alone, since caches and memory are shared.
constexpr double kSafeShareOfDeadline = 0.7;
constexpr size_t kMostCombinations = 1000;

/// A run goes through the cores, as phase 0, and then through each device.
class PeriodicSimulator {
 public:
  PeriodicSimulator(std::span<const PeriodicTask> tasks, int cores, std::span<const int> choices)
      : cores_{cores}, runs_(tasks.size()) {
    double shortest = kNever;
    double longest = 0;
    for (size_t index = 0; index < tasks.size(); ++index) {
      Run& run = runs_[index];
      run.task = &tasks[index];
      run.demand = &run.task->plans[choices[index]];
      run.cores = &cores_;
      run.wanted = run.demand->threads;
      const double interval = run.task->period.value_or(run.demand->latency());
      shortest = std::min(shortest, interval);
      longest = std::max(longest, interval);
    }
    end_ = std::max(std::min(kSimulatedPeriods * longest, kMostSimulatedRuns * shortest),
                    std::min(2 * longest, 100 * kMostSimulatedRuns * shortest));
  }

  std::vector<Forecast::Task> simulate() {
    while (now_ < end_) {
      for (Run& run : runs_) {
        if (!run.is_active && run.release <= now_) start(run);
      }
      assign_speeds();
      advance();
    }
    std::vector<Forecast::Task> results;
    for (Run& run : runs_) {
      run.result.missed_share = 1.0 * run.missed / std::max(run.missed + run.ended, 1);
      run.result.mean_latency /= std::max(run.ended, 1);
      results.push_back(run.result);
    }
    return results;
  }

 private:
  /// The latest run of one task.
  struct Run : Claim {
    const PeriodicTask* task = nullptr;
    const Demand* demand = nullptr;
    double release = 0;
    double due = kNever;
    bool is_active = false;
    size_t phase = 0;
    double left = 0;
    double speed = 0;
    bool holds_device = false;
    int ended = 0;
    int missed = 0;
    Forecast::Task result;
  };

  void start(Run& run) {
    run.is_active = true;
    run.due = run.release + run.task->deadline.value_or(kNever);
    run.urgency = {run.task->priority};
    // Any scale keeps the order.
    constexpr double kTicks = 1e12;
    if (run.due < kNever) {
      const auto ticks = static_cast<int64_t>(std::min(run.due / end_, 1e6) * kTicks);
      run.urgency.deadline = std::chrono::steady_clock::time_point(std::chrono::nanoseconds(ticks));
    }
    run.devices.clear();
    run.needs_cores = true;
    run.holds_device = false;
    run.phase = 0;
    run.left = run.demand->core_time;
    if (run.due <= now_) finish(run, false);
  }

  void assign_speeds() {
    active_.clear();
    for (Run& run : runs_) {
      if (run.is_active) active_.push_back(&run);
    }
    std::stable_sort(active_.begin(), active_.end(), [](const Claim* a, const Claim* b) {
      return a->urgency.outranks(b->urgency);
    });
    divider_.divide(active_);
    int shares = 0;
    for (const Claim* const claim : active_) shares += claim->share;
    for (Claim* const claim : active_) {
      Run& run = static_cast<Run&>(*claim);
      if (run.phase == 0) {
        run.speed = 1.0 * run.share / run.wanted * cores_.size / std::max(shares, cores_.size);
        continue;
      }
      run.holds_device |= std::none_of(runs_.begin(), runs_.end(), [&](const Run& other) {
        return other.is_active && other.holds_device && other.phase == run.phase;
      });
      run.speed = run.holds_device ? 1 : 0;
    }
  }

  double phase_end(const Run& run) const {
    return run.left <= 0 ? now_ : run.speed > 0 ? now_ + run.left / run.speed : kNever;
  }

  void advance() {
    double next = end_;
    for (const Run& run : runs_) {
      if (!run.is_active) next = std::min(next, std::max(run.release, now_));
      if (run.is_active)
        next = std::min({next, phase_end(run), run.holds_device ? kNever : run.due});
    }
    for (Run& run : runs_) {
      if (run.is_active)
        run.left = phase_end(run) <= next ? 0 : run.left - run.speed * (next - now_);
    }
    now_ = next;
    for (Run& run : runs_) {
      if (run.is_active && run.left <= 0) enter_next_phase(run);
      if (run.is_active && !run.holds_device && run.due <= now_) finish(run, false);
    }
  }

  void enter_next_phase(Run& run) {
    const std::vector<double>& times = run.demand->device_times;
    run.holds_device = run.needs_cores = false;
    while (run.phase < times.size()) {
      run.left = times[run.phase++];
      if (run.left > 0) return;
    }
    finish(run, run.due >= now_);
  }

  void finish(Run& run, bool is_in_time) {
    run.is_active = false;
    if (is_in_time) {
      ++run.ended;
      run.result.mean_latency += now_ - run.release;
      run.result.worst_latency = std::max(run.result.worst_latency, now_ - run.release);
    } else {
      ++run.missed;
    }
    run.release = run.task->period ? run.release + *run.task->period : now_;
  }

  CoreSet cores_;
  CoreDivider divider_;
  std::vector<Run> runs_;
  std::vector<Claim*> active_;
  double now_ = 0;
  double end_ = 0;
};

/// Less is better, by the first entry that differs.
std::vector<double> badness_of(const Forecast& forecast, std::span<const PeriodicTask> tasks) {
  // What a task that never ends counts as, in multiples of its latency alone.
  constexpr double kStarved = 1000;
  std::map<int, double, std::greater<>> missed;
  double tightest = kSafeShareOfDeadline;
  double slowdown = 0;
  for (size_t index = 0; index < tasks.size(); ++index) {
    const PeriodicTask& task = tasks[index];
    const Forecast::Task& result = forecast.tasks[index];
    missed[task.priority] += result.missed_share;
    if (task.deadline) tightest = std::max(tightest, result.worst_latency / *task.deadline);
    const double alone = std::ranges::min(task.plans, {}, &Demand::latency).latency();
    slowdown += result.mean_latency > 0 ? result.mean_latency / alone : kStarved;
  }
  std::vector<double> badness;
  for (const auto& entry : missed) badness.push_back(entry.second);
  badness.insert(badness.end(), {tightest, slowdown});
  return badness;
}

/// Counts through the plans of the tasks `varied`. False when it is back at the first of each.
bool next_choices(std::vector<int>& choices, std::span<const PeriodicTask> tasks,
                  std::span<const size_t> varied) {
  for (const size_t task : varied) {
    if (++choices[task] < tasks[task].plans.size()) return true;
    choices[task] = 0;
  }
  return false;
}

}  // namespace

double Demand::latency() const {
  return std::accumulate(device_times.begin(), device_times.end(), core_time);
}

bool Forecast::meets_deadlines() const {
  return std::ranges::all_of(tasks, [](const Task& task) { return task.missed_share == 0; });
}

Forecast forecast(std::span<const PeriodicTask> tasks, int cores, std::vector<int> choices) {
  Forecast result{.tasks = PeriodicSimulator(tasks, cores, choices).simulate(), .loads = {0}};
  for (size_t index = 0; index < tasks.size(); ++index) {
    const Demand& demand = tasks[index].plans[choices[index]];
    result.loads.resize(std::max(result.loads.size(), 1 + demand.device_times.size()));
    const double period = tasks[index].period.value_or(kNever);
    result.loads[0] += demand.core_time * demand.threads / cores / period;
    for (size_t device = 0; device < demand.device_times.size(); ++device) {
      result.loads[1 + device] += demand.device_times[device] / period;
    }
  }
  result.choices = std::move(choices);
  return result;
}

Forecast choose_separately(std::span<const PeriodicTask> tasks, int cores) {
  std::vector<int> choices;
  for (const PeriodicTask& task : tasks) {
    const auto fastest = std::ranges::min_element(task.plans, {}, &Demand::latency);
    choices.push_back(static_cast<int>(fastest - task.plans.begin()));
  }
  return forecast(tasks, cores, std::move(choices));
}

Forecast choose_jointly(std::span<const PeriodicTask> tasks, int cores) {
  Forecast best = choose_separately(tasks, cores);
  const auto improve_by_varying = [&](std::span<const size_t> varied) {
    bool improved = false;
    std::vector<int> choices = best.choices;
    for (const size_t task : varied) choices[task] = 0;
    do {
      Forecast tried = forecast(tasks, cores, choices);
      if (badness_of(tried, tasks) >= badness_of(best, tasks)) continue;
      best = std::move(tried);
      improved = true;
    } while (next_choices(choices, tasks, varied));
    return improved;
  };

  std::vector<size_t> all(tasks.size());
  std::iota(all.begin(), all.end(), 0);
  double combinations = 1;
  for (const PeriodicTask& task : tasks) combinations *= static_cast<double>(task.plans.size());
  if (combinations <= kMostCombinations || tasks.size() == 1) {
    improve_by_varying(all);
    return best;
  }
  for (bool improved = true; std::exchange(improved, false);) {
    for (size_t first = 0; first < tasks.size(); ++first) {
      for (size_t second = 0; second < first; ++second) {
        const size_t pair[] = {first, second};
        improved |= improve_by_varying(pair);
      }
    }
  }
  return best;
}

}  // namespace triga::sched
