#include "backend/cpu/chain/builder.h"

#include <algorithm>
#include <utility>

#include "backend/cpu/chain/map_stage.h"
#include "backend/cpu/chain/narrowing_stage.h"
#include "base/math.h"

namespace triga::cpu {
namespace {

simd::Format recoded(const Value& value, Encoding encoding) {
  if (encoding == Encoding::kU8) return {encoding, value.unsigned_zero};
  if (encoding == Encoding::kS8) return {encoding, value.unsigned_zero - 128};
  return {encoding, 0};
}

bool is_served_in_place(const Value& value, const Builder::Needs& needs, int lanes) {
  return value.format.encoding == needs.encoding && !needs.overreads && !needs.zero_row &&
         needs.left == 0 && needs.right == 0 &&
         (!needs.whole_vectors || value.grid.channels % lanes == 0);
}

}  // namespace

Builder::Needs padded_for(const ir::Window& window, Builder::Needs needs) {
  const auto overhang = [](const ir::WindowAxis& axis) {
    return std::max(0, (axis.output - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1 -
                           axis.pad - axis.input);
  };
  needs.left = window.x.pad;
  needs.right = overhang(window.x);
  needs.zero_row = window.y.pad > 0 || overhang(window.y) > 0;
  return needs;
}

std::optional<ir::Range<float>> fused_bounds(const ir::Op& op) {
  const ir::Activation activation = ir::fused_activation(op);
  if (activation == ir::Activation::kTanh || activation == ir::Activation::kSignBit) return {};
  return ir::clamp_of(activation);
}

Value Builder::describe(ir::TensorId tensor) const {
  const simd::Format format = *format_of(graph.tensors[tensor]);
  if (format.encoding == Encoding::kF32) return {.tensor = tensor};
  const int values = 1 << 8 * size_of(format.encoding);
  return {.tensor = tensor,
          .format = format,
          .quantized = true,
          .scale = graph.tensors[tensor].quantization.scale(),
          .unsigned_zero = format.zero + (format.encoding == Encoding::kU8 ? 0 : values / 2),
          .unsigned_max = values - 1};
}

ValueId Builder::add_value(ir::TensorId tensor, const Grid& grid, Value::Place place) {
  if (!format_of(graph.tensors[tensor])) return kNoValue;
  Value& value = chain.values.emplace_back(describe(tensor));
  value.place = place;
  value.grid = grid;
  // A ring holds floats unless a reader asks for something else.
  if (place == Value::Place::kRing) value.format = {};
  return static_cast<ValueId>(chain.values.size()) - 1;
}

std::optional<Operand> Builder::operand(ir::TensorId tensor, std::optional<Grid> grid) {
  if (!grid) grid = grid_of(graph.tensors[tensor].shape, mapping);
  if (!grid) return {};
  for (const auto& [made, operand] : made_) {
    if (made != tensor) continue;
    if (operand.is_plain() && chain[operand.value].grid != *grid) return {};
    return operand;
  }
  for (ValueId id = 0; id < chain.values.size(); ++id) {
    if (chain[id].place != Value::Place::kRing && chain[id].tensor == tensor &&
        chain[id].grid == *grid) {
      return Operand{id};
    }
  }
  const ValueId id = add_value(
      tensor, *grid,
      graph.tensors[tensor].is_constant() ? Value::Place::kConstant : Value::Place::kInput);
  if (id == kNoValue) return {};
  return Operand{id};
}

std::optional<ValueId> Builder::value(ir::TensorId tensor, std::optional<Grid> grid) {
  const std::optional<Operand> found = operand(tensor, grid);
  if (!found || !found->is_plain()) return {};
  return found->value;
}

void Builder::bind(ir::TensorId tensor, const Operand& operand) {
  made_.emplace_back(tensor, operand);
}

bool Builder::add(std::unique_ptr<Stage> stage, const ir::Op& op, const Grid& grid) {
  const std::optional<ir::Range<float>> bounds = fused_bounds(op);
  if (is_closed_ || !bounds) return false;
  stage->output = add_value(op.outputs[0], grid, Value::Place::kRing);
  if (stage->output == kNoValue) return false;
  stage->bounds = {std::max(stage->bounds.min, bounds->min),
                   std::min(stage->bounds.max, bounds->max)};
  bind(op.outputs[0], {stage->output});
  chain.stages.push_back(std::move(stage));
  return true;
}

ValueId Builder::add_inner(std::unique_ptr<Stage> stage, Value like) {
  chain.values.push_back({.grid = like.grid,
                          .quantized = like.quantized,
                          .scale = like.scale,
                          .unsigned_zero = like.unsigned_zero,
                          .unsigned_max = like.unsigned_max});
  stage->output = static_cast<ValueId>(chain.values.size()) - 1;
  return chain.stages.emplace_back(std::move(stage))->output;
}

ValueId Builder::require(ValueId value, const Needs& needs) {
  const Value& given = chain[value];
  if (given.place != Value::Place::kRing) {
    if (is_served_in_place(given, needs, chain.machine.kernels.lanes)) return value;
    value = add_inner(std::make_unique<MapStage>(simd::MapOp::kCopy, value), given);
  } else if (given.has_fixed_format && given.format.encoding != needs.encoding) {
    value = add_inner(std::make_unique<MapStage>(simd::MapOp::kCopy, value), given);
  }
  Value& ring = chain.values[value];
  ring.format = recoded(ring, needs.encoding);
  ring.has_fixed_format = true;
  ring.has_whole_vectors |= needs.whole_vectors;
  ring.left = std::max(ring.left, needs.left);
  ring.right = std::max(ring.right, needs.right);
  ring.has_zero_row |= needs.zero_row;
  return value;
}

ValueId Builder::require_bytes(ValueId value) {
  if (chain[value].place != Value::Place::kRing) return value;
  const bool is_signed = chain.machine.kernels.operand == Encoding::kS8;
  return require(value, {.encoding = is_signed ? Encoding::kS8 : Encoding::kU8});
}

void Builder::require_halves(Stage& reader, const simd::NarrowKernel& kernel, Needs needs) {
  needs.encoding = kernel.encoding;
  half_reads_.push_back({&reader, &kernel, needs});
}

bool Builder::takes_residual_in(const Stage& stage, Encoding encoding) const {
  return encoding == Encoding::kF16 && stage.takes_float16_residual() &&
         chain[stage.other].grid.channels % (2 * chain.machine.kernels.lanes) == 0;
}

bool Builder::can_hold_halves(ValueId value, Encoding encoding) const {
  const Value& ring = chain[value];
  if (ring.has_fixed_format) return ring.format.encoding == encoding;
  if (ring.place != Value::Place::kRing || encoding != simd::kStoredHalves ||
      ring.grid.channels % 2 != 0) {
    return false;
  }
  return std::ranges::all_of(chain.stages, [&](const std::unique_ptr<Stage>& stage) {
    if (stage->output == value) return stage->can_write_halves();
    if (stage->other == value && !takes_residual_in(*stage, encoding)) return false;
    if (stage->input != value) return stage->other == value || !stage->reads(value);
    return std::ranges::any_of(half_reads_, [&](const HalfRead& read) {
      return read.reader == stage.get() && read.needs.encoding == encoding;
    });
  });
}

void Builder::provide_halves(const HalfRead& read) {
  const Encoding encoding = read.needs.encoding;
  const ValueId given = read.reader->input;
  if (!can_hold_halves(given, encoding)) {
    Value like = chain[given];
    like.grid.channels = round_up(like.grid.channels, 2);
    const ValueId halves = add_inner(std::make_unique<NarrowingStage>(*read.kernel, given), like);
    auto stage = std::ranges::find(chain.stages, read.reader, &std::unique_ptr<Stage>::get);
    stage = std::rotate(stage, chain.stages.end() - 1, chain.stages.end());
    read.reader->input = halves;
    for (; stage != chain.stages.end(); ++stage) {
      if ((*stage)->other == given && takes_residual_in(**stage, encoding))
        (*stage)->other = halves;
    }
  }
  require(read.reader->input, read.needs);
}

int Builder::reads_of(ir::TensorId tensor) const {
  int reads = 0;
  for (const ir::OpId op : ops_) {
    reads += static_cast<int>(
        std::count(graph.ops[op].inputs.begin(), graph.ops[op].inputs.end(), tensor));
  }
  return reads;
}

std::vector<const ir::Op*> Builder::readers(ir::TensorId tensor) const {
  std::vector<const ir::Op*> found;
  for (const ir::OpId id : ops_) {
    const ir::Op& op = graph.ops[id];
    if (std::count(op.inputs.begin(), op.inputs.end(), tensor) > 0) found.push_back(&op);
  }
  return found;
}

const ir::Op* Builder::sole_reader(ir::TensorId tensor) const {
  return reads_of(tensor) == 1 ? readers(tensor).front() : nullptr;
}

Stage* Builder::sole_producer(ir::TensorId tensor, int reads) {
  if (reads_of(tensor) != reads) return nullptr;
  for (const std::unique_ptr<Stage>& stage : chain.stages) {
    if (chain[stage->output].tensor == tensor) return stage.get();
  }
  return nullptr;
}

void Builder::absorb(Stage& stage, const ir::Op& op, ir::Range<float> bounds) {
  stage.bounds = {std::clamp(stage.bounds.min, bounds.min, bounds.max),
                  std::clamp(stage.bounds.max, bounds.min, bounds.max)};
  chain.values[stage.output].tensor = op.outputs[0];
  bind(op.outputs[0], {stage.output});
}

std::optional<ir::Window> Builder::window(const ir::Op& op, const Operand& operand) const {
  if (operand.has_extra_channels || operand.is_gate) return {};
  ir::Window window = ir::window_of(graph, op);
  const Grid& grid = chain[operand.value].grid;
  const bool is_pointwise = window.y.size == 1 && window.x.size == 1 && window.y.stride == 1 &&
                            window.x.stride == 1 && !operand.has_border;
  if (is_pointwise) {
    window.batch = grid.batch;
    window.y = {grid.height, grid.height};
    window.x = {grid.width, grid.width};
    return window;
  }
  if (mapping == GridMapping::kSequence && window.x.size == 1) {
    window.x = std::exchange(window.y, {});
  } else if (mapping != GridMapping::kImage) {
    return {};
  }
  window.y.input = grid.height;
  window.x.input = grid.width;
  window.y.pad += operand.top;
  window.x.pad += operand.left;
  // A window far larger than its image would need rings and tables to match.
  const auto is_within_limit = [](const ir::WindowAxis& axis) {
    constexpr int64_t kLimit = 4096;
    return int64_t{axis.size} * axis.dilation <= kLimit && axis.stride <= kLimit &&
           axis.pad <= kLimit;
  };
  if (!is_within_limit(window.y) || !is_within_limit(window.x)) return {};
  return window;
}

bool Builder::finish() {
  const ir::TensorId tensor = graph.ops[ops_.back()].outputs[0];
  for (const HalfRead& read : half_reads_) provide_halves(read);
  if (chain.stages.empty() || chain.values.size() > kMaxValues) return false;
  Value& result = chain.values[chain.stages.back()->output];
  if (result.tensor != tensor) return false;
  result.place = Value::Place::kOutput;
  result.format = *format_of(graph.tensors[tensor]);
  return true;
}

}  // namespace triga::cpu
