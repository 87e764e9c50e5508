#pragma once

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "profile/statistics.h"
#include "tune/tuning.h"

namespace triga::tune {

struct RaceResult {
  /// By trial, the median time of a run; 0 for one that was null or failed.
  std::vector<double> times_us;
  /// -1 if none finished.
  int winner = -1;
};

/// Times whole runs, the trials taking turns so that a change of load touches all alike. They are
/// given simplest first, and a later one wins only by more than the noise. Each runs at least once,
/// whatever the budget.
RaceResult race(std::span<Trial* const> trials, const profile::Budget& budget,
                const std::function<void(double)>& progress);

/// Median times within a run.
struct StepTimes {
  std::vector<double> step_us;
  double total_us = 0;
};

/// Times the steps of each trial, which has that many, for about `budget`. The trials take turns.
std::vector<StepTimes> time_steps(std::span<const std::pair<Trial*, size_t>> trials,
                                  const profile::Budget& budget);

}  // namespace triga::tune
