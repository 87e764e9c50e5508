#include "kernels/harness/net.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/rules.h"
#include "ir/topology.h"
#include "ir/types.h"

namespace triga::testing {
namespace {

using ir::OpKind;

bool takes_quantization(DataType type) {
  return type == DataType::kInt8 || type == DataType::kUInt8 || type == DataType::kInt16;
}

/// The quantization that the format prescribes for some operators' results; else none.
ir::Quantization prescribed(OpKind kind, DataType type) {
  const int32_t shift = type == DataType::kUInt8 ? 128 : 0;
  const bool bounded = kind == OpKind::kLogistic || kind == OpKind::kSoftmax;
  const bool unit = kind == OpKind::kTanh || kind == OpKind::kL2Normalization;
  if (type == DataType::kInt16) return bounded || unit ? quantized(0x1p-15f) : ir::Quantization{};
  if (bounded) return quantized(1.0f / 256, shift - 128);
  if (unit) return quantized(1.0f / 128, shift);
  if (kind == OpKind::kLogSoftmax) return quantized(1.0f / 16, shift + 127);
  return {};
}

/// What `op` gives when it works in float on the real values of its inputs.
std::vector<double> result_in_float(const ir::Graph& graph, ir::Op op, const Values& values) {
  if (op.kind == OpKind::kQuantize) return real_values(graph.input(op), values[op.inputs[0]]);
  ir::Graph twin;
  Values twin_values;
  for (ir::TensorId& id : op.inputs) {
    if (id == ir::kNoTensor) continue;
    ir::Tensor tensor = graph.tensors[id];
    Bytes& bytes = twin_values.emplace_back(values[id]);
    if (ir::is_quantized(tensor)) {
      bytes = store(DataType::kFloat32, real_values(tensor, bytes));
      tensor = {.shape = tensor.shape, .is_variable = tensor.is_variable};
      if (!tensor.is_variable) tensor.constant = ir::Constant(bytes);
    }
    id = twin.add(std::move(tensor));
  }
  op.outputs = {twin.add({})};
  twin_values.emplace_back();
  ir::infer(twin, op);
  evaluate(twin, op, twin_values);
  return stored_values(twin.output(op), twin_values.back());
}

ir::Attributes window_attributes(const Layer& layer) {
  return {{"padding", static_cast<int64_t>(layer.padding)},
          {"stride_h", layer.stride.y},
          {"stride_w", layer.stride.x},
          {"fused_activation_function", static_cast<int64_t>(layer.activation)}};
}

ir::Attributes convolution_attributes(const Layer& layer) {
  ir::Attributes attributes = window_attributes(layer);
  attributes.set("dilation_h_factor", layer.dilation.y);
  attributes.set("dilation_w_factor", layer.dilation.x);
  return attributes;
}

}  // namespace

// The standard's distributions differ between libraries, and a seed must mean the same everywhere.
int Net::between(int low, int high) {
  return low + static_cast<int>(builder_.random()() % (high - low + 1));
}

double Net::real_between(double low, double high) {
  return low + (high - low) * 0x1p-32 * static_cast<double>(builder_.random()());
}

ir::Activation Net::any_clamp() {
  using enum ir::Activation;
  return one_of({kNone, kNone, kRelu, kRelu6, kReluN1To1});
}

ir::Quantization Net::quantization_for(DataType type, double low, double high) {
  if (!takes_quantization(type)) return {};
  low = std::min(low, 0.0);
  high = std::max({high, 0.0, low + 0.01});
  if (type == DataType::kInt16) return quantized(static_cast<float>(std::max(-low, high) / 32767));
  const double scale = (high - low) / 255;
  return quantized(static_cast<float>(scale),
                   static_cast<int32_t>(ir::range_of(type).min + std::lround(-low / scale)));
}

ir::Quantization Net::calibrated(const ir::Op& op, DataType type) {
  if (!takes_quantization(type)) return {};
  if (ir::Quantization fixed = prescribed(op.kind, type); !fixed.empty()) return fixed;
  double low = 0, high = 0;
  for (const double value : result_in_float(builder_.graph(), op, values_)) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  // A little narrow shows whether results saturate, a little wide whether an activation clamps.
  const double margin = (high - low) * one_of({-0.05, 0.0, 0.1});
  return quantization_for(type, low - margin, high + margin);
}

Bytes Net::contents(const ir::Tensor& tensor, double low, double high) {
  std::vector<double> values(tensor.shape.elements());
  if (ir::is_quantized(tensor)) {
    const ir::Range<int64_t> range = ir::range_of(tensor.type);
    const auto stored = [&](double real) {
      return real / tensor.quantization.scale() + tensor.quantization.zero_point();
    };
    low = std::max(stored(low), static_cast<double>(range.min));
    high = std::min(stored(high), static_cast<double>(range.max));
  }
  const bool ends_only = extreme_ && ir::is_quantized(tensor);
  for (double& value : values) value = ends_only ? one_of({low, high}) : real_between(low, high);
  return store(tensor.type, values);
}

Net::Id Net::known(Id tensor, Bytes bytes) {
  values_.resize(builder_.graph().tensors.size());
  values_[tensor] =
      builder_[tensor].is_constant() ? builder_[tensor].constant.pin() : std::move(bytes);
  return tensor;
}

void Net::edit(Id tensor, const std::function<double(int64_t, double)>& change) {
  ir::Tensor& edited = builder_.graph().tensors[tensor];
  std::vector<double> values = stored_values(edited, values_[tensor]);
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = change(i, values[i]);
  values_[tensor] = store(edited.type, values);
  if (edited.is_constant()) edited.constant = ir::Constant(values_[tensor]);
}

Net::Id Net::input_of(DataType type, const ir::Shape& shape, double low, double high) {
  // Shifted, so that zero points differ.
  const double shift =
      takes_quantization(type) && low < 0 ? real_between(0.5 * low, 0.5 * high) : 0;
  const Id id = builder_.input(shape, type, quantization_for(type, low + shift, high + shift));
  return known(id, contents(builder_[id], low + shift, high + shift));
}

Net::Id Net::input(const ir::Shape& shape, double low, double high) {
  return input_of(type_, shape, low, high);
}

Net::Id Net::input_like(Id like, const ir::Shape& shape) {
  const Id id = builder_.input(shape, builder_[like].type, builder_[like].quantization);
  const double reach = ir::is_quantized(builder_[id]) ? HUGE_VAL : 4;
  return known(id, contents(builder_[id], -reach, reach));
}

Net::Id Net::constant(const ir::Shape& shape, double low, double high) {
  const ir::Tensor tensor{
      .type = type_, .shape = shape, .quantization = quantization_for(type_, low, high)};
  return known(builder_.constant(shape, type_, contents(tensor, low, high), tensor.quantization));
}

Net::Id Net::constant_like(Id like, double value) {
  const ir::Quantization quantization = builder_[like].quantization;
  if (!quantization.empty()) value = value / quantization.scale() + quantization.zero_point();
  return known(builder_.constant({}, type_, store(type_, {&value, 1}), quantization));
}

Net::Id Net::integers(const ir::Shape& shape, const std::vector<int32_t>& values) {
  return known(builder_.integers(shape, values));
}

Net::Id Net::weights(const ir::Shape& shape, int channel_axis, int64_t depth) {
  const double reach = 2 / std::sqrt(static_cast<double>(depth));
  const DataType type = weight_format_.type;
  if (type == DataType::kFloat32) {
    const float density = weight_format_.density;
    if (density == 1) return constant(shape, -reach, reach);
    std::vector<double> values(shape.elements());
    for (double& value : values)
      value = real_between(0, 1) < density ? real_between(-reach, reach) : 0;
    const Id id = builder_.constant(shape, type, store(type, values));
    ir::Constant& constant = builder_.graph().tensors[id].constant;
    constant = ir::Constant::deferred([dense = constant] { return dense.pin(); }, density);
    return known(id);
  }

  const ir::Range<int64_t> range = ir::range_of(type);
  int64_t groups = weight_format_.per_channel ? shape[channel_axis] : 1;
  if (weight_format_.block_size > 0) groups = shape.elements() / weight_format_.block_size;
  ir::Quantization quantization{.axis = weight_format_.per_channel ? channel_axis : 0,
                                .block_size = weight_format_.block_size};
  for (int64_t group = 0; group < groups; ++group) {
    const double steps = static_cast<double>(range.max - range.min) / 2;
    quantization.scales.push_back(static_cast<float>(real_between(0.5, 1.3) * reach / steps));
    quantization.zero_points.push_back(type == DataType::kUInt8 ? between(100, 156) : 0);
  }
  const ir::Tensor tensor{.type = type, .shape = shape, .quantization = quantization};
  const double limit = double{quantization.scale()} * weight_format_.limit;
  return known(builder_.constant(shape, type, contents(tensor, -limit, limit), quantization));
}

Net::Id Net::bias_for(Id x, Id weights, const Layer& layer, int channels) {
  if (!layer.bias) return ir::kNoTensor;
  if (is_float()) return constant({channels});
  ir::Quantization quantization;
  for (const float scale : builder_[weights].quantization.scales) {
    quantization.scales.push_back(scale * builder_[x].quantization.scale());
    quantization.zero_points.push_back(0);
  }
  std::vector<double> values(channels);
  for (int i = 0; i < channels; ++i) values[i] = real_between(-1, 1) / quantization.scale(i);
  const DataType type = type_ == DataType::kInt16 ? DataType::kInt64 : DataType::kInt32;
  return known(builder_.constant({channels}, type, store(type, values), quantization));
}

std::vector<Net::Id> Net::add(ir::Op op, const std::vector<ir::Tensor>& outputs) {
  std::vector<Id> ids =
      builder_.op(op.kind, std::move(op.inputs), std::move(op.attributes), outputs);
  values_.resize(builder_.graph().tensors.size());
  evaluate(builder_.graph(), builder_.graph().ops.back(), values_);
  return ids;
}

Net::Id Net::op(OpKind kind, std::vector<Id> inputs, ir::Attributes attributes) {
  return op(kind, std::move(inputs), std::move(attributes), type_);
}

Net::Id Net::op(OpKind kind, std::vector<Id> inputs, ir::Attributes attributes, DataType result) {
  ir::Op op{kind, std::move(inputs), {}, std::move(attributes)};
  const ir::Tensor output{.type = result, .quantization = calibrated(op, result)};
  return add(std::move(op), {output}).front();
}

Net::Id Net::move(OpKind kind, std::vector<Id> inputs, ir::Attributes attributes) {
  return split(kind, std::move(inputs), std::move(attributes), 1).front();
}

std::vector<Net::Id> Net::split(OpKind kind, std::vector<Id> inputs, ir::Attributes attributes,
                                int results) {
  const auto typed = std::find_if(inputs.rbegin(), inputs.rend(),
                                  [&](Id id) { return builder_[id].type == type_; });
  const ir::Tensor& like = builder_[typed == inputs.rend() ? inputs.front() : *typed];
  const std::vector<ir::Tensor> outputs(results,
                                        {.type = like.type, .quantization = like.quantization});
  return add({kind, std::move(inputs), {}, std::move(attributes)}, outputs);
}

Net::Id Net::conv(Id x, const Layer& layer) {
  const ir::Shape filter{layer.channels, layer.size.y, layer.size.x, shape(x)[3] / layer.groups};
  const Id w = weights(filter, 0, filter.elements(1, 4));
  return op(OpKind::kConv2D, {x, w, bias_for(x, w, layer, layer.channels)},
            convolution_attributes(layer));
}

Net::Id Net::depthwise(Id x, const Layer& layer) {
  const ir::Shape filter{1, layer.size.y, layer.size.x, int64_t{shape(x)[3]} * layer.channels};
  const Id w = weights(filter, 3, filter.elements(1, 3));
  ir::Attributes attributes = convolution_attributes(layer);
  attributes.set("depth_multiplier", layer.channels);
  return op(OpKind::kDepthwiseConv2D, {x, w, bias_for(x, w, layer, filter[3])}, attributes);
}

Net::Id Net::transpose_conv(Id x, const Layer& layer) {
  const ir::Shape input = shape(x);
  const auto grown = [&](int size, int window, int stride) {
    const int overhang = layer.padding == Padding::kValid ? std::max(window - stride, 0) : 0;
    return size * stride + overhang - between(0, layer.padding == Padding::kSame ? stride - 1 : 0);
  };
  const Id size = integers({input[0], grown(input[1], layer.size.y, layer.stride.y),
                            grown(input[2], layer.size.x, layer.stride.x), layer.channels});
  const ir::Shape filter{layer.channels, layer.size.y, layer.size.x, input[3]};
  const Id w = weights(filter, 0, filter.elements(1, 4));
  return op(OpKind::kTransposeConv, {size, w, x, bias_for(x, w, layer, layer.channels)},
            window_attributes(layer));
}

Net::Id Net::pool(OpKind kind, Id x, const Layer& layer) {
  ir::Attributes attributes = window_attributes(layer);
  attributes.set("filter_height", layer.size.y);
  attributes.set("filter_width", layer.size.x);
  return move(kind, {x}, attributes);
}

Net::Id Net::fully_connected(Id x, const Layer& layer, ir::Attributes attributes) {
  const int depth = shape(x).back();
  const Id w = weights({layer.channels, depth}, 0, depth);
  attributes.set("fused_activation_function", static_cast<int64_t>(layer.activation));
  return op(OpKind::kFullyConnected, {x, w, bias_for(x, w, layer, layer.channels)},
            std::move(attributes));
}

Net::Id Net::variable(const ir::Shape& shape, DataType type, ir::Quantization quantization) {
  const Id id = builder_.graph().add(
      {.type = type, .shape = shape, .is_variable = true, .quantization = std::move(quantization)});
  return known(id, contents(builder_[id], -1, 1));
}

Net::Id Net::lstm(OpKind kind, Id x, int batch, int units, ir::Attributes attributes) {
  constexpr int kGates = 4, kWeights = 1, kRecurrent = 5, kBias = 12, kState = 18;
  std::vector<Id> inputs(kState + 2, ir::kNoTensor);
  inputs[0] = x;
  const int depth = shape(x).back();
  for (int gate = 0; gate < kGates; ++gate) {
    inputs[kWeights + gate] = weights({units, depth}, 0, 4 * depth);
    inputs[kRecurrent + gate] = weights({units, units}, 0, units);
    inputs[kBias + gate] = bias_for(x, inputs[kWeights + gate], {}, units);
  }
  inputs[kState] = variable({batch, units}, type_, quantization_for(type_, -0.9, 1));
  inputs[kState + 1] = is_float() ? variable({batch, units}, type_, {})
                                  : variable({batch, units}, DataType::kInt16, quantized(0x1p-11f));
  attributes.set("fused_activation_function", static_cast<int64_t>(ir::Activation::kTanh));
  return move(kind, std::move(inputs), std::move(attributes));
}

Net::Id Net::svdf(Id x, const Layer& layer, int rank, int memory, ir::Attributes attributes) {
  const int batch = shape(x)[0], depth = shape(x)[1], filters = layer.channels * rank;
  const Id features = weights({filters, depth}, 0, depth);
  const DataType kept = is_float() ? type_ : one_of({DataType::kInt16, DataType::kInt8});
  const Id state = variable({batch, filters * memory}, kept, quantization_for(kept, -6, 6));
  if (!is_float()) store_weights_as({kept, false});
  const Id time = weights({filters, memory}, 0, rank * memory);
  attributes.set("rank", int64_t{rank});
  attributes.set("fused_activation_function", static_cast<int64_t>(layer.activation));
  return op(OpKind::kSvdf, {x, features, time, bias_for(state, time, layer, layer.channels), state},
            std::move(attributes));
}

Net::Id Net::binary(OpKind kind, Id a, Id b, ir::Activation activation) {
  return op(kind, {a, b}, {{"fused_activation_function", static_cast<int64_t>(activation)}});
}

Net::Id Net::reduce(OpKind kind, Id x, const std::vector<int32_t>& axes, bool keep_dims) {
  const ir::Attributes attributes = {{"keep_dims", keep_dims}};
  const bool selects = kind == OpKind::kReduceMax || kind == OpKind::kReduceMin;
  return selects ? move(kind, {x, integers(axes)}, attributes)
                 : op(kind, {x, integers(axes)}, attributes);
}

void Net::top_k(Id x, int k) {
  const ir::Tensor values{.type = builder_[x].type, .quantization = builder_[x].quantization};
  add({OpKind::kTopkV2, {x, integers({}, {k})}}, {values, {.type = DataType::kInt32}});
}

Net::Id Net::pad(Id x, const std::vector<int32_t>& amounts) {
  return move(OpKind::kPad, {x, integers({std::ssize(amounts) / 2, 2}, amounts)});
}

Net::Id Net::reshape(Id x, const std::vector<int32_t>& dims) {
  return move(OpKind::kReshape, {x, integers(dims)});
}

std::pair<ir::Graph, Values> Net::finish() {
  std::vector<Id> outputs = exposed_;
  const ir::Topology topology(builder_.graph());
  for (const ir::Op& op : builder_.graph().ops) {
    std::copy_if(op.outputs.begin(), op.outputs.end(), std::back_inserter(outputs),
                 [&](Id id) { return topology.consumers(id).empty(); });
  }
  ir::Graph graph = builder_.finish(std::move(outputs));
  for (ir::Op& op : graph.ops) op.precision = precision_;
  return {std::move(graph), std::move(values_)};
}

}  // namespace triga::testing
