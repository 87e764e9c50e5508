#include "passes/reassociate.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "ir/topology.h"
#include "passes/edit.h"

namespace triga::passes {
namespace {

constexpr std::string_view kActivation = "fused_activation_function";

bool is_float_constant(const ir::Tensor& tensor) {
  return tensor.is_constant() && tensor.type == DataType::kFloat32;
}

/// A layer whose output channel c is a weighted sum, plus bias c.
struct Layer {
  int channels;
  /// The run of consecutive weights that belong to one channel.
  int64_t run;
  /// The lowest rank that its output can have, whatever the input's shape.
  int rank;
  size_t bias_input;
};

std::optional<Layer> layer_of(const ir::Graph& graph, const ir::Op& op) {
  using enum ir::OpKind;
  if (op.kind != kConv2D && op.kind != kDepthwiseConv2D && op.kind != kFullyConnected &&
      op.kind != kTransposeConv) {
    return std::nullopt;
  }
  const ir::Tensor& weights = graph.input(op, 1);
  const int rank = op.kind == kFullyConnected ? 2 : 4;
  if (!is_float_constant(weights) || weights.shape.rank() != rank ||
      weights.shape.elements() == 0 || graph.output(op).type != DataType::kFloat32 ||
      op.attributes.flag("weights_format")) {
    return std::nullopt;
  }
  Layer layer{weights.shape[0], weights.shape.elements(1, rank),
              op.attributes.flag("keep_num_dims") ? 1 : rank, op.kind == kTransposeConv ? 3u : 2u};
  if (op.kind == kDepthwiseConv2D) layer = {weights.shape.back(), 1, rank, layer.bias_input};
  if (!op.has_input(layer.bias_input)) return layer;
  const ir::Tensor& bias = graph.input(op, layer.bias_input);
  if (is_float_constant(bias) && bias.shape.elements() == layer.channels) return layer;
  return std::nullopt;
}

/// A constant's value for each channel; none if it varies along another axis or is not finite.
std::vector<float> per_channel(const ir::Tensor& tensor, const Layer& layer) {
  const int64_t count = tensor.shape.elements();
  if (!is_float_constant(tensor) || tensor.shape.rank() > layer.rank ||
      count != tensor.shape.back() || (count != 1 && count != layer.channels)) {
    return {};
  }
  const Bytes bytes = tensor.constant.pin();
  std::vector<float> values(bytes.as<float>().begin(), bytes.as<float>().end());
  if (!std::all_of(values.begin(), values.end(), [](float x) { return std::isfinite(x); }))
    return {};
  values.resize(layer.channels, float{values[0]});
  return values;
}

/// Channel c becomes itself times scales[c], plus offsets[c].
struct ChannelMap {
  /// Empty until there is a MUL.
  std::vector<float> scales;
  std::vector<float> offsets;

  void append(ir::OpKind kind, const std::vector<float>& values) {
    offsets.resize(values.size());
    if (kind == ir::OpKind::kMul) scales.resize(values.size(), 1);
    for (size_t c = 0; c < values.size(); ++c) {
      offsets[c] = kind == ir::OpKind::kMul ? offsets[c] * values[c] : offsets[c] + values[c];
      if (kind == ir::OpKind::kMul) scales[c] *= values[c];
    }
  }
};

Bytes scaled_weights(const Bytes& weights, const std::vector<float>& scales, int64_t run) {
  AlignedBuffer result(weights.size());
  const std::span<const float> in = weights.as<float>();
  float* const out = result.as<float>();
  for (size_t start = 0; start < in.size();) {
    for (const float scale : scales) {
      for (const size_t end = start + run; start < end; ++start) out[start] = in[start] * scale;
    }
  }
  return Bytes(std::move(result));
}

void rewrite_layer(ir::Graph& graph, ir::Op& op, const Layer& layer, ChannelMap map) {
  if (op.has_input(layer.bias_input)) {
    const Bytes bias = graph.input(op, layer.bias_input).constant.pin();
    for (int c = 0; c < layer.channels; ++c) {
      map.offsets[c] += bias.as<float>()[c] * (map.scales.empty() ? 1 : map.scales[c]);
    }
  }
  op.inputs.resize(layer.bias_input + 1, ir::kNoTensor);
  op.inputs[layer.bias_input] =
      graph.add({.name = graph.output(op).name + "/bias",
                 .shape = {layer.channels},
                 .constant = ir::Constant(Bytes::copy_of<float>(map.offsets))});
  if (map.scales.empty()) return;
  ir::Tensor weights = graph.input(op, 1);
  weights.constant = ir::Constant::deferred(
      [source = weights.constant, scales = std::move(map.scales), run = layer.run] {
        return scaled_weights(source.pin(), scales, run);
      });
  op.inputs[1] = graph.add(std::move(weights));
}

}  // namespace

bool reassociate(ir::Graph& graph, const std::vector<bool>& pinned) {
  bool keeps_any = false;
  const ir::Topology topology(graph);
  std::vector<bool> removed(graph.ops.size());
  for (ir::Op& op : graph.ops) {
    const std::optional<Layer> layer = layer_of(graph, op);
    ChannelMap map;
    while (layer && op.attributes.integer(kActivation) == 0) {
      const ir::OpId index = topology.sole_consumer(op.outputs[0]);
      if (index == ir::kNoOp) break;
      ir::Op& next = graph.ops[index];
      if (next.kind != ir::OpKind::kMul && next.kind != ir::OpKind::kAdd) break;
      const std::vector<float> values =
          per_channel(graph.input(next, next.inputs[0] == op.outputs[0] ? 1 : 0), *layer);
      // LiteRT's MUL and ADD ignore the activations that are not clamps.
      if (values.empty() || next.attributes.integer(kActivation) > 3) break;
      keeps_any |= pinned[index];
      if (pinned[index]) break;
      map.append(next.kind, values);
      op.attributes.set(kActivation, next.attributes.integer(kActivation));
      op.outputs = next.outputs;
      absorb(op, next);
      removed[index] = true;
    }
    if (!map.offsets.empty()) rewrite_layer(graph, op, *layer, std::move(map));
  }
  if (std::find(removed.begin(), removed.end(), true) != removed.end()) sweep(graph, removed);
  return keeps_any;
}

void reassociate(ir::Module& module) {
  for (ir::Graph& graph : module.graphs) reassociate(graph, std::vector<bool>(graph.ops.size()));
}

}  // namespace triga::passes
