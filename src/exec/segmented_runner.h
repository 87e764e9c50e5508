#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "exec/control.h"
#include "exec/function.h"
#include "exec/segments.h"

namespace triga::exec {

/// Runs a graph in which some shapes depend on data, one segment after another.
class SegmentedRunner {
 public:
  /// Plans the segments whose shapes are already known. The graph, the workspace and the values
  /// of `variables`, which is by tensor id, must outlive the runner.
  SegmentedRunner(Interpreter& interpreter, const ir::Graph& graph, Workspace& workspace,
                  Values variables);

  void run(Values inputs, Values outputs, Run& run);

  void release_memory();
  void add_planned_graphs(std::vector<std::shared_ptr<const ir::Graph>>& graphs) const;

 private:
  struct Stage {
    Segment segment;
    std::vector<Value*> inputs;
    std::vector<Value*> outputs;
    // One of the two is set.
    std::unique_ptr<Function> function;
    std::unique_ptr<Control> control;
  };

  /// What holds a tensor between segments; made when it is first asked for.
  Value* value_of(ir::TensorId tensor);
  void add_stage(Segment segment);

  Interpreter& interpreter_;
  const ir::Graph& graph_;
  /// The segments take turns in it, since what passes between them lies elsewhere.
  Workspace& workspace_;
  /// By tensor id.
  std::vector<Value*> values_;
  std::deque<Value> own_values_;
  std::vector<Bytes> constants_;
  std::deque<Stage> stages_;
};

}  // namespace triga::exec
