#include "backend/cpu/simd/attention.h"

// The two products of attention for many queries.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

template <int M, int V>
__attribute__((noinline)) void panel_tile(FactorMatrix factors, const float* from, int steps,
                                          const F32* kept, float* to) {
  F32 sums[M][V];
  const auto place = [&](int m, int v) TRIGA_LAMBDA { return to + m * kPanel + v * kLanes; };
  if (kept != nullptr) {
    each<M, V>([&](int m, int v) TRIGA_LAMBDA { sums[m][v] = load(place(m, v)) * kept[v]; });
  } else {
    each<M, V>([&](int m, int v) TRIGA_LAMBDA { sums[m][v] = F32{}; });
  }
  multiply_add(sums, factors, from, kPanel, steps);
  each<M, V>([&](int m, int v) TRIGA_LAMBDA { store(place(m, v), sums[m][v]); });
}

}  // namespace

void panel_product(int vectors, FactorMatrix factors, int rows, const float* from, int steps,
                   const F32* kept, float* to) {
  with_constant<kAttentionVectors>(vectors, [&](auto v) TRIGA_LAMBDA {
    in_tiles<kAttentionRows>(rows, [&](auto m, int first) TRIGA_LAMBDA {
      panel_tile<m, v>(
          {factors.data + first * factors.row_stride, factors.row_stride, factors.step_stride},
          from, steps, kept, to + first * kPanel);
    });
  });
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
