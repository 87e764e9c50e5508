#pragma once

#include "backend/cpu/simd/kernels.h"

// The tables that the build makes of table.cc, as SET::VARIANT::NAME (see target.h).
#define TRIGA_DECLARE_TABLE(set, variant, name) \
  namespace triga::cpu::simd::set::variant {    \
  extern const Kernels name;                    \
  }

// What the compiler targets by default, which on aarch64 is NEON.
TRIGA_DECLARE_TABLE(baseline, plain, kKernels)
#if defined(__x86_64__)
TRIGA_DECLARE_TABLE(avx2, plain, kKernels)
TRIGA_DECLARE_TABLE(avx2, vnni, kKernels)
TRIGA_DECLARE_TABLE(avx512, plain, kKernels)
TRIGA_DECLARE_TABLE(avx512, vnni, kKernels)
#elif defined(__aarch64__)
TRIGA_DECLARE_TABLE(baseline, plain, kInOrderKernels)
TRIGA_DECLARE_TABLE(baseline, dot, kKernels)
TRIGA_DECLARE_TABLE(baseline, dot, kInOrderKernels)
TRIGA_DECLARE_TABLE(baseline, dot, kI8mmKernels)
#endif

#undef TRIGA_DECLARE_TABLE
