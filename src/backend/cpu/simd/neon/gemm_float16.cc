#include "backend/cpu/simd/neon/float16_epilogue.h"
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
      : epilogue_(job.epilogue, job.runs->to.residual != nullptr, job.columns.end),
        column_(column) {}

  template <int M>
  TRIGA_INLINE void store_tile(F16 (&sums)[M][V], const GemmRun& run, int first) const {
    // Columns come in eights, so no panel is one vector.
    if constexpr (V % 2 == 0) {
      F16 whole[M][V / 2];
      each<M, V / 2>([&](int m, int i) TRIGA_LAMBDA {
        whole[m][i] = vaddq_f16(sums[m][2 * i], sums[m][2 * i + 1]);
      });
      epilogue_.store_tile(whole, run.to, first, column_);
    }
  }

 private:
  Float16Epilogue epilogue_;
  int column_;
};

struct Float16Lanes {
  using Sum = F16;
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

constinit const NarrowKernel kFloat16Product =
    narrow_kernel<Encoding::kF16>(product_of<LaneLoop<Float16Lanes>>(
        {.cycles_per_step = 0.53, .load_bound_penalty = 1.1, .latency_cycles = 2}));
constinit const NarrowKernel kInOrderFloat16Product =
    narrow_kernel<Encoding::kF16>(product_of<InOrderLaneLoop<Float16Lanes>>(
        {.cycles_per_step = 0.54, .load_bound_penalty = 1.5, .latency_cycles = 3}));

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
