#include "base/isa.h"

#include <strings.h>
#include <sys/auxv.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <cstdlib>
#include <iterator>

#include "base/error.h"

namespace triga {
namespace {

// In the order of Isa.
constexpr const char* kIsaNames[] = {"baseline",    "avx2", "avx2_vnni", "avx512",
                                     "avx512_vnni", "neon", "neon_dot"};

std::vector<Isa> detect_isas() {
  std::vector<Isa> sets = {Isa::kBaseline};
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  sets.push_back(Isa::kAvx2);
  // Clang 14 has no name for this feature.
  constexpr unsigned kAvxVnni = 1U << 4;
  unsigned features[4] = {};
  __get_cpuid_count(7, 1, &features[0], &features[1], &features[2], &features[3]);
  if ((features[0] & kAvxVnni) != 0) sets.push_back(Isa::kAvx2Vnni);
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return sets;
  }
  sets.push_back(Isa::kAvx512);
  if (__builtin_cpu_supports("avx512vnni")) sets.push_back(Isa::kAvx512Vnni);
#elif defined(__aarch64__)
  sets.push_back(Isa::kNeon);
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) sets.push_back(Isa::kNeonDot);
#endif
  return sets;
}

}  // namespace

std::string_view name_of(Isa isa) { return kIsaNames[static_cast<int>(isa)]; }

std::vector<Isa> supported_isas() {
  // Under a hypervisor, asking the processor takes many microseconds.
  static const std::vector<Isa> sets = detect_isas();
  return sets;
}

Isa selected_isa() {
  const std::vector<Isa> sets = supported_isas();
  const char* cap = std::getenv("TRIGA_MAX_ISA");
  if (cap == nullptr || *cap == '\0') return sets.back();
  const auto* named = std::find_if(std::begin(kIsaNames), std::end(kIsaNames),
                                   [&](const char* name) { return strcasecmp(name, cap) == 0; });
  if (named == std::end(kIsaNames)) {
    fail(ErrorCode::kInvalidArgument,
         "TRIGA_MAX_ISA is '{}', and must be baseline, avx2, avx2_vnni, avx512, avx512_vnni, neon "
         "or neon_dot",
         cap);
  }
  // A set that this processor lacks caps nothing, so one setting serves a mixed fleet.
  const auto capped = static_cast<Isa>(named - kIsaNames);
  return std::find(sets.begin(), sets.end(), capped) != sets.end() ? capped : sets.back();
}

}  // namespace triga
