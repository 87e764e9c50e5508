#pragma once

#include <vector>

#include "ir/graph.h"

namespace triga::passes {

/// Moves a float MUL or ADD by one constant per channel into the weights and bias of the
/// convolution or fully connected layer before it, in every graph of a prepared module. The new
/// weights are deferred constants.
///
/// Unlike the rewrites of `prepare`, this changes the rounding. It is left out where only
/// `reference` runs, so that a model and its parts give the same bits there.
void reassociate(ir::Module& module);

/// The same for one graph, but leaves each MUL or ADD that is `pinned`, which is parallel to the
/// operators. Returns whether it left any for that reason.
bool reassociate(ir::Graph& graph, const std::vector<bool>& pinned);

}  // namespace triga::passes
