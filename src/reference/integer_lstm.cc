#include "reference/integer_lstm.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/recurrence.h"
#include "reference/squashing.h"
#include "reference/values.h"

namespace triga::reference {
namespace {

/// Four for the gates' sums, and one for the hidden vector.
constexpr size_t kIntermediates = 5;
constexpr int kGateIntegerBits = 3;
/// The resolution of a normalized sum.
constexpr int64_t kNormUnit = 1024;

bool has_integer_form(const Node& node, const ir::CellOperands& cell) {
  const auto is = [&](size_t input, DataType type) {
    if (!node.has(input)) return true;
    const ir::Tensor& tensor = node.input(input);
    return tensor.type == type && (type == DataType::kInt32 || tensor.quantization.per_tensor());
  };
  const auto is_symmetric = [&](size_t input, DataType type) {
    return !node.has(input) || (is(input, type) && zero_point_of(node.input(input)) == 0);
  };
  const auto is_matrix = [&](size_t input) {
    return is_symmetric(input, DataType::kInt8) &&
           (!node.has(input) || node.shape(input).rank() == 2);
  };
  const std::vector<ir::TensorId>& intermediates = node.op.intermediates;
  const auto has_scale = [&](size_t index) {
    return intermediates.size() == kIntermediates &&
           node.graph.tensors[intermediates[index]].quantization.per_tensor();
  };
  for (int gate = 0; gate < 4; ++gate) {
    if (!is_matrix(cell.weights + gate) || !is_matrix(cell.recurrent + gate) ||
        !is(cell.bias + gate, DataType::kInt32) ||
        !is_symmetric(cell.peephole(gate), DataType::kInt16) ||
        !is_symmetric(cell.norms + gate, DataType::kInt16) ||
        (node.has(cell.norms + gate) && !has_scale(gate))) {
      return false;
    }
  }
  return is(0, DataType::kInt8) && is(cell.state, DataType::kInt8) &&
         node.output().type == DataType::kInt8 && is_symmetric(cell.cell_state, DataType::kInt16) &&
         is_matrix(cell.projection) && is(cell.projection + 1, DataType::kInt32) &&
         (has_scale(kIntermediates - 1) || (intermediates.empty() && !node.has(cell.projection)));
}

/// One LSTM, a sequence and a step at a time.
class IntegerCell {
 public:
  IntegerCell(const Node& node, const IntegerLstm& lstm, Scratch& scratch)
      : lstm_(lstm),
        recurrence_(ir::recurrence_of(node.graph, node.op)),
        at_(recurrence_.cells[0]),
        depth_(node.shape().back()),
        units_(node.shape(at_.weights + ir::kOutputGate)[0]),
        width_(node.output().shape.back()),
        input_zero_(zero_point_of(node.input())),
        state_zero_(zero_point_of(node.input(at_.state))),
        hidden_(scratch.take<int8_t>(units_)) {
    for (Slot<int16_t>& slot : gates_) slot = scratch.take<int16_t>(units_);
    for (size_t i = 0; i < node.op.inputs.size(); ++i) is_given_.push_back(node.has(i));
  }

  void operator()(const Operands& io) const {
    const ir::Sequences& sequences = recurrence_.sequences;
    for (int64_t sequence = 0; sequence < sequences.batch; ++sequence) {
      const std::span state(operand<int8_t>(io, at_.state) + sequence * width_, width_);
      const std::span cell(operand<int16_t>(io, at_.cell_state) + sequence * units_, units_);
      for (int64_t i = 0; i < sequences.steps; ++i) {
        const int64_t vector = sequences.at(i, sequence);
        step(io, {std::span(operand<int8_t>(io, 0) + vector * depth_, depth_), state, cell});
        std::copy(state.begin(), state.end(),
                  static_cast<int8_t*>(io.outputs[0]) + vector * width_);
      }
    }
  }

 private:
  struct Vectors {
    std::span<const int8_t> input;
    std::span<int8_t> state;
    std::span<int16_t> cell;
  };

  bool has(size_t input) const { return input < is_given_.size() && is_given_[input]; }

