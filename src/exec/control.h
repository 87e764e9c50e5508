#pragma once

#include <memory>

#include "exec/run.h"
#include "exec/value.h"

namespace triga::exec {

class Interpreter;

/// One control operator in one session.
class Control {
 public:
  virtual ~Control() = default;

  /// Plans the subgraphs that it will call with inputs of these shapes.
  virtual void prepare(Values /*inputs*/) {}
  /// The operands are parallel to the operator's. It sets the outputs' shapes.
  virtual void run(Values inputs, Values outputs, Run& run) = 0;
  /// For READ_VARIABLE, instead of `run`: the variable itself. Null if there is no state to read.
  virtual const Value* variable(Values /*inputs*/) { return nullptr; }
};

/// For an operator that is ir::is_control. The graph and the interpreter must outlive the result.
std::unique_ptr<Control> make_control(Interpreter& interpreter, const ir::Graph& graph,
                                      const ir::Op& op);

}  // namespace triga::exec
