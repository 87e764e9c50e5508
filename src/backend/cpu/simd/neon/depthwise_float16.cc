#include "backend/cpu/simd/neon/depthwise_loops.h"
#include "backend/cpu/simd/neon/float16_epilogue.h"
#include "backend/cpu/simd/neon/kernels.h"

namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {
namespace {

struct Float16Windows {
  static constexpr int kChannels = kHalfLanes;

  TRIGA_INLINE explicit Float16Windows(const Depthwise& job)
      : epilogue(job.epilogue, job.to.residual != nullptr, job.channels.end) {}

  static TRIGA_INLINE void add(F32& sum, F32 input, F32 weight) {
    asm volatile("fmla %0.8h, %1.8h, %2.8h" : "+w"(sum) : "w"(input), "w"(weight));
  }

  template <int M>
  TRIGA_INLINE void store_tile(F32 (&sums)[M][1], const Depthwise& job, int x, int channel) const {
    F16 halves[M][1];
    each<M, 1>([&](int m, int) TRIGA_LAMBDA { halves[m][0] = vreinterpretq_f16_f32(sums[m][0]); });
    epilogue.store_tile(halves, job.to, x, channel);
  }

  Float16Epilogue epilogue;
};

}  // namespace

void depthwise_float16(const Depthwise& job) { convolve_windows<Float16Windows>(job); }

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
