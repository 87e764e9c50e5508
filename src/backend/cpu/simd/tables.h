#pragma once

#include "backend/cpu/simd/kernels.h"

// The tables that the build makes of table.cc, as SET::VARIANT::kKernels (see target.h).
#define TRIGA_DECLARE_TABLE(set, variant)    \
  namespace triga::cpu::simd::set::variant { \
  extern const Kernels kKernels;             \
  }

// What the compiler targets by default, which on aarch64 is NEON.
TRIGA_DECLARE_TABLE(baseline, plain)
#if defined(__x86_64__)
TRIGA_DECLARE_TABLE(avx2, plain)
TRIGA_DECLARE_TABLE(avx2, vnni)
TRIGA_DECLARE_TABLE(avx512, plain)
TRIGA_DECLARE_TABLE(avx512, vnni)
#elif defined(__aarch64__)
TRIGA_DECLARE_TABLE(baseline, in_order)
TRIGA_DECLARE_TABLE(baseline, dot)
TRIGA_DECLARE_TABLE(baseline, dot_in_order)
TRIGA_DECLARE_TABLE(baseline, i8mm)
#endif

#undef TRIGA_DECLARE_TABLE
