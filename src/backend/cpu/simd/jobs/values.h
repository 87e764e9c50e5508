#pragma once

#include <cstddef>
#include <cstdint>

// How values lie in memory, and what happens to a result before it is stored.
namespace triga::cpu::simd {

/// The pixels that a kernel takes together where each is a long chain of operations.
inline constexpr int kPixelBlock = 4;

/// The lanes of the widest vector. Arrays with a value per channel are padded to a multiple of it.
inline constexpr int kMaxLanes = 16;

/// kF16 is only between the stages of a chain on Arm. Any float result can be stored so, but only
/// the kernels that compute in float16 read it.
enum class Encoding : uint8_t { kF32, kI16, kS8, kU8, kF16 };

/// How values lie in memory. Kernels compute on floats, and see a quantized value as its distance
/// from `zero`, the stored value that means 0. That distance is what kF32 holds for a quantized
/// tensor, exactly, so one float kernel serves float32, int8 and uint8.
struct Format {
  Encoding encoding = Encoding::kF32;
  int zero = 0;
};

/// The last things that happen to a result. A quantized one is rounded, halves to even.
struct Output {
  Format format;
  bool quantized = false;
  /// Whether a float result is held within [min, max]; a quantized one always is.
  bool clamps = false;
  float min = 0;
  float max = 0;
};

/// Kernels round halves to even, and LiteRT away from zero. A factor this little above 1 in the
/// scale tips the exact halves that averages and scales such as 1/2 are full of, and nothing else.
inline constexpr float kTiesAway = 1 + 0x1p-22F;

enum class Activation : uint8_t { kNone, kSlope, kHardSwish };

/// What a convolution does to its sums while they are still in registers. A quantized result is
/// multiplied by `scale`; a float one gets its residual, then its activation.
struct Epilogue {
  Output output;
  /// The start of each channel's sum: int32 for an integer product, else float.
  const void* bias = nullptr;
  const float* scale = nullptr;
  Activation activation = Activation::kNone;
  /// For Activation::kSlope: each channel's factor for negative values.
  const float* slope = nullptr;
  /// The residual's channels; the output's further ones get nothing.
  int residual_channels = 0;
  ptrdiff_t pitch = 0;
  ptrdiff_t residual_pitch = 0;
};

/// Where the results for a run of pixels go. Both point at channel 0.
struct Destination {
  std::byte* data = nullptr;
  const std::byte* residual = nullptr;
};

struct Span {
  int begin = 0;
  int end = 0;
};

/// Pixels to read. A pitch of 0 repeats one pixel, and `splat` repeats channel 0.
struct Source {
  const std::byte* data = nullptr;
  ptrdiff_t pitch = 0;
  Format format;
  bool splat = false;
  /// Values are multiplied by this as they are loaded.
  float scale = 1;
};

/// Pixels to write.
struct Target {
  std::byte* data = nullptr;
  ptrdiff_t pitch = 0;
  Output output;
  /// A quantized result is multiplied by this before it is rounded.
  float scale = 1;
};

}  // namespace triga::cpu::simd
