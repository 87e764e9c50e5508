#pragma once

#include "backend/cpu/simd/jobs/values.h"

// Normalizations and rotary embeddings.
namespace triga::cpu::simd {

/// (x - mean) / sqrt(variance + epsilon) * gain + offset over each pixel's channels, in floats.
struct Normalize {
  Source from;
  Target to;
  /// Padded to whole vectors.
  const float* gain = nullptr;
  const float* offset = nullptr;
  float epsilon = 0;
  /// Otherwise the mean counts as 0.
  bool centres = false;
  int pixels = 0;
  int channels = 0;
};

/// Turns the pairs of channels that lie half a row apart, in `rows` dense rows.
struct Rotate {
  const float* from = nullptr;
  float* to = nullptr;
  const float* sines = nullptr;
  const float* cosines = nullptr;
  /// From row to row of each table, in floats.
  ptrdiff_t sine_stride = 0;
  ptrdiff_t cosine_stride = 0;
  int rows = 0;
  int channels = 0;
};

}  // namespace triga::cpu::simd
