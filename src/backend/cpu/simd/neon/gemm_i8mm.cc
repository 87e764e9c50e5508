#include "backend/cpu/simd/neon/kernels.h"
#include "backend/cpu/simd/neon/tiles.h"

// The 8-bit product for cores with SMMLA, which multiplies two rows of eight bytes by two columns:
// twice the work of SDOT. A step of a vector of columns is two registers, each of which makes a
// block of 2x2 sums with each pair of rows. This file alone is compiled for i8mm.
namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {
namespace {

struct MatrixLoop {
  using Sum = I32;
  template <int V>
  using Finish = IntegerResults<V>;
  static constexpr int kPixels = 6;
  static constexpr int kGroup = 8;
  static constexpr int kRowsAtOnce = 2;
  static constexpr int kStepsPerPrefetch = 1;
  static constexpr bool kIsInOrder = false;

  template <int Rows, int M, int V>
  static TRIGA_INLINE void add(I32 (&sums)[Rows][V], Cursor<M, V>& at, int steps,
                               const Gemm& /*job*/) {
    for (; steps > 0; --steps) {
      I32 pairs[Rows / 2];
      each<M, 1>([&](int m, int) TRIGA_LAMBDA {
        if (m % 2 == 0) return load_next<8>(pairs[m / 2], at.left[m]);
        asm volatile("ld1 {%0.d}[1], [%1], #8" : "+w"(pairs[m / 2]), "+r"(at.left[m]));
      });
      each<V, 2>([&](int v, int half) TRIGA_LAMBDA {
        I32 columns;
        load_next<16>(columns, at.right[v]);
        each<Rows / 2, 1>([&](int pair, int) TRIGA_LAMBDA {
          asm volatile("smmla %0.4s, %1.16b, %2.16b"
                       : "+w"(sums[2 * pair + half][v])
                       : "w"(pairs[pair]), "w"(columns));
        });
      });
      if constexpr (M > 2) at.prefetch();
    }
  }
};

}  // namespace

// Counted, not modelled: a step of a full tile has 24 multiplications and 3 insertions.
constinit const ProductKernel kI8mmProduct = product_of<MatrixLoop>(
    {.cycles_per_step = 0.6, .load_bound_penalty = 1.5, .latency_cycles = 2});

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
