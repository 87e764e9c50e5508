#pragma once

#include "backend/cpu/simd/neon/float_epilogue.h"

// Depthwise convolutions of floats, with the loops of ../depthwise.cc: a tile of pixels, a vector
// of channels, a row of the window. With 32 registers all of a row's inputs are loaded first, and
// then each tap passes over all sums, so that an in-order core waits neither for a load nor for a
// sum. `Windows` is the arithmetic, on vectors that are typed F32 whatever they hold:
//
//   kChannels                              in a vector
//   add(sum, input, weight)
//   store_tile(sums, job, x, channel)      of an object that is made from the job
namespace triga::cpu::simd::TRIGA_SIMD {

/// Bit c of `outside` says that column c of the tile counts as zero.
template <typename Windows, int M, int Taps, int Stride>
TRIGA_INLINE void add_window_row(F32 (&sums)[M][1], uintptr_t from, ptrdiff_t pitch,
                                 const std::byte* taps, ptrdiff_t tap_stride, unsigned outside) {
  constexpr int kColumns = (M - 1) * Stride + Taps;
  F32 inputs[kColumns];
  F32 weights[Taps];
  const auto load_weight = [&](int tap) TRIGA_LAMBDA {
    asm volatile("ld1 {%0.4s}, [%1], %2" : "=w"(weights[tap]), "+r"(taps) : "r"(tap_stride));
  };
  load_weight(0);
  for_constants<kColumns>([&](auto column) TRIGA_LAMBDA {
    constexpr int kColumn = column;
    if constexpr (kColumn >= Taps / 2 && kColumn < kColumns - Taps / 2) {
      asm volatile("ld1 {%0.4s}, [%1], %2" : "=w"(inputs[kColumn]), "+r"(from) : "r"(pitch));
    } else {
      asm volatile(
          "tbz %w3, %4, 1f\n\tmovi %0.4s, #0\n\tadd %1, %1, %2\n\tb 2f\n"
          "1:\tld1 {%0.4s}, [%1], %2\n2:"
          : "=w"(inputs[kColumn]), "+r"(from)
          : "r"(pitch), "r"(outside), "i"(kColumn));
    }
  });
  each<Taps, M>([&](int tap, int m) TRIGA_LAMBDA {
    if (m == 0 && tap + 1 < Taps) load_weight(tap + 1);
    Windows::add(sums[m][0], inputs[m * Stride + tap], weights[tap]);
  });
}

template <typename Windows, int M, int Taps, int Stride>
__attribute__((noinline)) void window_tiles(const Depthwise& job) {
  constexpr int kColumns = (M - 1) * Stride + Taps;
  const Windows windows(job);
  const ptrdiff_t pitch = job.pitch;
  const ptrdiff_t tap_stride = job.tap_stride;
  const Span channels = job.channels;
  const auto* const bias = static_cast<const std::byte*>(job.epilogue.bias);
  const DepthwiseRow* const rows = job.rows;
  const DepthwiseRow* const end = rows + job.row_count;
  for (int next = 0; next < job.width; next += M) {
    // The last tile overlaps the one before, and writes the same values again.
    const int x = smaller(next, job.width - M);
    const int first = rows->first + x * Stride;
    const unsigned outside =
        ~(~0U << larger(-first, 0)) | ~0U << smaller(job.input_width - first, kColumns);
    for (ptrdiff_t channel = channels.begin; channel < channels.end;
         channel += Windows::kChannels) {
      const ptrdiff_t at = channel * (kVectorBytes / Windows::kChannels);
      F32 sums[M][1] = {{load(bias + at)}};
      each<M - 1, 1>([&](int m, int) TRIGA_LAMBDA {
        asm volatile("mov %0.16b, %1.16b" : "=w"(sums[m + 1][0]) : "w"(sums[0][0]));
      });
      const ptrdiff_t offset = first * pitch + at;
      const DepthwiseRow* row = rows;
      do {
        add_window_row<Windows, M, Taps, Stride>(sums,
                                                 reinterpret_cast<uintptr_t>(row->data) + offset,
                                                 pitch, row->weights + at, tap_stride, outside);
      } while (++row != end);
      windows.store_tile(sums, job, x, static_cast<int>(channel));
    }
  }
}

template <typename Windows, int Taps, int Stride>
void window_row(const Depthwise& job) {
  // What a tile costs besides its pixels, in pixels.
  constexpr int kOverhead = 2;
  const auto cost = [&](int tile) { return (job.width + tile - 1) / tile * (tile + kOverhead); };
  if (job.width >= 8 && cost(8) <= smaller(cost(7), cost(kNarrowestDepthwise))) {
    window_tiles<Windows, 8, Taps, Stride>(job);
  } else if (job.width >= 7 && cost(7) <= cost(kNarrowestDepthwise)) {
    window_tiles<Windows, 7, Taps, Stride>(job);
  } else {
    window_tiles<Windows, kNarrowestDepthwise, Taps, Stride>(job);
  }
}

/// For a job with 3, 5 or 7 taps, some rows, and a width of at least kNarrowestDepthwise.
template <typename Windows>
void convolve_windows(const Depthwise& job) {
  if (job.taps == 3)
    return job.stride == 1 ? window_row<Windows, 3, 1>(job) : window_row<Windows, 3, 2>(job);
  if (job.taps == 5)
    return job.stride == 1 ? window_row<Windows, 5, 1>(job) : window_row<Windows, 5, 2>(job);
  window_row<Windows, 7, 1>(job);
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
