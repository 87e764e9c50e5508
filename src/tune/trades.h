#pragma once

#include <set>
#include <span>
#include <vector>

#include "ir/topology.h"

namespace triga::tune {

/// One layer in one narrower arithmetic.
struct Trade {
  ir::OpId op = ir::kNoOp;
  Precision precision = Precision::kDefault;
  double saved_us = 0;
  /// By output, what `squared_errors` gives when this is the only trade made.
  std::vector<double> errors;
};

/// At most one trade for each layer, which together save much time, and whose errors add up to no
/// more than `allowance` on any output. This is a knapsack, which is filled greedily: each move is
/// the one that saves the most for the error that it adds.
std::vector<const Trade*> choose_trades(std::span<const Trade> trades, double allowance);

/// Gives float16 to the convolutions that read a layer which has it, unless they are among
/// `layers`, and returns those. Such a one has no narrower kernel alone, and so no trade, but may
/// have one in a chain.
std::vector<ir::OpId> extend_float16(ir::Graph& graph, const std::set<ir::OpId>& layers);

}  // namespace triga::tune
