#pragma once

#include "backend/cpu/chain/builder.h"

namespace triga::cpu {

/// Adds a stage that reduces axes [first, last) of the operator's input, which has more after them.
bool add_pixel_reduction(Builder& builder, const ir::Op& op, simd::Reduction reduction, int first,
                         int last);

}  // namespace triga::cpu
