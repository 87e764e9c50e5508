#pragma once

#include <optional>

#include "backend/cpu/simd/jobs/map.h"
#include "ir/parameters.h"

namespace triga::cpu {

/// What an elementwise operator does to real numbers, apart from its fused activation.
struct RealFunction {
  simd::MapOp op = simd::MapOp::kCopy;
  /// A clamp that follows `op`.
  ir::Range<float> bounds = ir::clamp_of(ir::Activation::kNone);
};

/// Nothing for an operator of another kind.
std::optional<RealFunction> real_function_of(const ir::Op& op);

}  // namespace triga::cpu
