#pragma once

#include <span>
#include <vector>

#include "reference/reference.h"

// What it takes to judge a kernel whose arithmetic may differ from the reference's.
//
// A hybrid operator multiplies floats by quantized weights. Its kernel may round the floats to 8
// bits, with a zero point or without, by the range of a row (for a convolution, of an image) or of
// any part of it. No one such rounding is the right one, so all are measured from the exact result.
namespace triga::reference {

bool is_hybrid(const ir::Graph& graph, const ir::Op& op);

/// As `bind`, but a hybrid operator takes its floats as they are.
Routine bind_unrounded(const ir::Graph& graph, const ir::Op& op);

/// Whether the operator is a convolution or a matrix product of a float input. The functions below
/// take only those, with `inputs` as in Operands, and give a value for each element of the output.
bool is_float_product(const ir::Graph& graph, const ir::Op& op);

/// The sum of the magnitudes of the terms, to which the rounding of the sum is proportional.
std::vector<float> term_magnitudes(const ir::Graph& graph, const ir::Op& op,
                                   std::span<void* const> inputs);

/// The farthest that rounding the input to 8 bits can move the result. A value moves by at most
/// half a step, a step is at most 1/127 of the row's largest magnitude, and 0 is on every grid.
std::vector<float> input_rounding_bounds(const ir::Graph& graph, const ir::Op& op,
                                         std::span<void* const> inputs);

}  // namespace triga::reference
