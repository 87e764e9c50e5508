#pragma once

#include "backend/cpu/simd/prefetcher.h"
#include "backend/cpu/simd/tile.h"

// The outer loops of a matrix product, which cover it with the register tiles that `Tiles` states:
//
//   kPixels, kVectors    the largest tile
//   kDepthSplit                the largest Gemm::depth_split
//   kRightBytes          one step of a vector of columns
//   kRun<M, V, Split>     (job, run, column, first, tiles, prefetcher) computes and stores `tiles`
//                        tiles of M pixels by V vectors, from pixel `first` of the run on
//
// A panel is the weights of one tile's columns, over the whole depth. Each panel meets all pixels
// before the next is read, unless all the weights fit the nearest cache.
namespace triga::cpu::simd::TRIGA_SIMD {

/// Undoes the scales of the rows and the columns, and adds the bias: see Gemm::offsets.
template <int M, int V>
TRIGA_INLINE void rescale_sums(F32 (&x)[M][V], const Gemm& job, const RowTerms* terms, int column) {
  each<M, V>([&](int m, int v) TRIGA_LAMBDA {
    const int at = column + v * kLanes;
    x[m][v] = fma(x[m][v] * terms[m].scale, load(job.epilogue.scale + at), load(job.offsets + at));
  });
}

/// Turns integer sums, as floats, into what the epilogue takes: see Gemm::column_terms.
template <int M, int V>
TRIGA_INLINE void correct_sums(F32 (&x)[M][V], const Gemm& job, const GemmRun& run, int first,
                               int column) {
  if (run.terms == nullptr) return;
  const RowTerms* terms = run.terms + first;
  each<M, V>([&](int m, int v) TRIGA_LAMBDA {
    x[m][v] = fma(splat(terms[m].term), load(job.column_terms + column + v * kLanes), x[m][v]);
  });
  if (job.offsets != nullptr) rescale_sums(x, job, terms, column);
}

/// Covers pixels [first, first + pixels) of a run with the fewest tiles, of nearly equal heights.
template <typename Tiles>
void gemm_panel(const Gemm& job, const GemmRun& run, int column, int vectors, int first, int pixels,
                Prefetcher& prefetcher) {
  const auto cover = [&](int height, int tiles) {
    with_constant<Tiles::kVectors>(vectors, [&](auto v) TRIGA_LAMBDA {
      with_constant<Tiles::kPixels>(height, [&](auto m) TRIGA_LAMBDA {
        Tiles::template kRun<m, v, 1>(job, run, column, first, tiles, prefetcher);
      });
    });
    first += height * tiles;
  };
  const int tiles = (pixels + Tiles::kPixels - 1) / Tiles::kPixels;
  int height = Tiles::kPixels;
  while ((height - 1) * tiles >= pixels) --height;
  const int shorter = height * tiles - pixels;
  cover(height, tiles - shorter);
  if (shorter > 0) cover(height - 1, shorter);
}

/// A product with a split depth has one panel. Its runs are long, so two heights of tile are
/// enough.
template <typename Tiles, int V, int Split>
void gemm_with_split_depth(const Gemm& job, Prefetcher& prefetcher) {
  for (const GemmRun* run = job.runs; run != job.runs + job.run_count; ++run) {
    const int rest = run->pixels % Tiles::kPixels;
    Tiles::template kRun<Tiles::kPixels, V, Split>(job, *run, 0, 0, run->pixels / Tiles::kPixels,
                                                   prefetcher);
    if (rest > 0)
      Tiles::template kRun<1, V, Split>(job, *run, 0, run->pixels - rest, rest, prefetcher);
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
template <typename Tiles>
void gemm_by_pixels(const Gemm& job, int block, Prefetcher& prefetcher) {
  for (const GemmRun* run = job.runs; run != job.runs + job.run_count; ++run) {
    for (int first = 0; first < run->pixels;) {
      const int left = run->pixels - first;
      const int pixels = left < 2 * block ? left : block;
      each_panel(job.columns, Tiles::kVectors, [&](int column, int vectors) {
        gemm_panel<Tiles>(job, *run, column, vectors, first, pixels, prefetcher);
      });
      first += pixels;
    }
  }
}

template <typename Tiles>
void gemm(const Gemm& job) {
  constexpr ptrdiff_t kFitsInL1 = 16 << 10;
  constexpr ptrdiff_t kFitsInL2 = 320 << 10;
  constexpr int kBlockPixels = 6 * Tiles::kPixels;
  constexpr int kLongestPrefetchStep = 64;
  const ptrdiff_t stride = job.vector_stride;
  const int all_vectors = (job.columns.end - job.columns.begin + kLanes - 1) / kLanes;
  const int widest = Tiles::kVectors * stride <= kFitsInL2 ? Tiles::kVectors : 2;
  const GemmRun* const end = job.runs + job.run_count;
  int tiles = 0;
  for (const GemmRun* run = job.runs; run != end; ++run)
    tiles += (run->pixels + Tiles::kPixels - 1) / Tiles::kPixels;

  Prefetcher prefetcher{reinterpret_cast<uintptr_t>(job.weights), 0};
  if (job.next_weights != nullptr) {
    const int panels = (all_vectors + widest - 1) / widest;
    const ptrdiff_t turns = ptrdiff_t{tiles} * panels * job.segments * job.steps;
    const int step = smaller(kLongestPrefetchStep, static_cast<int>(job.upcoming_bytes / turns));
    prefetcher = {reinterpret_cast<uintptr_t>(job.next_weights), static_cast<uintptr_t>(step)};
  }
  if constexpr (Tiles::kDepthSplit > 1) {
    if (job.depth_split == 4) return gemm_with_split_depth<Tiles, 1, 4>(job, prefetcher);
    if (job.depth_split == 2) {
      return with_constant<Tiles::kVectors>(
          (2 * job.columns.end + kLanes - 1) / kLanes,
          [&](auto v) TRIGA_LAMBDA { gemm_with_split_depth<Tiles, v, 2>(job, prefetcher); });
    }
  }
  if (all_vectors > Tiles::kVectors && all_vectors * stride <= kFitsInL1 &&
      job.runs->pixels > kBlockPixels) {
    return gemm_by_pixels<Tiles>(job, kBlockPixels, prefetcher);
  }

  const ptrdiff_t panel_turns = ptrdiff_t{tiles} * job.segments * job.steps;
  const int step = smaller(kLongestPrefetchStep, (widest * Tiles::kRightBytes + tiles - 1) / tiles);
  each_panel(job.columns, widest, [&](int column, int vectors) {
    if (job.next_weights == nullptr) {
      prefetcher =
          prefetch_weights(job, column / kLanes + vectors, step, panel_turns, job.later_bytes);
    }
    for (const GemmRun* run = job.runs; run != end; ++run) {
      gemm_panel<Tiles>(job, *run, column, vectors, 0, run->pixels, prefetcher);
    }
  });
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
