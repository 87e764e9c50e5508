#pragma once

#include "ir/graph.h"

namespace triga::cpu {

/// Whether an operator is an int16 convolution or product whose sums are too long for float32,
/// which is how a chain would add them. The family kLongSums then runs it.
bool has_long_sums(const ir::Graph& graph, const ir::Op& op);

}  // namespace triga::cpu
