#pragma once

#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "api/model_core.h"
#include "api/port.h"
#include "exec/interpreter.h"
#include "exec/run.h"

namespace triga::api {

/// One entry point in one session: its inputs and outputs, and the call that joins them.
class Entry {
 public:
  /// The point and the interpreter must outlive it, and `graph` is the one that `point` names
  /// there.
  Entry(const EntryPoint& point, const ir::Graph& graph, exec::Interpreter& interpreter);

  int graph() const { return graph_; }
  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return outputs_.size(); }
  // Each throws for an index or name that is not there.
  InputPort& input(size_t index);
  OutputPort& output(size_t index);
  size_t input_index(std::string_view name) const;
  size_t output_index(std::string_view name) const;

  void resize_input(size_t index, std::span<const int64_t> dims);
  /// Joins the ports that `carries`, which must outlive the entry, names.
  void attach(Carries& carries);
  /// Gives the carried inputs the shapes of what they hold.
  void follow_carried();
  /// The current shapes.
  std::vector<exec::Compiler::Argument> arguments() const;
  /// The graph for the current shapes, without planning it.
  ir::Graph specialize() const;

  /// Plans for the current shapes, unless that is done. Returns the most threads that a run can
  /// use.
  int prepare();
  /// Has the next `prepare` look for a program again.
  void invalidate() { threads_.reset(); }

  void release_memory() {
    for (OutputPort& output : outputs_) output.release_memory();
  }

  /// Both need `prepare` first. A rehearsal drops its results.
  void run(exec::Run& run);
  void rehearse(exec::Run& run);

 private:
  template <typename Body>
  decltype(auto) blaming_shapes(const Body& body) const;
  void call(exec::Values outputs, exec::Run& run);

  const EntryPoint& point_;
  int graph_;
  const ir::Graph& source_;
  exec::Interpreter& interpreter_;
  std::deque<InputPort> inputs_;
  std::deque<OutputPort> outputs_;
  std::vector<exec::Value*> input_values_;
  std::vector<exec::Value*> output_values_;
  bool carries_ = false;
  /// Set once prepared.
  std::optional<int> threads_;
};

}  // namespace triga::api
