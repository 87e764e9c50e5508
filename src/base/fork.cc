#include "base/fork.h"

#include <pthread.h>

#include <atomic>

namespace triga {
namespace {

/// Read-locked by each thread that holds a ForkSafeMutex, and write-locked during a fork. One gate
/// for all, since taking each mutex in turn would need an order among them. Readers go first, by
/// glibc's default, so a holder may wait for workers that take another such mutex.
pthread_rwlock_t fork_gate = PTHREAD_RWLOCK_INITIALIZER;
thread_local int mutexes_held = 0;
std::atomic<int> forks_so_far{0};

// A thread that forks while it holds a mutex is a driver that starts its compiler. It cannot wait
// for itself, and its child will not come back here.
void close_gate() {
  if (mutexes_held == 0) pthread_rwlock_wrlock(&fork_gate);
}

void open_gate_in_parent() {
  if (mutexes_held == 0) pthread_rwlock_unlock(&fork_gate);
}

void open_gate_in_child() {
  ++forks_so_far;
  if (mutexes_held > 0) return;
  pthread_rwlock_unlock(&fork_gate);
  // The lock remembers its owner's id, which has changed, and waiting threads, which are gone.
  pthread_rwlock_init(&fork_gate, nullptr);
}

[[maybe_unused]] const int kForkHandlers =
    pthread_atfork(close_gate, open_gate_in_parent, open_gate_in_child);

}  // namespace

void ForkSafeMutex::lock() {
  if (mutexes_held++ == 0) pthread_rwlock_rdlock(&fork_gate);
  mutex_.lock();
}

void ForkSafeMutex::unlock() {
  mutex_.unlock();
  if (--mutexes_held == 0) pthread_rwlock_unlock(&fork_gate);
}

int fork_generation() { return forks_so_far.load(std::memory_order_relaxed); }

}  // namespace triga
