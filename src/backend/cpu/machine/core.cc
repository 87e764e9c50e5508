#include "backend/cpu/machine/core.h"

#include <fmt/format.h>
#include <strings.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "base/cpus.h"
#include "base/error.h"

namespace triga::cpu {
namespace {

// Cache sizes are the chip maker's choice, and many boards' kernels do not report them. These are
// of the common boards, and a share where a cluster of four has one cache.
constexpr CoreKind kCortexA53{"cortex-a53", true, 128 << 10};   // Raspberry Pi 3
constexpr CoreKind kCortexA55{"cortex-a55", true, 128 << 10};   // RK3568, RK3588
constexpr CoreKind kCortexA72{"cortex-a72", false, 256 << 10};  // Raspberry Pi 4
constexpr CoreKind kCortexA76{"cortex-a76", false, 512 << 10};  // Raspberry Pi 5, RK3588
constexpr CoreKind kCoreKinds[] = {kGenericCore, kCortexA53, kCortexA55, kCortexA72, kCortexA76};

/// By the implementer and the part number of the MIDR register. A core counts as the kind whose
/// pipeline is most like its own.
CoreKind kind_of_part(unsigned long implementer, unsigned long part) {
  switch (implementer << 12 | part) {
    case 0x41'd02:  // Cortex-A34
    case 0x41'd03:  // Cortex-A53
    case 0x41'd04:  // Cortex-A35
    case 0x42'100:  // Brahma B53
    case 0x51'801:  // Kryo 2xx Silver
      return kCortexA53;
    case 0x41'd05:  // Cortex-A55
    case 0x41'd46:  // Cortex-A510
    case 0x41'd80:  // Cortex-A520
    case 0x51'803:  // Kryo 3xx Silver
    case 0x51'805:  // Kryo 4xx and 5xx Silver
      return kCortexA55;
    case 0x41'd07:  // Cortex-A57
    case 0x41'd08:  // Cortex-A72
    case 0x41'd09:  // Cortex-A73
    case 0x51'800:  // Kryo 2xx Gold
      return kCortexA72;
    case 0x41'd0b:  // Cortex-A76
    case 0x41'd0c:  // Neoverse N1
    case 0x41'd0d:  // Cortex-A77
    case 0x41'd0e:  // Cortex-A76AE
    case 0x41'd41:  // Cortex-A78
    case 0x51'804:  // Kryo 4xx Gold
      return kCortexA76;
    default: return kGenericCore;
  }
}

std::vector<CoreKind> detect_core_kinds() {
#if defined(__aarch64__)
  std::ifstream cpuinfo("/proc/cpuinfo");
  return read_core_kinds(cpuinfo);
#else
  return {};
#endif
}

}  // namespace

std::span<const CoreKind> core_kinds() { return kCoreKinds; }

CoreKind core_kind_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const CoreKind& kind : kCoreKinds) {
    if (name.size() == kind.name.size() &&
        strncasecmp(name.data(), kind.name.data(), name.size()) == 0) {
      return kind;
    }
    names.push_back(kind.name);
  }
  fail(ErrorCode::kInvalidArgument, "TRIGA_CORE is '{}', and must be {} or {}", name,
       fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

std::vector<CoreKind> read_core_kinds(std::istream& cpuinfo) {
  constexpr unsigned long kMostCpus = 4096;
  std::vector<CoreKind> kinds;
  unsigned long cpu = 0;
  unsigned long implementer = 0;
  for (std::string line; std::getline(cpuinfo, line);) {
    const size_t colon = line.find(':');
    if (colon == std::string::npos) continue;
    const unsigned long value = std::strtoul(&line[colon + 1], nullptr, 0);
    if (line.starts_with("processor")) cpu = value;
    if (line.starts_with("CPU implementer")) implementer = value;
    if (line.starts_with("CPU part") && cpu < kMostCpus) {
      if (cpu >= kinds.size()) kinds.resize(cpu + 1, kGenericCore);
      kinds[cpu] = kind_of_part(implementer, value);
    }
  }
  return kinds;
}

CoreKind biggest_kind(std::span<const CoreKind> kinds, std::span<const int> cpus) {
  const CoreKind* little = &kGenericCore;
  for (const size_t cpu : cpus) {
    if (cpu >= kinds.size()) continue;
    if (!kinds[cpu].is_in_order) return kinds[cpu];
    little = &kinds[cpu];
  }
  return *little;
}

CoreKind selected_core_kind() {
  const char* forced = std::getenv("TRIGA_CORE");
  if (forced != nullptr && *forced != '\0') return core_kind_named(forced);
  static const std::vector<CoreKind> kinds = detect_core_kinds();
  return kinds.empty() ? kGenericCore : biggest_kind(kinds, allowed_cpus());
}

}  // namespace triga::cpu
