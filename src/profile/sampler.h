#pragma once

#include <functional>
#include <span>
#include <vector>

#include "profile/statistics.h"

namespace triga::profile {

struct Entrant {
  /// Runs once, and gives the time. If it throws an Error the entrant has no result.
  std::function<double()> sample;
  /// Entrants of one group do the same work, so only the fastest matters.
  int selector = 0;
};

/// Samples the entrants in turn, so that a change of clock speed or load touches all alike. Each
/// drops out once its time is steady or it has clearly lost to its group. After `share` is spent
/// they stop at a few samples, and after `limit` at once.
std::vector<Summary> sample_interleaved(std::span<const Entrant> entrants, const Budget& share,
                                        const Budget& limit);

}  // namespace triga::profile