  template <typename T>
  static T* operand(const Operands& io, size_t input) {
    return static_cast<T*>(io.inputs[input]);
  }

  int64_t bias(const Operands& io, size_t input, int64_t row) const {
    return has(input) ? operand<int32_t>(io, input)[row] : 0;
  }

  static int64_t row_product(const Operands& io, size_t matrix, int64_t row,
                             std::span<const int8_t> vector, int64_t zero) {
    const int8_t* weights = operand<int8_t>(io, matrix) + row * std::ssize(vector);
    int64_t sum = 0;
    for (size_t i = 0; i < vector.size(); ++i) sum += (vector[i] - zero) * weights[i];
    return sum;
  }

  void normalize(const Operands& io, int gate, std::span<int16_t> sums) const {
    constexpr int64_t kSquareUnit = kNormUnit * kNormUnit;
    const int64_t mean = std::accumulate(sums.begin(), sums.end(), int64_t{0}) * kNormUnit / units_;
    const int64_t squares = std::inner_product(sums.begin(), sums.end(), sums.begin(), int64_t{0});
    const int64_t variance = (squares * (kSquareUnit / units_) - mean * mean) / kSquareUnit;
    const Multiplier spread = inverse_square_root(variance < 1 ? lstm_.gates[gate].least_variance
                                                               : static_cast<int32_t>(variance));
    for (int64_t i = 0; i < units_; ++i) {
      const int64_t weighted =
          spread(kNormUnit * sums[i] - mean) * operand<int16_t>(io, at_.norms + gate)[i] +
          bias(io, at_.bias + gate, i);
      sums[i] = static_cast<int16_t>(
          clamp_to<int16_t>(lstm_.gates[gate].norm(rounding_shift(weighted, 10))));
    }
  }

  /// After its activation.
  std::span<const int16_t> gate_values(const Operands& io, int gate, const Vectors& v) const {
    const IntegerLstm::Gate& rescale = lstm_.gates[gate];
    const std::span<int16_t> values = gates_[gate].in(io);
    const bool is_normalized = has(at_.norms + gate);
    for (int64_t i = 0; i < units_; ++i) {
      int64_t sum = 0;
      const auto add = [&](int64_t term) { sum = clamp_to<int16_t>(sum + term); };
      add(rescale.input(row_product(io, at_.weights + gate, i, v.input, input_zero_) +
                        (is_normalized ? 0 : bias(io, at_.bias + gate, i))));
      add(rescale.recurrent(row_product(io, at_.recurrent + gate, i, v.state, state_zero_)));
      if (has(at_.peephole(gate))) {
        add(rescale.peephole(int64_t{operand<int16_t>(io, at_.peephole(gate))[i]} * v.cell[i]));
      }
      values[i] = static_cast<int16_t>(sum);
    }
    if (is_normalized) normalize(io, gate, values);
    for (int16_t& value : values) {
      value = static_cast<int16_t>(gate == ir::kCellGate ? fixed_tanh(value, kGateIntegerBits)
                                                         : fixed_logistic(value));
    }
    return values;
  }

  template <typename T>
  static T clipped(int64_t value, int limit) {
    return static_cast<T>(limit > 0 ? std::clamp<int64_t>(value, -limit, limit)
                                    : clamp_to<T>(value));
  }

