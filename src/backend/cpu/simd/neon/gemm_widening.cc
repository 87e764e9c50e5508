#include "backend/cpu/simd/neon/kernels.h"
#include "backend/cpu/simd/neon/tiles.h"

// The 8-bit product for cores without SDOT. SMULL makes eight products of bytes, twice as many as
// a multiplication of 16-bit values does, and SADALP adds each two neighbours to a 32-bit sum. So a
// step is a pair of weights for each of four columns, times a pair of the row's values, repeated.
namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {
namespace {

struct WideningLoop {
  using Sum = I32;
  template <int V>
  using Finish = IntegerResults<V>;
  /// 20 sums, 4 weights, 4 products and 2 pairs.
  static constexpr int kPixels = 5;
  static constexpr int kGroup = 2;
  static constexpr int kRowsAtOnce = 1;
  static constexpr int kStepsPerPrefetch = 4;
  /// The order suits the Cortex-A72 as well.
  static constexpr bool kIsInOrder = true;

  static TRIGA_INLINE void multiply_low(I32& products, I32 weights, int16x8_t pair) {
    asm volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(products) : "w"(weights), "w"(pair));
  }

  static TRIGA_INLINE void accumulate(I32& sum, I32 products) {
    asm volatile("sadalp %0.4s, %1.8h" : "+w"(sum) : "w"(products));
  }

  static TRIGA_INLINE int16x8x2_t load_pairs(const std::byte*& from) {
    const int16x8x2_t pairs = vld2q_dup_s16(reinterpret_cast<const int16_t*>(from));
    from += 2 * kGroup;
    asm volatile("" : "+r"(from));
    return pairs;
  }

  /// Two steps. Their products can share a SADALP unless both are -128 times -128, whose sum is the
  /// only one that leaves 16 bits.
  template <bool HasLowestWeight, int M, int V>
  static TRIGA_INLINE void add_two_steps(I32 (&sums)[M][V], Cursor<M, V>& at) {
    // Rows of a narrow tile go two at a time, so that there are four products to cover a latency.
    constexpr int kRows = V <= 2 ? 2 : 1;
    int16x8x2_t pairs[M];
    const auto load_rows = [&](int first) TRIGA_LAMBDA {
      each<kRows, 1>([&](int i, int) TRIGA_LAMBDA {
        if (first + i < M) pairs[first + i] = load_pairs(at.left[first + i]);
      });
    };
    load_rows(0);
    I32 weights[V];
    each<1, V>([&](int, int v) TRIGA_LAMBDA { load_next<16>(weights[v], at.right[v]); });
    unroll<(M + kRows - 1) / kRows>([&](auto turn) TRIGA_LAMBDA {
      constexpr int kFirst = turn * kRows;
      I32 products[kRows][V];
      const auto each_product = [&](const auto& body) TRIGA_LAMBDA {
        each<smaller(kRows, M - kFirst), V>([&](int i, int v) TRIGA_LAMBDA {
          body(products[i][v], sums[kFirst + i][v], weights[v], pairs[kFirst + i]);
        });
      };
      const auto accumulate_all = [&]() TRIGA_LAMBDA {
        each_product([](I32& product, I32& sum, I32, const int16x8x2_t&)
                         TRIGA_LAMBDA { accumulate(sum, product); });
      };
      each_product([](I32& product, I32&, I32 weight, const int16x8x2_t& pair)
                       TRIGA_LAMBDA { multiply_low(product, weight, pair.val[0]); });
      if constexpr (HasLowestWeight) accumulate_all();
      each_product([](I32& product, I32&, I32 weight, const int16x8x2_t& pair) TRIGA_LAMBDA {
        const int16x8_t second = pair.val[1];
        if constexpr (HasLowestWeight) {
          asm volatile("smull2 %0.8h, %1.16b, %2.16b" : "=w"(product) : "w"(weight), "w"(second));
        } else {
          asm volatile("smlal2 %0.8h, %1.16b, %2.16b" : "+w"(product) : "w"(weight), "w"(second));
        }
      });
      load_rows(kFirst + kRows);
      accumulate_all();
    });
  }

  template <int M, int V>
  static TRIGA_INLINE void add_one_step(I32 (&sums)[M][V], Cursor<M, V>& at) {
    I32 weights[V];
    each<1, V>([&](int, int v) TRIGA_LAMBDA { load_next<8>(weights[v], at.right[v]); });
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      const int16x8_t pair = vdupq_n_s16(load<int16_t>(at.left[m]));
      I32 products[V];
      each<1, V>([&](int, int v) TRIGA_LAMBDA { multiply_low(products[v], weights[v], pair); });
      each<1, V>([&](int, int v) TRIGA_LAMBDA { accumulate(sums[m][v], products[v]); });
    });
  }

  template <int M, int V>
  static TRIGA_INLINE void add(I32 (&sums)[M][V], Cursor<M, V>& at, int steps, const Gemm& job) {
    if (job.has_lowest_weight) {
      for (int turns = steps >> 1; turns > 0; --turns) add_two_steps<true>(sums, at);
    } else {
      for (int turns = steps >> 2; turns > 0; --turns) {
        add_two_steps<false>(sums, at);
        if constexpr (M > 2) at.prefetch();
        add_two_steps<false>(sums, at);
      }
      if (steps & 2) add_two_steps<false>(sums, at);
    }
    if (steps & 1) add_one_step(sums, at);
  }
};

}  // namespace

// The Cortex-A72 multiplies in one pipe while it accumulates in the other; the A53 does them in
// turn.
constinit const ProductKernel kIntegerProduct = product_of<WideningLoop>(
    {.cycles_per_step = 0.55, .load_bound_penalty = 1.1, .latency_cycles = 2});
constinit const ProductKernel kInOrderIntegerProduct = product_of<WideningLoop>(
    {.cycles_per_step = 0.93, .load_bound_penalty = 1.4, .latency_cycles = 3});

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
