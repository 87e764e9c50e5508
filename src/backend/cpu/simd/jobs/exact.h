#pragma once

#include "backend/cpu/simd/jobs/values.h"

// Integer arithmetic that floats cannot stand in for.
namespace triga::cpu::simd {

/// The factor fraction * 2^(exponent - 31), applied with LiteRT's two roundings.
struct FixedFactor {
  int32_t fraction = 0;
  int exponent = 0;
};

/// All of one step of an integer LSTM that follows its two matrix products. Each array of gates
/// has `units` values for admit, forget, emit and update, in that order.
struct IntegerLstmStep {
  /// Whole numbers.
  const float* input_sums = nullptr;
  const float* recurrent_sums = nullptr;
  /// Added to the input's sums, and padded by a vector.
  const int32_t* bias = nullptr;
  FixedFactor input_factors[4];
  FixedFactor recurrent_factors[4];
  FixedFactor hidden_factor;
  int hidden_zero_point = 0;
  int cell_integer_bits = 0;
  int least_cell = 0;
  int most_cell = 0;
  int units = 0;
  int16_t* cell = nullptr;
  /// Both get the hidden vector.
  int8_t* state = nullptr;
  int8_t* output = nullptr;
  /// Room for four times `units`, rounded up to 2 * kMaxLanes.
  int16_t* work = nullptr;
};

/// The depth of a WideDots is a multiple of this.
inline constexpr int kWideDepthGranule = 2 * kMaxLanes;
inline constexpr int kWideDotRows = 4;

/// The exact product of each of a few int16 rows with each of some int8 columns.
struct WideDots {
  /// At most kWideDotRows, one after another.
  const int16_t* rows = nullptr;
  int row_count = 0;
  /// An even number, one after another.
  const int8_t* columns = nullptr;
  int column_count = 0;
  int depth = 0;
  /// [row][column]
  int64_t* sums = nullptr;
};

}  // namespace triga::cpu::simd
