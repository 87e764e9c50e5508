#pragma once

#include <array>
#include <optional>

#include "reference/fixed_point.h"
#include "reference/kernel.h"

namespace triga::reference {

/// The constants of an LSTM with int8 inputs and weights, and an int16 cell whose scale is a power
/// of 2. It is defined to the bit by LiteRT's kernel, in these steps:
///
///   sum    = input * weights, plus state * recurrent, plus cell * peephole. Each product is
///            rescaled by itself, and the sum saturates to 16 bits after each.
///   gate   = logistic or tanh of the sum, or of its normalization, with 12 fractional bits.
///   cell   = forget * cell + admit * update, each product rounded by itself.
///   hidden = emit * tanh(cell), rescaled to the quantization of the fifth intermediate tensor.
///   state  = the projection of that, or without one its very bytes. They are the output too.
struct IntegerLstm {
  struct Gate {
    Multiplier input{0};
    Multiplier recurrent{0};
    Multiplier peephole{0};
    Multiplier norm{0};
    /// Stands in for a variance of 0.
    int32_t least_variance = 1;
  };

  /// By ir::LstmGate.
  std::array<Gate, 4> gates;
  Multiplier hidden{0};
  Multiplier projection{0};
  int hidden_zero_point = 0;
  int cell_integer_bits = 0;
  /// Bounds on the magnitudes of stored values; 0 for none.
  int cell_clip = 0;
  int projection_clip = 0;
};

/// Nothing for any other operator, or other form of LSTM.
std::optional<IntegerLstm> integer_lstm_of(const ir::Graph& graph, const ir::Op& op);

Routine bind_integer_lstm(const Node& node, const IntegerLstm& lstm);

}  // namespace triga::reference
