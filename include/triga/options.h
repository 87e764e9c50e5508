#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "triga/precision.h"
#include "triga/tensor.h"

namespace triga {

enum class Scheduler {
  kSearch,    ///< The fastest plan that can be found.
  kHeft,      ///< Heterogeneous earliest finish time, with no refinement.
  kPriority,  ///< The first of the backends that accepts each operator.
  kShuffle,   ///< A random valid placement, which provokes copies.
};

enum class Executor {
  kLinear,    ///< One step after another.
  kDataflow,  ///< Whichever ready step is most urgent, on whichever cores are free.
  kParallel,  ///< Each core and device follows its own list of steps.
};

/// Ties operators to a backend, under any scheduler. An index beats a name, and a name a type.
struct Pin {
  enum class By { kType, kName, kIndex };
  By by = By::kType;
  /// "CONV_2D" or a custom code; the name of the operator's first output; or its decimal index in
  /// the file's subgraph.
  std::string key;
  std::string backend;
};

struct SessionOptions {
  /// The entry point to start at; empty for the main graph.
  std::string signature;

  /// The candidates: ids such as "cpu", "opencl:1" and "litert:gpu", or the paths of plug-ins.
  /// "reference" stands behind them for what they refuse. With none: "cpu", or when tuning all that
  /// are found, but GPUs that the CPU only stands in for.
  std::vector<std::string> backends;
  Scheduler scheduler = Scheduler::kSearch;
  /// For the model's random operators, and for Scheduler::kShuffle.
  uint64_t seed = 0;
  /// The planner's choice if unset.
  std::optional<Executor> executor;
  std::vector<Pin> pins;
  /// A .part file whose labels are backend ids. It adds to `pins`.
  std::string rules_file;
  /// A plan that Session::save_plan wrote, in this release or an earlier one. Its decisions that no
  /// longer hold are replaced from estimates, and Session::take_warnings says how many.
  std::string plan_file;
  /// A cost store, or ONE's exec_time.json, in place of the store in the cache.
  std::string profile_file;

  /// The most threads for all backends together, the caller's included; 0 for one per core. More
  /// than there are cores are never used.
  int threads = 0;
  /// Cores of the session's own, in place of the pool that the process shares. The calling thread
  /// moves there for the time of a run.
  std::vector<int> cpus;
  /// How long an idle thread polls for work before it sleeps.
  std::chrono::microseconds spin{1000};

  /// Makes it an error if `plan_file` cannot be applied in full, or lacks a graph or input shapes
  /// that the session meets.
  bool strict_plan = false;
  /// Runs of a higher priority take cores and devices from those of a lower one, across all
  /// sessions of the process. Among equals the earlier deadline goes first, and the rest share.
  int priority = 0;
  /// For all layers, with no check of the error. TuneOptions::samples chooses layer by layer.
  Precision precision = Precision::kDefault;
};

struct RunOptions {
  /// A run that reaches it ends with ErrorCode::kDeadlineExceeded, within its current step.
  std::optional<std::chrono::steady_clock::time_point> deadline;
  /// Asked at least before each step, by any of the run's threads and by several at once. True ends
  /// the run with ErrorCode::kCancelled.
  std::function<bool()> should_stop;
};

struct TuneOptions {
  double budget_seconds = 10;
  /// Whether a plan in the cache spares the tuning.
  bool use_cached = true;
  /// Told the phase and the share of the work that is done. If it throws, the tuning ends, and
  /// what was measured is kept.
  std::function<void(std::string_view phase, double done)> progress;
  /// Typical inputs, at least four: for each sample, a tensor for each input, in the session's
  /// current shape and format. With them, tuning also chooses each layer's arithmetic.
  std::vector<std::vector<TensorView>> samples = {};
  /// The most that it may cost: each output's root-mean-square error on the samples, as a share of
  /// its root mean square in the default arithmetic.
  double max_error = 0.01;
};

}  // namespace triga
