#pragma once

#include "backend/cpu/simd/vector.h"

// How a variant multiplies 8-bit weights. A step takes kGroup of them in each lane, from `right`,
// and as many values in kOperand's encoding, which are 32 bits that `left` gets in every lane.
namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {

// NEON has products of its own, in neon/, which take int8 in any case.
//
// Without a dot product the left side is widened to 16 bits. PMADDUBSW would be a third faster,
// but saturates on ordinary weights.
struct Multiplier {
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
#if defined(__AVX512VNNI__)
#define TRIGA_DOT "vpdpbusd %2, %1, %0"
#else
#define TRIGA_DOT "%{vex%} vpdpbusd %2, %1, %0"
#endif
  static constexpr Encoding kOperand = Encoding::kU8;
  static constexpr int kGroup = 4;
  static TRIGA_INLINE I32 left(I32 bits) { return bits; }
  static TRIGA_INLINE I32 right(const std::byte* from) { return load<I32>(from); }
  static TRIGA_INLINE I32 add(I32 sum, I32 a, I32 b) {
    // GCC 12 copies the sums round the intrinsic.
    asm(TRIGA_DOT : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
  static TRIGA_INLINE I32 add_from(I32 sum, I32 a, const std::byte* b) {
    asm(TRIGA_DOT : "+v"(sum) : "v"(a), "m"(*reinterpret_cast<const I32*>(b)));
    return sum;
  }
#elif defined(__ARM_FEATURE_DOTPROD)
  static constexpr Encoding kOperand = Encoding::kS8;
  static TRIGA_INLINE I32 add_from(I32 sum, I32 a, const std::byte* b) {
    return vdotq_s32(sum, vreinterpretq_s8_s32(a), load<int8x16_t>(b));
  }
#elif defined(__aarch64__)
  static constexpr Encoding kOperand = Encoding::kS8;
#else
  static constexpr Encoding kOperand = Encoding::kI16;
  static constexpr int kGroup = 2;
  using I16 = int16_t __attribute__((vector_size(kVectorBytes)));
  static TRIGA_INLINE I16 left(I32 bits) { return bit_cast<I16>(bits); }

  static TRIGA_INLINE I16 right(const std::byte* from) {
#if defined(__AVX512F__)
    return bit_cast<I16>(_mm512_cvtepi8_epi16(load<__m256i>(from)));
#elif defined(__AVX2__)
    return bit_cast<I16>(_mm256_cvtepi8_epi16(load<__m128i>(from)));
#else
    using S8 = int8_t __attribute__((vector_size(kVectorBytes / 2)));
    return __builtin_convertvector(load<S8>(from), I16);
#endif
  }

  static TRIGA_INLINE I32 add(I32 sum, I16 a, I16 b) {
#if defined(__AVX2__)
    // As one statement, or GCC makes all the products first and spills them.
    I32 product;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(product) : "v"(a), "v"(b));
    return sum;
#elif defined(__x86_64__)
    return wrapping_add(sum,
                        bit_cast<I32>(_mm_madd_epi16(bit_cast<__m128i>(a), bit_cast<__m128i>(b))));
#else
    I32 products;
    for (int i = 0; i < kLanes; ++i)
      products[i] = a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1];
    return wrapping_add(sum, products);
#endif
  }

  static TRIGA_INLINE I32 wrapping_add(I32 a, I32 b) {
    return bit_cast<I32>(bit_cast<U32>(a) + bit_cast<U32>(b));
  }
#endif
};

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
