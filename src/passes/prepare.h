#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "triga/limits.h"

namespace triga::passes {

/// The user's operators, by custom code.
using CustomOps = std::map<std::string, std::shared_ptr<const ir::CustomOp>, std::less<>>;

/// One reason why a valid model cannot run, however many operators it holds for.
struct Obstacle {
  /// The operator's builtin name or custom code.
  std::string name;
  std::string reason;
  int count = 0;
};

/// What the file calls an operator's type: its builtin name or custom code, or else "code 250".
std::string type_name(const ir::Op& op);

/// All that stands between a loaded module and a run, in the order of first appearance.
/// Throws only if the module is past a limit, or no entry point of it is valid.
std::vector<Obstacle> find_obstacles(const ir::Module& module, const CustomOps& custom_ops = {},
                                     const Limits& limits = {});

/// Makes a loaded module ready to specialize: attaches the custom operators, validates every
/// graph for its declared shapes, and applies the rewrites that hold for all input shapes.
/// If no entry point can run, the obstacles are thrown together, as one ErrorCode::kUnsupported.
/// Otherwise those of an entry point are thrown when it is specialized.
///
/// Subgraph indices, tensor ids, and each graph's inputs and outputs stay as they are. Tensors
/// that nothing uses any more stay in the list, and need no memory. A graph's output may be a
/// constant, one of its inputs, or listed twice. Subgraphs that no run can reach are emptied.
void prepare(ir::Module& module, const CustomOps& custom_ops = {}, const Limits& limits = {});

}  // namespace triga::passes
