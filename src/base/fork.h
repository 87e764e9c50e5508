#pragma once

#include <mutex>

namespace triga {

/// A mutex for what a forked child goes on using, such as a model's caches. fork() waits until no
/// other thread holds one, so the child finds it free and what it guards whole. Whoever holds it
/// must not wait for a thread that may fork, nor for Python's interpreter lock.
class ForkSafeMutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

/// How many forks lie between the process that loaded the library and this one.
int fork_generation();

}  // namespace triga
