#include <gtest/gtest.h>

#include "backend/cuda/compiler.h"

namespace triga::testing {
namespace {

/// "RELEASE TARGET" for a GPU and driver, where the listed major releases are installed.
std::string nvrtc_choice(std::initializer_list<int> majors, int capability, int driver) {
  std::vector<cuda::NvrtcRelease> releases;
  for (const int major : majors) {
    if (major == 13) releases.push_back({13000, {75, 80, 86, 89, 90, 100, 120}});
    if (major == 12) releases.push_back({12040, {50, 52, 60, 61, 70, 75, 80, 86, 89, 90}});
    if (major == 11) releases.push_back({11040, {35, 50, 52, 60, 61, 70, 75, 80, 86}});
  }
  const auto choice = cuda::choose_compiler(releases, capability, driver);
  return choice ? cuda::version_name(releases[choice->release].version) + ' ' + choice->target
                : "none";
}

TEST(NvrtcChoice, TakesTheNewestThatKnowsTheGpu) {
  EXPECT_EQ(nvrtc_choice({13, 12, 11}, 90, 13000), "13.0 sm_90");
  EXPECT_EQ(nvrtc_choice({13, 12, 11}, 70, 13000), "12.4 sm_70");
  EXPECT_EQ(nvrtc_choice({13, 12, 11}, 35, 11040), "11.4 sm_35");
  EXPECT_EQ(nvrtc_choice({13}, 61, 13000), "none");
}

TEST(NvrtcChoice, FallsBackToPtxForANewerGpu) {
  EXPECT_EQ(nvrtc_choice({12, 11}, 120, 13000), "12.4 compute_90");
  EXPECT_EQ(nvrtc_choice({11}, 89, 12020), "11.4 compute_86");
}

TEST(NvrtcChoice, MakesOnlyWhatTheDriverLoads) {
  EXPECT_EQ(nvrtc_choice({13, 12}, 86, 12020), "12.4 sm_86");
  EXPECT_EQ(nvrtc_choice({13, 11}, 89, 12020), "11.4 compute_86");
  EXPECT_EQ(nvrtc_choice({12}, 100, 12020), "none");
}

}  // namespace
}  // namespace triga::testing
