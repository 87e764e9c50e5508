#include <array>

#include "backend/cpu/cell_parts.h"
#include "backend/cpu/chain/map_stage.h"
#include "backend/cpu/family.h"
#include "ir/recurrence.h"
#include "ir/types.h"

// The usual LSTM: four gates, tanh, and no peepholes, projection or layer norm.
namespace triga::cpu {
namespace {

using simd::MapOp;

constexpr std::string_view kLstm = "lstm";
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
      const Storage weights(graph.input(op, shape_.operands.weights + gate));
      const std::vector<float> bias = real_bias(graph.input(op, shape_.operands.bias + gate),
                                                double{input_.scale} * weights.scale);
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
         (!is_float || ir::fused_activation(op) == ir::Activation::kTanh) &&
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
  if (!grid_of(graph.input(op).shape, Folding::kFlat) ||
      !grid_of(graph.output(op).shape, Folding::kFlat))
    return;
  const LstmShape shape(graph, op);
  if (!is_usual_lstm(graph, op, shape.operands)) return;
  backend::Offer& offer = offers.emplace_back(backend::make_offer(graph, {id}, std::string(kLstm)));
  const double vectors = static_cast<double>(shape.vectors) * machine.vectors(kGates * shape.units);
  offer.estimate_us =
      (vectors * (0.6 * shape.depth + 2.0 * shape.units + 30) + 800.0 * shape.sequences.steps) /
      kCyclesPerUs;
  offer.shared_scratch = shape.scratch_floats() * sizeof(float);
}

std::unique_ptr<backend::Kernel> prepare_lstm(const Machine& machine, const ir::Graph& graph,
                                              const backend::Offer& offer,
                                              backend::WeightCache& weights) {
  if (offer.algorithm != kLstm) return nullptr;
  return std::make_unique<LstmKernel>(machine, graph, offer, weights);
}

}  // namespace

const Family kLstms = {offer_lstm, prepare_lstm};

}  // namespace triga::cpu
