#pragma once

#include "backend/cpu/simd/vector.h"

// Elementary functions on vectors, good to a few units in the last place of float32 over the
// ranges that networks use. The polynomials are minimax fits.
namespace triga::cpu::simd::TRIGA_SIMD {

inline constexpr float kInfinity = __builtin_inff();
inline constexpr float kLog2E = 1.44269504F;

/// Adding this to a float below 2^22 rounds it, and leaves the integer in the low bits.
inline constexpr float kRounder = 12582912.0F;

/// c0 + c1 x + c2 x^2 + ...
template <typename... Rest>
TRIGA_INLINE F32 polynomial(F32 x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return fma(polynomial(x, rest...), x, splat(c0));
  }
}

/// 2^x as power * (1 + excess), for x in [-127, 128]. The power of -127 is 0, and of 128 infinite.
struct SplitPower {
  F32 power;
  F32 excess;
};

TRIGA_INLINE SplitPower split_exp2(F32 x) {
  constexpr float kBiased = kRounder + 127;
  const F32 rounded = x + kBiased;
  const F32 f = x - (rounded - kBiased);
  return {
      bit_cast<F32>(bit_cast<U32>(rounded) << 23),
      f * polynomial(f, 0.693146977F, 0.24022242F, 0.0555073399F, 0.00967151902F, 0.00132646517F)};
}

TRIGA_INLINE F32 clamp(F32 x, float low, float high) {
  return min(splat(high), max(splat(low), x));
}

/// For x in [-127, 127].
TRIGA_INLINE F32 exp2(F32 x) {
  const SplitPower split = split_exp2(x);
  return fma(split.power, split.excess, split.power);
}

TRIGA_INLINE F32 exp(F32 x) {
  // The square of a half reaches the top of the range, and overflows beyond it.
  const F32 root = exp2(clamp(x * (kLog2E / 2), -127, 127));
  return root * root;
}

TRIGA_INLINE F32 expm1(F32 x) {
  const SplitPower split = split_exp2(clamp(x * kLog2E, -127, 126));
  return fma(split.power, split.excess, split.power - 1.0F);
}

/// For x of at least 1.
TRIGA_INLINE F32 reciprocal(F32 x) {
#if defined(__AVX512F__)
  const F32 rough = _mm512_rcp14_ps(x);
  return rough == 0.0F ? rough : fma(fma(-x, rough, splat(1)), rough, rough);
#else
  return 1.0F / x;
#endif
}

TRIGA_INLINE F32 logistic(F32 x) {
  // The result must reach 0, or x times it would grow again towards the lowest float.
  const SplitPower split = split_exp2(clamp(x * -kLog2E, -127, 128));
  return reciprocal(fma(split.power, split.excess + 1.0F, splat(1)));
}

TRIGA_INLINE F32 tanh(F32 x) {
  const F32 grown = expm1(min(splat(40), x + x));
  return grown / (grown + 2.0F);
}

TRIGA_INLINE F32 log(F32 x) {
  constexpr int32_t kRootOfHalf = 0x3f3504f3;
  const I32 exponent = ((bit_cast<I32>(x) & 0x7fffffff) - kRootOfHalf) >> 23;
  const F32 mantissa = bit_cast<F32>((bit_cast<I32>(x) & 0x7fffffff) - exponent * (1 << 23));
  const F32 s = (mantissa - 1.0F) / (mantissa + 1.0F);
  const F32 series = s * polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  const F32 finite = fma(to_float(exponent), splat(1 / kLog2E), series);
  const F32 not_positive = x == 0.0F ? splat(-kInfinity) : splat(__builtin_nanf(""));
  return x > 0.0F ? (x < kInfinity ? finite : x) : not_positive;
}

TRIGA_INLINE F32 hard_swish(F32 x) { return x * clamp(fma(x, splat(1.0F / 6), splat(0.5F)), 0, 1); }

TRIGA_INLINE F32 prelu(F32 x, F32 slope) { return x < 0.0F ? x * slope : x; }

TRIGA_INLINE F32 gelu(F32 x) {
  // The polynomial is the logarithm of the normal distribution's tail beyond z.
  const F32 z = min(splat(6), abs(x));
  const F32 tail = exp2(polynomial(z, -0.999999527F, -1.15112915F, -0.459012901F, -0.0530720964F,
                                   0.00785505863F, -0.000699570216F, 2.50825246e-05F));
  return fma(-z, tail, max(F32{}, x));
}

TRIGA_INLINE F32 gelu_tanh(F32 x) {
  constexpr float kTwiceRoot = 1.59576912F;  // 2 sqrt(2 / pi)
  return x * logistic(x * polynomial(x * x, kTwiceRoot, kTwiceRoot * 0.044715F));
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
