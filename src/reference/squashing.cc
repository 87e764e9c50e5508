#include "reference/squashing.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>

namespace triga::reference {
namespace {

// Unless a comment says otherwise, numbers have 15 fractional bits.
constexpr int kOne = 32767;

/// The product's integer bits are the sum of those of the factors.
int times(int a, int b) { return (a * b + (1 << 14)) >> 15; }

int saturated(int value) { return static_cast<int>(clamp_to<int16_t>(value)); }

/// exp(-magnitude): a Taylor series round -1/8 for the part below a quarter, times a constant for
/// each higher bit.
int decay(int magnitude, int integer_bits) {
  constexpr int kExpOfMinusEighth = 28918;
  constexpr int kThird = 10923;
  // exp(-1/4), exp(-1/2), ... exp(-16)
  constexpr int kFactors[] = {25520, 19875, 12055, 4435, 600, 11, 0};
  if (magnitude == 0) return kOne;
  const int quarter = 1 << (13 - integer_bits);
  const int quarters = (magnitude - 1) / quarter;
  if (quarters >> std::size(kFactors) != 0) return 0;

  const int x = (1 << 12) - ((magnitude - quarters * quarter) << integer_bits);
  const int square = times(x, x);
  const int beyond = static_cast<int>(rounding_shift(times(square, square), 2)) + times(square, x);
  const int series = x + static_cast<int>(rounding_shift(times(beyond, kThird) + square, 1));
  int result = saturated(kExpOfMinusEighth + times(kExpOfMinusEighth, series));
  for (size_t bit = 0; bit < std::size(kFactors); ++bit) {
    if (quarters >> bit & 1) result = times(result, kFactors[bit]);
  }
  return result;
}

/// 2 / (1 + value) with 2 integer bits, by three of Newton's steps from a straight line.
int twice_reciprocal(int value) {
  constexpr int kUnit = 1 << 13;
  constexpr int kIntercept = 23130;  // 48 / 17
  constexpr int kSlope = -15420;     // -32 / 17
  const int half = (value + kOne + 1) / 2;
  int guess = kIntercept + times(half, kSlope);
  for (int step = 0; step < 3; ++step) guess += 4 * times(guess, kUnit - times(half, guess));
  return guess;
}

}  // namespace

int fixed_logistic(int value) {
  if (value == 0) return 1 << 14;
  const int upper = saturated(2 * twice_reciprocal(decay(std::abs(value), 3)));
  return value > 0 ? upper : kOne - upper;
}

int fixed_tanh(int value, int integer_bits) {
  if (value == 0) return 0;
  // One more integer bit doubles the argument.
  const int size =
      saturated(4 * twice_reciprocal(decay(std::abs(value), integer_bits + 1)) - 32768);
  return value > 0 ? size : -size;
}

/// Five of Newton's steps in 32 bits, of which 3 are integer bits.
Multiplier inverse_square_root(int32_t value) {
  if (value <= 1) return {std::numeric_limits<int32_t>::max(), 0};
  constexpr int64_t kUnit = 1 << 28;
  constexpr int64_t kRootOfHalf = 1518500250;
  const auto product = [](int64_t a, int64_t b) { return (a * b + (1 << 30)) >> 31; };
  // Multiplying by 4 this many times brings the value into [2^27, 2^29).
  const int fours = (std::countl_zero(static_cast<uint32_t>(value)) - 1) / 2 - 1;
  const int64_t scaled = fours < 0 ? value >> 2 : value << 2 * fours;
  const int64_t half = rounding_shift(scaled >> 1, 1);
  int64_t guess = kUnit;
  for (int step = 0; step < 5; ++step) {
    const int64_t cube = clamp_to<int32_t>(product(product(guess, guess), guess) * 64);
    guess = clamp_to<int32_t>((product(3 * kUnit / 2, guess) - product(half, cube)) * 8);
  }
  const int exponent = fours - 11;
  return {static_cast<int32_t>(product(guess, kRootOfHalf) << std::max(exponent, 0)),
          std::min(exponent, 0)};
}

}  // namespace triga::reference
