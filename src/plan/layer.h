#pragma once

#include <string>

#include "ir/topology.h"

namespace triga::plan {

/// The arithmetic that a plan allows one operator.
struct Layer {
  ir::OpId op = ir::kNoOp;
  Precision precision = Precision::kDefault;
  /// What tuning on samples found; empty if it had no say.
  std::string reason;
};

}  // namespace triga::plan
