#pragma once

#include <cstddef>
#include <cstdint>

// How values lie in memory, and what happens to a result before it is stored.
namespace triga::cpu::simd {

/// The pixels that a kernel takes together where each is a long chain of operations.
inline constexpr int kPixelBlock = 4;

/// The lanes of the widest vector. Arrays with a value per channel are padded to a multiple of it.
inline constexpr int kMaxLanes = 16;

/// The last two are the *halves*. Only the kernels that compute in one of them read it.
enum class Encoding : uint8_t { kF32, kI16, kS8, kU8, kF16, kBF16 };

/// The halves that an Epilogue can store, on a processor that multiplies them.
#if defined(__aarch64__)
inline constexpr Encoding kStoredHalves = Encoding::kF16;
#else
inline constexpr Encoding kStoredHalves = Encoding::kBF16;
#endif

/// The bytes of one stored value. It is inlined, since sources for all instruction sets use it.
[[gnu::always_inline]] constexpr int size_of(Encoding encoding) {
  if (encoding == Encoding::kF32) return 4;
  return encoding == Encoding::kS8 || encoding == Encoding::kU8 ? 1 : 2;
}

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
  /// The start of each channel's sum, in the type of the kernel's sums.
  const void* bias = nullptr;
  const float* scale = nullptr;
  Activation activation = Activation::kNone;
  /// For Activation::kSlope: each channel's factor for negative values.
  const float* slope = nullptr;
  /// The residual's channels; the output's further ones get nothing.
  int residual_channels = 0;
  /// Only a kernel that computes in float16 takes a residual in it, of whole vectors.
  bool has_float16_residual = false;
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
