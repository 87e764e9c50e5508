#include "base/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <limits>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "base/seat.h"

namespace triga {
namespace {

/// How many forks lie between the first pool's process and this one.
int fork_generation() {
  static std::atomic<int> generation{0};
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

/// Leaves asynchronous signals to the application's own threads.
void block_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int wanted : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&signals, wanted);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

/// One call of Crew::each.
struct Errand {
  FunctionRef<void(int)> body;
  Seat* caller;
  std::atomic<int> unfinished;
};

class Worker : public Seat {
 public:
  explicit Worker(const std::vector<int>& cpus) : thread_([this, &cpus] { loop(cpus); }) {}

  ~Worker() {
    stopping_.store(true);
    wake();
    thread_.join();
  }

  void send(Errand& errand, int member) {
    errand_member_ = member;
    errand_.store(&errand);
    wake();
  }

  /// Guarded by the pool's mutex.
  bool lent = false;

 private:
  void loop(const std::vector<int>& cpus) {
    block_signals();
    pthread_setname_np(pthread_self(), "triga worker");
    const AffinityScope affinity(cpus);
    const DenormalScope denormals;
    while (true) {
      serve_until([&] { return errand_.load() != nullptr || stopping_.load(); });
      Errand* errand = errand_.exchange(nullptr);
      if (errand == nullptr) return;
      errand->body(errand_member_);
      Seat* caller = errand->caller;
      if (errand->unfinished.fetch_sub(1) == 1) caller->wake();
    }
  }

  alignas(kAlignment) std::atomic<Errand*> errand_{nullptr};
  int errand_member_ = 0;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

struct ThreadPool::State {
  /// A list that holds a caller's seat, with room for every worker's.
  std::vector<Seat*> take_roster(int pool_size) {
    if (spare_rosters.empty()) {
      spare_rosters.reserve(caller_seats.size() + 1);
      std::vector<Seat*> roster;
      roster.reserve(pool_size);
      roster.push_back(&caller_seats.emplace_back());
      return roster;
    }
    std::vector<Seat*> roster = std::move(spare_rosters.back());
    spare_rosters.pop_back();
    return roster;
  }

  /// False if the system refuses another thread, in which case crews make do with fewer.
  bool start_worker() noexcept {
    try {
      workers.push_back(std::make_unique<Worker>(cpus));
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  /// Where workers run. They do not inherit the affinity of whichever caller starts them.
  const std::vector<int> cpus;
  const int generation = fork_generation();
  std::mutex mutex;
  /// Callers and lent workers.
  int busy = 0;
  /// Owned here, because a worker may still wake a caller whose crew has just ended.
  std::deque<Seat> caller_seats;
  std::vector<std::vector<Seat*>> spare_rosters;
  std::vector<std::unique_ptr<Worker>> workers;
};

ThreadPool::ThreadPool(int threads, std::vector<int> cpus)
    : size_(std::max(threads, 1)),
      cpus_(std::move(cpus)),
      state_(new State{.cpus = cpus_.empty() ? allowed_cpus() : cpus_}) {}

ThreadPool::~ThreadPool() {
  const State* state = state_.load();
  if (state->generation == fork_generation()) delete state;
}

ThreadPool& ThreadPool::shared() {
  // Never destroyed: sessions in static objects and detached threads may outlive main.
  static ThreadPool& pool = *new ThreadPool(usable_cpu_count());
  return pool;
}

ThreadPool::State& ThreadPool::state() {
  State* state = state_.load();
  if (state->generation == fork_generation()) return *state;
  // The parent's state is abandoned, not destroyed: its threads are gone, and may have held locks.
  std::unique_ptr<State> fresh(new State{.cpus = cpus_.empty() ? allowed_cpus() : cpus_});
  return state_.compare_exchange_strong(state, fresh.get()) ? *fresh.release() : *state;
}

void Squad::distribute(size_t slices, const void* body, Call call) {
  constexpr size_t kMostPerJob = std::numeric_limits<uint32_t>::max();
  for (size_t first = 0; first < slices; first += kMostPerJob) {
    const size_t count = std::min(slices - first, kMostPerJob);
    Seat::Job job{body, call, seats_.first(std::min(seats_.size(), count)), first};
    Seat::lead(job, count);
  }
}

float* Squad::pace_of(int member) { return seats_[member]->pace(); }

Crew::Crew(ThreadPool& pool, int threads, std::chrono::microseconds spin)
    : affinity_(pool.cpus()), pool_(pool.state()) {
  const std::lock_guard lock(pool_.mutex);
  seats_ = pool_.take_roster(pool.size());
  const int wanted = std::min(threads, pool.size() - pool_.busy);
  // Lowest first, so that the same threads meet the same data from run to run.
  for (size_t index = 0; size() < wanted; ++index) {
    if (index == pool_.workers.size() && !pool_.start_worker()) break;
    Worker& worker = *pool_.workers[index];
    if (!std::exchange(worker.lent, true)) seats_.push_back(&worker);
  }
  pool_.busy += size();
  for (Seat* seat : seats_) seat->set_spin(spin);
}

Crew::~Crew() {
  const std::lock_guard lock(pool_.mutex);
  pool_.busy -= size();
  for (int member = 1; member < size(); ++member)
    static_cast<Worker*>(seats_[member])->lent = false;
  seats_.resize(1);
  pool_.spare_rosters.push_back(std::move(seats_));
}

Squad Crew::squad(int first, int count) const {
  return Squad(std::span(seats_).subspan(first, std::clamp(count, 1, size() - first)));
}

void Crew::each(FunctionRef<void(int)> body) {
  Errand errand{body, seats_[0], size() - 1};
  for (int member = 1; member < size(); ++member) {
    static_cast<Worker*>(seats_[member])->send(errand, member);
  }
  body(0);
  wait_until(0, [&] { return errand.unfinished.load() == 0; });
}

void Crew::wait_until(int member, FunctionRef<bool()> ready) { seats_[member]->serve_until(ready); }

void Crew::wake(int member) { seats_[member]->wake(); }

}  // namespace triga
