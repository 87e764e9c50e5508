#pragma once

#include <list>
#include <memory>
#include <vector>

#include "exec/interpreter.h"
#include "exec/run.h"

namespace triga::exec {

/// A graph that can be called with inputs of any shape. It keeps what it planned for the most
/// recent shapes, all on one set of arenas. Calls do not nest, since a model has no recursion.
class Function {
 public:
  /// What is known of a call before it is made.
  struct CallInfo {
    /// Specialized for the inputs. Valid until the function next meets other shapes.
    const ir::Graph& graph;
    /// The most threads that the call can use; INT_MAX where only running it shows.
    int threads;
  };

  /// `source`, `workspace` and the values of `variables`, which is by tensor id, must outlive the
  /// function. The inputs at the positions in `by_value` decide shapes by their content.
  Function(Interpreter& interpreter, const ir::Graph& source, Workspace& workspace,
           std::vector<Value*> variables, std::vector<int> by_value = {});
  ~Function();

  const ir::Graph& source() const { return source_; }

  /// Plans all that the inputs' shapes allow.
  CallInfo prepare(Values inputs);

  /// Sets the outputs' shapes. An output may be lent the memory of inputs. It is then updated in
  /// place where the program allows that, and otherwise those inputs are copied first.
  void call(Values inputs, Values outputs, Run& run);

  /// Gives back what holds tensors between segments. The programs stay.
  void release_memory();

  /// Appends the graphs of the programs for the latest shapes.
  void add_planned_graphs(std::vector<std::shared_ptr<const ir::Graph>>& graphs) const;

 private:
  struct Variant;

  Variant& variant_for(Values inputs);
  void add_variant(Values inputs);
  void evict();
  /// `inputs`, with a copy for each that an output would overwrite too early.
  Values copy_aliased_inputs(const Variant& variant, Values inputs, Values outputs);

  Interpreter& interpreter_;
  const ir::Graph& source_;
  std::vector<Value*> variables_;
  std::vector<int> by_value_;
  Workspace& workspace_;
  // Parallel to the inputs.
  ValueList copies_;
  std::vector<Value*> arguments_;
  /// The most recently used first.
  std::list<Variant> variants_;
};

}  // namespace triga::exec
