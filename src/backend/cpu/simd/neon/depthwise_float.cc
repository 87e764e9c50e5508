#include "backend/cpu/simd/neon/depthwise_loops.h"
#include "backend/cpu/simd/neon/kernels.h"

namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

struct FloatWindows {
  static constexpr int kChannels = kLanes;

  TRIGA_INLINE explicit FloatWindows(const Depthwise& job)
      : epilogue(job.epilogue, job.to.residual != nullptr, job.channels.end) {}

  static TRIGA_INLINE void add(F32& sum, F32 input, F32 weight) {
    asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(input), "w"(weight));
  }

  template <int M>
  TRIGA_INLINE void store_tile(F32 (&sums)[M][1], const Depthwise& job, int x, int channel) const {
    epilogue.store_tile(sums, job.to, x, channel);
  }

  TRIGA_VARIANT::FloatEpilogue epilogue;
};

}  // namespace

void depthwise_on_neon(const Depthwise& job) {
  if (job.taps == 1 || job.row_count == 0 || job.width < kNarrowestDepthwise) return depthwise(job);
  convolve_windows<FloatWindows>(job);
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
