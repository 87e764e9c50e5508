#include "backend/cpu/machine/machine.h"

#include <unistd.h>

#include <algorithm>

#include "backend/cpu/simd/tables.h"

namespace triga::cpu {
namespace {

const simd::Kernels& kernels_for(Isa isa, [[maybe_unused]] const CoreKind& core) {
  switch (isa) {
#if defined(__x86_64__)
    case Isa::kAvx2: return simd::avx2::plain::kKernels;
    case Isa::kAvx2Vnni: return simd::avx2::vnni::kKernels;
    case Isa::kAvx512: return simd::avx512::plain::kKernels;
    case Isa::kAvx512Vnni: return simd::avx512::vnni::kKernels;
#elif defined(__aarch64__)
    case Isa::kNeon:
      return core.is_in_order ? simd::baseline::plain::kInOrderKernels
                              : simd::baseline::plain::kKernels;
    case Isa::kNeonDot:
      return core.is_in_order ? simd::baseline::dot::kInOrderKernels
                              : simd::baseline::dot::kKernels;
    case Isa::kNeonI8mm: return simd::baseline::dot::kI8mmKernels;
#endif
    default: return simd::baseline::plain::kKernels;
  }
}

size_t private_cache_bytes(const CoreKind& core) {
  // The C library reports 0 where it does not know, as on Arm.
  static const long reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  const long bytes = core.cache_bytes > 0 ? static_cast<long>(core.cache_bytes) : reported;
  return std::clamp(bytes, 256L << 10, 2L << 20);
}

}  // namespace

Machine::Machine(Isa isa, const CoreKind& core)
    : isa(isa),
      core(core),
      kernels(kernels_for(isa, core)),
      cache_bytes(private_cache_bytes(core)) {}

const simd::NarrowKernel* Machine::narrow_kernel(Precision precision) const {
  switch (precision) {
    case Precision::kInt16: return kernels.gemm_int16;
    case Precision::kBFloat16: return has_bfloat16_products() ? kernels.gemm_bfloat16 : nullptr;
    case Precision::kFloat16: return has_float16_products() ? kernels.gemm_float16 : nullptr;
    default: return nullptr;
  }
}

int threads_for(double estimate_us, double parts) {
  constexpr double kLeastUsPerThread = 2.5;
  return static_cast<int>(
      std::clamp(std::min(parts, estimate_us / kLeastUsPerThread), 1.0, 1024.0));
}

}  // namespace triga::cpu
