#include "backend/cpu/decomposition.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "backend/cpu/stages/lowering.h"
#include "ir/parameters.h"
#include "ir/rules.h"
#include "ir/types.h"
#include "reference/values.h"

namespace triga::cpu {
namespace {

bool is_any_of(ir::OpKind kind, std::initializer_list<ir::OpKind> kinds) {
  return std::find(kinds.begin(), kinds.end(), kind) != kinds.end();
}

class Decomposer {
 public:
  using enum ir::OpKind;
  using Id = ir::TensorId;

  Decomposer(const ir::Graph& outer, const ir::Op& op) : op_(op) {
    for (Id& id : op_.inputs) id = id == ir::kNoTensor ? id : graph_.add(outer.tensors[id]);
    for (Id& id : op_.outputs) id = graph_.add(outer.tensors[id]);
    graph_.inputs = op_.inputs;
    graph_.outputs = op_.outputs;
  }

  std::optional<ir::Graph> finish() && {
    if (through_wider_types() || through_reals() || without_activation() || by_formula() ||
        on_stored_values()) {
      return std::move(graph_);
    }
    return {};
  }

 private:
  // Copies, since tensors move as the graph grows.
  ir::Shape shape(Id id) const { return graph_.tensors[id].shape; }
  DataType type(Id id) const { return graph_.tensors[id].type; }
  Id x() const { return op_.inputs[0]; }

  template <typename Test>
  bool has_operand(const Test& test) const {
    const auto passes = [&](Id id) { return id != ir::kNoTensor && test(graph_.tensors[id]); };
    return std::any_of(op_.inputs.begin(), op_.inputs.end(), passes) ||
           std::any_of(op_.outputs.begin(), op_.outputs.end(), passes);
  }

  void append(ir::Op op) {
    op.origins = op_.origins;
    ir::infer(graph_, graph_.ops.emplace_back(std::move(op)));
  }

  Id add(ir::OpKind kind, std::vector<Id> inputs, ir::Attributes attributes = {},
         std::optional<DataType> result = {}) {
    const Id output = graph_.add({.type = result.value_or(type(inputs[0]))});
    append({kind, std::move(inputs), {output}, std::move(attributes)});
    return output;
  }

  /// Makes `id` the result.
  bool give(Id id) {
    graph_.outputs = {id};
    return true;
  }

  Id real(float value) {
    return graph_.add({.constant = ir::Constant(Bytes::copy_of(&value, sizeof value))});
  }

  Id integers(const std::vector<int32_t>& values, std::optional<ir::Shape> shape = {}) {
    return graph_.add({.type = DataType::kInt32,
                       .shape = shape.value_or(ir::Shape{std::ssize(values)}),
                       .constant = ir::Constant(Bytes::copy_of<int32_t>(values))});
  }

  Id reshaped(Id id, const ir::Shape& wanted) {
    if (!graph_.tensors[id].is_constant())
      return add(kReshape, {id, integers({wanted.begin(), wanted.end()})});
    return graph_.add({.type = type(id), .shape = wanted, .constant = graph_.tensors[id].constant});
  }

  Id cast(Id id, DataType wanted = DataType::kFloat32) {
    return type(id) == wanted ? id : add(kCast, {id}, {}, wanted);
  }

  Id reduce(ir::OpKind kind, Id id, const std::vector<int32_t>& axes = {-1}) {
    return add(kind, {id, integers(axes)}, {{"keep_dims", 1}});
  }

  /// A constant's real values, which are computed when a kernel wants them.
  Id real_constant(Id id) {
    const ir::Tensor tensor = graph_.tensors[id];
    const auto compute = [tensor] {
      const Bytes stored = tensor.constant.pin();
      const reference::Reader reader(tensor);
      AlignedBuffer reals(tensor.shape.elements() * sizeof(float));
      reference::in_chunks(tensor.shape.elements(), [&](int64_t first, std::span<double> values) {
        reader.read(stored.data(), first, values);
        std::copy(values.begin(), values.end(), reals.as<float>() + first);
      });
      return Bytes(std::move(reals));
    };
    return graph_.add({.shape = tensor.shape, .constant = ir::Constant::deferred(compute)});
  }

