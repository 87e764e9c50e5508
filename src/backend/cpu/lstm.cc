#include <array>

#include "backend/cpu/cell_parts.h"
#include "backend/cpu/chain/map_stage.h"
#include "backend/cpu/family.h"
#include "base/math.h"
#include "ir/recurrence.h"
#include "ir/types.h"
#include "reference/integer_lstm.h"

// The usual LSTM: four gates, tanh, and no peepholes, projection or layer norm. The
// four gates' matrices are packed as one. The input's product is taken for all steps at once, and
// then the steps follow each other.
namespace triga::cpu {
namespace {

using simd::MapOp;

constexpr std::string_view kLstm = "lstm";
constexpr std::string_view kIntegerLstm = "integer_lstm";
constexpr int kGates = 4;
/// The gates under the logistic function come first, so that one pass does them all.
constexpr ir::LstmGate kGateOrder[kGates] = {ir::kInputGate, ir::kForgetGate, ir::kOutputGate,
                                             ir::kCellGate};

struct LstmShape {
  LstmShape(const ir::Graph& graph, const ir::Op& op) {
    const ir::Recurrence recurrence = ir::recurrence_of(graph, op);
    sequences = recurrence.sequences;
    operands = recurrence.cells[0];
    depth = graph.input(op).shape.back();
    units = graph.input(op, operands.weights + ir::kOutputGate).shape[0];
    vectors = int64_t{sequences.steps} * sequences.batch;
  }

  /// The input as floats, the sums of all steps, and the previous output as floats.
  int64_t scratch_floats() const {
    return vectors * (depth + kGates * int64_t{units}) + int64_t{sequences.batch} * units;
  }

  /// An integer LSTM keeps the recurrent sums apart, and then its gates in 16 bits.
  int64_t integer_scratch_floats() const {
    return scratch_floats() + int64_t{sequences.batch} * kGates * units +
           kGates * round_up(int64_t{units}, 2 * simd::kMaxLanes) / 2;
  }

  ir::Sequences sequences;
  ir::CellOperands operands;
  int depth;
  int units;
  int64_t vectors;
};

/// The inputs that hold the four gates' matrices, from input `first` on.
std::vector<size_t> gate_inputs(size_t first) {
  std::vector<size_t> inputs;
  for (const ir::LstmGate gate : kGateOrder) inputs.push_back(first + gate);
  return inputs;
}

class LstmKernel : public backend::Kernel {
 public:
  LstmKernel(const Machine& machine, const ir::Graph& graph, const backend::Offer& offer,
             backend::WeightCache& cache)
      : LstmKernel(machine, graph, graph.ops[offer.ops[0]], offer, cache) {}

  void run(const backend::Launch& launch) const override {
    const int batch = shape_.sequences.batch;
    const int units = shape_.units;
    const int width = kGates * units;
    float* const inputs = launch.shared_scratch.as<float>();
    float* const sums = inputs + shape_.vectors * shape_.depth;
    float* const previous = sums + shape_.vectors * width;
    auto* const state = launch.inputs[state_port_].as<std::byte>();
    auto* const cell = launch.inputs[cell_port_].as<std::byte>();
    // The vectors from one sequence to the next, within a step.
    const int64_t spacing = shape_.sequences.at(0, 1);
    const auto gate = [&](float* step_sums, int index) {
      return float_source(step_sums + index * units, spacing * width);
    };
    const auto map = [&](MapOp op, const simd::Source& a, const simd::Source& b,
                         const simd::Target& to, int channels) {
      run_map(kernels_, {op, 0, a, b, to, batch, channels});
    };
    const auto in_place = [](const simd::Source& source) {
      return simd::Target{const_cast<std::byte*>(source.data), source.pitch};
    };

    weights_.run(input_.source(launch.inputs[0].as<std::byte>(), shape_.depth),
                 static_cast<int>(shape_.vectors), inputs, bias_.data(), float_target(sums, width));
    for (int step = 0; step < shape_.sequences.steps; ++step) {
      const int64_t first = shape_.sequences.at(step, 0);
      float* const step_sums = sums + first * width;
      const auto [admit, forget, emit, update] = std::array{gate(step_sums, 0), gate(step_sums, 1),
                                                            gate(step_sums, 2), gate(step_sums, 3)};
      recurrent_.run(state_.source(state, units), batch, previous, nullptr, in_place(admit));
      map(MapOp::kLogistic, admit, {}, in_place(admit), 3 * units);
      map(MapOp::kTanh, update, {}, in_place(update), units);
      map(MapOp::kMultiply, admit, update, in_place(update), units);
      map(MapOp::kMultiply, forget, cell_.source(cell, units), in_place(forget), units);
      map(MapOp::kAdd, forget, update, cell_.target(cell, units), units);
      map(MapOp::kTanh, cell_.source(cell, units), {}, in_place(update), units);
      map(MapOp::kMultiply, emit, update, state_.target(state, units), units);
      std::byte* const result = launch.outputs[0].as<std::byte>() + first * units * output_.bytes;
      map(MapOp::kCopy, state_.source(state, units), {}, output_.target(result, spacing * units),
          units);
    }
  }

