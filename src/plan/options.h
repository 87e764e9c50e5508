#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"

namespace triga::plan {

/// Ties operators to a backend. An index beats a name, and a name beats a type.
struct Pin {
  enum class By { kType, kName, kIndex };
  By by = By::kType;
  /// "CONV_2D" or a custom code; the name of the operator's first output; or its decimal index in
  /// the file's subgraph.
  std::string key;
  /// Becomes a candidate for the pinned operators even if Options::backends leaves it out.
  std::string backend;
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
};

}  // namespace triga::plan
