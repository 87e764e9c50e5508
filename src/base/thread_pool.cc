#include "base/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <functional>
#include <iterator>
#include <limits>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "base/core_classes.h"
#include "base/core_shares.h"
#include "base/fork.h"
#include "base/work_queue.h"

namespace triga {
namespace {

/// Leaves asynchronous signals to the application's own threads.
void block_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int wanted : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&signals, wanted);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

/// Of the lease that this thread works for. A lease taken within it, by a callback or to plan a
/// segment, is at least as urgent, or else it would wait for the cores of its own caller.
thread_local const Urgency* thread_urgency = nullptr;

Urgency urgency_on_this_thread(int priority, const StopConditions& stop) {
  Urgency own{priority};
  if (stop.deadline) own.deadline = *stop.deadline;
  return thread_urgency != nullptr && thread_urgency->outranks(own) ? *thread_urgency : own;
}

}  // namespace

/// One call of ThreadLease::each.
struct ThreadTask {
  FunctionRef<void(int)> body;
  WorkQueue* caller;
  const Urgency* urgency;
  std::atomic<int> unfinished;
};

class Worker : public WorkQueue {
 public:
  explicit Worker(const std::vector<int>& cpus) : thread_([this] { loop(); }) {
    mover().attach(thread_.native_handle());
    mover().set_affinity(cpus);
  }

  void stop() {
    stopping_.store(true);
    wake();
    thread_.join();
  }

  void send(ThreadTask& task, int thread) {
    task_thread_ = thread;
    task_.store(&task);
    wake();
  }

  /// Guarded by the mutex of the LeaseTable.
  bool lent = false;

 private:
  void loop() {
    block_signals();
    pthread_setname_np(pthread_self(), "triga worker");
    const DenormalScope denormals;
    while (true) {
      serve_until([&] { return task_.load() != nullptr || stopping_.load(); });
      ThreadTask* task = task_.exchange(nullptr);
      if (task == nullptr) return;
      thread_urgency = task->urgency;
      task->body(task_thread_);
      thread_urgency = nullptr;
      RunGate::leave();
      WorkQueue* caller = task->caller;
      if (task->unfinished.fetch_sub(1) == 1) caller->wake();
    }
  }

  alignas(kAlignment) std::atomic<ThreadTask*> task_{nullptr};
  int task_thread_ = 0;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

/// The part of a lease that other threads touch. The pool owns and reuses it, because a worker may
/// still wake a caller whose lease has just ended.
struct LeaseRecord : Claim {
  WorkQueue caller;
  /// The caller's, and then the workers'.
  std::vector<WorkQueue*> queues;
  std::chrono::microseconds spin{};
  RunGate gate;
  std::atomic<bool> should_resize{false};
  /// Whether it has more threads than more urgent leases leave it cores.
  bool is_limited = false;
};

/// All leases of the process.
class LeaseTable {
 public:
  /// A forked child has a new one.
  static LeaseTable& current() {
    static std::atomic<LeaseTable*> latest{new LeaseTable};
    LeaseTable* table = latest.load();
    if (table->generation == fork_generation()) return *table;
    auto fresh = std::make_unique<LeaseTable>();
    return latest.compare_exchange_strong(table, fresh.get()) ? *fresh.release() : *table;
  }

  /// Behind its equals, unless it is nested in one of them.
  void add(LeaseRecord& lease, bool is_nested) {
    const auto comes_later = [&](const Claim* other) {
      return is_nested ? !other->urgency.outranks(lease.urgency)
                       : lease.urgency.outranks(other->urgency);
    };
    claims_.insert(std::find_if(claims_.begin(), claims_.end(), comes_later), &lease);
  }

  void remove(LeaseRecord& lease) { std::erase(claims_, &lease); }

  /// Divides the cores anew, and tells each lease.
  void update() {
    divider_.divide(claims_);
    has_limited_ = false;
    for (Claim* const claim : claims_) {
      auto& lease = static_cast<LeaseRecord&>(*claim);
      lease.should_resize.store(lease.target != lease.held, std::memory_order_relaxed);
      const bool is_limited = lease.is_outranked && lease.share < lease.held;
      lease.gate.set_limits(is_limited ? lease.share : RunGate::kNoLimit, lease.waits_for_device);
      has_limited_ |= is_limited;
      if (std::exchange(lease.is_limited, is_limited) == is_limited) continue;
      for (WorkQueue* const queue : lease.queues) queue->set_may_spin(!is_limited);
    }
  }

