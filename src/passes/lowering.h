#pragma once

#include <vector>

#include "base/function_ref.h"
#include "ir/graph.h"
#include "triga/limits.h"

namespace triga::passes {

bool has_imported_operators(const ir::Graph& graph);

/// Visits the operators in order. An imported one is replaced by its lowering once its operands are
/// known well enough, and an IF on a constant by its branch. Every operator that results is handed
/// to `settle`, which infers its shapes and says whether it was folded; those answers are returned.
/// The graph's inputs and outputs stay, and so do the ids of the tensors that are still computed.
std::vector<bool> lower_imported(const ir::Module& module, ir::Graph& graph, const Limits& limits,
                                 FunctionRef<bool(const ir::Op&)> settle);

}  // namespace triga::passes
