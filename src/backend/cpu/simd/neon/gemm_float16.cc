#include "backend/cpu/simd/neon/float16.h"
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
      : job_(job),
        column_(column),
        floats_(job, column),
        stays_narrow_(job.has_small_terms && stores_plain_halves(job.epilogue, job.runs->to)) {
    each<V / 2, 1>([&](int i, int) TRIGA_LAMBDA {
      if (!stays_narrow_) return;
      scales_[i] = narrowed(job.epilogue.scale + column + 2 * i * kLanes);
      offsets_[i] = narrowed(job.offsets + column + 2 * i * kLanes);
    });
  }

  template <int M>
  TRIGA_INLINE void store_tile(float16x8_t (&sums)[M][V], const GemmRun& run, int first) const {
    // Columns come in eights, so no panel is one vector.
    if constexpr (V % 2 == 0) {
      float16x8_t whole[M][V / 2];
      each<M, V / 2>([&](int m, int i) TRIGA_LAMBDA {
        whole[m][i] = vaddq_f16(sums[m][2 * i], sums[m][2 * i + 1]);
      });
      if (stays_narrow_) return store_halves(whole, run, first);
      F32 x[M][V];
      widen(whole, x);
      rescale_sums(x, job_, run.terms + first, column_);
      floats_.store_tile(x, run, first);
    }
  }

 private:
  static TRIGA_INLINE float16x8_t narrowed(const float* from) {
    return vcvt_high_f16_f32(vcvt_f16_f32(load(from)), load(from + kLanes));
  }

  template <int M>
  TRIGA_INLINE void store_halves(float16x8_t (&x)[M][V / 2], const GemmRun& run, int first) const {
    constexpr float kLargestHalf = 65504;
    float16x4_t rows[(M + 1) / 2];
    each<(M + 1) / 2, 1>([&](int i, int) TRIGA_LAMBDA {
      // The term and the scale of two rows.
      const F32 terms =
          2 * i + 1 < M ? load(run.terms + first + 2 * i) : splat(run.terms[first + 2 * i].scale);
      rows[i] = vcvt_f16_f32(min(terms, splat(kLargestHalf)));
    });
    each<M, V / 2>([&](int m, int i) TRIGA_LAMBDA { x[m][i] = vmulq_f16(x[m][i], scales_[i]); });
    unroll<M>([&](auto m) TRIGA_LAMBDA {
      each<1, V / 2>([&](int, int i) TRIGA_LAMBDA {
        x[m][i] = vfmaq_lane_f16(offsets_[i], x[m][i], rows[m / 2], m % 2 * 2 + 1);
      });
    });
    store_clamped(x, job_.epilogue, run.to, first, column_);
  }

  const Gemm& job_;
  int column_;
  FloatResults<V> floats_;
  bool stays_narrow_;
  float16x8_t scales_[(V + 1) / 2]{};
  float16x8_t offsets_[(V + 1) / 2]{};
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
