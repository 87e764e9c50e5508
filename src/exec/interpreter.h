#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "exec/resources.h"
#include "exec/state.h"
#include "triga/limits.h"

namespace triga::exec {

class Function;

/// How the executor gets a program for shapes that it has not met before.
class Compiler {
 public:
  /// What a call shows of one input.
  struct Argument {
    ir::Shape shape;
    /// Set where the value decides a shape.
    ir::Constant value;
  };

  virtual ~Compiler() = default;

  /// `graph` with its shapes inferred for these inputs, as far as they follow. Tensor ids stay.
  virtual ir::Graph specialize(const ir::Graph& graph, std::span<const Argument> inputs) = 0;
  /// Plans and prepares a graph whose shapes are all known.
  virtual Program compile(std::shared_ptr<const ir::Graph> graph) = 0;
};

/// One session's means to run any subgraph of a module. The module and the compiler must outlive
/// it.
class Interpreter {
 public:
  Interpreter(const ir::Module& module, Compiler& compiler, const Limits& limits);
  ~Interpreter();

  Function& function(int graph);

  /// The graphs of the programs that serve the latest shapes of `entry`, and then of all other
  /// subgraphs that are not in `skipped`.
  std::vector<std::shared_ptr<const ir::Graph>> planned_graphs(int entry,
                                                               std::span<const int> skipped) const;

  /// Drops all programs, so that each graph is compiled again. The state stays.
  void forget_programs();
  /// Gives back the working memory. Programs and state stay.
  void release_memory();

  Compiler& compiler() const { return compiler_; }
  const Limits& limits() const { return limits_; }
  Resources& resources() { return resources_; }
  MemoryBudget& budget() { return resources_.budget(); }
  State& state() { return state_; }

 private:
  const ir::Module& module_;
  Compiler& compiler_;
  Limits limits_;
  Resources resources_;
  State state_;
  /// By subgraph: whether an operator calls it, so that it runs while its caller holds an arena.
  std::vector<bool> is_called_;
  /// One for each subgraph that is called, and under -1 one that all entry points share.
  std::map<int, Workspace> workspaces_;
  /// By subgraph, each made when it is first asked for.
  std::vector<std::unique_ptr<Function>> functions_;
};

}  // namespace triga::exec
