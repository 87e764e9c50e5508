#include "backend/cpu/machine/machine.h"

#include <unistd.h>

#include <algorithm>

#include "backend/cpu/simd/tables.h"

namespace triga::cpu {
namespace {

const simd::Kernels& kernels_of(Isa isa) {
  switch (isa) {
#if defined(__x86_64__)
    case Isa::kAvx2: return simd::kAvx2;
    case Isa::kAvx2Vnni: return simd::kAvx2Vnni;
    case Isa::kAvx512: return simd::kAvx512;
    case Isa::kAvx512Vnni: return simd::kAvx512Vnni;
#elif defined(__aarch64__)
    case Isa::kNeonDot: return simd::kNeonDot;
#endif
    default: return simd::kBaseline;
  }
}

size_t private_cache_bytes() {
  // The C library reports 0 where it does not know, as on Arm.
  static const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return std::clamp(bytes, 256L << 10, 2L << 20);
}

}  // namespace

Machine::Machine(Isa isa)
    : isa(isa), kernels(kernels_of(isa)), cache_bytes(private_cache_bytes()) {}

int threads_for(double estimate_us, double parts) {
  constexpr double kLeastUsPerThread = 2.5;
  return static_cast<int>(
      std::clamp(std::min(parts, estimate_us / kLeastUsPerThread), 1.0, 1024.0));
}

}  // namespace triga::cpu
