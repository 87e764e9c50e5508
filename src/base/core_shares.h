#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <vector>

// The rule by which runs share the cores. It knows no threads and reads no clock.
namespace triga {

struct Urgency {
  int priority = 0;
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();

  bool outranks(const Urgency& other) const {
    return priority != other.priority ? priority > other.priority : deadline < other.deadline;
  }
};

/// The cores of one thread pool.
struct CoreSet {
  int size = 1;
  /// Ascending. A set without them competes with no other.
  std::vector<int> cpus;
};

/// What one run asks for, and is given.
struct Claim {
  Urgency urgency;
  const CoreSet* cores = nullptr;
  int wanted = 1;
  /// The threads that it has now, its caller included.
  int held = 1;
  /// Keys of the devices that it has launched work on.
  std::vector<size_t> devices;
  /// False while it only feeds a device and waits for it. It then has no share, and no limit.
  bool needs_cores = true;

  /// The cores that are its due. 0 only if it is outranked or needs none.
  int share = 0;
  /// The threads that it should have from its next step on: its share, once equals have given back
  /// what they hold beyond theirs.
  int target = 0;
  /// Whether more urgent runs take some of its set's cores.
  bool is_outranked = false;
  /// Whether a more urgent run uses one of its devices.
  bool waits_for_device = false;
};

/// More urgent claims are served first, and equal ones evenly. Equals that nothing outranks get a
/// core each even if there are too few, and the system then shares those among them.
class CoreDivider {
 public:
  /// Sets the results of `claims`, which are in order of urgency.
  void divide(std::span<Claim* const> claims);

 private:
  struct Taken {
    const CoreSet* from;
    int count;
  };

  int free_cores(const CoreSet& cores) const;
  /// Among `equals_`.
  void divide_evenly(int free);
  void note_taken(const Claim& claim);

  // Kept between calls, so that a run allocates nothing.
  std::vector<Taken> taken_;
  std::vector<size_t> taken_devices_;
  std::vector<Claim*> equals_;
};

}  // namespace triga
