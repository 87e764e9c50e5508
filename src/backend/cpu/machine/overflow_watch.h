#pragma once

#include <atomic>
#include <cfenv>

namespace triga::cpu {

/// Notices a result that is too large for its type, on any thread. Float16 then needs no scaling
/// and no tests in its loops: the processor keeps a flag, and the rare kernel that raises it is run
/// again in float32.
class OverflowWatch {
 public:
  /// One that is not on only calls the work.
  explicit OverflowWatch(bool is_on) : is_on_(is_on) {}

  /// The thread's own flag is left as it was.
  template <typename Work>
  void during(const Work& work) {
    if (!is_on_) return work();
    std::fexcept_t before;
    std::fegetexceptflag(&before, FE_OVERFLOW);
    std::feclearexcept(FE_OVERFLOW);
    work();
    if (std::fetestexcept(FE_OVERFLOW) != 0) has_seen_.store(true, std::memory_order_relaxed);
    std::fesetexceptflag(&before, FE_OVERFLOW);
  }

  /// Once all the work has ended.
  bool has_seen() const { return has_seen_.load(std::memory_order_relaxed); }

 private:
  bool is_on_;
  std::atomic<bool> has_seen_ = false;
};

}  // namespace triga::cpu
