#include "backend/gpu/recipe.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/bytes.h"
#include "base/error.h"
#include "base/math.h"

namespace triga::gpu {
namespace {

/// A compute unit hides latency behind about this many work items for each of its lanes.
constexpr int kItemsPerLane = 8;

/// A launch lasts as long as the busiest compute unit's instructions, its waits for memory, or the
/// memory traffic. The constants are rough, and only have to rank a layer's variants until tuning
/// measures them.
double launch_us(const Dispatch& dispatch, const DeviceInfo& device) {
  constexpr double kRoundTripCycles = 450;
  constexpr double kBytesPerLaneCycle = 0.1;
  const Effort& effort = dispatch.effort;
  const double items =
      1.0 * ceil_div(dispatch.groups, device.compute_units) * dispatch.program.group;
  const double issuing = items * effort.instructions / device.lanes;
  const double waves = std::ceil(items / (kItemsPerLane * device.lanes));
  const double waiting = device.is_cpu ? 0 : waves * effort.round_trips * kRoundTripCycles;
  const double moving = effort.bytes / (kBytesPerLaneCycle * device.lanes * device.compute_units);
  const double overhead_us = device.is_cpu ? 15 : 2;
  return overhead_us + std::max(std::hypot(issuing, waiting), moving) / device.clock_mhz;
}

}  // namespace

Operand Recipe::reserve(int64_t elements) {
  const size_t offset = scratch;
  scratch += round_up(elements * sizeof(float), kAlignment);
  return {.kind = Operand::Kind::kScratch, .scratch_offset = offset};
}

int Target::group() const {
  return std::bit_floor<unsigned>(std::min(device.is_cpu ? 64 : 128, device.max_group));
}

int64_t Target::width() const {
  return int64_t{device.compute_units} * device.lanes * kItemsPerLane;
}

Dispatch dispatch_over(const Target& target, std::string kernel, int64_t items,
                       std::vector<Operand> operands, std::vector<std::byte> arguments,
                       const Effort& effort) {
  return {{std::move(kernel), target.group()},
          ceil_div(items, target.group()),
          std::move(operands),
          std::move(arguments),
          effort};
}

double estimate_us(const Recipe& recipe, const DeviceInfo& device) {
  double total = 0;
  for (const Dispatch& dispatch : recipe.dispatches) total += launch_us(dispatch, device);
  return total;
}

std::string limit_passed(const Recipe& recipe, const DeviceInfo& device) {
  size_t largest = recipe.scratch;
  for (const Dispatch& dispatch : recipe.dispatches) {
    if (dispatch.program.group > device.max_group) {
      return fmt::format("it needs work groups of {}, and the device's limit is {}",
                         dispatch.program.group, device.max_group);
    }
    if (dispatch.local_memory > device.local_memory) {
      return fmt::format("it needs {} bytes of local memory, and the device has {}",
                         dispatch.local_memory, device.local_memory);
    }
    if (dispatch.groups * dispatch.program.group > kMaxElements) {
      return fmt::format("it needs over {} work items", kMaxElements);
    }
    for (const Operand& operand : dispatch.operands) {
      largest = std::max(largest, operand.packing.bytes);
    }
  }
  const size_t limit = std::min(device.max_allocation, kMaxElements * sizeof(float));
  if (largest <= limit) return {};
  return fmt::format("it needs a buffer of {} bytes, and the device's limit is {}", largest, limit);
}

}  // namespace triga::gpu
