#pragma once

#include "backend/cpu/simd/jobs/values.h"

// Pools, reductions and softmax.
namespace triga::cpu::simd {

enum class Reduction : uint8_t { kSum, kMean, kMaximum };

/// One output row of a pool, over the input rows that lie inside the image.
struct Pool {
  Reduction reduction = Reduction::kMaximum;
  /// For a maximum whose source and target are both 8-bit, with one scale.
  bool on_bytes = false;
  const std::byte* const* rows = nullptr;
  int row_count = 0;
  /// All but `data`.
  Source from;
  int input_width = 0;
  int size = 1;
  int stride = 1;
  int pad = 0;
  /// For a maximum over explicit zero padding: the window's full area, below which 0 joins in.
  int padded_area = 0;
  Target to;
  int width = 0;
  int channels = 0;
};

/// One row of windows that tile a float image, with the tap that each value belongs to. Taps count
/// along the rows of a window, and are held as floats.
struct IndexedPool {
  /// The first of `height` rows of the image.
  float* image = nullptr;
  ptrdiff_t row_floats = 0;
  float* values = nullptr;
  float* taps = nullptr;
  int height = 1;
  int width = 1;
  int windows = 0;
  int channels = 0;
};

/// A sum, mean or maximum: of each pixel's channels, or of each channel's pixels.
struct Reduce {
  Reduction reduction = Reduction::kSum;
  Source from;
  Target to;
  int pixels = 0;
  int channels = 0;
  /// To reduce pixels: room for one, padded to whole vectors.
  float* totals = nullptr;
};

/// A softmax over each pixel's channels. The source's scale includes beta.
struct Softmax {
  Source from;
  Target to;
  /// Room for kPixelBlock pixels, padded to whole vectors.
  float* exponentials = nullptr;
  int pixels = 0;
  int channels = 0;
};

}  // namespace triga::cpu::simd
