#pragma once

#include "backend/cpu/simd/jobs/values.h"

namespace triga::cpu::simd {

/// A tile of PairedDepthwise: pixels along a row, by a block of channels.
inline constexpr int kPairedPixels = 4;
inline constexpr int kPairedChannels = 8;

/// Where tap (y, x) of a window of `size` by `size` lies among a block's weights. Taps are summed
/// two at a time, in this order: each with the one below it, and those of the last row with their
/// neighbours.
constexpr int paired_place(int size, int y, int x) {
  return y + 1 < size ? y / 2 * 2 * size + 2 * x + y % 2 : y * size + x;
}

/// The weights of one channel for Kernels::depthwise_row_pairs. A block has, for each of the two
/// output rows, for each column of the window, for each channel, those for the four input rows.
inline constexpr int kRowPairWeights = 2 * 3 * 4;

/// Output rows of an int8 depthwise convolution whose weights have no zero point.
///
/// Kernels::depthwise_paired adds two products within 16 bits, so no weight may be -128.
/// Kernels::depthwise_row_pairs is for a size of 3, a stride of 1 both ways, and no dilation.
struct PairedDepthwise {
  /// For each output row, the `size` input rows under it, from the first output's first tap on.
  /// Up to a block is read past a row's end.
  const std::byte* const* inputs = nullptr;
  std::byte* const* outputs = nullptr;
  int rows = 0;
  /// 3 or 5.
  int size = 3;
  /// 1 or 2.
  int stride = 1;
  /// At least kPairedPixels.
  int width = 0;
  ptrdiff_t pitch = 0;
  /// For each block, for each place, a weight per channel; or see kRowPairWeights.
  const std::byte* weights = nullptr;
  /// Starts on a block.
  Span channels;
  /// With int32 biases and an 8-bit output.
  Epilogue epilogue;
};

}  // namespace triga::cpu::simd
