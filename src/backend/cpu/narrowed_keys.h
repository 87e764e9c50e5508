#pragma once

#include <array>

#include "backend/cpu/machine/machine.h"
#include "backend/cpu/simd/jobs/attention.h"
#include "permute/permute.h"

namespace triga::cpu {

/// How `depth` and `width` elements of each key and value lie as simd::NarrowedKeys.
simd::NarrowedKeys lay_out_keys(const simd::NarrowKernel& kernel, int depth, int width);

/// Rounds the keys and values of an attention, a block at a time.
class KeyNarrower {
 public:
  /// From the sizes and the strides of `job`.
  KeyNarrower(const Machine& machine, const simd::Attention& job);

  static size_t scratch_bytes(int depth, int width);

  /// Fills one block of `job.narrowed`.
  void narrow(const simd::Attention& job, int block) const;

 private:
  /// They gather the floats as rows: those of a whole block, and those of the last.
  std::array<permute::Copy, 2> gather_keys_;
  std::array<permute::Copy, 2> gather_values_;
};

}  // namespace triga::cpu
