#pragma once

#include <vector>

#include "ir/graph.h"
#include "permute/permute.h"

namespace triga::cpu {

/// One copy between one of an operator's inputs and one of its outputs.
struct Move {
  ir::TensorId from;
  int output;
  permute::Copy copy;
  /// What is read where `from` is no tensor.
  Bytes fill;
};

/// They are carried out in order, so a later one may write over an earlier.
using Moves = std::vector<Move>;

/// An operator that only moves values, as copies for the permute engine. None for an operator of
/// another kind, or one that the engine cannot carry out.
Moves plan_moves(const ir::Graph& graph, const ir::Op& op, Isa isa);

}  // namespace triga::cpu
