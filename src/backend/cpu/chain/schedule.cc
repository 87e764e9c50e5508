#include "backend/cpu/chain/schedule.h"

#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/math.h"

namespace triga::cpu {
namespace {

bool is_ring(const Value& value) { return value.place == Value::Place::kRing; }

bool extend(Reach& reach, const Reach& reader, const ir::WindowAxis& axis) {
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
    if (other != kNoValue && is_ring(chain[other]) && !extend(reaches[other], reader, {}))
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

/// Sizes the rings and the stages' scratch for steps of `rows` rows, and returns the total.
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
int choose_step(Chain& chain, const Schedule& schedule, std::span<const Cost> costs,
                double cycles) {
  constexpr double kLeastCyclesPerCall = 1500;
  const Grid& grid = chain.result().grid;
  double rows =
      kLeastCyclesPerCall * static_cast<double>(costs.size()) * grid.batch * grid.height / cycles;
  for (size_t i = 0; i < costs.size(); ++i) {
    const ValueId output = chain.stages[i]->output;
    rows = std::max(rows, 1.0 * costs[i].least_pixels / chain[output].grid.width /
                              schedule.reaches[output].stride);
  }
  const int granule = schedule.row_granule;
  int step = round_up(static_cast<int>(std::ceil(std::min<double>(rows, grid.height))), granule);
  // Weights that do not fit the cache anyway are worth a larger step than the cache holds.
  const auto cache = static_cast<double>(chain.machine.cache_bytes);
  const double room = std::max(cache / 2, std::min(schedule.weight_bytes / 2, 2 * cache));
  while (static_cast<double>(allocate(chain, schedule, step)) > room && step > granule) {
    step = std::max(granule, step * 3 / 4 / granule * granule);
  }
  return step;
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
  // Split by rows, every thread reads all the weights; by channels, all the input.
  schedule.prefers_channels = schedule.weight_bytes > 2 * chain[chain.stages[first]->input].bytes();
}

double estimate_cycles(const Chain& chain, const Schedule& schedule, std::span<const Cost> costs) {
  constexpr double kNearBytesPerCycle = 32;
  constexpr double kFarBytesPerCycle = 5;
  constexpr double kCyclesPerCall = 120;
  const auto cache = static_cast<double>(chain.machine.cache_bytes);
  const Grid& grid = chain.result().grid;
  const double steps = 1.0 * grid.batch * ceil_div(grid.height, schedule.step_rows);

  double arithmetic = 0;
  for (size_t i = 0; i < costs.size(); ++i) {
    // Count half of the rows that two threads would both compute.
    const ValueId output = chain.stages[i]->output;
    const Reach& reach = schedule.reaches[output];
    const int shared = schedule.prefers_channels ? 0 : std::max(0, reach.rows(1) - reach.stride);
    arithmetic +=
        costs[i].cycles * (1 + 0.5 * shared / chain[output].grid.height) + kCyclesPerCall * steps;
  }
  double outside = 0;
  double inside = 0;
  for (const Value& value : chain.values) (is_ring(value) ? inside : outside) += value.bytes();
  // The share of the tensors that is not in the core's own cache when it is wanted.
  const double far = std::clamp(outside / cache - 0.4, 0.0, 1.0);

  const double far_bytes =
      far * outside + schedule.weight_bytes * (schedule.keeps_weights ? 1 : steps) +
      std::max(0.0, static_cast<double>(schedule.scratch_bytes) - cache / 2) * steps;
  const double waiting = far_bytes / kFarBytesPerCycle;
  // Prefetching hides some of the shorter behind the longer.
  return 300 + std::max(arithmetic, waiting) + 0.6 * std::min(arithmetic, waiting) +
         (outside + inside / 2) / kNearBytesPerCycle;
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
  schedule.step_rows = choose_step(chain, schedule, costs, cycles);
  schedule.scratch_bytes = allocate(chain, schedule, schedule.step_rows);
  schedule.keeps_weights = static_cast<double>(schedule.scratch_bytes) + schedule.weight_bytes <
                           0.8 * chain.machine.cache_bytes;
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
