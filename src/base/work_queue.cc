#include "base/work_queue.h"

#include <sched.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/run_gate.h"

namespace triga {
namespace {

constexpr uint64_t pack_range(uint64_t next, uint64_t end) { return end << 32 | next; }
constexpr uint32_t next_of(uint64_t range) { return static_cast<uint32_t>(range); }
constexpr uint32_t end_of(uint64_t range) { return static_cast<uint32_t>(range >> 32); }

using Clock = std::chrono::steady_clock;

/// A waiting thread offers its core to others after this, since the one that it waits for may need
/// just that core. Sooner would be within the usual gaps between kernels, and on a shared core
/// each offer forfeits the rest of the thread's turn.
constexpr std::chrono::microseconds kYieldAfter{250};

/// How often a leader compares its core with its helpers'. It spans a few of the system's turns.
constexpr std::chrono::milliseconds kReviewPeriod{20};

void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

void run_slice(WorkQueue::Job& job, uint32_t slice, int thread) {
  if (job.failed.load(std::memory_order_relaxed)) return;
  try {
    job.gate->pass();
    job.call(job.body, job.first_slice + slice, thread);
  } catch (...) {
    if (!job.failed.exchange(true)) job.error = std::current_exception();
  }
}

}  // namespace

template <typename Ready>
bool WorkQueue::spin_until(const Ready& ready, std::chrono::microseconds limit,
                           std::chrono::microseconds yield_after) const {
  constexpr int kPollsPerClockReading = 64;
  std::optional<Clock::time_point> start;
  while (true) {
    for (int poll = 0; poll < kPollsPerClockReading; ++poll) {
      if (ready()) return true;
      relax_cpu();
    }
    RunGate::leave();
    const Clock::time_point now = Clock::now();
    if (!start) start = now;
    const auto waited = std::chrono::duration_cast<std::chrono::microseconds>(now - *start);
    if (waited >= limit || !may_spin_.load(std::memory_order_relaxed) ||
        ends_spin_.load(std::memory_order_relaxed)) {
      return false;
    }
    if (waited >= yield_after) std::this_thread::yield();
  }
}

void WorkQueue::lead(Job& job, uint32_t slices) {
  const uint64_t threads = job.queues.size();
  const auto share = [&](uint64_t thread) {
    return pack_range(slices * thread / threads, slices * (thread + 1) / threads);
  };
  WorkQueue& own = *job.queues[0];
  const Clock::time_point start = Clock::now();
  if (start - own.reviewed_.time >= kReviewPeriod) own.trade_for_a_freer_core(job);
  const int cpu = sched_getcpu();
  float paces = 0;
  own.range_.store(share(0), std::memory_order_release);
  for (uint64_t thread = 1; thread < threads; ++thread) {
    WorkQueue& queue = *job.queues[thread];
    queue.job_ = &job;
    queue.thread_ = static_cast<int>(thread);
    queue.leaders_cpu_.store(cpu, std::memory_order_relaxed);
    queue.range_.store(share(thread));
    queue.wake();
    paces += queue.pace_;
  }
  const uint32_t taken = work(job, 0);
  if (const uint32_t left = slices - taken; left > 0) {
    const Clock::time_point idle = Clock::now();
    own.wait_for_helpers(job, left);
    const Clock::time_point end = Clock::now();
    // A helper's slice may be shorter, by its pace. Waiting under a more urgent run says nothing.
    const float pace = std::min(paces / static_cast<float>(threads - 1) / own.pace_, 1.0F);
    const auto saved =
        (idle - start) * (pace * static_cast<float>(left) / static_cast<float>(taken));
    if (taken > 0 && own.may_spin_.load(std::memory_order_relaxed))
      own.ledger_.add(std::chrono::duration_cast<Clock::duration>(saved) - (end - idle), end);
  }
  if (job.error) std::rethrow_exception(job.error);
}

void WorkQueue::wait_for_helpers(const Job& job, uint32_t slices) {
  // Longer than moving a thread takes, and than most interrupts.
  constexpr std::chrono::microseconds kPatience{150};
  constexpr auto kForever = std::chrono::microseconds::max();
  const auto is_done = [&] { return job.done.load() == slices; };
  bool has_guest = false;
  for (int round = 0;
       !spin_until(is_done, kPatience, has_guest ? std::chrono::microseconds{} : kForever);
       ++round) {
    if (!may_spin_.load(std::memory_order_relaxed) || ends_spin_.load(std::memory_order_relaxed)) {
      sleep_until(is_done);
      continue;
    }
    for (WorkQueue* const helper : job.queues.subspan(1)) {
      if (!helper->is_helping_.load(std::memory_order_relaxed)) continue;
      const std::chrono::nanoseconds time = helper->mover_.cpu_time();
      if (std::exchange(helper->cpu_time_seen_, time) != time || round == 0) continue;
      has_guest |= helper->mover_.move_to(sched_getcpu());
    }
    // One that stopped before it could say that it helps may be waiting for this core.
    if (round * kPatience > kYieldAfter) std::this_thread::yield();
  }
}

bool WorkQueue::has_slices() const {
  const uint64_t range = range_.load();
  return next_of(range) != end_of(range);
}

std::optional<uint32_t> WorkQueue::claim(End end) {
  uint64_t range = range_.load(std::memory_order_relaxed);
  while (next_of(range) != end_of(range)) {
    const uint64_t rest = end == End::kFront ? range + pack_range(1, 0) : range - pack_range(0, 1);
    if (range_.compare_exchange_weak(range, rest, std::memory_order_acquire,
                                     std::memory_order_relaxed)) {
      return end == End::kFront ? next_of(range) : end_of(rest);
    }
  }
  return std::nullopt;
}

uint32_t WorkQueue::work(Job& job, int thread) {
  const std::span<WorkQueue* const> queues = job.queues;
  uint32_t count = 0;
  size_t victim = thread;
  for (size_t visited = 0; visited < queues.size(); ++visited) {
    const End end = visited == 0 ? End::kFront : End::kBack;
    for (; const std::optional<uint32_t> slice = queues[victim]->claim(end); ++count) {
      run_slice(job, *slice, thread);
    }
    if (++victim == queues.size()) victim = 0;
  }
  return count;
}

/// The system sees nothing wrong with two threads on one core if the others are as busy.
void WorkQueue::leave_leaders_cpu(int former_cpu) {
  const int cpu = leaders_cpu_.load(std::memory_order_relaxed);
  if (sched_getcpu() != cpu || !may_spin_.load(std::memory_order_relaxed)) return;
  former_cpu == cpu ? mover_.move_off(cpu) : mover_.move_to(former_cpu);
}

void WorkQueue::trade_for_a_freer_core(const Job& job) {
  const ThreadUsage earlier = std::exchange(reviewed_, ThreadUsage::now());
  bool wants_another = reviewed_.was_kept_waiting(earlier);
  for (WorkQueue* const helper : job.queues.subspan(1)) {
    const std::chrono::nanoseconds time = helper->mover_.cpu_time();
    const std::chrono::nanoseconds had = time - std::exchange(helper->cpu_time_reviewed_, time);
    if (!wants_another || 2 * had < 3 * (reviewed_.cpu_time - earlier.cpu_time)) continue;
    const int theirs = helper->cpu_.load(std::memory_order_relaxed);
    // A helper that is held to another class of core cannot take this one.
    if (!helper->mover_.move_to(sched_getcpu())) continue;
    wants_another = false;
    ThreadMover self;
    self.attach(pthread_self());
    self.move_to(theirs);
  }
}

void WorkQueue::serve() {
  leave_leaders_cpu(sched_getcpu());
  const int cpu = sched_getcpu();
  const std::optional<uint32_t> first = claim(End::kFront);
  if (!first) return;
  cpu_.store(cpu, std::memory_order_relaxed);
  is_helping_.store(true, std::memory_order_relaxed);
  Job& job = *job_;
  run_slice(job, *first, thread_);
  const uint32_t count = 1 + work(job, thread_);
  WorkQueue& leader = *job.queues[0];
  RunGate::leave();
  is_helping_.store(false, std::memory_order_relaxed);
  job.done.fetch_add(count);
  leader.wake();
  leave_leaders_cpu(cpu);
}

void WorkQueue::serve_until(FunctionRef<bool()> ready) {
  const auto stirred = [&] { return has_slices() || ready(); };
  while (!ready()) {
    if (!spin_until(stirred, spin_.load(std::memory_order_relaxed), kYieldAfter))
      sleep_until(stirred);
    serve();
  }
}

void WorkQueue::sleep_until(FunctionRef<bool()> ready) {
  std::unique_lock lock(mutex_);
  asleep_.store(true);
  // One wake-up ends the sleep even if the work has been stolen meanwhile: more is likely to come.
  if (!ready()) awake_.wait(lock, [&] { return !asleep_.load(); });
  asleep_.store(false);
  ends_spin_.store(false, std::memory_order_relaxed);
}

void WorkQueue::wake() {
  if (!asleep_.load()) return;
  {
    const std::lock_guard lock(mutex_);
    asleep_.store(false);
  }
  awake_.notify_one();
}

}  // namespace triga
