#pragma once

#include "backend/cpu/simd/kernels.h"

namespace triga::cpu::simd {

/// What the compiler targets by default, which on aarch64 is NEON.
extern const Kernels kBaseline;
#if defined(__x86_64__)
extern const Kernels kAvx2;
extern const Kernels kAvx2Vnni;
extern const Kernels kAvx512;
extern const Kernels kAvx512Vnni;
#elif defined(__aarch64__)
extern const Kernels kNeonDot;
#endif

}  // namespace triga::cpu::simd
