#include <array>
#include <map>

#include "backend/cpu/stages/lowering.h"
#include "reference/reference.h"

// Any function of one 8-bit tensor, however many operators spell it, as a table of 256 entries.
namespace triga::cpu {
namespace {

constexpr int kEntries = 256;
using Table = std::array<std::byte, kEntries>;

bool is_byte(const ir::Tensor& tensor) {
  const std::optional<simd::Format> format = format_of(tensor);
  return format && size_of(format->encoding) == 1;
}

/// Whether each input is a constant with one value, or as large as the result.
bool is_pointwise_on_bytes(const ir::Graph& graph, const ir::Op& op) {
  // They divide stored values, and so refuse a 0 that need never occur.
  const bool may_fail = op.kind == ir::OpKind::kFloorDiv || op.kind == ir::OpKind::kFloorMod;
  const auto fits = [&](ir::TensorId id) {
    const ir::Tensor& input = graph.tensors[id];
    return is_byte(input) && (input.is_constant() ? input.shape.elements() == 1
                                                  : input.shape == graph.output(op).shape);
  };
  return is_elementwise(op.kind) && !may_fail && is_byte(graph.output(op)) &&
         std::all_of(op.inputs.begin(), op.inputs.end(), fits);
}

class TableStage : public Stage {
 public:
  TableStage(ir::TensorId argument, const ir::Op& last, std::vector<const ir::Op*> waiting)
      : argument_(argument), last_(last), waiting_(std::move(waiting)) {}

  std::string name() const override { return "table"; }
  Mixing mixing() const override { return Mixing::kNone; }
  bool can_overwrite(ValueId /*operand*/) const override { return true; }

  Cost cost(const Chain& chain) const override {
    const Grid& grid = chain[output].grid;
    // For as many bytes as a vector has lanes.
    constexpr double kCyclesPerLookup = 3;
    return {kCyclesPerLookup * grid.pixels() * grid.channels / chain.machine.kernels.lanes};
  }

  void prepare(const Chain& chain, backend::WeightCache& /*weights*/) override {
    // A ring may hold int8 as uint8 or the reverse, which flips the top bit.
    const auto flip = [&](ValueId value, ir::TensorId tensor) {
      const bool is_same =
          chain[value].format.encoding == format_of(chain.graph.tensors[tensor])->encoding;
      return static_cast<std::byte>(is_same ? 0 : 128);
    };
    std::map<ir::TensorId, Table> tables;
    const std::byte flip_in = flip(input, argument_);
    Table& arguments = tables[argument_];
    for (int i = 0; i < kEntries; ++i) arguments[i] = static_cast<std::byte>(i) ^ flip_in;
    table_ = tabulate(chain.graph, last_, tables);
    const std::byte flip_out = flip(output, last_.outputs[0]);
    for (std::byte& entry : table_) entry ^= flip_out;
  }

  void run(const Frame& frame, Span rows, Span channels) const override {
    const Grid& grid = frame[output].value->grid;
    const int bytes = channels.end - channels.begin;
    for (int y = rows.begin, count = 0; y < rows.end; y += count) {
      count = frame[input].run_of_rows(y, y + frame[output].run_of_rows(y, rows.end, grid.width),
                                       grid.width);
      const int pixels = count * grid.width;
      const bool is_dense = bytes == grid.channels;
      frame.kernels.lookup({table_.data(), frame[input].at(y, channels.begin),
                            frame[output].at(y, channels.begin), grid.channels,
                            is_dense ? 1 : pixels, is_dense ? pixels * bytes : bytes});
    }
  }

 private:
  /// Runs `op` on `reference` for every argument, after the waiting operators that it reads.
  Table& tabulate(const ir::Graph& graph, const ir::Op& op,
                  std::map<ir::TensorId, Table>& tables) const {
    ir::Graph small;
    ir::Op copy = op;
    std::vector<Bytes> pins;
    std::vector<void*> inputs;
    const auto add = [&](ir::TensorId& id) {
      const ir::Tensor& tensor = graph.tensors[id];
      id = small.add({.type = tensor.type,
                      .shape = {tensor.is_constant() ? 1 : kEntries},
                      .quantization = tensor.quantization,
                      .constant = tensor.constant});
    };
    for (ir::TensorId& id : copy.inputs) {
      for (const ir::Op* earlier : waiting_) {
        if (earlier->outputs[0] == id && !tables.contains(id)) tabulate(graph, *earlier, tables);
      }
      const ir::Constant& constant = graph.tensors[id].constant;
      inputs.push_back(constant ? const_cast<std::byte*>(pins.emplace_back(constant.pin()).data())
                                : tables.at(id).data());
      add(id);
    }
    add(copy.outputs[0]);
    const reference::Routine routine = reference::bind(small, copy);
    const AlignedBuffer scratch(routine.scratch_bytes);
    Table& table = tables[op.outputs[0]];
    void* const results = table.data();
    routine.run({inputs, {&results, 1}, scratch.data()});
    return table;
  }

  ir::TensorId argument_;
  const ir::Op& last_;
  std::vector<const ir::Op*> waiting_;
  Table table_{};
};

/// The one tensor that the operator's result depends on, through operators that wait for a table;
/// `next` counts as one of those. kNoTensor if there are more, or if it is no such function.
ir::TensorId argument_of(const Builder& builder, const ir::Op& op, Builder::Waiting next = {}) {
  if (!is_pointwise_on_bytes(builder.graph, op)) return ir::kNoTensor;
  ir::TensorId argument = ir::kNoTensor;
  for (ir::TensorId id : op.inputs) {
    if (builder.graph.tensors[id].is_constant()) continue;
    if (next.op != nullptr && next.op->outputs[0] == id) id = next.argument;
    for (const Builder::Waiting& waiting : builder.waiting) {
      if (waiting.op->outputs[0] == id) id = waiting.argument;
    }
    if (argument != ir::kNoTensor && argument != id) return ir::kNoTensor;
    argument = id;
  }
  return reference::refusal(builder.graph, op).empty() ? argument : ir::kNoTensor;
}

}  // namespace

bool has_table(const Builder& builder, const ir::Op& op) {
  return argument_of(builder, op) != ir::kNoTensor;
}

bool lower_table(Builder& builder, const ir::Op& op) {
  const ir::TensorId argument = argument_of(builder, op);
  const std::vector<const ir::Op*> readers = builder.readers(op.outputs[0]);
  const auto joins = [&](const ir::Op* reader) {
    return argument_of(builder, *reader, {&op, argument}) == argument;
  };
  if (!readers.empty() && std::all_of(readers.begin(), readers.end(), joins)) {
    builder.waiting.push_back({&op, argument});
    return true;
  }
  const std::optional<ValueId> value = builder.value(argument);
  if (!value) return false;
  std::vector<const ir::Op*> waiting;
  for (const Builder::Waiting& earlier : builder.waiting) waiting.push_back(earlier.op);
  auto stage = std::make_unique<TableStage>(argument, op, std::move(waiting));
  stage->input = builder.require_bytes(*value);
  if (!builder.add(std::move(stage), op, builder.chain[*value].grid)) return false;
  builder.require_bytes(builder.chain.stages.back()->output);
  return true;
}

}  // namespace triga::cpu