  /// Runs the operator in `wide` where it has operands that pass `is_narrow`, between conversions.
  template <typename Test>
  bool convert_operands(const Test& is_narrow, DataType wide, ir::OpKind in, ir::OpKind out) {
    if (!has_operand(is_narrow)) return false;
    ir::Op op = op_;
    for (Id& id : op.inputs) {
      if (id == ir::kNoTensor || !is_narrow(graph_.tensors[id])) continue;
      const bool is_real_constant = graph_.tensors[id].is_constant() && ir::is_float(wide);
      id = is_real_constant ? real_constant(id) : add(in, {id}, {}, wide);
    }
    for (Id& id : op.outputs) id = is_narrow(graph_.tensors[id]) ? graph_.add({.type = wide}) : id;
    append(op);
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      if (op.outputs[i] != op_.outputs[i]) append({out, {op.outputs[i]}, {op_.outputs[i]}});
    }
    return true;
  }

  bool through_wider_types() {
    if (is_any_of(op_.kind, {kCumsum, kAddN}) && ir::is_integer(type(x())) &&
        bits_of(type(x())) <= 16) {
      const DataType narrow = type(x());
      const auto is_data = [&](const ir::Tensor& tensor) { return tensor.type == narrow; };
      return convert_operands(is_data, DataType::kInt32, kCast, kCast);
    }
    // The recipe would be made of the very conversions that were refused.
    const bool only_converts = is_any_of(op_.kind, {kCast, kDequantize}) &&
                               ir::is_float(type(x())) && ir::is_float(type(op_.outputs[0]));
    if (only_converts || op_.kind == kBitcast) return false;
    const auto is_half = [](const ir::Tensor& tensor) { return tensor.type == DataType::kFloat16; };
    return convert_operands(is_half, DataType::kFloat32, kCast, kCast);
  }

  /// For the operators whose quantized form is, to within a step, the float one on real values.
  bool through_reals() {
    const bool takes_reals =
        (is_elementwise(op_.kind) && !is_any_of(op_.kind, {kQuantize, kDequantize, kMaximum,
                                                           kMinimum, kFloorDiv, kFloorMod})) ||
        is_any_of(op_.kind, {kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual, kMean,
                             kSum, kReduceProd, kReduceMax, kReduceMin, kSoftmax, kLogSoftmax,
                             kL2Normalization, kRmsNorm, kInstanceNorm, kConcatenation, kRope});
    const auto is_plain_integer = [&](Id id) {
      return ir::is_integer(type(id)) && !ir::is_quantized(graph_.tensors[id]);
    };
    if (!takes_reals || uses_int16_table(graph_, op_) || bits_of(type(x())) > 32 ||
        is_plain_integer(x()) || is_plain_integer(op_.outputs[0])) {
      return false;
    }
    const auto is_scaled = [](const ir::Tensor& tensor) { return ir::is_quantized(tensor); };
    return convert_operands(is_scaled, DataType::kFloat32, kDequantize, kQuantize);
  }

  /// A fused activation becomes an operator of its own.
  bool without_activation() {
    const ir::Activation activation = ir::fused_activation(op_);
    const bool has_no_clamp =
        is_any_of(op_.kind, {kConcatenation, kL2Normalization, kL2Pool2D, kInstanceNorm});
    const bool has_no_tanh =
        is_any_of(op_.kind, {kAdd, kSub, kMul, kDiv, kAveragePool2D, kMaxPool2D, kConv2D,
                             kDepthwiseConv2D, kTransposeConv, kFullyConnected});
    if (type(op_.outputs[0]) != DataType::kFloat32 || activation == ir::Activation::kNone ||
        activation == ir::Activation::kSignBit ||
        !(has_no_clamp || (has_no_tanh && activation == ir::Activation::kTanh))) {
      return false;
    }
    constexpr ir::OpKind kByActivation[] = {kRelu, kReluN1To1, kRelu6, kTanh};
    ir::Attributes attributes = op_.attributes;
    attributes.set("fused_activation_function", 0);
    const Id plain = add(op_.kind, op_.inputs, attributes, DataType::kFloat32);
    return give(add(kByActivation[static_cast<int>(activation) - 1], {plain}));
  }

