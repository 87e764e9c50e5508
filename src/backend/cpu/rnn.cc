#include <cmath>
#include <cstring>

#include "backend/cpu/cell_parts.h"
#include "backend/cpu/chain/map_stage.h"
#include "backend/cpu/operator_kernel.h"
#include "ir/recurrence.h"
#include "ir/types.h"

// The plain recurrent cell, in one direction or both, and the GRU. The input's products for all
// steps come first, as one matrix product whose rows the threads share. The steps then follow one
// another, and threads take sequences and directions.
namespace triga::cpu {
namespace {

using simd::MapOp;

/// Whether the input is left out, or is a constant that a CellProduct takes.
bool is_cell_matrix(const ir::Graph& graph, const ir::Op& op, size_t input) {
  if (!op.has_input(input)) return true;
  const ir::Tensor& weights = graph.input(op, input);
  return weights.is_constant() && weights.shape.elements() > 0 &&
         (weights.type == DataType::kFloat32 ||
          (ir::is_quantized(weights) && bits_of(weights.type) == 8));
}

bool is_cell_bias(const ir::Graph& graph, const ir::Op& op, size_t input) {
  return !op.has_input(input) || is_usual_bias(graph.input(op, input), graph.input(op));
}

bool has_float_sequences(const ir::Graph& graph, const ir::Op& op) {
  return graph.input(op).type == DataType::kFloat32 &&
         grid_of(graph.input(op).shape, GridMapping::kFlat) &&
         grid_of(graph.output(op).shape, GridMapping::kFlat);
}

/// A matrix of the operator's with its bias, which may be left out.
class CellLayer {
 public:
  CellLayer(const Machine& machine, const ir::Graph& graph, const ir::Op& op, size_t weights,
            size_t bias, backend::WeightCache& cache)
      : product_(machine, graph, op, {weights}, cache),
        width_(graph.input(op, weights).shape[0]),
        depth_(graph.input(op, weights).shape[1]) {
    if (op.has_input(bias)) bias_ = real_bias(graph.input(op, bias), 1);
    bias_.resize(width_ + simd::kMaxLanes);
  }

  /// Sets `count` vectors of sums, which are `spacing` vectors apart, or adds to them. `room` has
  /// the size of `from`.
  void run(const float* from, int64_t count, float* room, float* sums, bool adds = false,
           int64_t spacing = 1) const {
    product_.run(float_source(from, depth_), static_cast<int>(count), room,
                 adds ? nullptr : bias_.data(), float_target(sums, spacing * width_));
  }

 private:
  CellProduct product_;
  int width_;
  int depth_;
  std::vector<float> bias_;
};

/// For `width` sums of `depth` products for each vector of the sequences.
void set_cell_cost(const Machine& machine, const ir::Sequences& sequences, int width, int depth,
                   int calls_per_step, backend::Offer& offer) {
  constexpr double kCyclesPerCall = 80;
  const double vectors = 1.0 * sequences.steps * sequences.batch;
  set_cost(offer,
           vectors * machine.vectors(width) * depth * machine.kernels.gemm_float.cycles_per_step +
               kCyclesPerCall * calls_per_step * sequences.steps,
           static_cast<int64_t>(vectors));
}

class RnnKernel : public OperatorKernel {
 public:
  static constexpr const char* kAlgorithm = "rnn";

  static bool accepts(const ir::Graph& graph, const ir::Op& op) {
    using enum ir::OpKind;
    if ((op.kind != kRnn && op.kind != kUnidirectionalSequenceRnn &&
         op.kind != kBidirectionalSequenceRnn) ||
        !has_float_sequences(graph, op) || ir::fused_activation(op) == ir::Activation::kSignBit) {
      return false;
    }
    const std::vector<ir::CellOperands> cells = ir::recurrence_of(graph, op).cells;
    return std::all_of(cells.begin(), cells.end(), [&](const ir::CellOperands& cell) {
      return is_cell_matrix(graph, op, cell.weights) && is_cell_matrix(graph, op, cell.recurrent) &&
             is_cell_matrix(graph, op, cell.auxiliary_weights) &&
             is_cell_bias(graph, op, cell.bias) && !graph.input(op, cell.state).is_constant();
    });
  }

