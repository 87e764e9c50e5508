#pragma once

#include "backend/cpu/simd/jobs/values.h"

// Fourier transforms.
namespace triga::cpu::simd {

/// Fourier transforms of rows of real numbers, a row to a lane. They are computed in double: in
/// float, the bins beside a loud one fill with noise, which a root or logarithm then magnifies.
struct Fourier {
  const float* from = nullptr;
  ptrdiff_t row_floats = 0;
  /// At most the doubles in a vector.
  int rows = 0;
  /// The values that a row has; the rest of its `length`, a power of 2 above 1, are zeros.
  int given = 0;
  int length = 0;
  /// Each index below length / 2 with its bits reversed.
  const int* reversed = nullptr;
  /// The real and imaginary parts of the first length / 2 + 1 roots of unity, clockwise.
  const double* roots = nullptr;
  /// Room for `length` vectors.
  std::byte* work = nullptr;
  /// length / 2 + 1 complex numbers for each row.
  float* to = nullptr;
};

}  // namespace triga::cpu::simd
