#pragma once

#include "backend/cpu/simd/functions.h"

// The functions that are too long, or too seldom used, to be unrolled over a register tile. The
// polynomials are Taylor series. Lanes outside a function's fast range go to the C library.
namespace triga::cpu::simd::TRIGA_SIMD {

/// Half as many lanes as an F32.
using F64 = double __attribute__((vector_size(kVectorBytes)));
using U64 = uint64_t __attribute__((vector_size(kVectorBytes)));

/// Adding this to a double below 2^51 rounds it, and leaves the integer in the low bits.
inline constexpr double kDoubleRounder = 0x1.8p52;
inline constexpr float kHalfPi = 1.57079633F;

/// `function` of the arguments as doubles, rounded to floats.
template <typename Function, typename... Floats>
TRIGA_INLINE F32 in_doubles(const Function& function, Floats... arguments) {
  using Half = float __attribute__((vector_size(kVectorBytes / 2)));
  struct Halves {
    Half half[2];
  };
  const auto apply = [&](int i) TRIGA_LAMBDA {
    return __builtin_convertvector(
        function(__builtin_convertvector(bit_cast<Halves>(arguments).half[i], F64)...), Half);
  };
  return bit_cast<F32>(Halves{{apply(0), apply(1)}});
}

/// `fast`, but with `exact(lane)` in the lanes that are not `is_fast`.
template <typename Exact>
TRIGA_INLINE F32 except_where_slow(F32 fast, I32 is_fast, const Exact& exact) {
  const F32 slow = is_fast ? F32{} : splat(1);
  if (reduce_lanes(slow, [](F32 a, F32 b) TRIGA_LAMBDA { return a + b; }) == 0) return fast;
  for (int lane = 0; lane < kLanes; ++lane) {
    if (is_fast[lane] == 0) fast[lane] = exact(lane);
  }
  return fast;
}

/// Negates the lanes of `x` in which the top bit of `signs` is set.
template <typename Vector>
TRIGA_INLINE F32 flip_signs(F32 x, Vector signs) {
  return bit_cast<F32>(bit_cast<U32>(x) ^ (bit_cast<U32>(signs) & 0x80000000U));
}

TRIGA_INLINE F32 round_even(F32 x) {
  constexpr float kFirstWithoutFraction = 0x1p23F;
  const F32 rounded = (abs(x) + kFirstWithoutFraction) - kFirstWithoutFraction;
  return abs(x) < kFirstWithoutFraction ? flip_signs(rounded, x) : x;
}

TRIGA_INLINE F32 round_down(F32 x) {
  const F32 nearest = round_even(x);
  return nearest > x ? nearest - 1.0F : nearest;
}

/// For |x| below 2^51.
TRIGA_INLINE F64 round_down(F64 x) {
  const F64 nearest = (x + kDoubleRounder) - kDoubleRounder;
  return nearest > x ? nearest - 1.0 : nearest;
}

/// The sine, or the cosine, which is the sine a quarter turn on.
TRIGA_INLINE F32 sine(F32 x, bool is_cosine) {
  // Up to here, the high part of a quarter turn times their number is exact.
  constexpr float kLargest = 1e6F;
  const F32 counted = x * (1 / kHalfPi) + kRounder;
  const F32 r = in_doubles(
      [](F64 angle, F64 quarters) TRIGA_LAMBDA {
        return (angle - quarters * 0x1.921fb544p0) - quarters * 0x1.0b4611a626331p-34;
      },
      x, counted - kRounder);
  const U32 quarter = bit_cast<U32>(counted) + (is_cosine ? 1U : 0U);
  const F32 s = r * r;
  const F32 odd = fma(r * s, polynomial(s, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880), r);
  const F32 even =
      polynomial(s, 1.0F, -0.5F, 1.0F / 24, -1.0F / 720, 1.0F / 40320, -1.0F / 3628800);
  return except_where_slow(
      flip_signs((quarter & 1U) != 0 ? even : odd, quarter << 30), abs(x) <= kLargest,
      [&](int lane) { return is_cosine ? __builtin_cosf(x[lane]) : __builtin_sinf(x[lane]); });
}

TRIGA_INLINE F32 error_function(F32 x) {
  const F32 near_zero =
      x * 1.12837917F *
      polynomial(x * x, 1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216, -1.0F / 1320);
  // GELU of -z is -z times the normal distribution's tail beyond z.
  const F32 z = min(splat(6), abs(x) * 1.41421356F);
  return abs(x) < 0.5F ? near_zero : flip_signs(fma(gelu(-z) / z, splat(2), splat(1)), x);
}

/// In doubles, so that a power which a float can hold comes out exactly.
TRIGA_INLINE F32 raise(F32 base, F32 exponent) {
  constexpr int32_t kRootOfHalf = 0x3f3504f3;
  constexpr double kLn2 = 0.6931471805599453;
  const I32 bits = bit_cast<I32>(abs(base));
  const I32 octave = (bits - kRootOfHalf) >> 23;
  const F32 size = in_doubles(
      [](F64 mantissa, F64 octaves, F64 times) TRIGA_LAMBDA {
        const F64 s = (mantissa - 1.0) / (mantissa + 1.0);
        F64 series{};
        TRIGA_UNROLL
        for (int n = 13; n > 0; n -= 2) series = series * (s * s) + 2 / kLn2 / n;
        F64 t = times * (octaves + s * series);
        t = t < -200.0 ? -200.0 - F64{} : t > 200.0 ? 200.0 - F64{} : t;
        const F64 rounded = t + (kDoubleRounder + 1023);
        const F64 f = (t - (rounded - (kDoubleRounder + 1023))) * kLn2;
        F64 power{};
        double factorial = 362880;
        TRIGA_UNROLL
        for (int n = 9; n > 0; factorial /= n--) power = (power + 1 / factorial) * f;
        return (power + 1.0) * bit_cast<F64>(bit_cast<U64>(rounded) << 52);
      },
      bit_cast<F32>(bit_cast<U32>(bits) - (bit_cast<U32>(octave) << 23)), to_float(octave),
      exponent);
  const I32 is_whole = round_even(exponent) == exponent;
  const I32 is_odd = is_whole & (round_even(exponent * 0.5F) * 2.0F != exponent);
  const I32 is_zero = (base == 0.0F) & (exponent > 0.0F);
  const I32 is_ordinary = (abs(base) >= __FLT_MIN__) & (abs(base) < kInfinity) &
                          (abs(exponent) < kInfinity) & ((base > 0.0F) | is_whole);
  return except_where_slow(flip_signs(is_zero ? F32{} : size, bit_cast<I32>(base) & is_odd),
                           is_ordinary | is_zero,
                           [&](int lane) { return __builtin_powf(base[lane], exponent[lane]); });
}

/// Doubles hold the product of a float and a whole number below this exactly.
inline constexpr float kLargestExactQuotient = 0x1p28F;

TRIGA_INLINE F32 floor_divide(F32 a, F32 b) {
  const F32 whole = in_doubles([](F64 x, F64 y) TRIGA_LAMBDA { return round_down(x / y); }, a, b);
  return abs(a / b) < kLargestExactQuotient ? whole : a / b;
}

TRIGA_INLINE F32 floor_modulo(F32 a, F32 b) {
  return except_where_slow(
      in_doubles([](F64 x, F64 y) TRIGA_LAMBDA { return x - round_down(x / y) * y; }, a, b),
      (abs(a / b) < kLargestExactQuotient) & (abs(b) < kInfinity), [&](int lane) {
        const float rest = __builtin_fmodf(a[lane], b[lane]);
        return rest != 0 && (rest < 0) != (b[lane] < 0) ? rest + b[lane] : rest;
      });
}

TRIGA_INLINE F32 angle_of(F32 y, F32 x) {
  constexpr float kTangentOfEighthPi = 0.414213562F;
  const I32 is_steep = abs(y) > abs(x);
  const F32 ratio = is_steep ? abs(x / y) : abs(y / x);
  const I32 is_far = ratio > kTangentOfEighthPi;
  const F32 t = is_far ? (ratio - 1.0F) / (ratio + 1.0F) : ratio;
  F32 angle = fma(t,
                  polynomial(t * t, 1.0F, -1.0F / 3, 1.0F / 5, -1.0F / 7, 1.0F / 9, -1.0F / 11,
                             1.0F / 13, -1.0F / 15, 1.0F / 17),
                  is_far ? splat(kHalfPi / 2) : F32{});
  angle = is_steep ? kHalfPi - angle : angle;
  angle = x < 0.0F ? 2 * kHalfPi - angle : angle;
  return except_where_slow(flip_signs(angle, y), ratio <= 1.0F,
                           [&](int lane) { return __builtin_atan2f(y[lane], x[lane]); });
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
