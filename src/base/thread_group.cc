#include "base/thread_group.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <span>

namespace triga {
namespace {

struct Stretch {
  float* pace;
  int begin;
  int end;
  /// 0 if another thread ran it.
  float us;
};

/// Gives each stretch at least one unit.
void cut(std::span<Stretch> stretches, int units) {
  float total = 0;
  for (const Stretch& stretch : stretches) total += *stretch.pace;
  float before = 0;
  int end = 0;
  int later = static_cast<int>(stretches.size());
  for (Stretch& stretch : stretches) {
    before += *stretch.pace;
    stretch.begin = end;
    const auto fair = static_cast<int>(std::lround(1.0 * units * before / total));
    end = --later == 0 ? units : std::clamp(fair, end + 1, units - later);
    stretch.end = end;
  }
}

/// Moves the paces towards the speeds just seen, and keeps their sum. An interruption says nothing
/// about the next stretch, so one sample counts for little, however long it is.
void learn(std::span<const Stretch> stretches) {
  constexpr float kMemoryUs = 400;
  constexpr float kLargestWeight = 0.3F;
  constexpr float kSlowest = 0.2F;
  const auto speed_of = [](const Stretch& stretch) {
    return static_cast<float>(stretch.end - stretch.begin) / stretch.us;
  };
  float speeds = 0;
  float paces = 0;
  float weight = kLargestWeight;
  for (const Stretch& stretch : stretches) {
    if (stretch.us <= 0) return;
    speeds += speed_of(stretch);
    paces += *stretch.pace;
    weight = std::min(weight, stretch.us / kMemoryUs);
  }
  for (const Stretch& stretch : stretches) {
    const float seen = speed_of(stretch) * paces / speeds;
    *stretch.pace = std::clamp(std::lerp(*stretch.pace, seen, weight), kSlowest, 1 / kSlowest);
  }
}

}  // namespace

void ThreadGroup::divide(int units, double estimate_us, FunctionRef<void(int, int, int)> body) {
  constexpr int kMostTimed = 32;
  constexpr double kLeastTimedUs = 20;
  const int count = std::min(works_alone() ? 1 : size_, units);
  if (count <= 1 || count > kMostTimed || pace_of(0) == nullptr) {
    const auto at = [&](size_t part) { return static_cast<int>(int64_t{units} * part / count); };
    return run(count, [&](size_t part, int thread) { body(at(part), at(part + 1), thread); });
  }
  Stretch storage[kMostTimed];
  const std::span<Stretch> stretches(storage, count);
  for (int thread = 0; thread < count; ++thread) stretches[thread].pace = pace_of(thread);
  cut(stretches, units);
  const bool is_timed = estimate_us >= kLeastTimedUs * count;
  run(count, [stretches, body, is_timed](size_t part, int thread) {
    using Clock = std::chrono::steady_clock;
    Stretch& stretch = stretches[part];
    if (!is_timed) return body(stretch.begin, stretch.end, thread);
    const Clock::time_point start = Clock::now();
    body(stretch.begin, stretch.end, thread);
    const std::chrono::duration<float, std::micro> time = Clock::now() - start;
    stretch.us = part == thread ? time.count() : 0;
  });
  if (is_timed) learn(stretches);
}

}  // namespace triga
