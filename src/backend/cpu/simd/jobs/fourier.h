#pragma once

#include "backend/cpu/simd/jobs/values.h"

// Fourier transforms.
namespace triga::cpu::simd {

/// Fourier transforms of rows of real numbers, a row to a lane.
struct Fourier {
  const float* from = nullptr;
  ptrdiff_t row_floats = 0;
  /// At most a vector's lanes.
  int rows = 0;
  /// The values that a row has; the rest of its `length`, a power of 2, are zeros.
  int given = 0;
  int length = 0;
  /// Each index with its bits reversed.
  const int* reversed = nullptr;
  /// The real and imaginary parts of the first length / 2 roots of unity, clockwise.
  const float* roots = nullptr;
  /// Room for 2 * length vectors.
  std::byte* work = nullptr;
  /// length / 2 + 1 complex numbers for each row.
  float* to = nullptr;
};

}  // namespace triga::cpu::simd
