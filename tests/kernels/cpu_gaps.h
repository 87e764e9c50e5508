#pragma once

#include <string_view>

#include "ir/graph.h"

namespace triga::testing {

/// Why `cpu` may leave an operator to `reference`; empty if it must run it.
std::string_view excuse_for_cpu(const ir::Graph& graph, const ir::Op& op);

/// The same for all operators of a kind.
std::string_view excuse_for_cpu(ir::OpKind kind);

}  // namespace triga::testing
