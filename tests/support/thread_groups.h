#pragma once

#include <future>
#include <vector>

#include "base/thread_group.h"

// Thread groups that share work out as unlike the pool as the contract allows.
namespace triga::testing {

/// Starts n threads and gives each every n-th slice, so that neighbouring slices run at once.
class InterleavedGroup : public ThreadGroup {
 public:
  explicit InterleavedGroup(int size) { size_ = size; }

 private:
  void distribute(size_t slices, const void* body, Call call) override {
    const auto work = [=, this](int thread) {
      for (size_t slice = thread; slice < slices; slice += size_) call(body, slice, thread);
    };
    std::vector<std::future<void>> others;
    for (int thread = 1; thread < size_; ++thread) {
      others.push_back(std::async(std::launch::async, work, thread));
    }
    work(0);
    for (std::future<void>& other : others) other.get();
  }
};

/// Runs the slices from last to first on the caller's thread, under changing numbers. It shows,
/// repeatably, a slice that depends on an earlier one or on what was left in its scratch.
class BackwardGroup : public ThreadGroup {
 public:
  explicit BackwardGroup(int size) : paces_(size) { size_ = size; }

 private:
  void distribute(size_t slices, const void* body, Call call) override {
    for (size_t slice = slices; slice-- > 0;) call(body, slice, static_cast<int>(slice % size_));
  }
  /// Lopsided, whatever was timed.
  float* pace_of(int thread) override { return &(paces_[thread] = thread % 2 == 0 ? 1 : 2.5F); }

  std::vector<float> paces_;
};

}  // namespace triga::testing
