// RNN, GRU and LSTM. The IR's own keep their state in the session, and ONNX passes it in and out.
// So the inputs of all steps meet their weights in one product, and the steps are unrolled.

#include <algorithm>

#include "format/onnx/builder.h"
#include "format/onnx/layers.h"

namespace triga::format::onnx {
namespace {

enum RecurrentInput : size_t {
  kSequence,
  kWeights,
  kRecurrentWeights,
  kBiases,
  kLengths,
  kFirstHidden,
  kFirstCell,
  kPeepholes
};

struct Activation {
  std::string_view name;
  std::optional<double> alpha;
  std::optional<double> beta;
};

/// Of all directions. Each that takes a number takes the next of its list.
std::vector<Activation> activations_of(const Options& options,
                                       const std::vector<std::string_view>& usual, int directions) {
  std::vector<std::string_view> names;
  if (const AttributeMessage* listed = options.find("activations")) names = listed->texts;
  for (int i = 0; i < directions && !options.has("activations"); ++i)
    names.insert(names.end(), usual.begin(), usual.end());
  require(names.size() >= directions * usual.size(), "{} activations are too few", names.size());
  const auto next = [&](std::string_view list, size_t& taken) -> std::optional<double> {
    const AttributeMessage* numbers = options.find(list);
    if (!numbers || taken >= numbers->reals.size()) return {};
    return numbers->reals[taken++];
  };
  std::vector<Activation> activations;
  size_t alphas = 0;
  size_t betas = 0;
  for (const std::string_view name : names) {
    Activation& activation = activations.emplace_back(Activation{name});
    const bool takes_both = name == "Affine" || name == "ScaledTanh" || name == "HardSigmoid";
    if (takes_both || name == "LeakyRelu" || name == "ThresholdedRelu" || name == "Elu") {
      activation.alpha = next("activation_alpha", alphas);
    }
    if (takes_both) activation.beta = next("activation_beta", betas);
  }
  return activations;
}

struct CellState {
  Value hidden;
  /// Of an LSTM.
  Value cell;
};

/// One direction of a layer. Its gates number 1 for an RNN, 3 for a GRU and 4 for an LSTM.
class Cell {
 public:
  Cell(Builder& b, int gates, int direction, Value weights, Value recurrent,
       std::span<const Activation> activations)
      : b_(b),
        gates_(gates),
        direction_(direction),
        units_(recurrent.dim(2)),
        activations_(activations),
        weights_(own(weights)),
        recurrent_(own(recurrent)) {
    const Value biases = b.has(kBiases) ? own(b.input(kBiases)) : Value();
    const auto half = [&](int which) {
      return slice(biases, 0, which * gates * units_, gates * units_);
    };
    const bool is_apart = gates == 3 && b.options().flag("linear_before_reset");
    if (biases) bias_ = is_apart ? half(0) : half(0) + half(1);
    if (biases && is_apart) recurrent_bias_ = half(1);
    if (gates == 3 && !is_apart) {
      candidate_weights_ = slice(recurrent_, 0, 2 * units_, units_);
      recurrent_ = slice(recurrent_, 0, 0, 2 * units_);
    }
    if (gates == 4 && b.has(kPeepholes))
      peepholes_ = split(own(b.input(kPeepholes)), 0, Dims(3, units_));
  }

  /// This direction's part of an operand that has them first.
  Value own(Value x) const { return reshape(slice(x, 0, direction_, 1), x.dims(1, x.rank())); }

  Value input_sums(Value sequence) const { return fully_connected(sequence, weights_, bias_); }

  CellState step(Value input_sums, const CellState& last) const {
    const Value recurrent_sums = fully_connected(last.hidden, recurrent_, recurrent_bias_);
    if (gates_ == 3) return {gru_step(input_sums, recurrent_sums, last.hidden)};
    const Value sums = recurrent_sums + input_sums;
    return gates_ == 1 ? CellState{gate(0, sums)} : lstm_step(sums, last.cell);
  }

 private:
  Value part(Value x, int first, int count = 1) const {
    return slice(x, 1, first * units_, count * units_);
  }

  Value function(int index, Value x) const {
    const Activation& activation = activations_[index];
    return activate(activation.name, x, activation.alpha, activation.beta);
  }

  Value gate(int index, Value sums) const {
    const double limit = b_.options().real("clip", 0);
    return function(index, limit > 0 ? clamp(sums, -limit, limit) : sums);
  }

  /// The gates are update, reset and candidate.
  Value gru_step(Value inputs, Value recurrent, Value hidden) const {
    const Value gates = gate(0, part(recurrent, 0, 2) + part(inputs, 0, 2));
    const Value reset = part(gates, 1);
    const Value remembered = candidate_weights_
                                 ? fully_connected(reset * hidden, candidate_weights_)
                                 : reset * part(recurrent, 2);
    const Value candidate = gate(1, remembered + part(inputs, 2));
    return candidate + part(gates, 0) * (hidden - candidate);
  }

  /// The gates are input, output, forget and candidate.
  CellState lstm_step(Value sums, Value cell) const {
    const Value together = peepholes_.empty() ? gate(0, part(sums, 0, 3)) : Value();
    const auto opening = [&](int index, Value seen) {
      return together ? part(together, index)
                      : gate(0, part(sums, index) + peepholes_[index] * seen);
    };
    const Value admit = opening(0, cell);
    const Value forget = b_.options().flag("input_forget") ? 1 - admit : opening(2, cell);
    const Value next = forget * cell + admit * gate(1, part(sums, 3));
    return {opening(1, next) * function(2, next), next};
  }

