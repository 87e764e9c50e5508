#pragma once

#include <optional>

#include "ir/graph.h"

namespace triga::cpu {

/// A small graph that computes what one operator does, from simpler ones; nothing if no recipe
/// fits. Its inputs and outputs are parallel to the operator's, and hold the same bytes. Each
/// recipe removes one difficulty, so applying them again and again comes to an end.
std::optional<ir::Graph> decompose(const ir::Graph& graph, const ir::Op& op);

}  // namespace triga::cpu
