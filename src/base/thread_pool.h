#pragma once

#include <atomic>
#include <chrono>
#include <span>
#include <vector>

#include "base/cpus.h"
#include "base/function_ref.h"
#include "base/team.h"

namespace triga {

class Seat;

/// Long enough to bridge a kernel that runs on one thread, or the gap between two runs, where
/// waking a sleeper would cost tens of microseconds; short enough that an idle pool is soon quiet.
inline constexpr std::chrono::microseconds kDefaultSpin{1000};

/// Worker threads, lent out through a Crew. Each starts when it is first lent, and a forked child
/// starts its own.
class ThreadPool {
 public:
  /// A pool for `threads` threads, of which a crew's caller is one. With `cpus`, workers stay on
  /// those, and so does a caller for as long as its crew lives.
  explicit ThreadPool(int threads, std::vector<int> cpus = {});
  /// No crew may be left.
  ~ThreadPool();

  /// The process's pool, with a thread for each CPU that affinity and the cgroup quota allow.
  static ThreadPool& shared();

  int size() const { return size_; }
  const std::vector<int>& cpus() const { return cpus_; }

 private:
  friend class Crew;
  struct State;

  /// The workers of this process, as opposed to those of a parent.
  State& state();

  int size_;
  std::vector<int> cpus_;
  std::atomic<State*> state_;
};

/// Some members of a crew, as the team of one kernel. The first of them calls `run`.
class Squad final : public Team {
 public:
  /// `seats`, at least one, must outlive the squad.
  explicit Squad(std::span<Seat* const> seats) : seats_(seats) {
    size_ = static_cast<int>(seats.size());
  }

 private:
  void distribute(size_t slices, const void* body, Call call) override;
  float* pace_of(int member) override;

  std::span<Seat* const> seats_;
};

/// The calling thread, as member 0, and the workers that it borrows for as long as the crew lives.
/// All members flush denormals to zero meanwhile. Forming one allocates nothing once the pool has
/// lent as many workers before.
///
///     Crew crew(ThreadPool::shared(), 2);
///     crew.squad().run(slices, [&](size_t slice, int member) { ... });
class Crew {
 public:
  /// A crew of at most `threads`. A member with nothing to do spins for `spin`, and then sleeps.
  Crew(ThreadPool& pool, int threads, std::chrono::microseconds spin = kDefaultSpin);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew();

  /// The members at hand. It is below what was asked for where other crews keep the cores busy:
  /// a crew never waits for a worker.
  int size() const { return static_cast<int>(seats_.size()); }
  Seat* seat(int member) const { return seats_[member]; }

  /// Up to `count` members from `first` on. They must be idle, or within `wait_until`.
  Squad squad(int first, int count) const;
  Squad squad() const { return Squad(seats_); }

  /// Calls `body(member)` on every member at once, and returns when all have. It must not throw.
  void each(FunctionRef<void(int member)> body);

  /// Returns to `member` once `ready()` holds; meanwhile it serves the squads that include it.
  /// Whoever makes `ready` true does so with a sequentially consistent write, and then calls
  /// `wake`.
  void wait_until(int member, FunctionRef<bool()> ready);
  void wake(int member);

 private:
  AffinityScope affinity_;
  DenormalScope denormals_;
  ThreadPool::State& pool_;
  std::vector<Seat*> seats_;
};

}  // namespace triga
