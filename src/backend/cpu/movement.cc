#include <array>
#include <numeric>

#include "backend/cpu/family.h"
#include "backend/view.h"
#include "ir/parameters.h"
#include "permute/permute.h"

// Operators that only move values, on the permute engine.
namespace triga::cpu {
namespace {

constexpr std::string_view kPermute = "permute";

/// One copy between one of an operator's inputs and one of its outputs.
struct Move {
  ir::TensorId from;
  int output;
  permute::Copy copy;
  /// What is read where `from` is no tensor.
  Bytes fill;
};

using Moves = std::vector<Move>;

ir::Tensor reshaped(const ir::Tensor& tensor, const ir::Shape& shape) {
  return {.type = tensor.type, .shape = shape, .quantization = tensor.quantization};
}

/// A tensor as [outer, along, inner] round `axis` of `whole`.
ir::Shape around(const ir::Shape& whole, int axis, const ir::Shape& part) {
  const int64_t outer = whole.elements(0, axis);
  const int64_t inner = whole.elements(axis + 1, whole.rank());
  return {outer, part.elements() / (outer * inner), inner};
}

Moves plan_join(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  if (ir::fused_activation(op) != ir::Activation::kNone) return {};
  const ir::Tensor& output = graph.output(op);
  const int axis = ir::axis_of(graph, op);
  const ir::Tensor whole = reshaped(output, around(output.shape, axis, output.shape));
  Moves moves;
  std::array<int, 3> begin{};
  for (const ir::TensorId id : op.inputs) {
    const ir::Tensor part =
        reshaped(graph.tensors[id], around(output.shape, axis, graph.tensors[id].shape));
    if (!permute::can_convert(part, whole)) return {};
    moves.push_back({id, 0, permute::insert(part, whole, begin, isa)});
    begin[1] += part.shape[1];
  }
  return moves;
}

Moves plan_split(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  const ir::TensorId id = op.inputs[op.kind == ir::OpKind::kSplit ? 1 : 0];
  const ir::Shape& shape = graph.tensors[id].shape;
  const int axis = ir::axis_of(graph, op);
  const ir::Tensor whole = reshaped(graph.tensors[id], around(shape, axis, shape));
  Moves moves;
  ir::Slice slice{.step = {1, 1, 1}};
  for (int output = 0; output < op.outputs.size(); ++output) {
    slice.count = around(shape, axis, graph.output(op, output).shape);
    moves.push_back({id, output, permute::extract(whole, slice, isa)});
    slice.begin[1] += slice.count[1];
  }
  return moves;
}

Moves plan_pad(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  const ir::Tensor& input = graph.input(op);
  const ir::Tensor& output = graph.output(op);
  const permute::Element element = permute::element_of(output);
  const bool is_zero_bytes = element.zero_point == 0;
  if (op.has_input(2) || element != permute::element_of(input) ||
      (!is_zero_bytes && bits_of(output.type) != 8))
    return {};
  const ir::Paddings paddings = ir::paddings_of(graph, op);
  const int rank = input.shape.rank();
  // The zeros are slabs before and after the input, along each axis in turn.
  std::vector<permute::Region> regions;
  permute::Region inside;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t stride = output.shape.elements(axis + 1, rank);
    const auto add_slab = [&](int first, int count) {
      permute::Region& slab = regions.emplace_back(
          permute::Region{inside.axes, 0, inside.to_offset + first * stride, is_zero_bytes});
      for (permute::Axis& outer : slab.axes) outer.from_stride = 0;
      slab.axes.push_back({count * stride, 0, 1});
    };
    if (paddings.before[axis] > 0) add_slab(0, paddings.before[axis]);
    if (paddings.after[axis] > 0)
      add_slab(paddings.before[axis] + input.shape[axis], paddings.after[axis]);
    inside.axes.push_back({input.shape[axis], input.shape.elements(axis + 1, rank), stride});
    inside.to_offset += paddings.before[axis] * stride;
  }
  const auto zero = static_cast<uint8_t>(element.zero_point);
  return {
      {op.inputs[0], 0, permute::Copy({inside}, element, element, isa)},
      {ir::kNoTensor, 0, permute::Copy(regions, element, element, isa), Bytes::copy_of(&zero, 1)}};
}

Moves plan_transpose(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  const int rank = graph.input(op).shape.rank();
  std::vector<int> order;
  for (const int64_t axis : ir::integers_of(graph.input(op, 1)))
    order.push_back(static_cast<int>(axis < 0 ? axis + rank : axis));
  return {{op.inputs[0], 0, permute::transpose(graph.input(op), order, isa)}};
}

/// Narrow integers to float32, as for an image's pixels. A cast ignores quantization.
Moves plan_cast(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  const DataType from = graph.input(op).type;
  if (graph.output(op).type != DataType::kFloat32 ||
      (from != DataType::kUInt8 && from != DataType::kInt8 && from != DataType::kInt16)) {
    return {};
  }
  const permute::Region all{{{graph.input(op).shape.elements(), 1, 1}}};
  return {{op.inputs[0], 0, permute::Copy({all}, {from}, {DataType::kFloat32}, isa)}};
}

/// None for an operator of another kind, or one that the engine cannot carry out.
Moves plan_moves(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  using enum ir::OpKind;
  if (op.outputs.empty() || bits_of(graph.output(op).type) < 8 ||
      graph.output(op).shape.elements() == 0 ||
      graph.output(op).shape.elements() > INT32_MAX / op.outputs.size()) {
    return {};
  }
  switch (op.kind) {
    case kConcatenation:
    case kPack: return plan_join(graph, op, isa);
    case kSplit:
    case kSplitV:
    case kUnpack: return plan_split(graph, op, isa);
    case kCast: return plan_cast(graph, op, isa);
    case kPad: return plan_pad(graph, op, isa);
    case kTranspose: return plan_transpose(graph, op, isa);
    case kSlice:
    case kStridedSlice:
      return {{op.inputs[0], 0, permute::extract(graph.input(op), ir::slice_of(graph, op), isa)}};
    default: return {};
  }
}

class MovementKernel : public backend::Kernel {
 public:
  MovementKernel(const ir::Graph& graph, const backend::Offer& offer, Moves moves) {
    for (Move& move : moves) {
      const int port = backend::input_index(offer, move.from);
      if (port < 0 && move.from != ir::kNoTensor)
        move.fill = graph.tensors[move.from].constant.pin();
      steps_.push_back({port, std::move(move.fill), move.output, std::move(move.copy)});
    }
  }