  RnnKernel(const Machine& machine, const ir::Graph& graph, const ir::Op& op)
      : machine_(machine), op_(op), recurrence_(ir::recurrence_of(graph, op)) {
    const ir::Sequences& sequences = recurrence_.sequences;
    vectors_ = int64_t{sequences.steps} * sequences.batch;
    for (const ir::CellOperands& operands : recurrence_.cells) {
      const size_t output = recurrence_.merges ? 0 : cells_.size();
      Cell& cell = cells_.emplace_back(Cell{.operands = operands});
      cell.units = graph.input(op, operands.weights).shape[0];
      cell.depth = graph.input(op, operands.weights).shape[1];
      if (op.has_input(operands.auxiliary_weights) && op.has_input(operands.auxiliary_input))
        cell.auxiliary_depth = graph.input(op, operands.auxiliary_weights).shape[1];
      cell.output = output;
      cell.output_width = graph.output(op, output).shape.back();
      cell.first_column = recurrence_.merges && cells_.size() == 2 ? cells_[0].units : 0;
      cell.sums = scratch_floats_;
      cell.room = cell.sums + vectors_ * cell.units;
      cell.room_width = std::max({cell.depth, cell.auxiliary_depth, cell.units});
      scratch_floats_ = cell.room + vectors_ * cell.room_width;
    }
  }

  void describe(backend::Offer& offer) const override {
    const Cell& cell = cells_[0];
    const auto directions = static_cast<int>(cells_.size());
    set_cell_cost(machine_, recurrence_.sequences, directions * cell.units,
                  cell.depth + cell.auxiliary_depth + cell.units, 4 * directions, offer);
    offer.shared_scratch = scratch_floats_ * sizeof(float);
  }

  void prepare(const ir::Graph& graph, const backend::Offer& offer,
               backend::WeightCache& weights) override {
    OperatorKernel::prepare(graph, offer, weights);
    for (Cell& cell : cells_) {
      const auto layer = [&](size_t input, size_t bias) {
        release(input);
        return CellLayer(machine_, graph, op_, input, bias, weights);
      };
      cell.weights.emplace(layer(cell.operands.weights, cell.operands.bias));
      cell.recurrent.emplace(layer(cell.operands.recurrent, ir::kNoInput));
      if (cell.auxiliary_depth > 0)
        cell.auxiliary.emplace(layer(cell.operands.auxiliary_weights, ir::kNoInput));
    }
  }

  void run(const backend::Launch& launch) const override {
    auto* scratch = launch.shared_scratch.as<float>();
    const auto floats = [&](size_t index) {
      return reinterpret_cast<const float*>(input(launch, index));
    };
    in_stretches(launch.threads, vectors_, [&](int64_t begin, int64_t end, int) {
      for (const Cell& cell : cells_) {
        float* room = scratch + cell.room + begin * cell.room_width;
        float* sums = scratch + cell.sums + begin * cell.units;
        cell.weights->run(floats(cell.operands.input) + begin * cell.depth, end - begin, room,
                          sums);
        if (!cell.auxiliary) continue;
        cell.auxiliary->run(floats(cell.operands.auxiliary_input) + begin * cell.auxiliary_depth,
                            end - begin, room, sums, true);
      }
    });
    const int batch = recurrence_.sequences.batch;
    const auto shares =
        static_cast<int>(std::min<size_t>(batch, ceil_div(launch.threads.size(), cells_.size())));
    launch.threads.run(cells_.size() * shares, [&](size_t task, int) {
      const auto cut = [&](size_t share) { return static_cast<int>(batch * share / shares); };
      run_steps(launch, task / shares, {cut(task % shares), cut(task % shares + 1)});
    });
  }

