#include "backend/cpu/chain/schedule.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/math.h"

namespace triga::cpu {
namespace {

// The cost model. These constants, and those in the stages' `cost` functions, are rough figures
// set by hand for a Zen 5 core with AVX-512, not fitted. They only have to rank one operator's
// offers, and tuning replaces the estimates with times.

/// Starting a kernel, and calling one stage on one strip's rows.
constexpr double kCyclesPerKernel = 300;
constexpr double kCyclesPerCall = 120;
/// A strip is made long enough for its calls to cost under a tenth of it.
constexpr double kLeastCyclesPerCall = 1500;
/// From a core's own cache, and from the shared cache or memory.
constexpr double kNearBytesPerCycle = 32;
constexpr double kFarBytesPerCycle = 5;
/// The share of a core's cache that rings may take; weights and passing tensors need the rest.
constexpr double kCacheShareOfRings = 0.5;
/// Rings and weights stay in cache from strip to strip if together they take no more than this.
constexpr double kCacheShareThatStays = 0.8;
/// Tensors of this share of the cache in all are still there from the kernel before.
constexpr double kCacheShareLeftWarm = 0.4;
/// Of arithmetic and waiting for memory, this much of the shorter is not hidden behind the longer.
constexpr double kShareNotOverlapped = 0.6;
/// The rows that two threads would both compute count for half, since one thread computes none.
constexpr double kWeightOfSharedRows = 0.5;
/// So do the bytes of rings, since much of them stays in the first-level cache.
constexpr double kWeightOfRingBytes = 0.5;
/// Weights that do not fit the cache anyway are worth larger rings than it holds: up to this share
/// of the weights, and this many caches.
constexpr double kRingShareOfWeights = 0.5;
constexpr double kMostCachesForRings = 2;
/// A strip that is too large shrinks by this factor at a time.
constexpr double kStripShrink = 0.75;
/// Split by rows, every thread reads all the weights; by channels, all the input, which another
/// core has just written and so costs more for each byte.
constexpr double kCostOfSharedInputByte = 2;

bool is_ring(const Value& value) { return value.place == Value::Place::kRing; }

bool extend(Reach& reach, const Reach& reader, const ir::WindowAxis& axis) {
  // Keeps the arithmetic on rows within an int.
  constexpr int64_t kLimit = 1 << 14;
  const int64_t stride = int64_t{reader.stride} * axis.stride;
  const int64_t before = int64_t{reader.before} * axis.stride - axis.pad;
  const int64_t after =
      int64_t{reader.after} * axis.stride - axis.pad + int64_t{axis.size - 1} * axis.dilation;
  if (std::max({stride, -before, std::abs(after)}) > kLimit ||
      (reach.stride != 0 && reach.stride != stride))
    return false;
  if (reach.stride == 0) reach = {static_cast<int>(stride), INT32_MAX, INT32_MIN};
  reach.before = std::min(reach.before, static_cast<int>(before));
  reach.after = std::max(reach.after, static_cast<int>(after));
  return true;
}

bool find_reaches(const Chain& chain, Schedule& schedule) {
  std::vector<Reach>& reaches = schedule.reaches;
  reaches.resize(chain.values.size());
  reaches[chain.stages.back()->output] = {1, 0, 0};
  for (auto stage = chain.stages.rbegin(); stage != chain.stages.rend(); ++stage) {
    const auto [input, other, output] =
        std::array{(*stage)->input, (*stage)->other, (*stage)->output};
    const Reach reader = reaches[output];
    if (reader.stride == 0 || chain[output].grid.batch != chain.result().grid.batch) return false;
    if ((*stage)->row_granule > 1) {
      if (reader.stride != 1 || reader.rows(1) != 1 || reader.before != 0 ||
          chain[output].grid.height != chain.result().grid.height) {
        return false;
      }
      schedule.row_granule = (*stage)->row_granule;
    }
    if (is_ring(chain[input]) && !extend(reaches[input], reader, (*stage)->rows)) return false;
    const auto keeps_in_step = [&](ValueId id) {
      return id == kNoValue || !is_ring(chain[id]) || extend(reaches[id], reader, {});
    };
    const std::vector<ValueId>& further = (*stage)->further_inputs;
    if (!keeps_in_step(other) || !std::all_of(further.begin(), further.end(), keeps_in_step))
      return false;
  }
  return true;
}

void set_pitches(Value& value, const Chain& chain) {
  const Grid& grid = value.grid;
  const ptrdiff_t element = size_of(value.format.encoding);
  if (is_ring(value)) {
    value.pitch = element * round_up(grid.channels,
                                     value.has_whole_vectors ? chain.machine.kernels.lanes : 1);
    value.row_pitch = value.pitch * (value.left + grid.width + value.right);
    return;
  }
  value.pitch = element * grid.channels;
  value.row_pitch = grid.height > 1 ? value.pitch * grid.width : 0;
  const auto bytes = static_cast<ptrdiff_t>(chain.graph.tensors[value.tensor].byte_size());
  value.batch_pitch = grid.batch > 1 ? bytes / grid.batch : 0;
}

/// Sizes the rings and the stages' scratch for strips of `rows` rows, and returns the total.
size_t allocate(Chain& chain, const Schedule& schedule, int rows) {
  size_t end = 0;
  const auto take = [&](size_t bytes) {
    return std::exchange(end, end + round_up(bytes, kAlignment));
  };
  for (const std::unique_ptr<Stage>& stage : chain.stages) {
    Value& value = chain.values[stage->output];
    const int held = std::min(schedule.reaches[stage->output].rows(rows), value.grid.height);
    if (is_ring(value)) {
      value.rows_held = held;
      // The integer kernels read up to a vector past the last row.
      value.scratch_offset = take((held + value.has_zero_row) * value.row_pitch + kAlignment);
    }
    stage->scratch_offset = take(stage->scratch_bytes(chain, held));
  }
  return end;
}

/// The fewest rows that give each stage enough pixels and each call enough work, if they fit.
int choose_strip(Chain& chain, const Schedule& schedule, std::span<const Cost> costs,
                 double cycles) {
  const Grid& grid = chain.result().grid;
  double rows =
      kLeastCyclesPerCall * static_cast<double>(costs.size()) * grid.batch * grid.height / cycles;
  for (size_t i = 0; i < costs.size(); ++i) {
    const ValueId output = chain.stages[i]->output;
    rows = std::max(rows, 1.0 * costs[i].least_pixels / chain[output].grid.width /
                              schedule.reaches[output].stride);
  }
  const int granule = schedule.row_granule;
  int strip = round_up(static_cast<int>(std::ceil(std::min<double>(rows, grid.height))), granule);
  const auto cache = static_cast<double>(chain.machine.cache_bytes);
  const double room =
      std::max(kCacheShareOfRings * cache,
               std::min(kRingShareOfWeights * schedule.weight_bytes, kMostCachesForRings * cache));
  while (static_cast<double>(allocate(chain, schedule, strip)) > room && strip > granule) {
    strip = std::max(granule, static_cast<int>(kStripShrink * strip) / granule * granule);
  }
  return strip;
}

void choose_channel_split(const Chain& chain, Schedule& schedule) {
  const int channels = chain.result().grid.channels;
  int granule = chain.machine.kernels.lanes;
  auto first = static_cast<int>(chain.stages.size());
  while (first > 0) {
    const Stage& stage = *chain.stages[first - 1];
    if (stage.mixing() == Stage::Mixing::kWhole || chain[stage.output].grid.channels != channels)
      break;
    granule = std::lcm(granule, stage.channel_granule(chain));
    --first;
    if (stage.mixing() == Stage::Mixing::kProduct) break;
  }
  if (first == chain.stages.size() || granule >= channels) return;
  const auto is_costly = [](const std::unique_ptr<Stage>& stage) { return stage->is_costly; };
  if (std::any_of(chain.stages.begin(), chain.stages.begin() + first, is_costly)) return;
  schedule.first_split_stage = first;
  schedule.channel_granule = granule;
  schedule.prefers_channels =
      schedule.weight_bytes > kCostOfSharedInputByte * chain[chain.stages[first]->input].bytes();
}

double estimate_cycles(const Chain& chain, const Schedule& schedule, std::span<const Cost> costs) {
  const auto cache = static_cast<double>(chain.machine.cache_bytes);
  const Grid& grid = chain.result().grid;
  const double strips = 1.0 * grid.batch * ceil_div(grid.height, schedule.strip_rows);

  double arithmetic = 0;
  for (size_t i = 0; i < costs.size(); ++i) {
    const ValueId output = chain.stages[i]->output;
    const Reach& reach = schedule.reaches[output];
    const int shared = schedule.prefers_channels ? 0 : std::max(0, reach.rows(1) - reach.stride);
    arithmetic += costs[i].cycles * (1 + kWeightOfSharedRows * shared / chain[output].grid.height) +
                  kCyclesPerCall * strips;
  }
  double outside = 0;
  double inside = 0;
  for (const Value& value : chain.values) (is_ring(value) ? inside : outside) += value.bytes();
  // The share of the tensors that is not in the core's own cache when it is wanted.
  const double far = std::clamp(outside / cache - kCacheShareLeftWarm, 0.0, 1.0);

  const double far_bytes =
      far * outside + schedule.weight_bytes * (schedule.keeps_weights ? 1 : strips) +
      std::max(0.0, static_cast<double>(schedule.scratch_bytes) - kCacheShareOfRings * cache) *
          strips;
  const double waiting = far_bytes / kFarBytesPerCycle;
  return kCyclesPerKernel + std::max(arithmetic, waiting) +
         kShareNotOverlapped * std::min(arithmetic, waiting) +
         (outside + kWeightOfRingBytes * inside) / kNearBytesPerCycle;
}

int count_threads(const Chain& chain, const Schedule& schedule) {
  const Grid& grid = chain.result().grid;
  int least_rows = schedule.row_granule;
  for (const std::unique_ptr<Stage>& stage : chain.stages) {
    const Reach& reach = schedule.reaches[stage->output];
    if (stage->is_costly) least_rows = std::max(least_rows, reach.rows(1) / reach.stride - 1);
  }
  const int columns =
      schedule.channel_granule > 0 ? ceil_div(grid.channels, schedule.channel_granule) : 1;
  const double parts = 1.0 * grid.batch * std::max(grid.height / least_rows, columns);
  return threads_for(schedule.estimate_us, parts);
}

}  // namespace

std::optional<Schedule> schedule_chain(Chain& chain) {
  Schedule schedule;
  if (!find_reaches(chain, schedule)) return {};
  for (Value& value : chain.values) set_pitches(value, chain);
  std::vector<Cost> costs;
  costs.reserve(chain.stages.size());
  double cycles = 1;
  for (const std::unique_ptr<Stage>& stage : chain.stages) {
    const Cost& cost = costs.emplace_back(stage->cost(chain));
    cycles += cost.cycles;
    schedule.weight_bytes += cost.weight_bytes;
  }
  schedule.strip_rows = choose_strip(chain, schedule, costs, cycles);
  schedule.scratch_bytes = allocate(chain, schedule, schedule.strip_rows);
  schedule.keeps_weights = static_cast<double>(schedule.scratch_bytes) + schedule.weight_bytes <
                           kCacheShareThatStays * chain.machine.cache_bytes;
  choose_channel_split(chain, schedule);
  schedule.estimate_us = estimate_cycles(chain, schedule, costs) / kCyclesPerUs;
  schedule.max_threads = count_threads(chain, schedule);
  return schedule;
}

std::string algorithm_of(const Chain& chain) {
  std::string names;
  for (const std::unique_ptr<Stage>& stage : chain.stages) {
    if (!names.empty()) names += '+';
    names += stage->name();
  }
  return names;
}

}  // namespace triga::cpu
