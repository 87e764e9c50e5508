#include "base/thread_pool.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ctime>
#include <limits>
#include <memory>
#include <set>
#include <stdexcept>
#include <thread>

#include "base/sanitizers.h"
#include "triga/error.h"

namespace triga {
namespace {

using namespace std::chrono_literals;
using ::testing::Each;

/// Whether every thread of the lease's group takes part in one job: each slice waits for the
/// others. It tries again, since the leader may be doing without help for a while.
bool all_threads_meet(const ThreadLease& lease) {
  for (int attempt = 0; attempt < 100; ++attempt) {
    std::atomic<int> arrived = 0;
    std::vector<int> threads(lease.size());
    const auto end = std::chrono::steady_clock::now() + 200ms;
    lease.group().run(lease.size(), [&](size_t slice, int thread) {
      threads[slice] = thread;
      ++arrived;
      while (arrived < lease.size() && std::chrono::steady_clock::now() < end)
        std::this_thread::yield();
    });
    if (std::set(threads.begin(), threads.end()).size() == lease.size()) return true;
  }
  return false;
}

TEST(LeasedGroup, RunsEverySliceOnceWhateverTheSizeAndTheSpin) {
  ThreadPool pool(4);
  for (const auto spin : {0us, 200us}) {
    const ThreadLease lease(pool, 4, spin);
    for (int job = 0; job < 400; ++job) {
      LeasedGroup group = lease.group(0, 1 + job % 4);
      std::vector<int> runs(job % 37);
      std::vector<int> threads(runs.size());
      group.run(runs.size(), [&](size_t slice, int thread) {
        ++runs[slice];
        threads[slice] = thread;
      });
      ASSERT_THAT(runs, Each(1));
      ASSERT_THAT(threads, Each(::testing::Lt(group.size())));
    }
  }
}

TEST(LeasedGroup, RethrowsFromAnyMemberAndStaysUsable) {
  ThreadPool pool(3);
  const ThreadLease lease(pool, 3);
  for (size_t faulty = 0; faulty < 9; ++faulty) {
    const auto body = [&](size_t slice, int) {
      if (slice == faulty) throw std::domain_error("faulty");
    };
    EXPECT_THROW(lease.group().run(9, body), std::domain_error);
  }
  EXPECT_TRUE(all_threads_meet(lease));
}

TEST(ThreadLease, GetsOnlyTheCoresThatOthersLeave) {
  ThreadPool pool(4);
  {
    const ThreadLease first(pool, 2);
    const ThreadLease second(pool, 4);
    const ThreadLease third(pool, 4);
    EXPECT_EQ(first.size(), 2);
    EXPECT_EQ(second.size(), 2);
    EXPECT_EQ(third.size(), 1);
  }
  EXPECT_EQ(ThreadLease(pool, 9).size(), 4);
}

TEST(ThreadLease, TradesWorkersWithEqualsBetweenSteps) {
  ThreadPool pool(4);
  ThreadLease first(pool, 4);
  {
    ThreadLease second(pool, 4);
    EXPECT_EQ(second.size(), 1);
    first.resize();
    second.resize();
    EXPECT_EQ(first.size(), 2);
    EXPECT_EQ(second.size(), 2);
    EXPECT_TRUE(all_threads_meet(second));
  }
  first.resize();
  EXPECT_EQ(first.size(), 4);
  EXPECT_TRUE(all_threads_meet(first));
}

/// A run on a thread of its own, in one endless step that holds every thread it could get.
class BackgroundRun {
 public:
  explicit BackgroundRun(ThreadPool& pool) : passes_(pool.size()) {
    thread_ = std::thread([&] {
      const ThreadLease lease(pool, pool.size(), kDefaultSpin, 0, {&cancelled_});
      LeasedGroup group = lease.group();
      const auto work = [&](size_t slice, int) {
        for (;; ++passes_[slice]) {
          group.checkpoint();
          std::this_thread::sleep_for(50us);
        }
      };
      EXPECT_THROW(group.run(passes_.size(), work), Error);
    });
    EXPECT_TRUE(comes_to_use(pool.size()));
  }
  ~BackgroundRun() {
    cancelled_ = true;
    thread_.join();
  }

  /// Whether there comes a time in which exactly so many of its threads advance.
  bool comes_to_use(int threads) const {
    for (int attempt = 0; attempt < 1000; ++attempt) {
      const std::vector<int> before(passes_.begin(), passes_.end());
      std::this_thread::sleep_for(20ms);
      int advanced = 0;
      for (size_t i = 0; i < before.size(); ++i) advanced += passes_[i] != before[i];
      if (advanced == threads) return true;
    }
    return false;
  }

