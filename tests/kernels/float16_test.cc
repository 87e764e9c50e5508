// What the suite's tolerances for products would hide.

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <vector>

#include "backend/cpu/machine/machine.h"
#include "backend/cpu/machine/overflow_watch.h"
#include "base/half.h"

namespace triga::cpu {
namespace {

TEST(Float16, ActivationsAreNearOnEveryValue) {
  const Machine machine(selected_isa(), kGenericCore);
  if (machine.narrow_kernel(Precision::kFloat16) == nullptr) GTEST_SKIP() << "no float16 here";
  // Each sign of every value up to 32768.
  constexpr int kCount = 2 * 0x7800;
  const auto half_at = [](int i) { return static_cast<uint16_t>(i / 2 | i % 2 << 15); };
  for (const simd::MapOp op : {simd::MapOp::kSwish, simd::MapOp::kGelu}) {
    std::vector<uint16_t> values(kCount);
    for (int i = 0; i < kCount; ++i) values[i] = half_at(i);
    auto* const data = reinterpret_cast<std::byte*>(values.data());
    OverflowWatch watch(true);
    watch.during([&] {
      machine.kernels.activate_float16({.op = op,
                                        .a = {data, 0, {simd::Encoding::kF16}},
                                        .to = {data},
                                        .pixels = 1,
                                        .channels = kCount});
    });
    EXPECT_FALSE(watch.has_seen());
    for (int i = 0; i < kCount; ++i) {
      const double x = float_from_half(half_at(i));
      const double wanted = op == simd::MapOp::kSwish ? x / (1 + std::exp(-x))
                                                      : x * std::erfc(-x / std::numbers::sqrt2) / 2;
      const double floor = std::min(8e-4, 1e-7 + 0x1p-9 * std::abs(x));
      ASSERT_NEAR(float_from_half(values[i]), wanted, floor + 0x1p-9 * std::abs(wanted)) << x;
    }
  }
}

TEST(Float16, AWatchSeesOnlyItsOwnOverflows) {
  volatile float large = 1e30F;
  const auto overflow = [&] { large = large * large; };
  OverflowWatch loud(true);
  loud.during(overflow);
  EXPECT_TRUE(loud.has_seen());

  large = 1e30F;
  overflow();
  OverflowWatch quiet(true);
  quiet.during([] {});
  EXPECT_FALSE(quiet.has_seen());
  EXPECT_NE(std::fetestexcept(FE_OVERFLOW), 0);
}

}  // namespace
}  // namespace triga::cpu
