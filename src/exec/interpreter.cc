#include "exec/interpreter.h"

#include <algorithm>
#include <utility>

#include "exec/function.h"
#include "ir/validate.h"

namespace triga::exec {

Interpreter::Interpreter(const ir::Module& module, Compiler& compiler, const Limits& limits)
    : module_(module),
      compiler_(compiler),
      limits_(limits),
      resources_(limits.memory_bytes),
      state_(resources_.budget()),
      is_called_(module.graphs.size()),
      functions_(module.graphs.size()) {
  for (const ir::Graph& graph : module.graphs) {
    for (const ir::Op& op : graph.ops) {
      // A graph that no entry point reaches is not validated.
      for (const int64_t callee : ir::callees_of(op)) {
        if (callee >= 0 && callee < is_called_.size()) is_called_[callee] = true;
      }
    }
  }
}

Interpreter::~Interpreter() = default;

Function& Interpreter::function(int graph) {
  if (functions_[graph]) return *functions_[graph];
  const ir::Graph& source = module_.graphs[graph];
  std::vector<Value*> variables(source.tensors.size());
  for (size_t id = 0; id < variables.size(); ++id) {
    if (source.tensors[id].is_variable) variables[id] = &state_.variable(source.tensors[id]);
  }
  Workspace& workspace =
      workspaces_.try_emplace(is_called_[graph] ? graph : -1, budget()).first->second;
  functions_[graph] = std::make_unique<Function>(*this, source, workspace, std::move(variables));
  return *functions_[graph];
}

std::vector<std::shared_ptr<const ir::Graph>> Interpreter::planned_graphs(
    int entry, std::span<const int> skipped) const {
  std::vector<std::shared_ptr<const ir::Graph>> graphs;
  if (functions_[entry]) functions_[entry]->add_planned_graphs(graphs);
  for (int graph = 0; graph < functions_.size(); ++graph) {
    const bool wanted =
        graph != entry && std::find(skipped.begin(), skipped.end(), graph) == skipped.end();
    if (wanted && functions_[graph]) functions_[graph]->add_planned_graphs(graphs);
  }
  return graphs;
}

void Interpreter::release_memory() {
  for (const std::unique_ptr<Function>& function : functions_) {
    if (function) function->release_memory();
  }
  for (auto& entry : workspaces_) entry.second.release();
}

void Interpreter::forget_programs() {
  for (std::unique_ptr<Function>& function : functions_) function.reset();
  workspaces_.clear();
}

}  // namespace triga::exec
