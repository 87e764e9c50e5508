#pragma once

#include "backend/cpu/simd/target.h"

namespace triga::cpu::simd::TRIGA_SIMD {

/// Walks over what is needed next while a product runs, so that it arrives from memory behind the
/// arithmetic and not in front of it.
///
/// It must stay inside memory that is in use. Each prefetch from a page that is not mapped walks
/// the page tables anew, and that takes tens of times as long as the step of the product beside it.
struct Prefetcher {
  uintptr_t address = 0;
  uintptr_t step = 0;
};

/// For a job with `weights`, `vector_stride` and `columns`: walks over the weights from vector
/// number `first` on, in `turns` steps. They are shorter than `step` where it would pass the job's
/// last column by more than `later_bytes`.
template <typename Job>
TRIGA_INLINE Prefetcher prefetch_weights(const Job& job, int first, ptrdiff_t step, ptrdiff_t turns,
                                         ptrdiff_t later_bytes = 0) {
  const int end = (job.columns.end + kLanes - 1) / kLanes;
  const ptrdiff_t left = (end - first) * job.vector_stride + later_bytes;
  if (left <= 0) first = end - 1;
  if (step * turns > left) step = left > 0 ? left / turns : 0;
  return {reinterpret_cast<uintptr_t>(job.weights + first * job.vector_stride),
          static_cast<uintptr_t>(step)};
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
