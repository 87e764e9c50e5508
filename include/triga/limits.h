#pragma once

#include <cstdint>

namespace triga {

/// Bounds on what a model may ask for. Passing one throws ErrorCode::kLimitExceeded before the
/// memory or time is spent. The defaults lie above what real models need.
struct Limits {
  /// The most bytes in one tensor, and in all the tensors that one session holds.
  uint64_t memory_bytes = uint64_t{16} << 30;
  /// The most operators in all subgraphs together, with composite operators expanded.
  int64_t operators = 1'000'000;
  /// The most tensors in all subgraphs together.
  int64_t tensors = 4'000'000;
  /// How deep subgraphs may call one another.
  int nesting = 32;
  /// The most iterations of all WHILE loops of one run together.
  int64_t loop_iterations = 10'000'000;
};

}  // namespace triga