  void run(const backend::Launch& launch) const override {
    for (const Step& step : steps_) {
      const void* from =
          step.port >= 0 ? launch.inputs[step.port].as<const void>() : step.constant.data();
      step.copy.run(from, launch.outputs[step.output].as<void>(), launch.threads);
    }
  }

 private:
  struct Step {
    int port;
    Bytes constant;
    int output;
    permute::Copy copy;
  };

  std::vector<Step> steps_;
};

void offer_movement(const Machine& machine, const ir::Topology& topology, ir::OpId id,
                    std::vector<backend::Offer>& offers) {
  const ir::Graph& graph = topology.graph();
  const ir::Op& op = graph.ops[id];
  if (const std::optional<size_t> offset = backend::view_offset(graph, op)) {
    offers.emplace_back(backend::make_offer(graph, {id}, "view")).view_offset = offset;
    return;
  }
  const Moves moves = plan_moves(graph, op, machine.isa);
  if (moves.empty()) return;
  backend::Offer& offer =
      offers.emplace_back(backend::make_offer(graph, {id}, std::string(kPermute)));
  if (moves.size() == 1 && op.outputs.size() == 1 && offer.inputs.size() == 1 &&
      moves[0].copy.is_identity() &&
      graph.tensors[moves[0].from].byte_size() == graph.output(op).byte_size()) {
    offer.algorithm = "view";
    offer.view_offset = 0;
    return;
  }
  for (const Move& move : moves) {
    offer.estimate_us += move.copy.estimate_us();
    offer.max_threads = std::max(offer.max_threads, move.copy.max_threads());
  }
}

std::unique_ptr<backend::Kernel> prepare_movement(const Machine& machine, const ir::Graph& graph,
                                                  const backend::Offer& offer,
                                                  backend::WeightCache& /*weights*/) {
  if (offer.algorithm != kPermute) return nullptr;
  return std::make_unique<MovementKernel>(graph, offer,
                                          plan_moves(graph, graph.ops[offer.ops[0]], machine.isa));
}

}  // namespace

const Family kMovement = {offer_movement, prepare_movement};

}  // namespace triga::cpu
