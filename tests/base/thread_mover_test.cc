#include "base/thread_mover.h"

#include <gtest/gtest.h>

#include <thread>

#include "base/cpus.h"

namespace triga {
namespace {

TEST(ThreadMover, LeavesTheAffinityAsItWas) {
  const std::vector<int> cpus = allowed_cpus();
  ThreadMover mover;
  mover.attach(pthread_self());
  mover.move_to(cpus.back());
  mover.move_off(cpus.back());
  EXPECT_EQ(allowed_cpus(), cpus);
}

TEST(ThreadMover, NeverTakesAThreadOutOfItsAffinity) {
  const std::vector<int> cpus = allowed_cpus();
  const AffinityScope pinned({cpus.front()});
  ThreadMover mover;
  mover.attach(pthread_self());
  EXPECT_FALSE(mover.move_to(cpus.back()));
  EXPECT_FALSE(mover.move_off(cpus.front()));
  EXPECT_EQ(sched_getcpu(), cpus.front());
}

TEST(ThreadMover, CountsAnotherThreadsTimeOnACpu) {
  ThreadMover mover;
  mover.attach(pthread_self());
  const std::chrono::nanoseconds before = mover.cpu_time();
  std::chrono::nanoseconds seen{};
  std::thread([&] { seen = mover.cpu_time(); }).join();
  EXPECT_GT(before.count(), 0);
  EXPECT_GE(seen, before);
}

}  // namespace
}  // namespace triga
