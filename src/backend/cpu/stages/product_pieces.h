#pragma once

#include "backend/cpu/chain/stage.h"

namespace triga::cpu {

/// Runs a product, in pieces if it is long. The bits are the same either way. It spoils the runs,
/// which must be in the stage's scratch.
void multiply_in_pieces(const Frame& frame, const simd::ProductKernel& product, simd::Gemm job);

}  // namespace triga::cpu
