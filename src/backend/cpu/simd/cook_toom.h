#pragma once

// The matrices of Winograd's convolution, derived by the Cook-Toom construction: evaluate both
// sides at a few points and at infinity, multiply there, and interpolate. Along one axis,
// `outputs` results of a window of `taps` cost outputs + taps - 1 products.
namespace triga::cpu::simd {

inline constexpr int kMaxWinogradPoints = 8;

struct CookToom {
  /// [position][input]
  double input[kMaxWinogradPoints][kMaxWinogradPoints] = {};
  /// [position][tap]
  double filter[kMaxWinogradPoints][kMaxWinogradPoints] = {};
  /// [output][position]
  double output[kMaxWinogradPoints][kMaxWinogradPoints] = {};
};

constexpr CookToom cook_toom(int outputs, int taps) {
  // The rounding error is lowest where the points' sizes lie evenly round 1. Two pairs then have
  // half the error of the usual 1 and 2.
  constexpr double kForTwoPairs[] = {0, 0.75, -0.75, 1.5, -1.5};
  constexpr double kForOthers[] = {0, 1, -1, 2, -2, 0.5, -0.5};
  const int finite = outputs + taps - 2;
  const double* const points = finite == 5 ? kForTwoPairs : kForOthers;
  CookToom matrices;
  for (int position = 0; position <= finite; ++position) {
    // The polynomial that vanishes at every other finite point, and its value at this one.
    double* coefficients = matrices.input[position];
    coefficients[0] = 1;
    double value = 1;
    for (int other = 0; other < finite; ++other) {
      if (other == position) continue;
      for (int power = finite; power >= 0; --power) {
        coefficients[power] =
            (power > 0 ? coefficients[power - 1] : 0) - points[other] * coefficients[power];
      }
      if (position < finite) value *= points[position] - points[other];
    }
    if (position == finite) break;
    double power = 1;
    for (int i = 0; i < kMaxWinogradPoints; ++i, power *= points[position]) {
      if (i < taps) matrices.filter[position][i] = power / value;
      if (i < outputs) matrices.output[i][position] = power;
    }
  }
  matrices.filter[finite][taps - 1] = 1;
  matrices.output[outputs - 1][finite] = 1;
  return matrices;
}

}  // namespace triga::cpu::simd
