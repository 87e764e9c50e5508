#pragma once

#include <type_traits>

#include "backend/cpu/simd/gemm_blocking.h"

// The tiles of a matrix product that broadcasts each left value from memory, as x86 does best.
// An `Arithmetic` says how one step multiplies:
//
//   Sum                      the vector of sums
//   kRightBytes              one step of a vector of columns; one of a left row is 4 bytes
//   left(bits), right(p)     make the operands
//   add(sum, left, right)
//   correct(x, ...)          turns finished sums, as floats, into what the epilogue takes
namespace triga::cpu::simd::TRIGA_SIMD {

/// `Split` words of 32 bits, repeated to fill a vector.
template <int Split>
TRIGA_INLINE I32 repeat_words(const std::byte* from) {
#if defined(__AVX512F__)
  if constexpr (Split == 2) return bit_cast<I32>(_mm512_set1_epi64(load<int64_t>(from)));
  if constexpr (Split == 4) return bit_cast<I32>(_mm512_broadcast_i32x4(load<__m128i>(from)));
#endif
  return load<int32_t>(from) - I32{};
}

/// Adds up each `Split` neighbouring lanes, so that V vectors become fewer.
template <int Split, int M, int V, int W, typename Sum>
TRIGA_INLINE void add_up_splits(Sum (&split_sums)[M][V], Sum (&sums)[M][W]) {
  const auto halve = [](Sum a, Sum b) TRIGA_LAMBDA {
    return alternate_lanes<0>(a, b) + alternate_lanes<1>(a, b);
  };
  each<M, W>([&](int m, int w) TRIGA_LAMBDA {
    const auto at = [&](int i)
                        TRIGA_LAMBDA { return split_sums[m][smaller(w * Split + i, V - 1)]; };
    if constexpr (Split == 1) sums[m][w] = at(0);
    if constexpr (Split == 2) sums[m][w] = halve(at(0), at(1));
    if constexpr (Split == 4) sums[m][w] = halve(halve(at(0), at(1)), halve(at(2), at(3)));
  });
}

/// `tiles` tiles of M pixels by V vectors of weights, from pixel `first` of the run on.
template <typename Arithmetic, int M, int V, int Split>
__attribute__((noinline)) void gemm_tiles(const Gemm& job, const GemmRun& run, int column,
                                          int first, int tiles, Prefetcher& prefetcher) {
  using Sum = typename Arithmetic::Sum;
  constexpr int kResults = (V + Split - 1) / Split;

  ptrdiff_t pitch = job.pitch;
  ptrdiff_t stride = job.vector_stride;
  const int count = smaller(kLanes, job.columns.end - column - (kResults - 1) * kLanes);
  const std::byte* const panel = job.weights + column / kLanes * stride;
  const auto* bias = static_cast<const int32_t*>(job.epilogue.bias) + column;
  uintptr_t ahead = prefetcher.address;
  const uintptr_t ahead_step = prefetcher.step;
  // Two bases and two pitches reach every row in one addressing mode. The empty assembly keeps the
  // compiler from trading them for more registers, or for more instructions.
  ptrdiff_t three_pitches = 3 * pitch;

  for (; tiles > 0; --tiles, first += M) {
    Sum split_sums[M][V];
    each<M, V>([&](int m, int v) TRIGA_LAMBDA {
      split_sums[m][v] = Split == 1 ? load<Sum>(bias + v * kLanes) : Sum{};
    });
    const std::byte* right = panel;
    int segment = 0;
    do {
      const std::byte* low = run.segments[segment] + first * pitch;
      const std::byte* high = M > 4 ? low + 4 * pitch : low;
      const auto step = [&](auto words) TRIGA_LAMBDA {
        asm(""
            : "+r"(low), "+r"(high), "+r"(right), "+r"(pitch), "+r"(three_pitches), "+r"(stride));
        decltype(Arithmetic::right(right)) weights[V];
        each<1, V>([&](int, int v)
                       TRIGA_LAMBDA { weights[v] = Arithmetic::right(right + v * stride); });
        each<M, 1>([&](int m, int) TRIGA_LAMBDA {
          const std::byte* row =
              (m < 4 ? low : high) + (m % 4 == 3 ? three_pitches : m % 4 * pitch);
          const auto left = Arithmetic::left(repeat_words<words>(row));
          each<1, V>([&](int, int v) TRIGA_LAMBDA {
            split_sums[m][v] = Arithmetic::add(split_sums[m][v], left, weights[v]);
          });
        });
        if constexpr (V > 1) {
          __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
          ahead += ahead_step;
        }
        low += 4 * Split;
        if constexpr (M > 4) high += 4 * Split;
        right += Arithmetic::kRightBytes;
      };
      const bool ends_in_half = Split == 2 && job.ends_in_half;
      const std::byte* const end =
          right + ptrdiff_t{job.steps - ends_in_half} * Arithmetic::kRightBytes;
      do step(Int<Split>{});
      while (right != end);
      if (ends_in_half) step(Int<1>{});
    } while (++segment < job.segments);

    Sum sums[M][kResults];
    add_up_splits<Split>(split_sums, sums);
    F32 x[M][kResults];
    each<M, kResults>([&](int m, int v) TRIGA_LAMBDA {
      if constexpr (Split > 1) sums[m][v] += load<Sum>(bias + v * kLanes);
      x[m][v] = __builtin_convertvector(sums[m][v], F32);
    });
    if constexpr (M == 2 && std::is_same_v<Sum, I32>) {
      if (job.has_remainders) {
        F32 whole[1][kResults];
        each<1, kResults>([&](int, int v) TRIGA_LAMBDA {
          const F32 fine = fma(splat(128), load(job.column_terms + column + v * kLanes), x[1][v]);
          whole[0][v] = fma(fine, splat(1.0F / 256), x[0][v]);
        });
        Arithmetic::correct(whole, job, run, first, column);
        finish(whole, job.epilogue, run.to, first, column, count);
        break;
      }
    }
    Arithmetic::correct(x, job, run, first, column);
    finish(x, job.epilogue, run.to, first, column, count);
  }
  prefetcher.address = ahead;
}

/// For `gemm`.
template <typename Arithmetic>
struct BroadcastTiles {
  static constexpr int kPixels = kTilePixels;
  static constexpr int kVectors = kTileVectors;
  static constexpr int kDepthSplit = kMaxDepthSplit;
  static constexpr int kRightBytes = Arithmetic::kRightBytes;

  template <int M, int V, int Split>
  static constexpr auto kRun = gemm_tiles<Arithmetic, M, V, Split>;
};

}  // namespace triga::cpu::simd::TRIGA_SIMD
