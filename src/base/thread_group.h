#pragma once

#include <cstddef>

#include "base/function_ref.h"

namespace triga {

/// The threads that work on one kernel: the caller, and workers reserved from the pool. The base
/// class is a group of one.
class ThreadGroup {
 public:
  virtual ~ThreadGroup() = default;

  int size() const { return size_; }

  /// Calls `body(slice, thread)` once for every slice in [0, slices), and returns when all are
  /// done. `thread` is below size() and indexes per-thread scratch. Each thread starts on its own
  /// contiguous share, so that it meets the data that it wrote in the previous kernel, and then
  /// takes what the others have left: results must not depend on who ran a slice. An exception
  /// from `body` is rethrown here. Calls do not nest.
  template <typename Body>
  void run(size_t slices, const Body& body) {
    if (size_ == 1 || slices <= 1 || works_alone()) {
      for (size_t slice = 0; slice < slices; ++slice) {
        if (slice > 0) checkpoint();
        body(slice, 0);
      }
      return;
    }
    distribute(slices, &body, [](const void* erased, size_t slice, int thread) {
      (*static_cast<const Body*>(erased))(slice, thread);
    });
  }

  /// Sleeps while a more urgent run needs this thread's core, and throws if the run is cancelled or
  /// late. There is one between slices; a slice that can take over half a millisecond calls it too,
  /// with no lock held. It costs a few nanoseconds.
  virtual void checkpoint() {}

  /// Has the idle workers sleep at once, so that a library's own threads find their cores free.
  virtual void rest() {}

  /// Cuts [0, units) into one stretch for each thread, and calls `body(begin, end, thread)` on each
  /// as `run` does. It is for work that has a cost for each cut, and so cannot be stolen in small
  /// pieces. Cores differ, by design or because they are shared, so if the work is long by
  /// `estimate_us` its stretches are timed, and later calls give a slow thread a shorter one.
  void divide(int units, double estimate_us,
              FunctionRef<void(int begin, int end, int thread)> body);

 protected:
  using Call = void (*)(const void* body, size_t slice, int thread);

  virtual void distribute(size_t slices, const void* body, Call call) {
    for (size_t slice = 0; slice < slices; ++slice) call(body, slice, 0);
  }

  /// Where a thread's speed is kept from call to call. Null if threads count as equal.
  virtual float* pace_of(int /*thread*/) { return nullptr; }

  /// Whether the other threads have lately cost more than they saved.
  virtual bool works_alone() { return false; }

  int size_ = 1;
};

}  // namespace triga
