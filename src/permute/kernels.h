#pragma once

#include <cstddef>
#include <cstdint>

#include "triga/data_type.h"

// The inner loops of a copy. Each works on one two-dimensional tile.
namespace triga::permute {

/// Strides are in bytes.
struct Tile {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t from_row = 0;
  int64_t from_column = 0;
  int64_t to_row = 0;
  int64_t to_column = 0;
  /// The size of an element that is moved or cleared.
  int bytes = 1;
  /// The quantization of a conversion's integer side.
  float scale = 1;
  int32_t zero_point = 0;
  /// Whether the whole copy is too large to stay in cache, so that stores may go past it.
  bool streams = false;
};

using Kernel = void (*)(const std::byte* from, std::byte* to, const Tile& tile);

/// One instruction set's kernels.
struct Kernels {
  /// Moves elements of 1, 2, 4 or 8 bytes with vectors; null if the tile has no such kernel.
  Kernel (*vector_move)(const Tile& tile);
  /// Moves any tile of such elements.
  Kernel (*scalar_move)(const Tile& tile);
  Kernel clear;
  // Conversions need rows that are dense on both sides.
  Kernel (*to_float)(DataType from);
  Kernel (*from_float)(DataType to);
  /// int8 to uint8 or back, where the zero points differ by 128.
  Kernel flip_sign;
};

/// For 16-byte vectors: SSE2 or NEON.
extern const Kernels kBaselineKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;

}  // namespace triga::permute
