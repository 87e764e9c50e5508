#pragma once

#include <vector>

#include "ir/graph.h"

// What the passes share. Each takes time linear in the graph's size, so a pass marks all that it
// wants gone and then removes it in one call.
namespace triga::passes {

/// Removes the marked operators. Each hands its origins to an operator that stays: the one that
/// first reads its result if there is one, and otherwise the nearest.
void remove_operators(ir::Graph& graph, const std::vector<bool>& removed);

/// Removes the marked operators, and with them all whose results are unused and that change no
/// state. Constants that are then unused let go of their values.
void sweep(ir::Graph& graph, std::vector<bool> removed);

/// Drops the tensors that no operator or port names, and renumbers the others in order. Variables
/// keep their ids, and so do all tensors before them.
void drop_unused_tensors(ir::Graph& graph);

/// Moves the origins of an operator that is about to be removed to the one that does its work.
void absorb(ir::Op& heir, ir::Op& removed);

}  // namespace triga::passes
