#pragma once

#include "backend/cpu/simd/jobs/values.h"

// Products of floats with 4-bit weights, which stay 4 bits wide in memory.
namespace triga::cpu::simd {

/// The inputs that share a scale once they are rounded. Weights may share one over a multiple.
inline constexpr int kBlockDepth = 32;
/// The words of eight weights in a block of one column.
inline constexpr int kBlockWords = kBlockDepth / 8;
/// A weight is stored with this added, so that it is never negative.
inline constexpr int kNibbleOffset = 8;

/// One block of one input row, rounded to [-127, 127].
struct RoundedBlock {
  /// The even inputs and then the odd ones, which meet the low and the high nibbles.
  int8_t values[kBlockDepth];
  /// What the block's sums start from, which undoes kNibbleOffset.
  int32_t start;
  float scale;
};

/// No register tile has more rows.
inline constexpr int kMostBlockRows = 8;

struct BlockGemm {
  /// For each vector of columns: for each block, kBlockWords vectors with a word of eight weights
  /// in each lane; then, for each scale, a value per lane.
  const std::byte* weights = nullptr;
  ptrdiff_t vector_stride = 0;
  int blocks_per_scale = 1;
  /// Whether the scales are float16, and not float32.
  bool has_half_scales = false;
  /// Rows of `depth` floats.
  const std::byte* left = nullptr;
  ptrdiff_t pitch = 0;
  int depth = 0;
  int pixels = 0;
  /// Starts on a vector.
  Span columns;
  Epilogue epilogue;
  Destination to;
  /// Room for the blocks of `pixels + kMostBlockRows` rows.
  RoundedBlock* work = nullptr;
};

}  // namespace triga::cpu::simd
