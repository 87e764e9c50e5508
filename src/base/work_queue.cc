#include "base/work_queue.h"

#include <thread>

#include "base/run_gate.h"

namespace triga {
namespace {

constexpr uint64_t pack_range(uint64_t next, uint64_t end) { return end << 32 | next; }
constexpr uint32_t next_of(uint64_t range) { return static_cast<uint32_t>(range); }
constexpr uint32_t end_of(uint64_t range) { return static_cast<uint32_t>(range >> 32); }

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

/// Past the first moments it offers its core between polls, since the thread that it waits for may
/// need just that core.
template <typename Ready>
bool WorkQueue::spin_until(const Ready& ready, std::chrono::microseconds limit) const {
  using Clock = std::chrono::steady_clock;
  constexpr int kPollsPerClockReading = 64;
  constexpr std::chrono::microseconds kYieldAfter{30};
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
    if (waited >= kYieldAfter) std::this_thread::yield();
  }
}

void WorkQueue::lead(Job& job, uint32_t slices) {
  const uint64_t threads = job.queues.size();
  const auto share = [&](uint64_t thread) {
    return pack_range(slices * thread / threads, slices * (thread + 1) / threads);
  };
  job.queues[0]->range_.store(share(0), std::memory_order_release);
  for (uint64_t thread = 1; thread < threads; ++thread) {
    WorkQueue& queue = *job.queues[thread];
    queue.job_ = &job;
    queue.thread_ = static_cast<int>(thread);
    queue.range_.store(share(thread));
    queue.wake();
  }
  const uint32_t left = slices - work(job, 0);
  const auto is_done = [&] { return job.done.load() == left; };
  WorkQueue& own = *job.queues[0];
  while (!own.spin_until(is_done, std::chrono::microseconds::max())) own.sleep_until(is_done);
  if (job.error) std::rethrow_exception(job.error);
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

void WorkQueue::serve() {
  const std::optional<uint32_t> first = claim(End::kFront);
  if (!first) return;
  Job& job = *job_;
  run_slice(job, *first, thread_);
  const uint32_t count = 1 + work(job, thread_);
  WorkQueue& leader = *job.queues[0];
  RunGate::leave();
  job.done.fetch_add(count);
  leader.wake();
}

void WorkQueue::serve_until(FunctionRef<bool()> ready) {
  const auto stirred = [&] { return has_slices() || ready(); };
  while (!ready()) {
    if (!spin_until(stirred, spin_.load(std::memory_order_relaxed))) sleep_until(stirred);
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
