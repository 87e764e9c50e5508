#pragma once

#include <atomic>
#include <exception>
#include <vector>

#include "exec/frame.h"

namespace triga::exec {

/// The dataflow and parallel executors. A step starts when its last predecessor has ended.
///
/// Each processor has a driver thread, which takes that processor's steps in order. Under the
/// parallel executor each core does likewise with the steps that it leads; under the dataflow
/// executor, and under the parallel one when other sessions hold some of the cores, a free core
/// takes the ready step of the highest rank, and recruits idle cores to help.
class ConcurrentExecutor {
 public:
  explicit ConcurrentExecutor(Frame& frame);

  /// False, with nothing run, if the system refuses the driver threads. The first exception from
  /// any step stops the others at their next step, and is rethrown.
  bool try_run(const Phase& phase, Run& run);

 private:
  /// What a core has for the step that it leads.
  struct Party {
    std::vector<int> cores;
    std::vector<WorkQueue*> queues;
    /// The steps on the host that its last step made ready.
    std::vector<int> released;
  };

  /// Held for tens of nanoseconds, where putting a contender to sleep would cost microseconds.
  class SpinLock {
   public:
    void lock();
    void unlock() { held_.store(false, std::memory_order_release); }

   private:
    std::atomic<bool> held_{false};
  };

  void reset();
  template <typename Body>
  void guarded(const Body& body);
  void follow_lane(const std::vector<int>& lane, ThreadLease& lease, int thread);
  void take_ready_steps(int core);
  /// The next step for an idle `core`, with its party recruited; -1 if there is none.
  int recruit_for_next_step(int core);
  void run_step(int step, int core);
  /// Runs `step`, and then each lone successor that suits the same party while no other step waits:
  /// that takes no lock, and keeps a chain on the cores that hold its data. Returns how many
  /// followed.
  int run_stretch(int step, int core);
  template <typename Release>
  void release_successors(int step, const Release& release_on_host);
  void push_ready(int step);
  void wake_cores();

  Frame& frame_;
  const Program& program_;
  /// The steps that each core leads, and that each processor runs.
  std::vector<std::vector<int>> core_lanes_;
  std::vector<std::vector<int>> processor_lanes_;
  std::vector<Party> parties_;
  /// By step: how many predecessors have yet to end.
  std::vector<std::atomic<int>> waiting_for_;

  // For the phase in progress.
  Phase phase_;
  Run* run_ = nullptr;
  ThreadLease* drivers_ = nullptr;
  int cores_ = 0;
  bool follows_plan_ = false;
  std::atomic<bool> failed_{false};
  std::exception_ptr error_;

  // For cores that do not follow the plan.
  alignas(kAlignment) SpinLock mutex_;
  /// A heap by rank.
  std::vector<int> ready_;
  std::atomic<bool> has_ready_{false};
  std::vector<bool> idle_;
  int unstarted_ = 0;
  /// Counts the changes to the above, so that an idle core can wait for the next.
  std::atomic<unsigned> changes_{0};
};

}  // namespace triga::exec
