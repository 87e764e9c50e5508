#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "plan/plan.h"

namespace triga::plan {

/// Gives the steps of a finished plan new times. Each keeps its processors and its turn on them.
class Timeline {
 public:
  /// The graph must outlive it.
  Timeline(const ir::Graph& graph, const Plan& plan, double handoff_us);

  /// Starts the plan's next step as early as it can.
  void append(Step& step, double duration_us);
  double end_us() const { return end_us_; }

 private:
  /// When something is ready, and on which core or device.
  struct Mark {
    double us = 0;
    int lane = 0;
  };

  Mark& mark(ir::TensorId tensor, Form form) { return marks_[{tensor, form.space, form.layout}]; }

  const ir::Graph& graph_;
  const Backends& backends_;
  bool overlaps_;
  int cores_;
  double handoff_us_;
  /// The cores, and then a lane for each backend.
  std::vector<double> free_us_;
  std::map<std::tuple<ir::TensorId, int, ir::Layout>, Mark> marks_;
  Mark state_;
  double end_us_ = 0;
};

}  // namespace triga::plan
