#include "base/isa.h"

#include <fmt/format.h>
#include <strings.h>
#include <sys/auxv.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <cstdlib>

#include "base/error.h"

namespace triga {
namespace {

struct NamedIsa {
  Isa isa;
  const char* name;
};

/// Weakest first within an architecture.
constexpr NamedIsa kNamedIsas[] = {
    {Isa::kBaseline, "baseline"},      {Isa::kAvx2, "avx2"},
    {Isa::kAvx2Vnni, "avx2_vnni"},     {Isa::kAvx512, "avx512"},
    {Isa::kAvx512Vnni, "avx512_vnni"}, {Isa::kNeon, "neon"},
    {Isa::kNeonDot, "neon_dot"},       {Isa::kNeonI8mm, "neon_i8mm"}};

/// The features of all the sets that this processor runs.
Isa detect_features() {
  unsigned features = 0;
  // A set counts only together with the one that it extends.
  [[maybe_unused]] const auto extend = [&features](Isa base, Isa set, bool is_present) {
    if (is_present && includes(Isa{features}, base)) features |= static_cast<unsigned>(set);
  };
#if defined(__x86_64__)
  // Clang 14 has no names for F16C and AVX-VNNI.
  constexpr unsigned kAvxVnni = 1U << 4;
  unsigned basic[4] = {};
  unsigned extended[4] = {};
  __get_cpuid(1, &basic[0], &basic[1], &basic[2], &basic[3]);
  __get_cpuid_count(7, 1, &extended[0], &extended[1], &extended[2], &extended[3]);
  extend(Isa::kBaseline, Isa::kAvx2,
         __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
             (basic[2] & bit_F16C) != 0);
  extend(Isa::kAvx2, Isa::kAvx2Vnni, (extended[0] & kAvxVnni) != 0);
  extend(Isa::kAvx2, Isa::kAvx512,
         __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
             __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"));
  extend(Isa::kAvx512, Isa::kAvx512Vnni, __builtin_cpu_supports("avx512vnni"));
#elif defined(__aarch64__)
  extend(Isa::kBaseline, Isa::kNeon, true);
  extend(Isa::kNeon, Isa::kNeonDot, (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0);
  extend(Isa::kNeonDot, Isa::kNeonI8mm, (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0);
#endif
  return Isa{features};
}

}  // namespace

std::string_view name_of(Isa isa) {
  for (const NamedIsa& named : kNamedIsas) {
    if (named.isa == isa) return named.name;
  }
  return "unknown";
}

std::vector<Isa> supported_isas() {
  // Under a hypervisor, asking the processor takes many microseconds.
  static const Isa features = detect_features();
  std::vector<Isa> sets;
  for (const NamedIsa& named : kNamedIsas) {
    if (includes(features, named.isa)) sets.push_back(named.isa);
  }
  return sets;
}

bool has_bfloat16_products() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx512bf16");
#elif defined(__aarch64__)
  return (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0;
#else
  return false;
#endif
}

bool has_float16_products() {
#if defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0;
#else
  return false;
#endif
}

Isa selected_isa() {
  const std::vector<Isa> sets = supported_isas();
  const char* cap = std::getenv("TRIGA_MAX_ISA");
  if (cap == nullptr || *cap == '\0') return sets.back();
  std::vector<std::string_view> names;
  for (const auto& [isa, name] : kNamedIsas) {
    // A set that this processor lacks caps nothing, so one setting serves a mixed fleet.
    if (strcasecmp(name, cap) == 0)
      return std::find(sets.begin(), sets.end(), isa) != sets.end() ? isa : sets.back();
    names.emplace_back(name);
  }
  fail(ErrorCode::kInvalidArgument, "TRIGA_MAX_ISA is '{}', and must be {} or {}", cap,
       fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

}  // namespace triga
