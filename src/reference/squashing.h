#pragma once

#include <cstdint>

#include "reference/fixed_point.h"

// The functions of LiteRT's integer LSTM, to the bit. They are gemmlowp's, evaluated in 16 bits,
// and are several steps from the true values. A recurrent model's state amplifies any other choice.
namespace triga::reference {

/// From a number with 3 integer bits and 12 fractional ones, to one with 15 fractional bits.
int fixed_logistic(int value);

/// From a number with 0 to 6 integer bits among its 15, to one with 15 fractional bits.
int fixed_tanh(int value, int integer_bits);

/// The factor 1 / sqrt(value).
Multiplier inverse_square_root(int32_t value);

}  // namespace triga::reference