 private:
  std::vector<std::atomic<int>> passes_;
  std::atomic<bool> cancelled_{false};
  std::thread thread_;
};

TEST(ThreadLease, PausesAsManyThreadsAsAnUrgentOneTakesCores) {
  ThreadPool pool(3);
  const BackgroundRun background(pool);
  for (const int taken : {1, 3, 2}) {
    const ThreadLease urgent(pool, taken, kDefaultSpin, 1);
    EXPECT_EQ(urgent.size(), taken);
    EXPECT_TRUE(all_threads_meet(urgent));
    EXPECT_TRUE(background.comes_to_use(3 - taken));
  }
  EXPECT_TRUE(background.comes_to_use(3));
}

TEST(ThreadLease, CanBeCancelledWhilePausedAndIsNotPausedForGood) {
  ThreadPool pool(2);
  auto background = std::make_unique<BackgroundRun>(pool);
  const ThreadLease urgent(pool, 2, kDefaultSpin, 1);
  EXPECT_TRUE(background->comes_to_use(0));
  EXPECT_TRUE(background->comes_to_use(2));
  background.reset();
}

TEST(ThreadLease, IsAsUrgentAsTheOneThatItIsNestedIn) {
  ThreadPool pool(2);
  const ThreadLease outer(pool, 2, kDefaultSpin, 1);
  int polls = 0;
  const std::function<bool()> count = [&] { return ++polls < 0; };
  ThreadLease(pool, 2, kDefaultSpin, 0, {.should_stop = &count}).gate().pass();
  EXPECT_EQ(polls, 1);
}

TEST(ThreadLease, WaitsForADeviceThatAnUrgentOneUses) {
  ThreadPool pool(4);
  ThreadLease urgent(pool, 1, kDefaultSpin, 1);
  urgent.use_device("npu");
  std::thread([&] {
    // Only a lease that waits asks whether to stop.
    const std::atomic<bool> cancelled = true;
    ThreadLease lease(pool, 1, kDefaultSpin, 0, {&cancelled});
    EXPECT_NO_THROW(lease.use_device("gpu"));
    EXPECT_THROW(lease.use_device("npu"), Error);
  }).join();
}

TEST(ThreadPool, GivesWorkersTheProcessesCpusThoughAPinnedThreadMadeIt) {
  const std::vector<int> all = allowed_cpus();
  std::vector<int> seen;
  std::thread([&] {
    const AffinityScope pinned({all.front()});
    EXPECT_EQ(process_cpus(), all);
    ThreadPool pool(2);
    ThreadLease(pool, 2).each([&](int thread) {
      if (thread == 1) seen = allowed_cpus();
    });
  }).join();
  EXPECT_EQ(seen, all);
}

TEST(ThreadLease, ServesManyCallersAtOnce) {
  ThreadPool pool(3);
  std::atomic<size_t> total = 0;
  std::vector<std::thread> callers;
  callers.reserve(4);
  for (int i = 0; i < 4; ++i) {
    callers.emplace_back([&] {
      for (int run = 0; run < 200; ++run) {
        ThreadLease(pool, 3).group().run(10, [&](size_t slice, int) { total += slice; });
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(total, 4 * 200 * 45);
}

TEST(ThreadLease, FlushesDenormalsOnAllMembersAndRestoresTheCaller) {
  const auto halve_smallest = [] {
    const volatile float smallest = std::numeric_limits<float>::min();
    const volatile float half = smallest / 2;
    return half;
  };
  ThreadPool pool(2);
  std::vector<float> results(2, 1);
  ThreadLease(pool, 2).each([&](int thread) { results[thread] = halve_smallest(); });
  EXPECT_THAT(results, Each(0));
  EXPECT_GT(halve_smallest(), 0);
}

TEST(ThreadLease, StaysOnThePoolsCpus) {
  const std::vector<int> cpus = {allowed_cpus().front()};
  ThreadPool pool(2, cpus);
  std::vector<std::vector<int>> seen(2);
  ThreadLease(pool, 2).each([&](int thread) { seen[thread] = allowed_cpus(); });
  EXPECT_THAT(seen, Each(cpus));
}

TEST(ThreadPool, WorkersFallAsleepWhenIdle) {
  ThreadPool pool(2);
  clockid_t worker_clock{};
  ThreadLease(pool, 2, 100us).each([&](int thread) {
    if (thread == 1) pthread_getcpuclockid(pthread_self(), &worker_clock);
  });
  const auto nanoseconds_used = [&] {
    timespec time{};
    clock_gettime(worker_clock, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  };
  bool is_still = false;
  for (int attempt = 0; attempt < 100 && !is_still; ++attempt) {
    const auto before = nanoseconds_used();
    std::this_thread::sleep_for(50ms);
    is_still = nanoseconds_used() == before;
  }
  EXPECT_TRUE(is_still);
  EXPECT_TRUE(all_threads_meet(ThreadLease(pool, 2)));
}

TEST(ThreadPool, WorksInAForkedChild) {
#if defined(TRIGA_UNDER_TSAN)
  GTEST_SKIP() << "ThreadSanitizer cannot start threads after a fork";
#endif
  ThreadPool pool(3);
  ASSERT_TRUE(all_threads_meet(ThreadLease(pool, 3)));
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const ThreadLease lease(pool, 3);
    _exit(lease.size() == 3 && all_threads_meet(lease) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace triga
