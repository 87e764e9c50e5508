#pragma once

#include <string>
#include <vector>

#include "triga/model.h"

namespace triga::api {

/// Operators of one form that `cpu` refuses, and that `reference` therefore runs.
struct SlowOperators {
  std::string type;
  std::string reason;
  int count = 0;
};

/// For the declared shapes of each entry point. It runs nothing, and so leaves out what lies in
/// called subgraphs or has shapes that depend on data.
std::vector<SlowOperators> find_slow_operators(const Model& model);

}  // namespace triga::api
