#pragma once

#include "backend/cpu/simd/tile.h"

// The matrix product, over an `Arithmetic` that says how one step multiplies:
//
//   Sum                      the vector of sums
//   kRightBytes              one step of a vector of columns; one of a left row is 4 bytes
//   left(bits), right(p)     make the operands
//   add(sum, left, right)
//   correct(x, ...)          turns finished sums, as floats, into what the epilogue takes
namespace triga::cpu::simd::TRIGA_SIMD {

/// Walks over what is needed next while the product runs, so that it arrives from memory behind
/// the arithmetic and not in front of it.
struct Prefetcher {
  uintptr_t address = 0;
  uintptr_t step = 0;
};

/// `Fold` words of 32 bits, repeated to fill a vector.
template <int Fold>
TRIGA_INLINE I32 repeat_words(const std::byte* from) {
#if defined(__AVX512F__)
  if constexpr (Fold == 2) return bit_cast<I32>(_mm512_set1_epi64(load<int64_t>(from)));
  if constexpr (Fold == 4) return bit_cast<I32>(_mm512_broadcast_i32x4(load<__m128i>(from)));
#endif
  return load<int32_t>(from) - I32{};
}

/// Adds up each `Fold` neighbouring lanes, so that V vectors become fewer.
template <int Fold, int M, int V, int W, typename Sum>
TRIGA_INLINE void unfold(Sum (&folded)[M][V], Sum (&sums)[M][W]) {
  const auto halve = [](Sum a, Sum b) TRIGA_LAMBDA {
    return alternate_lanes<0>(a, b) + alternate_lanes<1>(a, b);
  };
  each<M, W>([&](int m, int w) TRIGA_LAMBDA {
    const auto at = [&](int i) TRIGA_LAMBDA { return folded[m][smaller(w * Fold + i, V - 1)]; };
    if constexpr (Fold == 1) sums[m][w] = at(0);
    if constexpr (Fold == 2) sums[m][w] = halve(at(0), at(1));
    if constexpr (Fold == 4) sums[m][w] = halve(halve(at(0), at(1)), halve(at(2), at(3)));
  });
}

/// `tiles` tiles of M pixels by V vectors of weights, from pixel `first` of the run on.
template <typename Arithmetic, int M, int V, int Fold>
__attribute__((noinline)) void gemm_tiles(const Gemm& job, const GemmRun& run, int column,
                                          int first, int tiles, Prefetcher& prefetcher) {
  using Sum = typename Arithmetic::Sum;
  constexpr int kResults = (V + Fold - 1) / Fold;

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
    Sum folded[M][V];
    each<M, V>([&](int m, int v) TRIGA_LAMBDA {
      folded[m][v] = Fold == 1 ? load<Sum>(bias + v * kLanes) : Sum{};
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
            folded[m][v] = Arithmetic::add(folded[m][v], left, weights[v]);
          });
        });
        if constexpr (V > 1 && M > 2) {
          __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
          ahead += ahead_step;
        }
        low += 4 * Fold;
        if constexpr (M > 4) high += 4 * Fold;
        right += Arithmetic::kRightBytes;
      };
      const bool ends_in_half = Fold == 2 && job.ends_in_half;
      const std::byte* const end =
          right + ptrdiff_t{job.steps - ends_in_half} * Arithmetic::kRightBytes;
      do step(Int<Fold>{});
      while (right != end);
      if (ends_in_half) step(Int<1>{});
    } while (++segment < job.segments);

    Sum sums[M][kResults];
    unfold<Fold>(folded, sums);
    F32 x[M][kResults];
    each<M, kResults>([&](int m, int v) TRIGA_LAMBDA {
      if constexpr (Fold > 1) sums[m][v] += load<Sum>(bias + v * kLanes);
      x[m][v] = __builtin_convertvector(sums[m][v], F32);
    });
    Arithmetic::correct(x, job, run, first, column);
    finish(x, job.epilogue, run.to, first, column, count);
  }
  prefetcher.address = ahead;
}

/// Covers pixels [first, first + pixels) of a run with the fewest tiles, of nearly equal heights.
template <typename Arithmetic>
void gemm_panel(const Gemm& job, const GemmRun& run, int column, int vectors, int first, int pixels,
                Prefetcher& prefetcher) {
  const auto cover = [&](int height, int tiles) {
    with_constant<kTileVectors>(vectors, [&](auto v) TRIGA_LAMBDA {
      with_constant<kTilePixels>(height, [&](auto m) TRIGA_LAMBDA {
        gemm_tiles<Arithmetic, m, v, 1>(job, run, column, first, tiles, prefetcher);
      });
    });
    first += height * tiles;
  };
  const int tiles = (pixels + kTilePixels - 1) / kTilePixels;
  int height = kTilePixels;
  while ((height - 1) * tiles >= pixels) --height;
  const int shorter = height * tiles - pixels;
  cover(height, tiles - shorter);
  if (shorter > 0) cover(height - 1, shorter);
}

