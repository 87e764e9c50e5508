#pragma once

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// What all vector code rests on: `permute` adds shuffles to it, and the `cpu` backend arithmetic.
//
// Such code is compiled once per instruction set, with that set's flags (cmake/Simd.cmake) and with
// TRIGA_SIMD naming a namespace for it. All of it must stay in a namespace of that name or have
// internal linkage: an inline function shared with the rest of the program, the standard library's
// included, could be linked in its AVX-512 form and then be called on a processor without it.

#ifndef TRIGA_INSTRUMENTED
#define TRIGA_INLINE inline __attribute__((always_inline))
#define TRIGA_LAMBDA __attribute__((always_inline))
/// Unrolls a loop over a register tile, so that its arrays become registers.
#define TRIGA_UNROLL _Pragma("GCC unroll 32")
#else
// A sanitizer adds its checks to every copy of a body, which takes ten times as long to compile.
#define TRIGA_INLINE inline
#define TRIGA_LAMBDA
#define TRIGA_UNROLL
#endif

namespace triga::TRIGA_SIMD {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif
/// Of a cache.
inline constexpr int kLineBytes = 64;

using F32 = float __attribute__((vector_size(kVectorBytes)));

template <typename To, typename From>
TRIGA_INLINE To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

/// Reads a scalar or a whole vector from any address.
template <typename T = F32>
TRIGA_INLINE T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
TRIGA_INLINE void store(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

}  // namespace triga::TRIGA_SIMD
