#pragma once

#include <vector>

#include "ir/graph.h"
#include "triga/limits.h"

namespace triga::passes {

struct CanonicalOptions {
  /// Whether attention, normalizations and rotary embeddings become one operator each, which
  /// not every backend has a kernel for. The other rewrites make only the file formats' operators.
  bool fuses = true;
  /// Parallel to the graph's operators, or empty. Those that are marked stay as they are.
  std::vector<bool> pinned;
};

/// Brings the many ways of writing one computation to one form, in a specialized graph. The result
/// holds for the present shapes alone, and its rounding may differ. Takes linear time. The graph's
/// inputs, outputs and tensor ids stay, and no origin is lost. See docs/rewrites.md.
void canonicalize(ir::Graph& graph, const CanonicalOptions& options = {},
                  const Limits& limits = {});

}  // namespace triga::passes
