#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "triga/options.h"

namespace triga::plan {

/// Its backend becomes a candidate for the pinned operators even if Options::backends leaves it
/// out.
struct Pin : triga::Pin {
  /// An operator that the backend cannot run is then left to the scheduler, and is no error.
  bool where_possible = false;
};

struct Options {
  /// Names for backend::open_backend. With none: "cpu", or when tuning all that are found but
  /// devices that run on the CPU's cores.
  std::vector<std::string> backends;
  Scheduler scheduler = Scheduler::kSearch;
  /// For kShuffle.
  uint64_t seed = 0;
  /// The planner's choice if unset.
  std::optional<Executor> executor;
  int threads = 1;
  std::vector<Pin> pins;
  /// A cost store, or ONE's exec_time.json. With none, tuning uses the store in the cache, and
  /// untuned plans use estimates alone.
  std::string profile;
  /// Whether a loaded plan must hold in full, for every graph.
  bool strict = false;
  Precision precision = Precision::kDefault;
};

}  // namespace triga::plan