  Builder& b_;
  int gates_;
  int direction_;
  int64_t units_;
  std::span<const Activation> activations_;
  Value weights_;
  Value recurrent_;
  Value bias_;
  /// Of a GRU, which has one of the two by where it applies its reset gate.
  Value recurrent_bias_;
  Value candidate_weights_;
  std::vector<Value> peepholes_;
};

/// Runs a time-major sequence through the cell. Gives the outputs, and leaves the last state.
Value run_cell(const Cell& cell, Value sequence, Value lengths, bool is_reversed,
               CellState& state) {
  const Value sums = cell.input_sums(sequence);
  const int64_t steps = sequence.dim(0);
  require(steps > 0, "the sequence is empty");
  std::vector<Value> outputs;
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t step = is_reversed ? steps - 1 - i : i;
    CellState next = cell.step(reshape(slice(sums, 0, step, 1), sums.dims(1, 3)), state);
    outputs.push_back(next.hidden);
    if (lengths) {
      // Past its length, a sequence keeps its state and gives zeros.
      const Value is_running = binary(OpKind::kGreater, lengths, static_cast<double>(step));
      outputs.back() = where(is_running, next.hidden, 0.0);
      next.hidden = where(is_running, next.hidden, state.hidden);
      if (next.cell) next.cell = where(is_running, next.cell, state.cell);
    }
    state = next;
  }
  if (is_reversed) std::ranges::reverse(outputs);
  return reshape(concat(outputs, 0), joined({steps, 1}, state.hidden.dims()));
}

Results recurrence(Builder& b, int gates, Value weights, Value recurrent) {
  const Options& options = b.options();
  const bool is_batch_first = options.flag("layout");
  const auto reordered = [&](Value x) { return is_batch_first ? transpose(x, {1, 0, 2}) : x; };
  const std::string_view way = options.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = way == "bidirectional" ? 2 : 1;
  require_rank(b.stored(), 3, "the input");
  const Value sequence = reordered(b.input());
  require_rank(recurrent, 3, "R");
  const int64_t units = recurrent.dim(2);
  require(weights.dims() == Dims{directions, gates * units, sequence.dim(2)} &&
              recurrent.dims(0, 2) == weights.dims(0, 2),
          "W {} and R {} do not suit input {}", weights.tensor().shape, recurrent.tensor().shape,
          sequence.tensor().shape);

  std::vector<std::string_view> usual = {"Sigmoid", "Tanh", "Tanh"};
  usual =
      gates == 1 ? std::vector{usual[1]} : std::vector(usual.begin(), usual.begin() + gates - 1);
  const std::vector<Activation> activations = activations_of(options, usual, directions);
  // All weights come first, so that they are derived in the same order for any length.
  std::vector<Cell> cells;
  for (int i = 0; i < directions; ++i) {
    cells.emplace_back(b, gates, i, weights, recurrent,
                       std::span(activations).subspan(i * usual.size()));
  }
  const int64_t batch = sequence.dim(1);
  Value lengths = b.has(kLengths) ? reshape(b.input(kLengths), {batch, 1}) : Value();
  if (lengths && lengths.is_constant() && integers_in(lengths) == Dims(batch, sequence.dim(0)))
    lengths = {};

  std::vector<Value> outputs, hiddens, memories;
  for (int i = 0; i < directions; ++i) {
    const auto first = [&](size_t index) {
      return b.has(index) ? reshape(cells[i].own(reordered(b.input(index))), {batch, units})
                          : b.filled(sequence.type(), {batch, units}, 0);
    };
    CellState state{first(kFirstHidden), gates == 4 ? first(kFirstCell) : Value()};
    outputs.push_back(run_cell(cells[i], sequence, lengths, way == "reverse" || i == 1, state));
    hiddens.push_back(unsqueeze(state.hidden, 0));
    if (state.cell) memories.push_back(unsqueeze(state.cell, 0));
  }
  const Value all = concat(outputs, 1);
  return {is_batch_first ? move_axis(all, 2, 0) : all, reordered(concat(hiddens, 0)),
          memories.empty() ? Value() : reordered(concat(memories, 0))};
}

template <int kGates>
Results lower_recurrence(Builder& b) {
  return recurrence(b, kGates, b.input(kWeights), b.input(kRecurrentWeights));
}

/// Its weights are transposed, and have scales by direction, or by direction and gate unit.
Results lower_quantized_lstm(Builder& b) {
  const auto weights = [&](size_t index, size_t scales) {
    const auto beside = [&](size_t at) {
      return reshape(b.input(at), {b.stored(at).dim(0), 1, -1});
    };
    const Value centered =
        cast(b.input(index), DataType::kFloat32) - cast(beside(scales + 1), DataType::kFloat32);
    return transpose(centered * beside(scales), {0, 2, 1});
  };
  const Value input_weights = weights(kWeights, kPeepholes + 1);
  return recurrence(b, 4, input_weights, weights(kRecurrentWeights, kPeepholes + 3));
}

}  // namespace

std::span<const Operator> recurrent_operators() {
  static constexpr Operator kOperators[] = {
      {"GRU", lower_recurrence<3>},
      {"LSTM", lower_recurrence<4>},
      {"RNN", lower_recurrence<1>},
      {"com.microsoft.DynamicQuantizeLSTM", lower_quantized_lstm},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
