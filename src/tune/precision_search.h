#pragma once

#include <memory>
#include <span>
#include <vector>

#include "plan/backend_set.h"
#include "plan/layer.h"
#include "plan/options.h"
#include "tune/tuning.h"

// Chooses each layer's arithmetic, for the most speed within an error. See docs/precision.md.
namespace triga::tune {

/// With fewer, none could be spared to confirm the choice.
inline constexpr size_t kLeastSamples = 4;

struct PrecisionProblem {
  /// In the default arithmetic, with its tuned plan.
  std::shared_ptr<const ir::Graph> graph;
  plan::Plan plan;
  std::span<const Tensors> samples;
  double max_error = 0;
};

struct PrecisionChoice {
  /// Each that has a narrower arithmetic, whether it takes one or not.
  std::vector<plan::Layer> layers;
  /// With those layers' precisions; null if the default plan stays.
  std::shared_ptr<const ir::Graph> graph;
  plan::Plan plan;
};

/// Sets TuneReport::precision, and enters the new plan among the report's contenders. No backend of
/// the set may take regions.
PrecisionChoice choose_precisions(const PrecisionProblem& problem,
                                  const plan::BackendSet& backend_set, const plan::Options& options,
                                  const TuneOptions& tuning, TuneReport& report);

}  // namespace triga::tune
