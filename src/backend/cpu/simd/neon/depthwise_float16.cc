#include "backend/cpu/simd/neon/depthwise_loops.h"
#include "backend/cpu/simd/neon/float16.h"
#include "backend/cpu/simd/neon/kernels.h"

namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {
namespace {

struct Float16Windows {
  static constexpr int kChannels = 2 * kLanes;

  TRIGA_INLINE explicit Float16Windows(const Depthwise& job)
      : is_plain(job.gain == 1 && stores_plain_halves(job.epilogue, job.to)),
        floats(job.epilogue, job.to.residual != nullptr, job.channels.end) {}

  static TRIGA_INLINE void add(F32& sum, F32 input, F32 weight) {
    asm volatile("fmla %0.8h, %1.8h, %2.8h" : "+w"(sum) : "w"(input), "w"(weight));
  }

  template <int M>
  TRIGA_INLINE void store_tile(F32 (&sums)[M][1], const Depthwise& job, int x, int channel) const {
    float16x8_t halves[M][1];
    each<M, 1>([&](int m, int) TRIGA_LAMBDA { halves[m][0] = vreinterpretq_f16_f32(sums[m][0]); });
    if (is_plain) return store_clamped(halves, job.epilogue, job.to, x, channel);
    F32 wide[M][2];
    widen(halves, wide);
    if (job.gain != 1) each<M, 2>([&](int m, int v) TRIGA_LAMBDA { wide[m][v] *= job.gain; });
    floats.store_tile(wide, job.to, x, channel);
  }

  bool is_plain;
  FloatEpilogue floats;
};

}  // namespace

void depthwise_float16(const Depthwise& job) { convolve_windows<Float16Windows>(job); }

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
