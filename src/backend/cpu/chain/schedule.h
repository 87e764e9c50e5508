#pragma once

#include <string>
#include <vector>

#include "backend/cpu/chain/stage.h"

namespace triga::cpu {

/// The rows of a value that output rows [begin, end) of the chain depend on, before they are cut to
/// the image: [begin * stride + before, (end - 1) * stride + after].
struct Reach {
  int stride = 0;
  int before = 0;
  int after = 0;

  int rows(int output_rows) const { return (output_rows - 1) * stride + after - before + 1; }
};

/// How a chain's work is cut up: into strips that fit the cache, and into parts for threads.
struct Schedule {
  /// Parallel to Chain::values.
  std::vector<Reach> reaches;
  /// Output rows per strip. Strips and bands start on multiples of the granule.
  int strip_rows = 1;
  int row_granule = 1;

  /// Threads may take channels of the stages from this one on, each doing all of those before.
  int first_split_stage = 0;
  /// 0 if they may not.
  int channel_granule = 0;
  /// Whether that moves less memory between cores than taking rows does.
  bool prefers_channels = false;

  size_t scratch_bytes = 0;
  double weight_bytes = 0;
  /// Whether the weights stay in cache from one strip to the next.
  bool keeps_weights = false;
  double estimate_us = 0;
  int max_threads = 1;
};

/// Lays out the chain's values and scratch memory. Nothing if the stages cannot keep pace.
std::optional<Schedule> schedule_chain(Chain& chain);

/// The stages' names: "gemm+depthwise+gemm".
std::string algorithm_of(const Chain& chain);

}  // namespace triga::cpu