 private:
  LstmKernel(const Machine& machine, const ir::Graph& graph, const ir::Op& op,
             const backend::Offer& offer, backend::WeightCache& cache)
      : kernels_(machine.kernels),
        shape_(graph, op),
        input_(graph.input(op)),
        state_(graph.input(op, shape_.operands.state)),
        cell_(graph.input(op, shape_.operands.cell_state), op.attributes.real("cell_clip")),
        output_(graph.output(op)),
        state_port_(backend::input_index(offer, op.inputs[shape_.operands.state])),
        cell_port_(backend::input_index(offer, op.inputs[shape_.operands.cell_state])),
        weights_(machine, graph, op, gate_inputs(shape_.operands.weights), cache),
        recurrent_(machine, graph, op, gate_inputs(shape_.operands.recurrent), cache) {
    for (const ir::LstmGate gate : kGateOrder) {
      const std::vector<float> bias = real_bias(graph.input(op, shape_.operands.bias + gate), 1);
      bias_.insert(bias_.end(), bias.begin(), bias.end());
    }
    bias_.resize(bias_.size() + simd::kMaxLanes);
  }

  const simd::Kernels& kernels_;
  LstmShape shape_;
  Storage input_;
  Storage state_;
  Storage cell_;
  Storage output_;
  int state_port_;
  int cell_port_;
  CellProduct weights_;
  CellProduct recurrent_;
  std::vector<float> bias_;
};

simd::FixedFactor factor_of(const reference::Multiplier& multiplier) {
  return {multiplier.fraction(), multiplier.exponent()};
}

/// The matrix products are of whole numbers held in floats. Those are exact up to 2^24, which no
/// sum of up to 500 terms can reach, and a longer one only if most of its terms are extreme.
class IntegerLstmKernel : public backend::Kernel {
 public:
  IntegerLstmKernel(const Machine& machine, const ir::Graph& graph, const ir::Op& op,
                    const backend::Offer& offer, backend::WeightCache& cache)
      : kernels_(machine.kernels),
        shape_(graph, op),
        input_(graph.input(op)),
        state_(graph.input(op, shape_.operands.state)),
        state_port_(backend::input_index(offer, op.inputs[shape_.operands.state])),
        cell_port_(backend::input_index(offer, op.inputs[shape_.operands.cell_state])),
        weights_(machine, graph, op, gate_inputs(shape_.operands.weights), cache, true),
        recurrent_(machine, graph, op, gate_inputs(shape_.operands.recurrent), cache, true),
        zeros_(kGates * shape_.units + simd::kMaxLanes) {
    const reference::IntegerLstm lstm = *reference::integer_lstm_of(graph, op);
    input_.scale = state_.scale = 1;
    step_ = {.hidden_factor = factor_of(lstm.hidden),
             .hidden_zero_point = lstm.hidden_zero_point,
             .cell_integer_bits = lstm.cell_integer_bits,
             .least_cell = lstm.cell_clip > 0 ? -lstm.cell_clip : INT16_MIN,
             .most_cell = lstm.cell_clip > 0 ? lstm.cell_clip : INT16_MAX,
             .units = shape_.units};
    for (int index = 0; index < kGates; ++index) {
      const ir::LstmGate gate = kGateOrder[index];
      step_.input_factors[index] = factor_of(lstm.gates[gate].input);
      step_.recurrent_factors[index] = factor_of(lstm.gates[gate].recurrent);
      const Bytes bias = graph.input(op, shape_.operands.bias + gate).constant.pin();
      bias_.insert(bias_.end(), bias.as<int32_t>().begin(), bias.as<int32_t>().end());
    }
    bias_.resize(bias_.size() + simd::kMaxLanes);
    step_.bias = bias_.data();
  }

  void run(const backend::Launch& launch) const override {
    const int batch = shape_.sequences.batch;
    const int64_t units = shape_.units;
    const int64_t width = kGates * units;
    float* const inputs = launch.shared_scratch.as<float>();
    float* const input_sums = inputs + shape_.vectors * shape_.depth;
    float* const previous = input_sums + shape_.vectors * width;
    float* const recurrent_sums = previous + batch * units;
    const backend::Address state = launch.inputs[state_port_];
    simd::IntegerLstmStep job = step_;
    job.work = reinterpret_cast<int16_t*>(recurrent_sums + batch * width);

    weights_.run(input_.source(launch.inputs[0].as<std::byte>(), shape_.depth),
                 static_cast<int>(shape_.vectors), inputs, zeros_.data(),
                 float_target(input_sums, width));
    for (int step = 0; step < shape_.sequences.steps; ++step) {
      recurrent_.run(state_.source(state.as<std::byte>(), units), batch, previous, zeros_.data(),
                     float_target(recurrent_sums, width));
      for (int sequence = 0; sequence < batch; ++sequence) {
        const int64_t vector = shape_.sequences.at(step, sequence);
        job.input_sums = input_sums + vector * width;
        job.recurrent_sums = recurrent_sums + sequence * width;
        job.cell = launch.inputs[cell_port_].as<int16_t>() + sequence * units;
        job.state = state.as<int8_t>() + sequence * units;
        job.output = launch.outputs[0].as<int8_t>() + vector * units;
        kernels_.integer_lstm_step(job);
      }
    }
  }