  bool has_limited() const { return has_limited_; }

  const int generation = fork_generation();
  /// Guards the table, the claims and the pools' states.
  std::mutex mutex;

 private:
  /// In order of urgency.
  std::vector<Claim*> claims_;
  CoreDivider divider_;
  bool has_limited_ = false;
};

struct ThreadPool::State {
  State(int size, std::vector<int> allowed, bool competes)
      : cores{size, competes ? allowed : std::vector<int>()}, cpus(std::move(allowed)) {}
  /// All first, since one worker may still be waking another.
  ~State() {
    for (const std::unique_ptr<Worker>& worker : workers) worker->stop();
  }

  LeaseRecord& open(int threads, std::chrono::microseconds spin, Urgency urgency,
                    const StopConditions& stop) {
    const std::lock_guard lock(table.mutex);
    if (spare_records.empty()) {
      spare_records.reserve(records.size() + 1);
      spare_records.push_back(&records.emplace_back());
    }
    LeaseRecord& lease = *spare_records.back();
    lease.urgency = urgency;
    lease.cores = &cores;
    lease.wanted = std::clamp(threads, 1, cores.size);
    lease.held = 1;
    lease.devices.clear();
    lease.needs_cores = true;
    lease.queues.reserve(cores.size);
    lease.queues.assign(1, &lease.caller);
    lease.spin = spin;
    lease.caller.set_spin(spin);
    lease.gate.reset(stop);
    table.add(lease, thread_urgency != nullptr);
    spare_records.pop_back();
    table.update();
    resize(lease);
    return lease;
  }

  void close(LeaseRecord& lease) {
    const std::lock_guard lock(table.mutex);
    return_workers(lease, 1);
    table.remove(lease);
    table.update();
    spare_records.push_back(&lease);
  }

  /// Brings the lease to its target. The table's mutex is held.
  void resize(LeaseRecord& lease) {
    if (lease.held == lease.target) return;
    return_workers(lease, lease.target);
    // Lowest first, so that the same threads meet the same data from run to run.
    for (size_t index = 0; lease.queues.size() < lease.target; ++index) {
      if (index == workers.size() && !start_worker()) {
        lease.wanted = static_cast<int>(lease.queues.size());
        break;
      }
      Worker& worker = *workers[index];
      if (std::exchange(worker.lent, true)) continue;
      worker.set_spin(lease.spin);
      worker.set_may_spin(!lease.is_limited);
      lease.queues.push_back(&worker);
    }
    lease.held = static_cast<int>(lease.queues.size());
    table.update();
  }

  void return_workers(LeaseRecord& lease, int kept_threads) {
    for (; lease.queues.size() > kept_threads; lease.queues.pop_back()) {
      auto& worker = static_cast<Worker&>(*lease.queues.back());
      worker.lent = false;
      if (table.has_limited()) worker.set_may_spin(false);
    }
  }

