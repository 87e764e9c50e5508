#pragma once

#include <cstddef>
#include <istream>
#include <span>
#include <string_view>
#include <vector>

// What kernels must know of a core besides its instructions. That is little: whether it issues in
// order, which is true of a short list of Arm cores, and how much cache it can count on. Debian's
// cpuinfo library takes both from a table too, which ends in 2022, so we keep our own.
namespace triga::cpu {

struct CoreKind {
  /// "cortex-a53" and the like, or "generic".
  std::string_view name;
  /// Whether instructions issue in program order, so that a loop must be scheduled by hand.
  bool is_in_order;
  /// The second-level cache that one core has while all its neighbours are busy; 0 if the system
  /// must be asked.
  size_t cache_bytes;
};

/// Every x86 core, and any Arm core that is not in `core_kinds`: out of order.
inline constexpr CoreKind kGenericCore{"generic", false, 0};

std::span<const CoreKind> core_kinds();

/// Throws if `name` is not in `core_kinds`.
CoreKind core_kind_named(std::string_view name);

/// The kind of each CPU by its number, from the text of /proc/cpuinfo.
std::vector<CoreKind> read_core_kinds(std::istream& cpuinfo);

/// Of `cpus`, the kind that does most of the work: a big core if there is one.
CoreKind biggest_kind(std::span<const CoreKind> kinds, std::span<const int> cpus);

/// The kind that the environment variable TRIGA_CORE names, or else the biggest that the calling
/// thread may run on. Any kind's kernels run on any core.
CoreKind selected_core_kind();

}  // namespace triga::cpu
