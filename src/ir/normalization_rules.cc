#include <cmath>

#include "ir/rule.h"
#include "ir/types.h"

namespace triga::ir {
namespace {

Shapes along_last_axis(const Node& node) { return {require_min_rank(node, 0, 1, "the input")}; }

Shapes softmax_rule(const Node& node) {
  const DataType input = node.input().type;
  const DataType output = node.output().type;
  require(input == output || (is_integer(input) && is_quantized(node.output())),
          "a {} input cannot give a {} output", name_of(input), name_of(output));
  require(std::isfinite(node.real("beta")), "beta must be finite, not {}", node.real("beta"));
  return along_last_axis(node);
}

Shapes local_response_rule(const Node& node) {
  require(node.integer("radius") >= 0, "radius must not be negative, as {} is",
          node.integer("radius"));
  return {require_rank(node, 0, 4, "the input")};
}

/// The inputs after the first hold one value per channel, or one for all.
void require_per_channel(const Node& node, int channels) {
  for (size_t i = 1; i < node.op.inputs.size(); ++i) {
    if (node.has(i) && node.shape(i).elements() != 1) {
      require_elements(node, i, channels, "a scale or offset");
    }
  }
}

Shapes rms_norm_rule(const Node& node) {
  require_per_channel(node, node.shape().back());
  return along_last_axis(node);
}

/// The channels are last at rank 4, and second at rank 3.
Shapes instance_norm_rule(const Node& node) {
  const Shape& input =
      node.shape().rank() == 3 ? node.shape() : require_rank(node, 0, 4, "the input");
  require_per_channel(node, input[input.rank() == 3 ? 1 : 3]);
  return {input};
}

/// The outputs after the first hold statistics.
Shapes batch_norm_rule(const Node& node) {
  const Shape& input = require_rank(node, 0, 4, "the input");
  const std::string_view format = node.op.attributes.text("data_format");
  require(format.empty() || format == "NHWC" || format == "NCHW", "data_format '{}' is unknown",
          format);
  const int channels = input[format == "NCHW" ? 1 : 3];
  for (size_t i = 1; i < (node.flag("is_training", true) ? 3 : 5); ++i) {
    require(node.has(i), "input {} is required", i);
    require_elements(node, i, channels, "a scale, offset, mean or variance");
  }
  Shapes outputs(node.op.outputs.size(), Shape{channels});
  outputs.front() = input;
  return outputs;
}

Shapes rope_rule(const Node& node) {
  const Shape& input = require_min_rank(node, 0, 1, "the input");
  const int64_t mode = node.integer("mode");
  require(mode == 0 || mode == 1, "mode {} is neither GPT_NEOX nor GPT_J", mode);
  require(input.back() % 2 == 0, "the last dimension of {} must be even", input);
  for (const Shape& table : {node.shape(1), node.shape(2)}) {
    require(table.back() == input.back() && broadcast(input, table) == input,
            "a table of shape {} does not suit input {}", table, input);
  }
  return {input};
}

}  // namespace

std::span<const Rule> normalization_rules() {
  using enum OpKind;
  static constexpr Rule kRules[] = {
      {kFusedBatchNorm, "F F F F? F? -> F+", batch_norm_rule},
      {kInstanceNorm, "Tq X X -> Tq", instance_norm_rule},
      {kL2Normalization, "Tq -> Tq", along_last_axis},
      {kLayerNorm, "F F F? -> F", rms_norm_rule},
      {kLocalResponseNormalization, "T -> T", local_response_rule},
      {kLogSoftmax, "Tq -> Tq", along_last_axis},
      {kRmsNorm, "Tq X X? -> Tq", rms_norm_rule},
      {kRope, "Tq X X -> Tq", rope_rule},
      {kSoftmax, "Xq -> Xq", softmax_rule},
  };
  return kRules;
}

}  // namespace triga::ir
