#include "backend/cpu/simd/neon/kernels.h"
#include "backend/cpu/simd/neon/lane_loops.h"

namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {
namespace {

struct DotLanes {
  using Sum = I32;
  template <int V>
  using Finish = IntegerResults<V>;
  static constexpr int kGroup = 4;

  template <int Lane, int /*Vector*/>
  static TRIGA_INLINE void add(I32& sum, I32 weights, I32 row) {
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum) : "w"(weights), "w"(row), "i"(Lane));
  }
};

}  // namespace

constinit const ProductKernel kIntegerProduct = product_of<LaneLoop<DotLanes>>(
    {.cycles_per_step = 0.53, .load_bound_penalty = 1.1, .latency_cycles = 2});
constinit const ProductKernel kInOrderIntegerProduct = product_of<InOrderLaneLoop<DotLanes>>(
    {.cycles_per_step = 0.56, .load_bound_penalty = 1.5, .latency_cycles = 3});

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
