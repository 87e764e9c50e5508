#pragma once

#include "backend/cpu/simd/jobs/values.h"

// Convolutions in Winograd's form.
namespace triga::cpu::simd {

/// A row of Winograd tiles. Position p of tile t lies at p * position_stride + t * tile_stride, as
/// floats padded to whole vectors.
struct WinogradTiles {
  std::byte* data = nullptr;
  ptrdiff_t position_stride = 0;
  ptrdiff_t tile_stride = 0;
  int count = 0;
};

struct WinogradInput {
  /// Floats; null for a row outside the image.
  const std::byte* const* rows = nullptr;
  ptrdiff_t pitch = 0;
  int input_width = 0;
  int pad = 0;
  int channels = 0;
  WinogradTiles tiles;
  /// On Arm: each tile's values are rounded to float16, and fill the first half of their place.
  bool stores_float16 = false;
};

struct WinogradOutput {
  /// Their channel 0 is the output's `columns.begin`.
  WinogradTiles tiles;
  Span columns;
  Epilogue epilogue;
  const Destination* rows = nullptr;
  int row_count = 0;
  int width = 0;
};

/// The transforms for one window size, giving `tile_height` by `tile_width` outputs at a time.
struct Winograd {
  int height;
  int width;
  int tile_height;
  int tile_width;
  void (*input)(const WinogradInput&);
  void (*output)(const WinogradOutput&);
};

}  // namespace triga::cpu::simd