  void step(const Operands& io, const Vectors& v) const {
    const bool is_coupled = !has(at_.weights + ir::kInputGate);
    const std::span<const int16_t> forget = gate_values(io, ir::kForgetGate, v);
    const std::span<const int16_t> admit = is_coupled ? forget : gate_values(io, ir::kInputGate, v);
    const std::span<const int16_t> update = gate_values(io, ir::kCellGate, v);
    for (int64_t i = 0; i < units_; ++i) {
      const int64_t share = is_coupled ? 32767 - forget[i] : admit[i];
      v.cell[i] =
          clipped<int16_t>(rounding_shift(int64_t{forget[i]} * v.cell[i], 15) +
                               rounding_shift(share * update[i], 15 + lstm_.cell_integer_bits),
                           lstm_.cell_clip);
    }
    const std::span<const int16_t> emit = gate_values(io, ir::kOutputGate, v);
    const std::span<int8_t> hidden = has(at_.projection) ? hidden_.in(io) : v.state;
    for (int64_t i = 0; i < units_; ++i) {
      const int64_t product = int64_t{emit[i]} * fixed_tanh(v.cell[i], lstm_.cell_integer_bits);
      hidden[i] = clipped<int8_t>(lstm_.hidden(product) + lstm_.hidden_zero_point, 0);
    }
    if (!has(at_.projection)) return;
    for (int64_t i = 0; i < width_; ++i) {
      const int64_t sum = row_product(io, at_.projection, i, hidden, lstm_.hidden_zero_point) +
                          bias(io, at_.projection + 1, i);
      v.state[i] = clipped<int8_t>(lstm_.projection(sum) + state_zero_, lstm_.projection_clip);
    }
  }

  IntegerLstm lstm_;
  ir::Recurrence recurrence_;
  ir::CellOperands at_;
  int64_t depth_;
  int64_t units_;
  int64_t width_;
  int64_t input_zero_;
  int64_t state_zero_;
  Slot<int8_t> hidden_;
  std::array<Slot<int16_t>, 4> gates_;
  /// By input.
  std::vector<bool> is_given_;
};

}  // namespace

// The factors are worked out in float, as LiteRT has it.
std::optional<IntegerLstm> integer_lstm_of(const ir::Graph& graph, const ir::Op& op) {
  const Node node{graph, op};
  const bool is_lstm = op.kind == ir::OpKind::kUnidirectionalSequenceLstm ||
                       (op.kind == ir::OpKind::kLstm && !ir::is_basic_lstm(op));
  if (!is_lstm) return std::nullopt;
  const ir::CellOperands cell = ir::recurrence_of(graph, op).cells[0];
  if (!has_integer_form(node, cell)) return std::nullopt;
  const auto scale = [&](size_t input) {
    return node.has(input) ? node.input(input).quantization.scale() : 0;
  };
  const double cell_bits = 15 + std::log2(double{scale(cell.cell_state)});
  if (!(std::abs(cell_bits - std::clamp(std::round(cell_bits), 0.0, 6.0)) < 1e-3)) {
    return std::nullopt;
  }

  IntegerLstm lstm{.cell_integer_bits = static_cast<int>(std::lround(cell_bits))};
  for (int gate = 0; gate < 4; ++gate) {
    const float sum = node.has(cell.norms + gate)
                          ? graph.tensors[op.intermediates[gate]].quantization.scale()
                          : 0x1p-12F;
    const float norm = scale(cell.norms + gate);
    lstm.gates[gate] = {
        Multiplier(scale(cell.weights + gate) * scale(0) / sum),
        Multiplier(scale(cell.recurrent + gate) * scale(cell.state) / sum),
        Multiplier(std::ldexp(scale(cell.peephole(gate)), lstm.cell_integer_bits - 15) / sum),
        Multiplier(std::ldexp(double{norm}, 12)), std::max(1, saturate<int32_t>(10000 * norm))};
  }
  const ir::Tensor& hidden =
      op.intermediates.empty() ? node.input(cell.state) : graph.tensors[op.intermediates.back()];
  lstm.hidden = Multiplier(0x1p-30F / hidden.quantization.scale());
  lstm.hidden_zero_point = static_cast<int>(clamp_to<int16_t>(zero_point_of(hidden)));
  lstm.projection =
      Multiplier(scale(cell.projection) * hidden.quantization.scale() / scale(cell.state));
  lstm.cell_clip = saturate<int16_t>(node.real("cell_clip") / scale(cell.cell_state));
  lstm.projection_clip = saturate<uint8_t>(
      std::min(node.real("proj_clip") / node.output().quantization.scale(), 127.0F));
  return lstm;
}

Routine bind_integer_lstm(const Node& node, const IntegerLstm& lstm) {
  Scratch scratch;
  const IntegerCell cell(node, lstm, scratch);
  return {cell, scratch.bytes()};
}

}  // namespace triga::reference