/// A folded product has one panel. Its runs are long, so two heights of tile are enough.
template <typename Arithmetic, int V, int Fold>
void gemm_folded(const Gemm& job, Prefetcher& prefetcher) {
  for (const GemmRun* run = job.runs; run != job.runs + job.run_count; ++run) {
    const int rest = run->pixels % kTilePixels;
    gemm_tiles<Arithmetic, kTilePixels, V, Fold>(job, *run, 0, 0, run->pixels / kTilePixels,
                                                 prefetcher);
    if (rest > 0)
      gemm_tiles<Arithmetic, 1, V, Fold>(job, *run, 0, run->pixels - rest, rest, prefetcher);
  }
}

/// Calls `body(column, vectors)` for panels of at most `widest` vectors, none needlessly narrow.
template <typename Body>
TRIGA_INLINE void each_panel(Span columns, int widest, const Body& body) {
  int left = (columns.end - columns.begin + kLanes - 1) / kLanes;
  for (int column = columns.begin; left > 0;) {
    const int vectors = left == widest + 1 && widest > 2 ? widest - 1 : smaller(left, widest);
    body(column, vectors);
    column += vectors * kLanes;
    left -= vectors;
  }
}

/// For weights that stay in the nearest cache: one pass over the pixels.
template <typename Arithmetic>
void gemm_by_pixels(const Gemm& job, int block, Prefetcher& prefetcher) {
  for (const GemmRun* run = job.runs; run != job.runs + job.run_count; ++run) {
    for (int first = 0; first < run->pixels;) {
      const int left = run->pixels - first;
      const int pixels = left < 2 * block ? left : block;
      each_panel(job.columns, kTileVectors, [&](int column, int vectors) {
        gemm_panel<Arithmetic>(job, *run, column, vectors, first, pixels, prefetcher);
      });
      first += pixels;
    }
  }
}

template <typename Arithmetic>
void gemm(const Gemm& job) {
  constexpr ptrdiff_t kFitsInL1 = 16 << 10;
  constexpr ptrdiff_t kFitsInL2 = 320 << 10;
  constexpr int kBlockPixels = 6 * kTilePixels;
  constexpr int kLongestPrefetchStep = 64;
  const ptrdiff_t stride = job.vector_stride;
  const int all_vectors = (job.columns.end - job.columns.begin + kLanes - 1) / kLanes;
  const int widest = kTileVectors * stride <= kFitsInL2 ? kTileVectors : 2;
  const GemmRun* const end = job.runs + job.run_count;
  int tiles = 0;
  for (const GemmRun* run = job.runs; run != end; ++run)
    tiles += (run->pixels + kTilePixels - 1) / kTilePixels;

  Prefetcher prefetcher{reinterpret_cast<uintptr_t>(job.weights), 0};
  if (job.upcoming != nullptr) {
    const int panels = (all_vectors + widest - 1) / widest;
    const ptrdiff_t turns = ptrdiff_t{tiles} * panels * job.segments * job.steps;
    const int step = smaller(kLongestPrefetchStep, static_cast<int>(job.upcoming_bytes / turns));
    prefetcher = {reinterpret_cast<uintptr_t>(job.upcoming), static_cast<uintptr_t>(step)};
  }
  if constexpr (kMaxFold > 1) {
    if (job.fold == 4) return gemm_folded<Arithmetic, 1, 4>(job, prefetcher);
    if (job.fold == 2) {
      return with_constant<kTileVectors>(
          (2 * job.columns.end + kLanes - 1) / kLanes,
          [&](auto v) TRIGA_LAMBDA { gemm_folded<Arithmetic, v, 2>(job, prefetcher); });
    }
  }
  if (all_vectors > kTileVectors && all_vectors * stride <= kFitsInL1 &&
      job.runs->pixels > kBlockPixels) {
    return gemm_by_pixels<Arithmetic>(job, kBlockPixels, prefetcher);
  }

  const uintptr_t step =
      smaller(kLongestPrefetchStep, (widest * Arithmetic::kRightBytes + tiles - 1) / tiles);
  each_panel(job.columns, widest, [&](int column, int vectors) {
    if (job.upcoming == nullptr) {
      prefetcher = {reinterpret_cast<uintptr_t>(job.weights) + (column / kLanes + vectors) * stride,
                    step};
    }
    for (const GemmRun* run = job.runs; run != end; ++run) {
      gemm_panel<Arithmetic>(job, *run, column, vectors, 0, run->pixels, prefetcher);
    }
  });
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
