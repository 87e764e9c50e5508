#include <algorithm>
#include <vector>

#include "ir/types.h"
#include "reference/integer_lstm.h"
#include "reference/recurrent_cell.h"

namespace triga::reference {
namespace {

std::span<double> zeroed(std::span<double> values) {
  std::fill(values.begin(), values.end(), 0);
  return values;
}

/// The sequences of a batch are independent, so each is run to its end before the next.
Routine bind_recurrence(const Node& node) {
  const ir::Recurrence recurrence = ir::recurrence_of(node.graph, node.op);
  Scratch scratch;
  std::vector<RecurrentCell> cells;
  std::vector<const ir::Tensor*> outputs;
  for (const ir::CellOperands& operands : recurrence.cells) {
    outputs.push_back(&node.output(recurrence.merges ? 0 : cells.size()));
    cells.emplace_back(node, operands, recurrence.gates, scratch);
  }
  const auto run = [cells, outputs, sequences = recurrence.sequences,
                    merges = recurrence.merges](const Operands& io) {
    for (size_t direction = 0; direction < cells.size(); ++direction) {
      const Writer writer(*outputs[direction]);
      const int64_t offset = merges && direction == 1 ? cells[0].width() : 0;
      cells[direction].unpack(io);
      for (int64_t sequence = 0; sequence < sequences.batch; ++sequence) {
        for (int64_t i = 0; i < sequences.steps; ++i) {
          const int64_t vector =
              sequences.at(direction == 0 ? i : sequences.steps - 1 - i, sequence);
          writer.write(cells[direction].step(io, sequence, vector),
                       io.outputs[merges ? 0 : direction],
                       vector * outputs[direction]->shape.back() + offset);
        }
      }
    }
  };
  return {run, scratch.bytes()};
}

/// The outputs are the new output and state, and then the two vectors that led to them. The
/// previous output and state are updated too, if they are variables.
Routine bind_basic_lstm(const Node& node) {
  const int64_t units = node.shape(1).back();
  const int64_t width = node.shape().back();
  Scratch scratch;
  const InputVectors input(node, 0, width, scratch);
  const std::array previous = {InputVectors(node, 1, units, scratch),
                               InputVectors(node, 4, units, scratch)};
  const auto is_state = [&](size_t i) {
    return node.input(i).is_variable && !node.input(i).is_constant();
  };
  const Parameter weights(node, 2, scratch);
  const Parameter bias(node, 3, scratch, scale_or_one(node, 0) * scale_or_one(node, 2));
  const std::array slots = {scratch.take(units), scratch.take(units), scratch.take(width + units),
                            scratch.take(4 * units)};
  const std::array writers = {Writer(node.output(0)), Writer(node.output(1)),
                              Writer(node.output(2)), Writer(node.output(3))};
  const auto run = [=, batch = node.shape()[0],
                    keeps = std::array{is_state(1), is_state(4)}](const Operands& io) {
    weights.unpack(io);
    bias.unpack(io);
    for (int64_t n = 0; n < batch; ++n) {
      const std::array last = {previous[0].read(io, n), previous[1].read(io, n)};
      const std::span<double> joined = slots[2].in(io);
      const std::span<double> gates = zeroed(slots[3].in(io));
      std::copy_n(last[0].begin(), units,
                  std::copy_n(input.read(io, n).begin(), width, joined.begin()));
      bias.add_to(io, gates);
      weights.add_product(io, joined, gates);
      for (int64_t i = 0; i < units; ++i) {
        const double cell = sigmoid(gates[i]) * std::tanh(gates[units + i]) +
                            sigmoid(gates[2 * units + i]) * last[1][i];
        last[1][i] = slots[1].in(io)[i] = cell;
        last[0][i] = slots[0].in(io)[i] = sigmoid(gates[3 * units + i]) * std::tanh(cell);
      }
      for (size_t k = 0; k < slots.size(); ++k) {
        writers[k].write(slots[k].in(io), io.outputs[k], n * slots[k].count);
        if (k < keeps.size() && keeps[k]) previous[k].write(io, n, last[k]);
      }
    }
  };
  return {run, scratch.bytes()};
}

Routine bind_lstm(const Node& node) {
  if (const std::optional<IntegerLstm> lstm = integer_lstm_of(node.graph, node.op)) {
    return bind_integer_lstm(node, *lstm);
  }
  return ir::is_basic_lstm(node.op) ? bind_basic_lstm(node) : bind_recurrence(node);
}

/// Each filter remembers its last few features, and `rank` filters add up to one unit.
Routine bind_svdf(const Node& node) {
  const int64_t filters = node.shape(2)[0];
  const int64_t memory = node.shape(2)[1];
  const int64_t units = node.output().shape[1];
  Scratch scratch;
  const InputVectors input(node, 0, node.shape()[1], scratch);
  const InputVectors state(node, 4, filters * memory, scratch);
  const Parameter feature_weights(node, 1, scratch);
  const Parameter time_weights(node, 2, scratch);
  const Parameter bias(node, 3, scratch, scale_or_one(node, 4) * scale_or_one(node, 2));
  const Slot<double> features = scratch.take(filters);
  const Slot<double> result = scratch.take(units);
  // LiteRT's integer kernel leaves the activation to the output's range.
  const Writer writer(node.output(), ir::is_integer(node.input().type) ? ir::Activation::kNone
                                                                       : fused_activation(node.op));
  const auto run = [=, batch = node.shape()[0],
                    span = filters / units * memory](const Operands& io) {
    for (const Parameter* parameter : {&feature_weights, &time_weights, &bias})
      parameter->unpack(io);
    for (int64_t n = 0; n < batch; ++n) {
      feature_weights.add_product(io, input.read(io, n), zeroed(features.in(io)));
      std::span<double> history = state.read(io, n);
      std::shift_left(history.begin(), history.end(), 1);
      for (int64_t f = 0; f < filters; ++f) history[(f + 1) * memory - 1] = features.in(io)[f];
      state.write(io, n, history);
      history = state.read(io, n);
      for (int64_t unit = 0; unit < units; ++unit) {
        result.in(io)[unit] =
            dot(&history[unit * span], &time_weights.values(io)[unit * span], span);
      }
      bias.add_to(io, result.in(io));
      writer.write(result.in(io), io.outputs[0], n * units);
    }
  };
  return {run, scratch.bytes()};
}

/// Keras's GRU: the gates are update, reset and candidate, and the reset follows the product. The
/// state input is only the first state.
Routine bind_gru(const Node& node) {
  const ir::GruOperands gru = ir::gru_operands_of(node.graph, node.op);
  const int64_t units = node.shape(gru.state).back();
  Scratch scratch;
  const InputVectors input(node, 0, node.shape().back(), scratch);
  const InputVectors initial(node, gru.state, units, scratch);
  const std::array parameters = {
      Parameter(node, gru.weights, scratch), Parameter(node, gru.weights + 1, scratch),
      Parameter(node, gru.recurrent, scratch), Parameter(node, gru.recurrent + 1, scratch)};
  const std::array sums = {scratch.take(3 * units), scratch.take(3 * units)};
  const auto advance = [=](const Operands& io, std::span<const double> vector,
                           std::span<double> state) {
    for (size_t side = 0; side < sums.size(); ++side) {
      parameters[2 * side].add_product(io, side == 0 ? vector : state, zeroed(sums[side].in(io)));
      parameters[2 * side + 1].add_to(io, sums[side].in(io));
    }
    const std::span<const double> x = sums[0].in(io);
    const std::span<const double> h = sums[1].in(io);
    for (int64_t i = 0; i < units; ++i) {
      const double keep = sigmoid(x[i] + h[i]);
      const double reset = sigmoid(x[units + i] + h[units + i]);
      state[i] =
          keep * state[i] + (1 - keep) * std::tanh(x[2 * units + i] + reset * h[2 * units + i]);
    }
  };
  const auto run = [=, keeps_all = node.flag("return_sequences"),
                    type = node.output().type](const Operands& io) {
    for (const Parameter& parameter : parameters) parameter.unpack(io);
    for (int64_t n = 0; n < gru.sequences.batch; ++n) {
      const std::span<double> state = initial.read(io, n);
      for (int64_t step = 0; step < gru.sequences.steps; ++step) {
        advance(io, input.read(io, gru.sequences.at(step, n)), state);
        if (keeps_all) store(type, state, io.outputs[0], gru.sequences.at(step, n) * units);
      }
      if (!keeps_all) store(type, state, io.outputs[0], n * units);
    }
  };
  return {run, scratch.bytes()};
}

}  // namespace

std::span<const Kernel> recurrent_kernels() {
  using enum ir::OpKind;
  static constexpr Kernel kKernels[] = {
      {kBidirectionalSequenceLstm, kFloats, bind_recurrence},
      {kBidirectionalSequenceRnn, kFloats, bind_recurrence},
      {kGru, kFloats, bind_gru},
      {kLstm, kReals, bind_lstm},
      {kRnn, kFloats, bind_recurrence},
      {kSvdf, kReals, bind_svdf},
      {kUnidirectionalSequenceLstm, kReals, bind_lstm},
      {kUnidirectionalSequenceRnn, kFloats, bind_recurrence},
  };
  return kKernels;
}

}  // namespace triga::reference