 private:
  const simd::Kernels& kernels_;
  LstmShape shape_;
  Storage input_;
  Storage state_;
  int state_port_;
  int cell_port_;
  CellProduct weights_;
  CellProduct recurrent_;
  std::vector<float> zeros_;
  std::vector<int32_t> bias_;
  /// All but the addresses of a run.
  simd::IntegerLstmStep step_;
};

bool is_usual_lstm(const ir::Graph& graph, const ir::Op& op, const ir::CellOperands& operands) {
  const bool is_float = graph.input(op).type == DataType::kFloat32;
  const auto is_stored = [&](const ir::Tensor& tensor, DataType quantized) {
    return !tensor.is_constant() && tensor.type == (is_float ? DataType::kFloat32 : quantized) &&
           (is_float || tensor.quantization.per_tensor());
  };
  const auto is_matrix = [&](size_t input) {
    if (!op.has_input(input) || !graph.input(op, input).is_constant()) return false;
    const ir::Tensor& weights = graph.input(op, input);
    return weights.type == graph.input(op, operands.weights).type &&
           (weights.type == DataType::kInt8 ? weights.quantization.per_tensor()
                                            : is_float && weights.type == DataType::kFloat32);
  };
  for (const ir::LstmGate gate : kGateOrder) {
    if (!is_matrix(operands.weights + gate) || !is_matrix(operands.recurrent + gate) ||
        op.has_input(operands.peephole(gate)) || op.has_input(operands.norms + gate) ||
        !op.has_input(operands.bias + gate)) {
      return false;
    }
    if (!is_usual_bias(graph.input(op, operands.bias + gate), graph.input(op))) return false;
  }
  return !op.has_input(operands.projection) &&
         (is_float ? ir::fused_activation(op) == ir::Activation::kTanh
                   : reference::integer_lstm_of(graph, op).has_value()) &&
         is_stored(graph.input(op), DataType::kInt8) &&
         is_stored(graph.output(op), DataType::kInt8) &&
         is_stored(graph.input(op, operands.state), DataType::kInt8) &&
         is_stored(graph.input(op, operands.cell_state), DataType::kInt16);
}

void offer_lstm(const Machine& machine, const ir::Topology& topology, ir::OpId id,
                std::vector<backend::Offer>& offers) {
  const ir::Graph& graph = topology.graph();
  const ir::Op& op = graph.ops[id];
  if (op.kind != ir::OpKind::kUnidirectionalSequenceLstm &&
      (op.kind != ir::OpKind::kLstm || ir::is_basic_lstm(op)))
    return;
  if (!grid_of(graph.input(op).shape, GridMapping::kFlat) ||
      !grid_of(graph.output(op).shape, GridMapping::kFlat))
    return;
  const LstmShape shape(graph, op);
  if (!is_usual_lstm(graph, op, shape.operands)) return;
  const bool is_integer = ir::is_quantized(graph.input(op));
  backend::Offer& offer = offers.emplace_back(
      backend::make_offer(graph, {id}, std::string(is_integer ? kIntegerLstm : kLstm)));
  const double vectors = static_cast<double>(shape.vectors) * machine.vectors(kGates * shape.units);
  // Estimates, for a vector of sums. The input's products share weights among all steps; those of
  // the state cannot, and so wait on their loads.
  constexpr double kCyclesPerInput = 0.6;
  constexpr double kCyclesPerUnit = 2;
  constexpr double kCyclesForGate = 30;
  constexpr double kCyclesForCallsOfStep = 800;
  const double sums = kCyclesPerInput * shape.depth + kCyclesPerUnit * shape.units + kCyclesForGate;
  offer.estimate_us =
      (vectors * sums + kCyclesForCallsOfStep * shape.sequences.steps) / kCyclesPerUs;
  offer.shared_scratch =
      (is_integer ? shape.integer_scratch_floats() : shape.scratch_floats()) * sizeof(float);
}

std::unique_ptr<backend::Kernel> prepare_lstm(const Machine& machine, const ir::Graph& graph,
                                              const backend::Offer& offer,
                                              backend::WeightCache& weights) {
  if (offer.algorithm == kIntegerLstm) {
    return std::make_unique<IntegerLstmKernel>(machine, graph, graph.ops[offer.ops[0]], offer,
                                               weights);
  }
  if (offer.algorithm != kLstm) return nullptr;
  return std::make_unique<LstmKernel>(machine, graph, offer, weights);
}

}  // namespace

const Family kLstms = {offer_lstm, prepare_lstm};

}  // namespace triga::cpu
