#pragma once

#include <cstddef>

#include "backend/cpu/machine/core.h"
#include "backend/cpu/simd/kernels.h"
#include "base/isa.h"
#include "triga/precision.h"

namespace triga::cpu {

/// What the kernels are fitted to.
struct Machine {
  Machine(Isa isa, const CoreKind& core);

  /// Vectors for `channels` channels.
  int vectors(int channels) const { return (channels + kernels.lanes - 1) / kernels.lanes; }
  /// Null unless the precision is one of 16 bits that this processor multiplies in.
  const simd::NarrowKernel* narrow_kernel(Precision precision) const;

  Isa isa;
  CoreKind core;
  const simd::Kernels& kernels;
  /// The largest cache that a core has to itself.
  size_t cache_bytes;
};

/// Estimates count the cycles of a core that issues two vector operations in each.
inline constexpr double kCyclesPerUs = 2000;

/// The threads worth waking for work of this length, which has `parts` parts.
int threads_for(double estimate_us, double parts);

}  // namespace triga::cpu
