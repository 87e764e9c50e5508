#pragma once

#include <optional>

#include "backend/cpu/stages/filter.h"

namespace triga::cpu {

/// Whether a hybrid convolution gives its input a zero point.
bool rounds_asymmetrically(const ir::Op& op, const Filter& filter);
/// Rounds a float image as a hybrid convolution does its input: to 8 bits, by its whole range. As
/// floats, the results are real numbers again.
std::optional<ValueId> round_image(Builder& builder, ValueId image, bool asymmetric,
                                   Encoding encoding);

}  // namespace triga::cpu