  /// False if the system refuses another thread, in which case leases make do with fewer.
  bool start_worker() noexcept {
    try {
      workers.reserve(workers.size() + 1);
      if (classes.empty()) classes = core_classes(cpus);
      workers.push_back(std::make_unique<Worker>(cpus_of_worker(workers.size())));
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  /// The caller is thread 0, and the system moves a busy thread to a big core that is free.
  const std::vector<int>& cpus_of_worker(size_t index) const {
    return class_of_thread(classes, static_cast<int>(index) + 1).cpus;
  }

  LeaseTable& table = LeaseTable::current();
  CoreSet cores;
  /// Where workers run. They do not inherit the affinity of whichever caller starts them.
  std::vector<int> cpus;
  /// Of `cpus`, once there is a worker.
  std::vector<CoreClass> classes;
  std::deque<LeaseRecord> records;
  std::vector<LeaseRecord*> spare_records;
  std::vector<std::unique_ptr<Worker>> workers;
};

ThreadPool::ThreadPool(int threads, std::vector<int> cpus)
    : size_(std::max(threads, 1)),
      cpus_(std::move(cpus)),
      has_cpus_(!cpus_.empty()),
      state_(make_state()) {}

ThreadPool::State* ThreadPool::make_state() const {
  return new State(size(), cpus_.empty() ? process_cpus() : cpus_, has_cpus_);
}

ThreadPool::~ThreadPool() {
  const State* state = state_.load();
  if (state->table.generation == fork_generation()) delete state;
}

ThreadPool& ThreadPool::shared() {
  // Never destroyed: sessions in static objects and detached threads may outlive main.
  static ThreadPool& pool = []() -> ThreadPool& {
    ThreadPool& made = *new ThreadPool(usable_cpu_count());
    made.has_cpus_ = true;
    made.state().cores.cpus = made.state().cpus;
    return made;
  }();
  return pool;
}

void ThreadPool::widen(const std::vector<int>& cpus) {
  State& own = state();
  const std::lock_guard lock(own.table.mutex);
  std::vector<int> all;
  std::set_union(own.cpus.begin(), own.cpus.end(), cpus.begin(), cpus.end(),
                 std::back_inserter(all));
  size_ = own.cores.size = std::max(size(), usable_cpu_count(all));
  if (all == own.cpus) return;
  if (has_cpus_) own.cores.cpus = all;
  own.cpus = std::move(all);
  own.classes = core_classes(own.cpus);
  for (size_t i = 0; i < own.workers.size(); ++i)
    own.workers[i]->mover().set_affinity(own.cpus_of_worker(i));
}

ThreadPool::State& ThreadPool::state() {
  State* state = state_.load();
  if (state->table.generation == fork_generation()) return *state;
  // The parent's state is abandoned, not destroyed: its threads are gone, and may have held locks.
  std::unique_ptr<State> fresh(make_state());
  return state_.compare_exchange_strong(state, fresh.get()) ? *fresh.release() : *state;
}

void LeasedGroup::distribute(size_t slices, const void* body, Call call) {
  constexpr size_t kMostPerJob = std::numeric_limits<uint32_t>::max();
  for (size_t first = 0; first < slices; first += kMostPerJob) {
    const size_t count = std::min(slices - first, kMostPerJob);
    WorkQueue::Job job{body, call, queues_.first(std::min(queues_.size(), count)), first, gate_};
    WorkQueue::lead(job, count);
  }
}

void LeasedGroup::rest() {
  for (WorkQueue* const queue : queues_.subspan(1)) queue->end_spin();
}

bool LeasedGroup::works_alone() { return queues_[0]->works_alone(); }

float* LeasedGroup::pace_of(int thread) { return queues_[thread]->pace(); }

ThreadLease::ThreadLease(ThreadPool& pool, int threads, std::chrono::microseconds spin,
                         int priority, const StopConditions& stop)
    : affinity_(pool.cpus()),
      pool_(pool.state()),
      record_(pool_.open(threads, spin, urgency_on_this_thread(priority, stop), stop)),
      queues_(record_.queues),
      gate_(record_.gate),
      should_resize_(record_.should_resize),
      outer_(std::exchange(thread_urgency, &record_.urgency)) {}

ThreadLease::~ThreadLease() {
  thread_urgency = outer_;
  RunGate::leave();
  pool_.close(record_);
}

void ThreadLease::take_share(bool needs_cores) {
  const std::lock_guard lock(pool_.table.mutex);
  record_.needs_cores = needs_cores_ = needs_cores;
  pool_.table.update();
  pool_.resize(record_);
}

void ThreadLease::use_device(std::string_view name) {
  const size_t key = std::hash<std::string_view>()(name);
  {
    const std::lock_guard lock(pool_.table.mutex);
    std::vector<size_t>& devices = record_.devices;
    if (std::find(devices.begin(), devices.end(), key) == devices.end()) {
      devices.push_back(key);
      pool_.table.update();
    }
  }
  gate_.wait_for_devices();
}

LeasedGroup ThreadLease::group(int first, int count) const {
  return {std::span(queues_).subspan(first, std::clamp(count, 1, size() - first)), gate_};
}

void ThreadLease::each(FunctionRef<void(int)> body) {
  ThreadTask task{body, queues_[0], &record_.urgency, size() - 1};
  for (int thread = 1; thread < size(); ++thread) {
    static_cast<Worker*>(queues_[thread])->send(task, thread);
  }
  body(0);
  wait_until(0, [&] { return task.unfinished.load() == 0; });
}

void ThreadLease::wait_until(int thread, FunctionRef<bool()> ready) {
  queues_[thread]->serve_until(ready);
}

void ThreadLease::wake(int thread) { queues_[thread]->wake(); }

}  // namespace triga
