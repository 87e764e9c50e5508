#include "base/thread_group.h"

#include <gmock/gmock.h>

#include <numeric>
#include <thread>
#include <vector>

namespace triga {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

/// Runs each slice as the thread of its number.
class PacedGroup : public ThreadGroup {
 public:
  explicit PacedGroup(std::vector<float> paces) : paces_(std::move(paces)) {
    size_ = static_cast<int>(paces_.size());
  }

  /// The units that each thread gets, having checked that each unit goes to one.
  std::vector<int> shares(int units, int slow_thread = -1) {
    std::vector<int> visits(units);
    std::vector<int> shares(size_);
    divide(units, slow_thread >= 0 ? 1e6 : 0, [&](int begin, int end, int thread) {
      for (int unit = begin; unit < end; ++unit) ++visits.at(unit);
      shares[thread] += end - begin;
      std::this_thread::sleep_for(std::chrono::milliseconds(thread == slow_thread ? 20 : 1));
    });
    EXPECT_THAT(visits, Each(1));
    return shares;
  }

 private:
  void distribute(size_t slices, const void* body, Call call) override {
    for (size_t slice = 0; slice < slices; ++slice) call(body, slice, static_cast<int>(slice));
  }
  float* pace_of(int thread) override { return &paces_[thread]; }

  std::vector<float> paces_;
};

TEST(ThreadGroup, DividesByPaceAndLeavesNoMemberWithout) {
  EXPECT_THAT(PacedGroup({1, 1, 2}).shares(100), ElementsAre(25, 25, 50));
  EXPECT_THAT(PacedGroup({5, 0.2F, 0.2F}).shares(4), ElementsAre(2, 1, 1));
  EXPECT_THAT(PacedGroup({0.2F, 0.2F, 5}).shares(2), ElementsAre(1, 1, 0));
  EXPECT_THAT(PacedGroup({1, 1}).shares(0), ElementsAre(0, 0));
}

TEST(ThreadGroup, GivesASlowMemberLess) {
  PacedGroup threads({1, 1});
  for (int call = 0; call < 10; ++call) threads.shares(1000, 1);
  EXPECT_LT(threads.shares(1000)[1], 500);
}

}  // namespace
}  // namespace triga