  /// Pools and resizes take no notice of scales, so any one on both sides serves.
  bool on_stored_values() {
    ir::Quantization unit;
    unit.scales.push_back(1);
    unit.zero_points.push_back(0);
    ir::Quantization& given = graph_.tensors[x()].quantization;
    ir::Quantization& made = graph_.tensors[op_.outputs[0]].quantization;
    if (!is_any_of(op_.kind, {kAveragePool2D, kMaxPool2D, kResizeBilinear}) ||
        !ir::is_integer(type(x())) || (given == made && given.per_tensor())) {
      return false;
    }
    // An activation counts in the result's steps.
    given = made = made.per_tensor() ? made : unit;
    append(op_);
    return true;
  }

  bool by_formula() {
    if (op_.kind == kAddN) return add_in_turn();
    if (op_.kind == kDepthwiseConv2D) return as_grouped_convolution();
    if (op_.kind == kOneHot) return one_hot();
    if (op_.kind == kResizeNearestNeighbor) return nearest_neighbours();
    if (type(x()) != DataType::kFloat32) return false;
    switch (op_.kind) {
      case kSoftmax: {
        const float beta = op_.attributes.real("beta");
        return beta <= 0 && give(add(kSoftmax, {add(kMul, {x(), real(beta)})}, {{"beta", 1.0}}));
      }
      case kLogSoftmax: {
        const Id shifted = add(kSub, {x(), reduce(kReduceMax, x())});
        return give(add(kSub, {shifted, add(kLog, {reduce(kSum, add(kExp, {shifted}))})}));
      }
      case kL2Normalization: {
        constexpr float kLeastNorm = 1e-6F;
        const Id norm = add(kSqrt, {reduce(kSum, add(kSquare, {x()}))});
        return give(add(kDiv, {x(), add(kMaximum, {norm, real(kLeastNorm)})}));
      }
      case kL2Pool2D:
        return give(add(kSqrt, {add(kAveragePool2D, {add(kSquare, {x()})}, op_.attributes)}));
      case kRmsNorm: return normalize(x(), {-1}, 1e-6F, 0);
      case kInstanceNorm: {
        const bool is_image = shape(x()).rank() == 4;
        const std::vector<int32_t> axes = is_image ? std::vector{1, 2} : std::vector{2};
        return normalize(add(kSub, {x(), reduce(kMean, x(), axes)}), axes, 1e-5F, is_image ? 0 : 1);
      }
      case kLocalResponseNormalization: return local_response();
      case kRope: return rotate_pairs();
      default: return false;
    }
  }

  bool add_in_turn() {
    if (op_.inputs.size() < 2) return false;
    const auto plus = [&](Id a, Id b) { return add(kAdd, {a, b}); };
    return give(std::accumulate(op_.inputs.begin() + 1, op_.inputs.end(), x(), plus));
  }

  /// For weights that are not constant, as in a tracker's cross-correlation.
  bool as_grouped_convolution() {
    ir::Tensor turned{.type = type(op_.inputs[1]),
                      .quantization = graph_.tensors[op_.inputs[1]].quantization};
    turned.quantization.axis = 0;
    ir::Op grouped = op_;
    grouped.kind = kConv2D;
    grouped.inputs[1] = graph_.add(std::move(turned));
    append({kTranspose, {op_.inputs[1], integers({3, 1, 2, 0})}, {grouped.inputs[1]}});
    append(std::move(grouped));
    return true;
  }

  /// Divides by the root mean square, then applies a scale and an offset for each channel.
  bool normalize(Id values, const std::vector<int32_t>& axes, float usual_epsilon,
                 int axes_after_channels) {
    const auto per_channel = [&](size_t input) {
      ir::Shape column{shape(op_.inputs[input]).elements()};
      if (axes_after_channels > 0) column.push_back(1);
      return reshaped(cast(op_.inputs[input]), column);
    };
    // ONE reads 0 as the default.
    const float given = op_.attributes.real("epsilon");
    const Id mean_square = reduce(kMean, add(kSquare, {values}), axes);
    const Id factor =
        add(kRsqrt, {add(kAdd, {mean_square, real(given == 0 ? usual_epsilon : given)})});
    const Id scaled = add(kMul, {add(kMul, {values, factor}), per_channel(1)});
    return give(op_.has_input(2) ? add(kAdd, {scaled, per_channel(2)}) : scaled);
  }

