#pragma once

#include <string>
#include <vector>

#include "backend/offer.h"

namespace triga::backend {

/// The operators of an offer as a graph of their own, whose inputs and outputs are the offer's
/// ports. Its tensors have names of their own, and share the constants of `graph`.
ir::Graph graph_of(const ir::Graph& graph, const Offer& offer);

/// What tells one compiled region from another, whichever graph it was cut from.
struct RegionKey {
  /// `region` is from `graph_of`.
  explicit RegionKey(const ir::Graph& region);

  std::vector<ir::Constant> constants;
  /// Operators, options, wiring, types, shapes and quantization.
  std::string structure;
};

/// "the region of 15 operators from operator 3 (CONV_2D) to operator 17 (ADD)"
std::string describe_region(const ir::Graph& graph, const std::vector<ir::OpId>& ops);

}  // namespace triga::backend
