#include "backend/cpu/simd/tile.h"

// The float depthwise convolution, one output row at a time. Lanes are channels.
//
//   weights   [row of the window][tap][padded channel]
//   loops     tile of pixels > vector of channels > row of the window > input column
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

/// Adds one input row to M outputs, loading each column once for all the taps that use it.
template <int M, int Taps, int Stride>
TRIGA_INLINE void add_row(F32 (&sums)[M][1], const std::byte* from, ptrdiff_t pitch,
                          const std::byte* taps, ptrdiff_t tap_stride, int first, int input_width) {
  constexpr int kColumns = (M - 1) * Stride + Taps;
  F32 weights[Taps];
  each<Taps, 1>([&](int tap, int) TRIGA_LAMBDA { weights[tap] = load(taps + tap * tap_stride); });
  auto address = reinterpret_cast<uintptr_t>(from) + first * pitch;
  each<kColumns, 1>([&](int column, int) TRIGA_LAMBDA {
    const bool inside = (column >= Taps / 2 || first >= -column) &&
                        (column < kColumns - Taps / 2 || first + column < input_width);
    if (__builtin_expect(inside, 1)) {
      F32 value = load(reinterpret_cast<const void*>(address));
      keep_in_register(value);
      each<Taps, 1>([&](int tap, int) TRIGA_LAMBDA {
        const int m = (column - tap) / Stride;
        if (column >= tap && (column - tap) % Stride == 0 && m < M) {
          sums[m][0] = fma(value, weights[tap], sums[m][0]);
        }
      });
    }
    address += pitch;
    asm("" : "+r"(address));
  });
}

/// Adds one tap to M outputs, for any stride and padding.
template <int M>
TRIGA_INLINE void add_tap(F32 (&sums)[M][1], const std::byte* from, ptrdiff_t pitch,
                          const std::byte* tap, int first, int stride, int input_width) {
  const F32 weight = load(tap);
  each<M, 1>([&](int m, int) TRIGA_LAMBDA {
    const int column = first + m * stride;
    if (column >= 0 && column < input_width)
      sums[m][0] = fma(load(from + column * pitch), weight, sums[m][0]);
  });
}

template <int M, int Taps, int Stride>
__attribute__((noinline)) void depthwise_tiles(const Depthwise& job) {
  const int stride = Taps == 1 ? job.stride : Stride;
  const ptrdiff_t pitch = job.pitch;
  const ptrdiff_t tap_stride = job.tap_stride;
  const int input_width = job.input_width;
  const DepthwiseRow* const end = job.rows + job.row_count;
  for (int next = 0; next < job.width; next += M) {
    // The last tile overlaps the one before, and writes the same values again.
    const int x = smaller(next, job.width - M);
    for (int channel = job.channels.begin; channel < job.channels.end; channel += kLanes) {
      F32 sums[M][1];
      const F32 bias = load(static_cast<const float*>(job.epilogue.bias) + channel);
      each<M, 1>([&](int m, int) TRIGA_LAMBDA { sums[m][0] = bias; });
      for (const DepthwiseRow* row = job.rows; row != end; ++row) {
        const std::byte* from = row->data + channel * sizeof(float);
        const std::byte* const taps = row->weights + channel * sizeof(float);
        const int first = row->first + x * stride;
        if constexpr (Taps == 1) {
          add_tap(sums, from, pitch, taps, first, stride, input_width);
        } else {
          add_row<M, Taps, Stride>(sums, from, pitch, taps, tap_stride, first, input_width);
        }
      }
      finish(sums, job.epilogue, job.to, x, channel, smaller(kLanes, job.channels.end - channel));
    }
  }
}

template <int Taps, int Stride>
void depthwise_row(const Depthwise& job) {
  const int width = job.width;
  const auto covered = [width](int tile) { return (width + tile - 1) / tile * tile; };
  if (width >= 8 && covered(8) <= covered(7) && covered(8) <= covered(4) * 5 / 4) {
    depthwise_tiles<8, Taps, Stride>(job);
  } else if (width >= 7 && covered(7) <= covered(4) * 5 / 4) {
    depthwise_tiles<7, Taps, Stride>(job);
  } else if (width >= 4) {
    depthwise_tiles<4, Taps, Stride>(job);
  } else {
    depthwise_tiles<1, Taps, Stride>(job);
  }
}

}  // namespace

void depthwise(const Depthwise& job) {
  if (job.taps == 3) return job.stride == 1 ? depthwise_row<3, 1>(job) : depthwise_row<3, 2>(job);
  if (job.taps == 5) return job.stride == 1 ? depthwise_row<5, 1>(job) : depthwise_row<5, 2>(job);
  if (job.taps == 7) return depthwise_row<7, 1>(job);
  depthwise_row<1, 1>(job);
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
