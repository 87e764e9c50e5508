#include "base/team.h"

#include <gmock/gmock.h>

#include <numeric>
#include <thread>
#include <vector>

namespace triga {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

/// Runs each slice as the member of its number.
class PacedTeam : public Team {
 public:
  explicit PacedTeam(std::vector<float> paces) : paces_(std::move(paces)) {
    size_ = static_cast<int>(paces_.size());
  }

  /// The units that each member gets, having checked that each unit goes to one.
  std::vector<int> shares(int units, int slow_member = -1) {
    std::vector<int> visits(units);
    std::vector<int> shares(size_);
    divide(units, slow_member >= 0 ? 1e6 : 0, [&](int begin, int end, int member) {
      for (int unit = begin; unit < end; ++unit) ++visits.at(unit);
      shares[member] += end - begin;
      std::this_thread::sleep_for(std::chrono::milliseconds(member == slow_member ? 20 : 1));
    });
    EXPECT_THAT(visits, Each(1));
    return shares;
  }

 private:
  void distribute(size_t slices, const void* body, Call call) override {
    for (size_t slice = 0; slice < slices; ++slice) call(body, slice, static_cast<int>(slice));
  }
  float* pace_of(int member) override { return &paces_[member]; }

  std::vector<float> paces_;
};

TEST(Team, DividesByPaceAndLeavesNoMemberWithout) {
  EXPECT_THAT(PacedTeam({1, 1, 2}).shares(100), ElementsAre(25, 25, 50));
  EXPECT_THAT(PacedTeam({5, 0.2F, 0.2F}).shares(4), ElementsAre(2, 1, 1));
  EXPECT_THAT(PacedTeam({0.2F, 0.2F, 5}).shares(2), ElementsAre(1, 1, 0));
  EXPECT_THAT(PacedTeam({1, 1}).shares(0), ElementsAre(0, 0));
}

TEST(Team, GivesASlowMemberLess) {
  PacedTeam team({1, 1});
  for (int call = 0; call < 10; ++call) team.shares(1000, 1);
  EXPECT_LT(team.shares(1000)[1], 500);
}

}  // namespace
}  // namespace triga
