#pragma once

#include <cmath>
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

/// The fastest kernel for some operators in their default arithmetic, and in a narrower one.
struct Timing {
  double saved_us() const { return default_us - narrow_us; }

  double default_us = HUGE_VAL;
  double narrow_us = HUGE_VAL;
};

/// Layers save more in a chain than alone, since values can pass between them narrow. This corrects
/// their timings to add up to what the chain saves, each by its share of the time.
void share_saving(std::span<Timing* const> layers, double saved_us);

}  // namespace triga::tune