 private:
  struct Cell {
    ir::CellOperands operands;
    int units = 0;
    int depth = 0;
    int auxiliary_depth = 0;
    size_t output = 0;
    int output_width = 0;
    int first_column = 0;
    // In the scratch memory, in floats: the sums of each vector, and room for its operands.
    int64_t sums = 0;
    int64_t room = 0;
    int64_t room_width = 0;
    std::optional<CellLayer> weights;
    std::optional<CellLayer> recurrent;
    std::optional<CellLayer> auxiliary;
  };

  void run_steps(const backend::Launch& launch, size_t direction, Span sequences) const {
    const Cell& cell = cells_[direction];
    const ir::Sequences& all = recurrence_.sequences;
    const int count = sequences.end - sequences.begin;
    const int64_t spacing = all.at(0, 1);
    auto* scratch = launch.shared_scratch.as<float>();
    float* state =
        const_cast<float*>(reinterpret_cast<const float*>(input(launch, cell.operands.state))) +
        int64_t{sequences.begin} * cell.units;
    const ir::Activation activation = ir::fused_activation(op_);
    const auto [min, max] = ir::clamp_of(activation);
    simd::Target kept = float_target(state, cell.units);
    kept.output = {{}, false, std::isfinite(min), min, max};
    for (int i = 0; i < all.steps; ++i) {
      const int64_t vector = all.at(direction == 0 ? i : all.steps - 1 - i, sequences.begin);
      float* sums = scratch + cell.sums + vector * cell.units;
      cell.recurrent->run(state, count, scratch + cell.room + sequences.begin * cell.room_width,
                          sums, true, spacing);
      run_map(machine_.kernels, {activation == ir::Activation::kTanh ? MapOp::kTanh : MapOp::kCopy,
                                 0,
                                 float_source(sums, spacing * cell.units),
                                 {},
                                 kept,
                                 count,
                                 cell.units});
      float* result = launch.outputs[cell.output].as<float>() + vector * cell.output_width;
      run_map(machine_.kernels,
              {MapOp::kCopy,
               0,
               float_source(state, cell.units),
               {},
               float_target(result + cell.first_column, spacing * cell.output_width),
               count,
               cell.units});
    }
  }

  const Machine& machine_;
  const ir::Op& op_;
  ir::Recurrence recurrence_;
  int64_t vectors_ = 0;
  std::vector<Cell> cells_;
  int64_t scratch_floats_ = 0;
};

/// The gates are update, reset and candidate, and the reset follows the state's product.
class GruKernel : public OperatorKernel {
 public:
  static constexpr const char* kAlgorithm = "gru";

  static bool accepts(const ir::Graph& graph, const ir::Op& op) {
    if (op.kind != ir::OpKind::kGru || !has_float_sequences(graph, op)) return false;
    const ir::GruOperands gru = ir::gru_operands_of(graph, op);
    return is_cell_matrix(graph, op, gru.weights) && is_cell_matrix(graph, op, gru.recurrent) &&
           is_cell_bias(graph, op, gru.weights + 1) && is_cell_bias(graph, op, gru.recurrent + 1);
  }

  GruKernel(const Machine& machine, const ir::Graph& graph, const ir::Op& op)
      : machine_(machine),
        op_(op),
        gru_(ir::gru_operands_of(graph, op)),
        depth_(graph.input(op).shape.back()),
        units_(graph.input(op, gru_.state).shape.back()),
        vectors_(int64_t{gru_.sequences.steps} * gru_.sequences.batch),
        gives_all_steps_(op.attributes.flag("return_sequences")) {}

  void describe(backend::Offer& offer) const override {
    set_cell_cost(machine_, gru_.sequences, width(), depth_ + units_, 11, offer);
    offer.shared_scratch =
        (vectors_ * (width() + depth_) + gru_.sequences.batch * own_floats()) * sizeof(float);
  }