  /// With the channels as the rows of an image, the sums of neighbours are a pool.
  bool local_response() {
    const ir::Shape whole = shape(x());
    const int channels = whole.back();
    const auto radius =
        static_cast<int>(std::min<int64_t>(op_.attributes.integer("radius"), channels));
    const Id swap = integers({0, 3, 2, 1});
    const Id rows = add(kTranspose, {reshaped(x(), {1, whole.elements(0, 3), 1, channels}), swap});
    const Id padded = add(kPad, {add(kSquare, {rows}),
                                 integers({0, 0, radius, radius, 0, 0, 0, 0}, ir::Shape{4, 2})});
    const int size = 2 * radius + 1;
    const Id means = add(kAveragePool2D, {padded},
                         {{"filter_height", size},
                          {"filter_width", 1},
                          {"stride_h", 1},
                          {"stride_w", 1},
                          {"padding", 1}});
    const Id energy =
        add(kMul, {means, real(op_.attributes.real("alpha") * static_cast<float>(size))});
    const Id base = add(kAdd, {energy, real(op_.attributes.real("bias"))});
    const Id factors = add(kPow, {base, real(-op_.attributes.real("beta"))});
    return give(add(kMul, {x(), reshaped(add(kTranspose, {factors, swap}), whole)}));
  }

  /// x cos + y sin, where y has each value's partner, negated for the first of a pair.
  bool rotate_pairs() {
    const int width = shape(x()).back();
    const bool pairs_neighbours = op_.attributes.integer("mode") == 1;
    std::vector<int32_t> partners(width);
    std::vector<float> signs(width);
    for (int i = 0; i < width; ++i) {
      partners[i] = pairs_neighbours ? i ^ 1 : (i + width / 2) % width;
      signs[i] = partners[i] > i ? -1 : 1;
    }
    const Id sign =
        graph_.add({.shape = {width}, .constant = ir::Constant(Bytes::copy_of<float>(signs))});
    const Id turned = add(kMul, {add(kGather, {x(), integers(partners)}, {{"axis", -1}}), sign});
    const Id across = add(kMul, {turned, cast(op_.inputs[1])});
    return give(add(kAdd, {add(kMul, {x(), cast(op_.inputs[2])}), across}));
  }

  bool one_hot() {
    const ir::Shape whole = shape(op_.outputs[0]);
    const auto axis =
        static_cast<int>((op_.attributes.integer("axis") + whole.rank()) % whole.rank());
    std::vector<int32_t> all(whole[axis]);
    std::iota(all.begin(), all.end(), 0);
    const Id places = cast(integers(all, ir::Shape{whole[axis], 1}), DataType::kInt64);
    const Id indices =
        reshaped(cast(x(), DataType::kInt64),
                 {whole.elements(0, axis), 1, whole.elements(axis + 1, whole.rank())});
    const Id is_on = add(kEqual, {indices, places}, {}, DataType::kBool);
    const Id on = reshaped(op_.inputs[2], {1});
    return give(add(kSelectV2, {is_on, on, reshaped(op_.inputs[3], {1})}, {}, type(on)));
  }

  bool nearest_neighbours() {
    Id image = x();
    for (const int axis : {2, 1}) {
      std::vector<int32_t> sources(shape(op_.outputs[0])[axis]);
      for (int i = 0; i < std::ssize(sources); ++i)
        sources[i] = ir::resize_tap(graph_, op_, axis, i).lower;
      image = add(kGather, {image, integers(sources)}, {{"axis", axis}});
    }
    return give(image);
  }

  ir::Graph graph_;
  /// The operator, on the tensors of `graph_`.
  ir::Op op_;
};

}  // namespace

std::optional<ir::Graph> decompose(const ir::Graph& graph, const ir::Op& op) {
  const auto is_state = [&](ir::TensorId id) {
    return id != ir::kNoTensor && graph.tensors[id].is_variable;
  };
  if (op.kind == ir::OpKind::kCustom || !op.has_input(0) || op.outputs.empty() ||
      !op.intermediates.empty() || graph.output(op).shape.elements() == 0 ||
      graph.input(op).shape.elements() > INT32_MAX ||
      std::any_of(op.inputs.begin(), op.inputs.end(), is_state)) {
    return {};
  }
  return Decomposer(graph, op).finish();
}

}  // namespace triga::cpu
