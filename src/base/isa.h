#pragma once

#include <string_view>
#include <vector>

namespace triga {

/// The instruction sets that have kernels of their own. Each is the bits of its features: its own,
/// and those of the set that it extends. They form a tree, so ask `includes`, and do not compare.
enum class Isa : unsigned {
  kBaseline = 0,
  kAvx2 = 1U << 0,  ///< With FMA and F16C.
  kAvx2Vnni = kAvx2 | 1U << 1,
  kAvx512 = kAvx2 | 1U << 2,  ///< F, BW, DQ and VL.
  kAvx512Vnni = kAvx512 | 1U << 3,
  kNeon = 1U << 4,
  kNeonDot = kNeon | 1U << 5,
  kNeonI8mm = kNeonDot | 1U << 6,
};

/// Whether `isa` has every feature of `other`.
constexpr bool includes(Isa isa, Isa other) {
  return (static_cast<unsigned>(other) & ~static_cast<unsigned>(isa)) == 0;
}

/// Such as "baseline", "avx2_vnni" or "neon_dot".
std::string_view name_of(Isa isa);

/// Those that this processor runs, weakest first.
std::vector<Isa> supported_isas();

/// Whether this processor multiplies these narrow floats. They come and go apart from the sets.
bool has_bfloat16_products();
bool has_float16_products();

/// The strongest supported set that the environment variable TRIGA_MAX_ISA allows. Throws if the
/// variable names no set.
Isa selected_isa();

}  // namespace triga
