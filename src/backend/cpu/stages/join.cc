#include <algorithm>
#include <utility>

#include "backend/cpu/stages/lowering.h"
#include "backend/cpu/stages/pixel_copy.h"

// Concatenations and slices along the channels. Inside a chain, the parts go row by row straight
// into the ring that their reader wants, so the joined tensor is never written to memory, and a
// slice is read where it lies.
namespace triga::cpu {
namespace {

class JoinStage : public Stage {
 public:
  void append(ValueId value, Span channels) {
    parts_.push_back({value, channels});
    if (input == kNoValue) {
      input = value;
    } else {
      further_inputs.push_back(value);
    }
  }

  std::string name() const override { return "join"; }
  Mixing mixing() const override { return Mixing::kWhole; }
  bool takes_bounds() const override { return false; }

  Cost cost(const Chain& chain) const override {
    // Estimates, for a loop that stores 16 bytes in a cycle.
    constexpr double kCyclesPerByte = 1.0 / 16;
    constexpr double kCyclesPerRun = 2;
    const Value& result = chain[output];
    return {kCyclesPerByte * result.bytes() +
            kCyclesPerRun * result.grid.pixels() * static_cast<double>(parts_.size())};
  }

  void run(const Frame& frame, Span rows, Span /*channels*/) const override {
    const Value& result = *frame[output].value;
    const int width = result.grid.width;
    const int element = size_of(result.format.encoding);
    int joined = 0;
    for (const auto& [value, channels] : parts_) {
      const Plane& from = frame[value];
      const uint8_t flip = flip_between(*from.value, result);
      for (int y = rows.begin, count = 0; y < rows.end; y += count) {
        count = from.run_of_rows(y, y + frame[output].run_of_rows(y, rows.end, width), width);
        copy_pixels(from.at(y, channels.begin), from.value->pitch, frame[output].at(y, joined),
                    result.pitch, count * width, (channels.end - channels.begin) * element, flip);
      }
      joined += channels.end - channels.begin;
    }
  }

 private:
  std::vector<std::pair<ValueId, Span>> parts_;
};

bool is_stored_like_result(const ir::Graph& graph, const ir::Op& op, ir::TensorId id) {
  const ir::Tensor& result = graph.output(op);
  return format_of(result) && result.type != DataType::kInt16 &&
         (result.type == DataType::kFloat32 ||
          graph.tensors[id].quantization == result.quantization);
}

bool add_join(Builder& builder, const ir::Op& op, std::unique_ptr<JoinStage> stage) {
  const std::optional<Grid> grid = grid_of(builder.graph.output(op).shape, builder.mapping);
  if (!grid || !builder.add(std::move(stage), op, *grid)) return false;
  as_stored(builder, builder.chain.stages.back()->output);
  return true;
}

}  // namespace

bool moves_channels(const ir::Graph& graph, const ir::Op& op) {
  const ir::Shape& result = graph.output(op).shape;
  const int last = result.rank() - 1;
  if (op.kind == ir::OpKind::kConcatenation)
    return ir::axis_of(graph, op) == last && ir::fused_activation(op) == ir::Activation::kNone;
  if ((op.kind != ir::OpKind::kSlice && op.kind != ir::OpKind::kStridedSlice) || last < 0)
    return false;
  const ir::Shape& whole = graph.input(op).shape;
  const ir::Slice slice = ir::slice_of(graph, op);
  return slice.count == result && std::equal(whole.begin(), whole.end() - 1, result.begin()) &&
         std::all_of(slice.step.begin(), slice.step.begin() + result.rank(),
                     [](int step) { return step == 1; });
}

bool lower_channel_slice(Builder& builder, const ir::Op& op) {
  const ir::Graph& graph = builder.graph;
  const std::vector<const ir::Op*> readers = builder.readers(op.outputs[0]);
  if (readers.empty() || !moves_channels(graph, op) ||
      !is_stored_like_result(graph, op, op.inputs[0])) {
    return false;
  }
  const std::optional<ValueId> value = builder.value(op.inputs[0]);
  if (!value) return false;
  const int first = ir::slice_of(graph, op).begin[graph.input(op).shape.rank() - 1];
  const auto joins = [](const ir::Op* reader) {
    return reader->kind == ir::OpKind::kConcatenation;
  };
  if (std::all_of(readers.begin(), readers.end(), joins)) {
    builder.bind(op.outputs[0], {.value = *value, .first_channel = first});
    return true;
  }
  auto stage = std::make_unique<JoinStage>();
  stage->append(as_stored(builder, *value), {first, first + graph.output(op).shape.back()});
  return add_join(builder, op, std::move(stage));
}

bool lower_concatenation(Builder& builder, const ir::Op& op) {
  const ir::Graph& graph = builder.graph;
  if (!moves_channels(graph, op)) return false;
  auto stage = std::make_unique<JoinStage>();
  for (const ir::TensorId id : op.inputs) {
    if (!is_stored_like_result(graph, op, id)) return false;
    std::optional<Operand> part = builder.operand(id);
    if (!part) return false;
    const int first = std::exchange(part->first_channel, std::nullopt).value_or(0);
    if (!part->is_plain()) return false;
    stage->append(as_stored(builder, part->value), {first, first + graph.tensors[id].shape.back()});
  }
  return add_join(builder, op, std::move(stage));
}

}  // namespace triga::cpu
