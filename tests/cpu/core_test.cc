#include "backend/cpu/machine/core.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <sstream>

#include "base/error.h"
#include "base/isa.h"

namespace triga::cpu {
namespace {

/// As an arm64 kernel writes /proc/cpuinfo, for pairs of a CPU's number and its part.
std::vector<CoreKind> kinds_of_parts(const std::vector<std::pair<int, int>>& parts) {
  std::stringstream text;
  for (const auto& [cpu, part] : parts) {
    text << fmt::format(
        "processor\t: {}\nBogoMIPS\t: 48.00\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\n"
        "CPU architecture: 8\nCPU variant\t: 0x2\nCPU part\t: {:#x}\nCPU revision\t: 0\n\n",
        cpu, part);
  }
  return read_core_kinds(text);
}

TEST(CoreKind, IsTheBiggestOfTheAllowedCpus) {
  const auto kinds = kinds_of_parts({{0, 0xd05}, {1, 0xd05}, {4, 0xd0b}, {5, 0xd0b}});
  EXPECT_EQ(biggest_kind(kinds, std::vector{0, 1, 4, 5}).name, "cortex-a76");
  EXPECT_EQ(biggest_kind(kinds, std::vector{0, 1}).name, "cortex-a55");
  EXPECT_TRUE(biggest_kind(kinds, std::vector{1}).is_in_order);
}

TEST(CoreKind, OfAnUnknownCoreIsOutOfOrder) {
  const auto kinds = kinds_of_parts({{0, 0xd03}, {1, 0xfff}});
  EXPECT_EQ(biggest_kind(kinds, std::vector{0, 1}).name, "generic");
  EXPECT_EQ(biggest_kind(kinds, std::vector{7}).name, "generic");
  EXPECT_FALSE(kGenericCore.is_in_order);
}

TEST(CoreKind, IsNamedInAnyCase) {
  EXPECT_EQ(core_kind_named("Cortex-A53").name, "cortex-a53");
  EXPECT_THROW(core_kind_named("cortex-a5"), Error);
}

TEST(Isa, IncludesOnlyTheSetsThatItExtends) {
  EXPECT_TRUE(includes(Isa::kAvx512Vnni, Isa::kAvx2));
  EXPECT_TRUE(includes(Isa::kNeonI8mm, Isa::kNeonDot));
  EXPECT_FALSE(includes(Isa::kAvx512, Isa::kAvx2Vnni));
  EXPECT_FALSE(includes(Isa::kNeon, Isa::kAvx2));
}

}  // namespace
}  // namespace triga::cpu
