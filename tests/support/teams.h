#pragma once

#include <future>
#include <vector>

#include "base/team.h"

// Teams that share work out as unlike the pool as the contract allows.
namespace triga::testing {

/// Gives every member a thread and each n-th slice, so that neighbouring slices run at once.
class InterleavedTeam : public Team {
 public:
  explicit InterleavedTeam(int size) { size_ = size; }

 private:
  void distribute(size_t slices, const void* body, Call call) override {
    const auto work = [=, this](int member) {
      for (size_t slice = member; slice < slices; slice += size_) call(body, slice, member);
    };
    std::vector<std::future<void>> others;
    for (int member = 1; member < size_; ++member) {
      others.push_back(std::async(std::launch::async, work, member));
    }
    work(0);
    for (std::future<void>& other : others) other.get();
  }
};

/// Runs the slices from last to first on the caller's thread, under changing members. It shows,
/// repeatably, a slice that depends on an earlier one or on what was left in its scratch.
class BackwardTeam : public Team {
 public:
  explicit BackwardTeam(int size) : paces_(size) { size_ = size; }

 private:
  void distribute(size_t slices, const void* body, Call call) override {
    for (size_t slice = slices; slice-- > 0;) call(body, slice, static_cast<int>(slice % size_));
  }
  /// Lopsided, whatever was timed.
  float* pace_of(int member) override { return &(paces_[member] = member % 2 == 0 ? 1 : 2.5F); }

  std::vector<float> paces_;
};

}  // namespace triga::testing
