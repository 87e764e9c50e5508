#pragma once

#include <vector>

#include "ir/graph.h"
#include "triga/limits.h"

// The steps of `prepare` and `specialize`.
namespace triga::passes {

/// Replaces each STABLEHLO_COMPOSITE in the listed subgraphs, which come callees first, by the
/// operators of its decomposition. They all have the composite's origin.
void inline_composites(ir::Module& module, const std::vector<int>& graphs, const Limits& limits);

/// Gives each HASHTABLE_FIND its table as constants, and removes the other operators on tables.
void resolve_hash_tables(ir::Module& module);

/// Replaces the subgraph of each STABLEHLO_SCATTER by the attribute ir::kCombiner.
void resolve_scatters(ir::Module& module);

/// Checks that all uses of a resource variable agree on its type, and says for each READ_VARIABLE
/// whether its shape is known.
void settle_variables(ir::Module& module, const std::vector<int>& graphs);

/// Throws for an entry graph that `prepare` found unable to run.
void refuse_if_blocked(const ir::Graph& graph);

/// SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND become one dilated convolution.
void restore_dilations(ir::Graph& graph);

/// Makes the readers of an operator that changes nothing at the present shapes read its input.
void bypass_identities(ir::Graph& graph);

}  // namespace triga::passes
