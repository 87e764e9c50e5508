#pragma once

#include "backend/cpu/simd/jobs/attention.h"
#include "backend/cpu/simd/tile.h"

// What the attention kernels for many and for few queries share.
namespace triga::cpu::simd::TRIGA_SIMD {

// The register tile: factors by vectors. NEON also needs a register for each row's factors.
#if defined(__aarch64__)
inline constexpr int kAttentionRows = 4;
inline constexpr int kAttentionVectors = 4;
#else
inline constexpr int kAttentionRows = kTilePixels;
inline constexpr int kAttentionVectors = kTileVectors;
#endif

/// The queries that go through that tile together.
inline constexpr int kPanel = kAttentionVectors * kLanes;

/// Below every finite score, yet safe to subtract from minus infinity.
inline constexpr float kLowestScore = -__FLT_MAX__;

bool attend_many(const Attention& job);
void attend_few(const Attention& job);
bool merge_attention(const Attention& job, float* parts, int count, float* output);

/// A matrix that is read one float at a time, and so may lie in any way.
struct FactorMatrix {
  const float* data;
  ptrdiff_t row_stride;
  ptrdiff_t step_stride;
};

/// to = to * kept + factors x from, for the first `vectors` of each row of a panel. Without `kept`,
/// the product alone.
void panel_product(int vectors, FactorMatrix factors, int rows, const float* from, int steps,
                   const F32* kept, float* to);

/// sums[m][v] += factors[m][step] * (vector v of row `step` of `vectors`), over all steps. The last
/// vector has `count` lanes.
template <int M, int V>
TRIGA_INLINE void multiply_add(F32 (&sums)[M][V], const FactorMatrix& factors, const float* vectors,
                               ptrdiff_t pitch, int steps, int count = kLanes) {
  const float* from = factors.data;
  F32 row[V];
  const auto next_row = [&]() TRIGA_LAMBDA {
    each<1, V>([&](int, int v) TRIGA_LAMBDA {
      row[v] = load_first(vectors + v * kLanes, v + 1 < V ? kLanes : count);
    });
    vectors += pitch;
  };
  if constexpr (kFactors > 1) {
    for (; factors.step_stride == 1 && steps >= kFactors; steps -= kFactors, from += kFactors) {
      Factors held[M];
      each<M, 1>([&](int m, int)
                     TRIGA_LAMBDA { held[m] = load_factors(from + m * factors.row_stride); });
      for_constants<kFactors>([&](auto lane) TRIGA_LAMBDA {
        next_row();
        each<M, V>([&](int m, int v)
                       TRIGA_LAMBDA { sums[m][v] = fma_lane<lane>(row[v], held[m], sums[m][v]); });
      });
    }
  }
  if constexpr (kFactors > 1 && M == kFactors) {
    for (; factors.row_stride == 1 && steps > 0; --steps, from += factors.step_stride) {
      const Factors held = load_factors(from);
      next_row();
      for_constants<M>([&](auto m) TRIGA_LAMBDA {
        TRIGA_UNROLL
        for (int v = 0; v < V; ++v) sums[m][v] = fma_lane<m>(row[v], held, sums[m][v]);
      });
    }
  }
  for (; steps > 0; --steps, from += factors.step_stride) {
    next_row();
    TRIGA_UNROLL
    for (int m = 0; m < M; ++m) {
      const Factors held = load_factors<1>(from + m * factors.row_stride);
      TRIGA_UNROLL
      for (int v = 0; v < V; ++v) sums[m][v] = fma_lane<0>(row[v], held, sums[m][v]);
    }
  }
}

/// Calls `body(Int<size>, first)` for stretches of at most Max that cover [0, count). They are of
/// nearly one size, since a short tile would wait for its sums.
template <int Max, typename Body>
TRIGA_INLINE void in_tiles(int count, const Body& body) {
  const int tiles = (count + Max - 1) / Max;
  const int least = count / tiles;
  for (int tile = 0, first = 0; tile < tiles; ++tile) {
    const int size = least + (tile < count - least * tiles ? 1 : 0);
    with_constant<Max>(size, [&](auto m) TRIGA_LAMBDA { body(m, first); });
    first += size;
  }
}

/// e^(score - largest), and exactly 0 where that is below the normal floats. The lowest score
/// does not overflow on the way, which would be taken for an overflow of float16.
TRIGA_INLINE F32 weight_of(F32 score, F32 largest) {
  return exp2(max(splat(-127 / kLog2E), score - largest) * kLog2E);
}

/// What the sums of a query's values are multiplied by, given those of its weights.
TRIGA_INLINE F32 inverse_total(const Attention& job, F32 total) {
  return job.zeroes_hidden_rows ? (total == 0.0F ? F32{} : 1.0F / total) : 1.0F / total;
}

TRIGA_INLINE void transpose_quads(Quad (&x)[4]) {
  const Quad low[2] = {__builtin_shufflevector(x[0], x[1], 0, 4, 1, 5),
                       __builtin_shufflevector(x[2], x[3], 0, 4, 1, 5)};
  const Quad high[2] = {__builtin_shufflevector(x[0], x[1], 2, 6, 3, 7),
                        __builtin_shufflevector(x[2], x[3], 2, 6, 3, 7)};
  x[0] = __builtin_shufflevector(low[0], low[1], 0, 1, 4, 5);
  x[1] = __builtin_shufflevector(low[0], low[1], 2, 3, 6, 7);
  x[2] = __builtin_shufflevector(high[0], high[1], 0, 1, 4, 5);
  x[3] = __builtin_shufflevector(high[0], high[1], 2, 3, 6, 7);
}

/// What the masks do to some keys, for some queries.
struct MaskSpans {
  /// Outside this, every key is hidden from every query.
  Span visible;
  /// For each mask, the visible keys outside which it changes no score.
  Span affected[kMaxAttentionMasks];
};

MaskSpans scan_masks(const Attention& job, const Attention::Query* queries, int count, Span keys);

/// Whether a bool or compared mask puts its number in place of a query's score for a key.
TRIGA_INLINE bool is_filled(const Attention& job, int index, const Attention::Query& query,
                            int key) {
  const Attention::Mask& mask = job.masks[index];
  const auto word = [&](int of) TRIGA_LAMBDA {
    return load<int32_t>(query.masks[of] + 4 * key * job.masks[of].key_stride);
  };
  const bool is_true = mask.kind == Attention::Mask::kBool
                           ? query.masks[index][key * mask.key_stride] != std::byte{}
                           : word(index) <= word(index + 1);
  return is_true != mask.keeps;
}

/// The same for up to 32 keys, a bit for each.
uint32_t filled_keys(const Attention& job, int index, const Attention::Query& query, Span keys);

/// One of a query's scores under the mask of this index.
TRIGA_INLINE float masked(float score, const Attention& job, int index,
                          const Attention::Query& query, int key) {
  const Attention::Mask& mask = job.masks[index];
  if (mask.kind != Attention::Mask::kFloat)
    return is_filled(job, index, query, key) ? mask.number : score;
  return score + load<float>(query.masks[index] + 4 * key * mask.key_stride) * mask.number;
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
