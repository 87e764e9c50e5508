#include "sched/periodic.h"

#include <gmock/gmock.h>

namespace triga::sched {
namespace {

using ::testing::DoubleEq;
using ::testing::ElementsAre;

TEST(Periodic, AnUrgentTaskTakesTheCoresAndTheOtherGetsWhatIsLeft) {
  const PeriodicTask tasks[] = {{10, 5, 1, {{4, 2}}}, {{}, {}, 0, {{12, 2}}}};
  const Forecast result = forecast(tasks, 2, {0, 0});
  EXPECT_TRUE(result.meets_deadlines());
  EXPECT_DOUBLE_EQ(result.tasks[0].worst_latency, 4);
  EXPECT_DOUBLE_EQ(result.tasks[1].mean_latency, 20);
  EXPECT_THAT(result.loads, ElementsAre(DoubleEq(0.4)));
}

TEST(Periodic, EqualPrioritiesGoByDeadline) {
  const PeriodicTask tasks[] = {{10, 10, 0, {{6}}}, {10, 3, 0, {{3}}}};
  const Forecast result = forecast(tasks, 1, {0, 0});
  EXPECT_TRUE(result.meets_deadlines());
  EXPECT_DOUBLE_EQ(result.tasks[0].worst_latency, 9);
}

TEST(Periodic, ADeviceFinishesTheWorkThatItHasBegun) {
  const PeriodicTask tasks[] = {{10, 3, 1, {{0, 1, {1}}}}, {20, 20, 0, {{0, 1, {15}}}}};
  const Forecast result = forecast(tasks, 2, {0, 0});
  EXPECT_DOUBLE_EQ(result.tasks[0].missed_share, 0.5);
  EXPECT_DOUBLE_EQ(result.tasks[1].worst_latency, 16);
  EXPECT_THAT(result.loads, ElementsAre(0, DoubleEq(0.85)));
}

TEST(Periodic, AJointChoiceSpreadsTasksThatWouldAllTakeTheFastestDevice) {
  // Three tasks have few enough combinations to try them all, and five do not.
  for (const int count : {3, 5}) {
    PeriodicTask task{10, 10};
    for (int device = 0; device < count; ++device) {
      task.plans.push_back({0.1, 1, std::vector<double>(count)});
      task.plans.back().device_times[device] = 6 + 0.1 * device;
    }
    const std::vector<PeriodicTask> tasks(count, task);
    EXPECT_FALSE(choose_separately(tasks, 2).meets_deadlines());
    const Forecast joint = choose_jointly(tasks, 2);
    EXPECT_TRUE(joint.meets_deadlines());
    EXPECT_THAT(joint.loads, ::testing::Each(::testing::Lt(0.7)));
  }
}

TEST(Periodic, WhereNotAllCanBeMetTheHigherPriorityIs) {
  const std::vector<Demand> plans = {{30, 1, {0}}, {0.1, 1, {7}}};
  const PeriodicTask tasks[] = {{10, 10, 0, plans}, {10, 10, 1, plans}};
  const Forecast result = choose_jointly(tasks, 2);
  EXPECT_FALSE(result.meets_deadlines());
  EXPECT_EQ(result.tasks[1].missed_share, 0);
}

}  // namespace
}  // namespace triga::sched
