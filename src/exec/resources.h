#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "base/thread_pool.h"
#include "exec/program.h"
#include "exec/value.h"

namespace triga::exec {

/// What all the programs of one session share. Their backends must outlive it.
class Resources {
 public:
  explicit Resources(uint64_t memory_limit) : budget_(memory_limit) {}

  MemoryBudget& budget() { return budget_; }
  backend::Stream& stream(backend::Device& device);
  /// Threads that feed `processors` processors while the cores compute. They sleep most of the
  /// time, so they do not count against the session's threads.
  ThreadPool& drivers(int processors);

 private:
  MemoryBudget budget_;
  std::map<backend::Device*, std::unique_ptr<backend::Stream>> streams_;
  std::unique_ptr<ThreadPool> drivers_;
};

/// The arenas of programs that never run at once: those of one graph for different shapes, and
/// those of different entry points. Each is as large as the largest need since `release`.
class Workspace {
 public:
  explicit Workspace(MemoryBudget& budget) : budget_(budget), host_(budget) {}

  /// The base address of one of `program`'s arenas or shared buffers.
  void* base_of(const Program& program, const Region& region);
  /// Gives back all arenas. Each run asks for its bases anew.
  void release();

 private:
  struct DeviceArena {
    std::shared_ptr<void> handle;
    size_t bytes = 0;
  };

  struct SharedPages {
    explicit SharedPages(MemoryBudget& budget) : storage(budget) {}

    Storage storage;
    void* pages = nullptr;
    DeviceArena mirror;
  };
  using Key = std::pair<backend::Device*, int>;

  const SharedPages& shared(Key key, size_t bytes);

  MemoryBudget& budget_;
  Storage host_;
  std::map<Key, DeviceArena> devices_;
  std::map<Key, SharedPages> shared_;
};

}  // namespace triga::exec
