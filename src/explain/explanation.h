#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tune/tuning.h"

namespace triga::explain {

/// A plan in words and numbers. It holds no reference to the graph or the backends.
struct Explanation {
  /// Another way to run a step's last operator.
  struct Alternative {
    std::string backend;
    std::string algorithm;
    std::vector<int> operators;
    int threads = 0;
    double predicted_us = 0;
    /// "measured", "interpolated", "imported" or "estimated"
    std::string source;
  };
  struct Refusal {
    std::string backend;
    std::string reason;
  };
  struct Step {
    /// "kernel" or "copy". Control operators are kernels of the backend "runtime".
    std::string kind;
    std::string backend;
    std::string algorithm;
    /// Indices in the file's subgraph, with those that passes folded in.
    std::vector<int> operators;
    /// Of the operators that run: "CONV_2D", "ADD".
    std::vector<std::string> types;
    /// The first output, or what is copied: its name, "float32[1,7,7,32]" and its size.
    std::string tensor;
    std::string shape;
    size_t bytes = 0;
    /// For a copy: "host nhwc", "opencl nchw".
    std::string from;
    std::string to;
    /// Indices into Explanation::processors.
    std::vector<int> processors;
    double start_us = 0;
    double end_us = 0;
    std::string source;
    std::optional<double> measured_us;
    std::string reason;
    std::vector<Alternative> alternatives;
    std::vector<Refusal> refusals;
  };
  /// What tuning on samples chose for an operator.
  struct Layer {
    std::vector<int> operators;
    std::string type;
    /// "default", "int16"
    std::string precision;
    std::string reason;
  };

  /// Between steps, where -1 stands for the graph's inputs or outputs.
  struct Edge {
    int from = -1;
    int to = -1;
    std::string tensor;
    std::string shape;
    size_t bytes = 0;
  };

  std::string graph;
  std::string scheduler;
  std::string executor;
  int threads = 1;
  bool tuned = false;
  /// The steps of a saved plan that could not be kept, and were planned again from estimates.
  int replaced_decisions = 0;
  double predicted_us = 0;
  std::optional<double> measured_us;
  std::vector<std::string> backends;
  /// Backends that were wanted and could not be opened.
  std::vector<Refusal> absent;
  /// "core 0", "opencl"
  std::vector<std::string> processors;
  /// Parallel to Plan::steps.
  std::vector<Step> steps;
  std::vector<Edge> edges;
  std::vector<Layer> layers;
};

/// The steps that run the same types of operator on the same backend, taken together. The time of
/// a fused step cannot be divided among its operators, so it counts for their combination.
struct OperatorTotal {
  /// Each type once, in the order of their first use. Empty for copies.
  std::vector<std::string> types;
  std::string backend;
  int steps = 0;
  double predicted_us = 0;
  std::optional<double> measured_us;

  /// As measured, or else as predicted.
  double us() const { return measured_us.value_or(predicted_us); }
};

/// The longest first.
std::vector<OperatorTotal> totals_by_operator(const Explanation& explanation);

/// Runs `trial`, which is of the explained plan, for about `seconds`, and fills in the measured
/// times.
void add_measurements(Explanation& explanation, tune::Trial& trial, double seconds);

// Each takes the entry point's explanation first, and then those of the graphs that it calls.
std::string to_text(std::span<const Explanation> graphs);
std::string to_json(std::span<const Explanation> graphs);
std::string to_dot(std::span<const Explanation> graphs);
/// One page that needs no other file and no network.
std::string to_html(std::span<const Explanation> graphs);

}  // namespace triga::explain
