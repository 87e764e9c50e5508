#pragma once

#include <string_view>
#include <vector>

namespace triga {

/// The instruction sets that have kernels of their own, weakest first within an architecture.
enum class Isa { kBaseline, kAvx2, kAvx2Vnni, kAvx512, kAvx512Vnni, kNeon, kNeonDot };

/// "baseline", "avx2", "avx2_vnni", "avx512", "avx512_vnni", "neon" or "neon_dot".
std::string_view name_of(Isa isa);

/// Those that this processor runs, weakest first.
std::vector<Isa> supported_isas();

/// The strongest supported set that the environment variable TRIGA_MAX_ISA allows. Throws if the
/// variable names no set.
Isa selected_isa();

}  // namespace triga
