#include "backend/cpu/simd/neon/kernels.h"
#include "backend/cpu/simd/neon/lane_loops.h"

namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {
namespace {

struct BFloat16Lanes {
  using Sum = F32;
  template <int V>
  using Finish = FloatResults<V>;
  static constexpr int kGroup = 2;

  template <int Lane, int /*Vector*/>
  static TRIGA_INLINE void add(F32& sum, I32 weights, I32 row) {
    asm volatile("bfdot %0.4s, %1.8h, %2.2h[%3]" : "+w"(sum) : "w"(weights), "w"(row), "i"(Lane));
  }
};

}  // namespace

constinit const NarrowKernel kBFloat16Product =
    narrow_kernel<Encoding::kBF16>(product_of<LaneLoop<BFloat16Lanes>>(
        {.cycles_per_step = 0.53, .load_bound_penalty = 1.1, .latency_cycles = 2}));

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
