#include "base/core_shares.h"

#include <gmock/gmock.h>

namespace triga {
namespace {

using ::testing::ElementsAre;

/// Divides, and gives one result of each claim.
template <typename Result>
std::vector<Result> divided(std::vector<Claim> claims, Result Claim::*result) {
  std::vector<Claim*> pointers;
  pointers.reserve(claims.size());
  for (Claim& claim : claims) pointers.push_back(&claim);
  CoreDivider().divide(pointers);
  std::vector<Result> results;
  results.reserve(claims.size());
  for (const Claim& claim : claims) results.push_back(claim.*result);
  return results;
}

std::vector<int> shares_of(std::vector<Claim> claims) {
  return divided(std::move(claims), &Claim::share);
}

TEST(CoreShares, GoByPriorityAndThenByDeadline) {
  const CoreSet four{4};
  const auto soon = std::chrono::steady_clock::time_point() + std::chrono::seconds(1);
  EXPECT_TRUE((Urgency{1}.outranks({0, soon})));
  EXPECT_TRUE((Urgency{0, soon}.outranks({0})));
  EXPECT_THAT(shares_of({{{1}, &four, 1}, {{0, soon}, &four, 2}, {{0}, &four, 4}, {{-1}, &four}}),
              ElementsAre(1, 2, 1, 0));
}

TEST(CoreShares, AreEvenAmongEqualsAndNeverBeyondWhatIsWanted) {
  const CoreSet eight{8};
  EXPECT_THAT(shares_of({{{}, &eight, 8}, {{}, &eight, 1}, {{}, &eight, 8}}), ElementsAre(4, 1, 3));
  EXPECT_THAT(shares_of({{{}, &eight, 2}, {{}, &eight, 3}}), ElementsAre(2, 3));
}

TEST(CoreShares, PauseOnlyRunsThatAreOutranked) {
  const CoreSet two{2};
  EXPECT_THAT(shares_of({{{}, &two, 2}, {{}, &two, 2}, {{}, &two, 2}}), ElementsAre(1, 1, 1));
  EXPECT_THAT(shares_of({{{1}, &two}, {{}, &two, 2}, {{}, &two, 2}}), ElementsAre(1, 1, 0));
}

TEST(CoreShares, AreTakenAtOnceFromTheLessUrgentAndAwaitedFromEquals) {
  const CoreSet four{4};
  EXPECT_THAT(divided({{{1}, &four, 4}, {{}, &four, 4, 4}}, &Claim::target), ElementsAre(4, 4));
  EXPECT_THAT(divided({{{}, &four, 4, 4}, {{}, &four, 4}}, &Claim::target), ElementsAre(2, 1));
  EXPECT_THAT(divided({{{}, &four, 4, 2}, {{}, &four, 4}}, &Claim::target), ElementsAre(2, 2));
}

TEST(CoreShares, CountOtherPoolsAsFarAsTheyOverlap) {
  const CoreSet all{4, {0, 1, 2, 3}};
  const CoreSet little{2, {0, 1}};
  const CoreSet big{2, {2, 3}};
  EXPECT_THAT(shares_of({{{1}, &big, 2}, {{}, &little, 2}, {{}, &all, 4}}), ElementsAre(2, 2, 2));
  EXPECT_THAT(shares_of({{{1}, &all, 2}, {{}, &little, 2}}), ElementsAre(2, 2));
  EXPECT_THAT(shares_of({{{2}, &all, 2}, {{1}, &all, 1}, {{}, &little, 2}}), ElementsAre(2, 1, 1));
}

TEST(CoreShares, AreNotTakenByARunThatWaitsForADevice) {
  const CoreSet two{2};
  EXPECT_THAT(shares_of({{{1}, &two, 2, 2, {7}, false}, {{}, &two, 2}}), ElementsAre(0, 2));
}

TEST(CoreShares, KeepADeviceForTheMostUrgentOfItsUsers) {
  const CoreSet eight{8};
  EXPECT_THAT(divided({{{1}, &eight, 1, 1, {7}},
                       {{1}, &eight, 1, 1, {7}},
                       {{}, &eight, 1, 1, {9}},
                       {{}, &eight, 1, 1, {9, 7}}},
                      &Claim::waits_for_device),
              ElementsAre(false, false, false, true));
}

}  // namespace
}  // namespace triga
