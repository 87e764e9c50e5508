#include "backend/cpu/simd/neon/kernels.h"
#include "backend/cpu/simd/neon/lane_loops.h"

namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

using namespace TRIGA_VARIANT;

struct FloatLanes {
  using Sum = F32;
  template <int V>
  using Finish = FloatResults<V>;
  static constexpr int kGroup = 1;

  template <int Lane, int /*Vector*/>
  static TRIGA_INLINE void add(F32& sum, I32 weights, I32 row) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(weights), "w"(row), "i"(Lane));
  }
};

}  // namespace

constinit const ProductKernel kFloatProduct = product_of<LaneLoop<FloatLanes>>(
    {.cycles_per_step = 0.53, .load_bound_penalty = 1.1, .latency_cycles = 2});
constinit const ProductKernel kFloatProductOnA53 = product_of<InOrderLaneLoop<FloatLanes>>(
    {.cycles_per_step = 0.70, .load_bound_penalty = 1.4, .latency_cycles = 3});
constinit const ProductKernel kFloatProductOnA55 = product_of<InOrderLaneLoop<FloatLanes>>(
    {.cycles_per_step = 0.54, .load_bound_penalty = 1.5, .latency_cycles = 3});

}  // namespace triga::cpu::simd::TRIGA_SIMD
