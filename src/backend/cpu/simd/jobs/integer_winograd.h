#pragma once

#include "backend/cpu/simd/jobs/gemm.h"

// 3x3 convolutions of stride 1 with 8-bit weights, in Winograd's form and in exact integers.
namespace triga::cpu::simd {

/// A tile has this many outputs each way, and two more inputs.
inline constexpr int kIntegerTile = 4;
inline constexpr int kIntegerPoints = kIntegerTile + 2;
/// The output channels that are computed together, in vectors.
inline constexpr int kIntegerWinogradVectors = 2;
/// The most input channels that one pass sums.
inline constexpr int kLongestPass = 128;
/// The sums of a pass are right if their magnitudes stay below this.
inline constexpr int64_t kPassLimit = int64_t{1} << 25;

/// A row of tiles, from 16-bit values that span at most 255 and include 0. Position p of tile t
/// goes to p * position_stride + t * tile_stride, in whole vectors.
struct IntegerWinogradInput {
  /// Null for a row outside the image.
  const std::byte* rows[kIntegerPoints] = {};
  ptrdiff_t pitch = 0;
  int input_width = 0;
  int pad = 0;
  int channels = 0;
  int tiles = 0;
  std::byte* to = nullptr;
  ptrdiff_t position_stride = 0;
  ptrdiff_t tile_stride = 0;
};

/// Some rows of tiles, and some output channels of one group.
struct IntegerWinograd {
  /// As IntegerWinogradInput wrote them, from the group's first channel on.
  const std::byte* inputs = nullptr;
  ptrdiff_t position_stride = 0;
  ptrdiff_t tile_stride = 0;
  int tiles_per_row = 0;
  /// For each vector of columns, for each pair of input channels, for each tap, a pair per lane.
  const std::byte* weights = nullptr;
  ptrdiff_t vector_stride = 0;
  int pairs = 0;
  /// At most kLongestPass / 2. There is only one pass if `pairs` is at most half of that.
  int pairs_per_pass = 0;
  /// Taken off each weight.
  int weight_zero = 0;
  /// Starts on a vector.
  Span columns;
  Epilogue epilogue;
  /// For a float output: sums are multiplied by `input_scale` and Epilogue::scale, and these added.
  const float* offsets = nullptr;
  float input_scale = 1;
  const Destination* rows = nullptr;
  int row_count = 0;
  int width = 0;
  /// Room for IntegerWinogradKernel::work_bytes.
  std::byte* work = nullptr;
};

struct IntegerWinogradKernel {
  void (*input)(const IntegerWinogradInput&);
  void (*convolve)(const IntegerWinograd&);
  size_t (*work_bytes)(ptrdiff_t tiles, int pairs);
  /// For one position of a tile: a pair of input channels by a vector of columns; the transform of
  /// a vector of inputs; that of a vector of sums, in each pass.
  double cycles_per_step;
  double cycles_per_input;
  double cycles_per_sum;
  /// For one position of one vector of weights, in each call.
  double cycles_per_weight;
};

}  // namespace triga::cpu::simd
