#pragma once

#include "backend/cpu/simd/jobs/values.h"

// Resizing of images.
namespace triga::cpu::simd {

struct ResizeColumn {
  int lower;
  int upper;
  float fraction;
};

/// One output row of a resize, between two input rows.
struct Resize {
  /// If not, the first row and the lower columns are taken as they are.
  bool blends = true;
  Source first_row;
  const std::byte* second_row = nullptr;
  float fraction = 0;
  const ResizeColumn* columns = nullptr;
  /// Room for the blended input row, with pixels padded to whole vectors.
  float* blended = nullptr;
  int input_width = 0;
  Target to;
  int width = 0;
  int channels = 0;
};

}  // namespace triga::cpu::simd
