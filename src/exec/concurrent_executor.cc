#include "exec/concurrent_executor.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

namespace triga::exec {
namespace {

/// Drivers have no core of their own, so they give theirs up almost at once.
constexpr std::chrono::microseconds kDriverSpin{20};

auto by_rank(const Precedence& precedence) {
  return [&ranks = precedence.ranks](int a, int b) {
    return std::pair(ranks[a], b) < std::pair(ranks[b], a);
  };
}

}  // namespace

void ConcurrentExecutor::SpinLock::lock() {
  constexpr int kPollsBeforeYielding = 2000;
  for (int polls = 0; held_.exchange(true, std::memory_order_acquire);) {
    while (held_.load(std::memory_order_relaxed)) {
      if (++polls % kPollsBeforeYielding == 0) std::this_thread::yield();
    }
  }
}

ConcurrentExecutor::ConcurrentExecutor(Frame& frame)
    : frame_(frame),
      program_(frame.program()),
      core_lanes_(program_.threads),
      processor_lanes_(program_.processors.size()),
      parties_(program_.threads),
      waiting_for_(program_.steps.size()),
      idle_(program_.threads) {
  for (int index = 0; index < program_.steps.size(); ++index) {
    const Step& step = program_.steps[index];
    (step.processor == kHost ? core_lanes_[step.first_core] : processor_lanes_[step.processor])
        .push_back(index);
  }
  for (Party& party : parties_) {
    party.cores.reserve(program_.threads);
    party.queues.reserve(program_.threads);
    party.released.reserve(program_.steps.size());
  }
  ready_.reserve(program_.steps.size());
}

bool ConcurrentExecutor::try_run(const Phase& phase, Run& run) {
  const int processors = static_cast<int>(processor_lanes_.size());
  std::optional<ThreadLease> drivers;
  if (processors > 0) {
    drivers.emplace(frame_.resources().drivers(processors), processors + 1, kDriverSpin);
    if (drivers->size() <= processors) return false;
  }
  phase_ = phase;
  run_ = &run;
  drivers_ = drivers ? &*drivers : nullptr;
  reset();

  const auto work_core = [&](int core) {
    if (core >= cores_) return;
    guarded([&] {
      follows_plan_ ? follow_lane(core_lanes_[core], run.lease, core) : take_ready_steps(core);
    });
  };
  if (drivers) {
    drivers->each([&](int thread) {
      if (thread == 0) return run.lease.each(work_core);
      guarded([&] { follow_lane(processor_lanes_[thread - 1], *drivers, thread); });
    });
  } else {
    run.lease.each(work_core);
  }
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  return true;
}

void ConcurrentExecutor::reset() {
  cores_ = std::min(run_->lease.size(), program_.threads);
  follows_plan_ = program_.executor == Executor::kParallel && cores_ == program_.threads;
  failed_.store(false, std::memory_order_relaxed);
  ready_.clear();
  has_ready_.store(false, std::memory_order_relaxed);
  std::fill(idle_.begin(), idle_.end(), true);
  unstarted_ = 0;
  for (int step = phase_.first; step < phase_.last; ++step) {
    const int predecessors = program_.precedence.predecessor_counts[step];
    waiting_for_[step].store(predecessors, std::memory_order_relaxed);
    if (follows_plan_ || program_.steps[step].processor != kHost) continue;
    ++unstarted_;
    if (predecessors == 0) push_ready(step);
  }
}

template <typename Body>
void ConcurrentExecutor::guarded(const Body& body) {
  try {
    body();
  } catch (...) {
    if (!failed_.exchange(true)) error_ = std::current_exception();
    wake_cores();
    for (int lane = 0; lane < processor_lanes_.size(); ++lane) drivers_->wake(lane + 1);
  }
}

template <typename Release>
void ConcurrentExecutor::release_successors(int step, const Release& release_on_host) {
  for (const int next : program_.precedence.successors[step]) {
    if (waiting_for_[next].fetch_sub(1) != 1) continue;
    const int processor = program_.steps[next].processor;
    processor == kHost ? release_on_host(next) : drivers_->wake(processor + 1);
  }
}

void ConcurrentExecutor::follow_lane(const std::vector<int>& lane, ThreadLease& lease, int thread) {
  for (auto at = std::lower_bound(lane.begin(), lane.end(), phase_.first);
       at != lane.end() && *at < phase_.last; ++at) {
    const Step& step = program_.steps[*at];
    lease.wait_until(thread, [&] { return waiting_for_[*at].load() == 0 || failed_.load(); });
    if (failed_.load()) return;
    if (step.processor == kHost) {
      std::vector<int>& cores = parties_[thread].cores;
      cores.clear();
      for (int i = 0; i < step.threads; ++i) cores.push_back(thread + i);
      run_step(*at, thread);
    } else {
      ThreadGroup alone;
      frame_.run_step(*at, alone, {}, *run_);
    }
    release_successors(*at, [&](int next) {
      if (follows_plan_) return run_->lease.wake(program_.steps[next].first_core);
      const std::lock_guard lock(mutex_);
      push_ready(next);
      wake_cores();
    });
  }
}

void ConcurrentExecutor::take_ready_steps(int core) {
  std::unique_lock lock(mutex_);
  while (unstarted_ > 0 && !failed_.load()) {
    const int step = recruit_for_next_step(core);
    const unsigned seen = changes_.load();
    const bool others_have_news = step >= 0 && (unstarted_ == 0 || !ready_.empty());
    lock.unlock();
    if (step < 0) {
      run_->lease.wait_until(core, [&] { return changes_.load() != seen || failed_.load(); });
      lock.lock();
      continue;
    }
    if (others_have_news) wake_cores();
    const int followed = run_stretch(step, core);
    // This core looks for the next step itself, and passes on what it leaves.
    lock.lock();
    unstarted_ -= followed;
    for (const int next : parties_[core].released) push_ready(next);
    for (const int thread : parties_[core].cores) idle_[thread] = true;
    if (followed > 0 && unstarted_ == 0) wake_cores();
  }
}

int ConcurrentExecutor::run_stretch(int step, int core) {
  Party& party = parties_[core];
  for (int followed = 0;; ++followed) {
    run_step(step, core);
    party.released.clear();
    release_successors(step, [&](int next) { party.released.push_back(next); });
    if (party.released.size() != 1 || has_ready_.load(std::memory_order_relaxed) || failed_.load())
      return followed;
    step = party.released.front();
    if (std::min(program_.steps[step].threads, cores_) != party.cores.size()) return followed;
  }
}

int ConcurrentExecutor::recruit_for_next_step(int core) {
  if (ready_.empty() || !idle_[core]) return -1;
  std::pop_heap(ready_.begin(), ready_.end(), by_rank(program_.precedence));
  const int step = ready_.back();
  ready_.pop_back();
  has_ready_.store(!ready_.empty(), std::memory_order_relaxed);
  --unstarted_;
  std::vector<int>& party = parties_[core].cores;
  party.assign(1, core);
  idle_[core] = false;
  for (int other = 0; other < cores_ && party.size() < program_.steps[step].threads; ++other) {
    if (!idle_[other]) continue;
    idle_[other] = false;
    party.push_back(other);
  }
  return step;
}

void ConcurrentExecutor::run_step(int step, int core) {
  Party& party = parties_[core];
  party.queues.clear();
  for (const int thread : party.cores) party.queues.push_back(run_->lease.queue(thread));
  LeasedGroup threads(party.queues, run_->lease.gate());
  frame_.run_step(step, threads, party.cores, *run_);
}

void ConcurrentExecutor::push_ready(int step) {
  has_ready_.store(true, std::memory_order_relaxed);
  ready_.push_back(step);
  std::push_heap(ready_.begin(), ready_.end(), by_rank(program_.precedence));
}

void ConcurrentExecutor::wake_cores() {
  changes_.fetch_add(1);
  for (int core = 0; core < cores_; ++core) run_->lease.wake(core);
}

}  // namespace triga::exec
