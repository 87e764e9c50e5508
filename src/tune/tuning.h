#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/thread_group.h"
#include "plan/plan.h"

namespace triga::tune {

/// A graph's inputs or its outputs, in order.
using Tensors = std::vector<Bytes>;

/// A plan made ready to run on sample inputs and scratch variables.
class Trial {
 public:
  virtual ~Trial() = default;

  /// Runs once. Unless `step_us` is empty it has an element for each step of the plan, which is
  /// set to the time that the step took.
  virtual void run(std::span<double> step_us) = 0;
  /// Returns once it has stopped using the cores, so that the next trial has them to itself.
  virtual void end_turn() {}
};

/// A trial whose results can be looked at.
class OpenTrial : public Trial {
 public:
  /// The outputs of one run on `inputs`, from variables of zero. With no inputs it keeps those that
  /// it has, which start as the same made-up ones for every plan of a graph.
  virtual Tensors answer(const Tensors& inputs) = 0;
};

/// One graph to tune: an entry point, a body of IF or WHILE, or a segment of either.
struct Subject {
  const ir::Graph* graph = nullptr;
  /// Lowers a plan of `graph`, so that the best few can race. If it is empty, the prediction
  /// decides. A plan for which this or the trial throws is out of the race.
  std::function<std::unique_ptr<Trial>(const plan::Plan&)> make_trial;
  /// The same graph with the rewrites that only `cpu` has kernels for, or null. It is planned over
  /// the CPU's own backends, and the faster of the two gets the plan.
  const Subject* fused = nullptr;
};

struct TuneOptions {
  /// The model's identity, from `model_id`.
  std::string model;
  double budget_seconds = 10;
  /// Whether plans that were loaded or are in the cache spare their graphs the tuning.
  bool use_cached = true;
  /// Calls `body` with a group of `threads`, at most Options::threads, on the cores that runs will
  /// use and in their floating-point mode.
  std::function<void(int threads, const std::function<void(ThreadGroup&)>& body)> with_threads;
  /// Where trials keep what they prepare, so that a region is compiled once. May be null.
  backend::WeightCache* weights = nullptr;
  /// Lowers a plan of any graph. If it is empty, the answers of regions are taken on trust.
  std::function<std::unique_ptr<OpenTrial>(std::shared_ptr<const ir::Graph>, const plan::Plan&)>
      open_trial;
  /// Told the phase ("measuring", "racing") and the share of all work that is done.
  /// May be empty. If it throws, the tuning ends, and what was measured is kept.
  std::function<void(std::string_view phase, double done)> progress;
};

struct TuneReport {
  /// A plan that raced.
  struct Contender {
    /// "search", "untuned", "cpu alone"
    std::string name;
    double predicted_us = 0;
    /// 0 if it was not run.
    double measured_us = 0;
    bool chosen = false;
  };
  /// Of the first subject.
  std::vector<Contender> contenders;
  bool from_cache = false;
  /// Counts of distinct kernels and copies: timed now, found in the store, and left to estimates.
  int measured = 0;
  int reused = 0;
  int estimated = 0;
  double seconds = 0;
  /// What the user should hear of: a damaged store that was set aside, an unwritable cache.
  std::vector<std::string> warnings;
  std::optional<PrecisionResult> precision;
};

}  // namespace triga::tune
