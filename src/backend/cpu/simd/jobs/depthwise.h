#pragma once

#include "backend/cpu/simd/jobs/values.h"

// Depthwise convolutions.
namespace triga::cpu::simd {

/// An input row under a depthwise window. For the general kernel, one tap.
struct DepthwiseRow {
  /// Column 0, in the type of the kernel. Pixels are padded to whole vectors.
  const std::byte* data;
  /// For each tap, a value per padded channel.
  const std::byte* weights;
  /// The column under the first output's first tap.
  int first;
};

/// One output row of a depthwise convolution. Columns outside [0, input_width) count as zero.
struct Depthwise {
  const DepthwiseRow* rows = nullptr;
  int row_count = 0;
  /// 1 for the general kernel; else 3 or 5 with a stride of 1 or 2, or 7 with 1, and a window that
  /// hangs over the row's ends by at most taps / 2.
  int taps = 1;
  int stride = 1;
  int input_width = 0;
  int width = 0;
  ptrdiff_t pitch = 0;
  ptrdiff_t tap_stride = 0;
  Span channels;
  Epilogue epilogue;
  Destination to;
};

/// The least width that NEON's own loops take.
inline constexpr int kNarrowestDepthwise = 3;

/// One or two output rows of a quantized depthwise convolution, for sets with a dot product. A row
/// is taken as plain bytes, a vector of them at a time: a *block*. Its sums fill four vectors, of
/// which number j holds bytes 4j to 4j + 3 of every 16. Values for each byte of a block lie in that
/// order.
struct ByteDepthwise {
  /// Where the first output finds each of its taps, in Kernels::operand's encoding. Up to a vector
  /// is read past a row's end.
  const std::byte* const* taps = nullptr;
  /// Of four taps each.
  int groups = 0;
  /// For each block, for each group, for each row, for each part, for each byte, four weights. Two
  /// parts add up to weights that have a zero point.
  const std::byte* weights = nullptr;
  ptrdiff_t block_stride = 0;
  ptrdiff_t group_stride = 0;
  int parts = 1;
  const int32_t* bias = nullptr;
  /// Scaled sums must fit in an int32.
  const float* scale = nullptr;
  /// The weights repeat after this many bytes of output, and the taps then move on by `input_step`.
  int period = 0;
  ptrdiff_t input_step = 0;
  /// The bytes of each period to compute. Starts on a block.
  Span bytes;
  int row_bytes = 0;
  /// The second may be null.
  std::byte* rows[2] = {};
  Output output;
};

}  // namespace triga::cpu::simd
