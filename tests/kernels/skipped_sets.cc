#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "base/isa.h"

// The suite runs on the instruction sets that the processor has. Each other set that this build has
// kernels for gets one skipped test, so that a run says what it has not tried.
namespace triga::testing {
namespace {

#if defined(__x86_64__)
constexpr std::initializer_list<Isa> kBuiltSets = {Isa::kAvx2, Isa::kAvx2Vnni, Isa::kAvx512,
                                                   Isa::kAvx512Vnni};
#elif defined(__aarch64__)
constexpr std::initializer_list<Isa> kBuiltSets = {Isa::kNeonDot, Isa::kNeonI8mm};
#else
constexpr std::initializer_list<Isa> kBuiltSets = {};
#endif

class SkippedSet : public ::testing::Test {
 public:
  explicit SkippedSet(Isa isa) : isa_(isa) {}

  void TestBody() override { GTEST_SKIP() << "this processor lacks " << name_of(isa_); }

 private:
  Isa isa_;
};

bool register_skipped_sets() {
  const std::vector<Isa> supported = supported_isas();
  for (const Isa isa : kBuiltSets) {
    if (std::count(supported.begin(), supported.end(), isa) > 0) continue;
    const std::string subject = "cpu_" + std::string(name_of(isa));
    ::testing::RegisterTest(subject.c_str(), "every_family", nullptr, nullptr, __FILE__, __LINE__,
                            [isa] { return new SkippedSet(isa); });
  }
  return true;
}

[[maybe_unused]] const bool kSkippedSetsRegistered = register_skipped_sets();

}  // namespace
}  // namespace triga::testing