  void prepare(const ir::Graph& graph, const backend::Offer& offer,
               backend::WeightCache& weights) override {
    OperatorKernel::prepare(graph, offer, weights);
    weights_.emplace(machine_, graph, op_, gru_.weights, gru_.weights + 1, weights);
    recurrent_.emplace(machine_, graph, op_, gru_.recurrent, gru_.recurrent + 1, weights);
    release(gru_.weights);
    release(gru_.recurrent);
  }

  void run(const backend::Launch& launch) const override {
    auto* sums = launch.shared_scratch.as<float>();
    float* room = sums + vectors_ * width();
    in_stretches(launch.threads, vectors_, [&](int64_t begin, int64_t end, int) {
      weights_->run(reinterpret_cast<const float*>(input(launch, 0)) + begin * depth_, end - begin,
                    room + begin * depth_, sums + begin * width());
    });
    launch.threads.divide(gru_.sequences.batch, 0, [&](int begin, int end, int) {
      run_steps(launch, {begin, end}, room + vectors_ * depth_ + begin * own_floats());
    });
  }

 private:
  int width() const { return 3 * units_; }
  /// For each sequence: its state, room for that, and its products.
  int64_t own_floats() const { return int64_t{2} * units_ + width(); }

  void run_steps(const backend::Launch& launch, Span sequences, float* state) const {
    const ir::Sequences& all = gru_.sequences;
    const int count = sequences.end - sequences.begin;
    const int64_t floats = int64_t{count} * units_;
    float* room = state + floats;
    float* products = room + floats;
    const size_t first_byte = sizeof(float) * sequences.begin * units_;
    std::memcpy(state, input(launch, gru_.state) + first_byte, floats * sizeof(float));
    // Each takes `gates` gates, and leaves its result in `a`.
    const auto map = [&](MapOp op, const simd::Source& a, const simd::Source& b, int gates = 1) {
      run_map(machine_.kernels,
              {op, 0, a, b, {const_cast<std::byte*>(a.data), a.pitch}, count, gates * units_});
    };
    const simd::Source kept = float_source(state, units_);
    for (int step = 0; step < all.steps; ++step) {
      const int64_t vector = all.at(step, sequences.begin);
      const auto x = [&](int gate) {
        return float_source(launch.shared_scratch.as<float>() + vector * width() + gate * units_,
                            all.at(0, 1) * width());
      };
      const auto h = [&](int gate) { return float_source(products + gate * units_, width()); };
      recurrent_->run(state, count, room, products);
      map(MapOp::kAdd, h(0), x(0), 2);
      map(MapOp::kLogistic, h(0), {}, 2);
      map(MapOp::kMultiply, h(2), h(1));
      map(MapOp::kAdd, h(2), x(2));
      map(MapOp::kTanh, h(2), {});
      map(MapOp::kSubtract, kept, h(2));
      map(MapOp::kMultiply, kept, h(0));
      map(MapOp::kAdd, kept, h(2));
      if (!gives_all_steps_) continue;
      float* result = launch.outputs[0].as<float>() + vector * units_;
      run_map(
          machine_.kernels,
          {MapOp::kCopy, 0, kept, {}, float_target(result, all.at(0, 1) * units_), count, units_});
    }
    if (!gives_all_steps_)
      std::memcpy(launch.outputs[0].as<std::byte>() + first_byte, state, floats * sizeof(float));
  }

  const Machine& machine_;
  const ir::Op& op_;
  ir::GruOperands gru_;
  int depth_;
  int units_;
  int64_t vectors_;
  bool gives_all_steps_;
  std::optional<CellLayer> weights_;
  std::optional<CellLayer> recurrent_;
};

}  // namespace

const Family kRnns = family_of<RnnKernel>();
const Family kGrus = family_of<GruKernel>();

}  // namespace triga::cpu
