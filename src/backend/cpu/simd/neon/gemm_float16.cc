#include "backend/cpu/simd/neon/kernels.h"
#include "backend/cpu/simd/neon/lane_loops.h"

// A vector of float16 holds eight columns. Two of them share those: one sums the first value of
// each step, and the other the second. The loops are then those of float32 at half the depth, and
// each sum gathers half as many roundings.
namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {
namespace {

template <int V>
class Float16Results {
 public:
  TRIGA_INLINE Float16Results(const Gemm& job, int column)
      : job_(job), column_(column), floats_(job, column) {}

  template <int M>
  TRIGA_INLINE void store_tile(float16x8_t (&sums)[M][V], const GemmRun& run, int first) const {
    // Columns come in eights, so no panel is one vector.
    if constexpr (V % 2 == 0) {
      F32 x[M][V];
      each<M, V / 2>([&](int m, int pair) TRIGA_LAMBDA {
        const float16x8_t whole = vaddq_f16(sums[m][2 * pair], sums[m][2 * pair + 1]);
        x[m][2 * pair] = vcvt_f32_f16(vget_low_f16(whole));
        x[m][2 * pair + 1] = vcvt_high_f32_f16(whole);
      });
      rescale_sums(x, job_, run.terms + first, column_);
      floats_.store_tile(x, run, first);
    }
  }

 private:
  const Gemm& job_;
  int column_;
  FloatResults<V> floats_;
};

struct Float16Lanes {
  using Sum = float16x8_t;
  template <int V>
  using Finish = Float16Results<V>;
  static constexpr int kGroup = 2;

  /// Only the first 16 registers can give a 16-bit lane.
  template <int Lane, int Vector>
  static TRIGA_INLINE void add(Sum& sum, I32 weights, I32 row) {
    asm volatile("fmla %0.8h, %1.8h, %2.h[%3]"
                 : "+w"(sum)
                 : "w"(weights), "x"(row), "i"(2 * Lane + Vector % 2));
  }
};

}  // namespace

constinit const NarrowKernel kFloat16Product = {
    product_of<LaneLoop<Float16Lanes>>(
        {.cycles_per_step = 0.53, .load_bound_penalty = 1.1, .latency_cycles = 2}),
    narrow_to_float16, true, true};
constinit const NarrowKernel kInOrderFloat16Product = {
    product_of<InOrderLaneLoop<Float16Lanes>>(
        {.cycles_per_step = 0.54, .load_bound_penalty = 1.5, .latency_cycles = 3}),
    narrow_to_float16, true, true};

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
