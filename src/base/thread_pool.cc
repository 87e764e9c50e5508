#include "base/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <iterator>
#include <limits>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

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

}  // namespace

/// One call of ThreadLease::each.
struct ThreadTask {
  FunctionRef<void(int)> body;
  WorkQueue* caller;
  std::atomic<int> unfinished;
};

class Worker : public WorkQueue {
 public:
  explicit Worker(const std::vector<int>& cpus) : thread_([this] { loop(); }) { move_to(cpus); }

  ~Worker() {
    stopping_.store(true);
    wake();
    thread_.join();
  }

  void move_to(const std::vector<int>& cpus) { set_affinity(thread_, cpus); }

  void send(ThreadTask& task, int thread) {
    task_thread_ = thread;
    task_.store(&task);
    wake();
  }

  /// Guarded by the pool's mutex.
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
      task->body(task_thread_);
      WorkQueue* caller = task->caller;
      if (task->unfinished.fetch_sub(1) == 1) caller->wake();
    }
  }

  alignas(kAlignment) std::atomic<ThreadTask*> task_{nullptr};
  int task_thread_ = 0;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

struct ThreadPool::State {
  /// A list that holds a caller's queue, with room for every worker's.
  std::vector<WorkQueue*> take_queue_list(int pool_size) {
    if (spare_lists.empty()) {
      spare_lists.reserve(caller_queues.size() + 1);
      std::vector<WorkQueue*> queues;
      queues.reserve(pool_size);
      queues.push_back(&caller_queues.emplace_back());
      return queues;
    }
    std::vector<WorkQueue*> queues = std::move(spare_lists.back());
    spare_lists.pop_back();
    return queues;
  }

  /// False if the system refuses another thread, in which case leases make do with fewer.
  bool start_worker() noexcept {
    try {
      workers.push_back(std::make_unique<Worker>(cpus));
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  /// Where workers run. They do not inherit the affinity of whichever caller starts them.
  std::vector<int> cpus;
  const int generation = fork_generation();
  std::mutex mutex;
  /// Callers and lent workers.
  int busy = 0;
  /// Owned here, because a worker may still wake a caller whose lease has just ended.
  std::deque<WorkQueue> caller_queues;
  std::vector<std::vector<WorkQueue*>> spare_lists;
  std::vector<std::unique_ptr<Worker>> workers;
};

ThreadPool::ThreadPool(int threads, std::vector<int> cpus)
    : size_(std::max(threads, 1)),
      cpus_(std::move(cpus)),
      state_(new State{.cpus = cpus_.empty() ? process_cpus() : cpus_}) {}

ThreadPool::~ThreadPool() {
  const State* state = state_.load();
  if (state->generation == fork_generation()) delete state;
}

ThreadPool& ThreadPool::shared() {
  // Never destroyed: sessions in static objects and detached threads may outlive main.
  static ThreadPool& pool = *new ThreadPool(usable_cpu_count());
  return pool;
}

void ThreadPool::widen(const std::vector<int>& cpus) {
  State& own = state();
  const std::lock_guard lock(own.mutex);
  std::vector<int> all;
  std::set_union(own.cpus.begin(), own.cpus.end(), cpus.begin(), cpus.end(),
                 std::back_inserter(all));
  size_ = std::max(size(), usable_cpu_count(all));
  if (all == own.cpus) return;
  own.cpus = std::move(all);
  for (const std::unique_ptr<Worker>& worker : own.workers) worker->move_to(own.cpus);
}

ThreadPool::State& ThreadPool::state() {
  State* state = state_.load();
  if (state->generation == fork_generation()) return *state;
  // The parent's state is abandoned, not destroyed: its threads are gone, and may have held locks.
  std::unique_ptr<State> fresh(new State{.cpus = cpus_.empty() ? process_cpus() : cpus_});
  return state_.compare_exchange_strong(state, fresh.get()) ? *fresh.release() : *state;
}

void LeasedGroup::distribute(size_t slices, const void* body, Call call) {
  constexpr size_t kMostPerJob = std::numeric_limits<uint32_t>::max();
  for (size_t first = 0; first < slices; first += kMostPerJob) {
    const size_t count = std::min(slices - first, kMostPerJob);
    WorkQueue::Job job{body, call, queues_.first(std::min(queues_.size(), count)), first};
    WorkQueue::lead(job, count);
  }
}

float* LeasedGroup::pace_of(int thread) { return queues_[thread]->pace(); }

ThreadLease::ThreadLease(ThreadPool& pool, int threads, std::chrono::microseconds spin)
    : affinity_(pool.cpus()), pool_(pool.state()) {
  const std::lock_guard lock(pool_.mutex);
  queues_ = pool_.take_queue_list(pool.size());
  const int wanted = std::min(threads, pool.size() - pool_.busy);
  // Lowest first, so that the same threads meet the same data from run to run.
  for (size_t index = 0; size() < wanted; ++index) {
    if (index == pool_.workers.size() && !pool_.start_worker()) break;
    Worker& worker = *pool_.workers[index];
    if (!std::exchange(worker.lent, true)) queues_.push_back(&worker);
  }
  pool_.busy += size();
  for (WorkQueue* queue : queues_) queue->set_spin(spin);
}

ThreadLease::~ThreadLease() {
  const std::lock_guard lock(pool_.mutex);
  pool_.busy -= size();
  for (int thread = 1; thread < size(); ++thread)
    static_cast<Worker*>(queues_[thread])->lent = false;
  queues_.resize(1);
  pool_.spare_lists.push_back(std::move(queues_));
}

LeasedGroup ThreadLease::group(int first, int count) const {
  return LeasedGroup(std::span(queues_).subspan(first, std::clamp(count, 1, size() - first)));
}

void ThreadLease::each(FunctionRef<void(int)> body) {
  ThreadTask task{body, queues_[0], size() - 1};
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
