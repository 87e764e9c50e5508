#include <bit>

#include "ir/attention.h"
#include "ir/einsum.h"
#include "ir/parameters.h"
#include "ir/rule.h"

namespace triga::ir {
namespace {

MatrixProduct fully_connected_product(const Node& node) {
  const Shape& input = node.shape();
  const Shape& weights = require_rank(node, 1, 2, "the weights");
  const int depth = weights[1];
  if (depth == 0 && input.rank() > 0 && input.back() == 0) {
    return {input.elements(0, input.rank() - 1), 0, weights[0], false, true};
  }
  require(depth > 0 && input.elements() % depth == 0 &&
              (!node.flag("keep_num_dims") || input.back() == depth),
          "input {} does not suit weights {}", input, weights);
  return {input.elements() / depth, depth, weights[0], false, true};
}

MatrixProduct batched_product(const Node& node) {
  const Shape& left = require_min_rank(node, 0, 2, "the left operand");
  const Shape& right = require_min_rank(node, 1, 2, "the right operand");
  const bool adj_x = node.flag("adj_x");
  const bool adj_y = node.flag("adj_y");
  const int depth = left[left.rank() - (adj_x ? 2 : 1)];
  require(depth == right[right.rank() - (adj_y ? 1 : 2)],
          "the inner dimensions of {} and {} differ", left, right);
  return {left[left.rank() - (adj_x ? 1 : 2)], depth, right[right.rank() - (adj_y ? 2 : 1)], adj_x,
          adj_y};
}

Shapes fully_connected_rule(const Node& node) {
  if (const int64_t format = node.integer("weights_format"); format != 0) {
    fail(ErrorCode::kUnsupported, "shuffled weights (format {}) are not supported", format);
  }
  const MatrixProduct product = fully_connected_product(node);
  require_weighted(node, {});
  if (!node.flag("keep_num_dims")) return {{product.rows, product.columns}};
  return {with_dim(node.shape(), node.shape().rank() - 1, product.columns)};
}

Shapes batch_matmul_rule(const Node& node) {
  const MatrixProduct product = batched_product(node);
  const Shape& left = node.shape(0);
  const Shape& right = node.shape(1);
  require_weighted(node, {.channel_axis = right.rank() - (product.transpose_right ? 2 : 1)});
  const Shape batch =
      broadcast(part_of(left, 0, left.rank() - 2), part_of(right, 0, right.rank() - 2));
  return {concatenated(batch, {product.rows, product.columns})};
}

Shapes attention_rule(const Node& node) { return {attention_of(node.graph, node.op).output}; }

Shapes einsum_rule(const Node& node) {
  const Einsum einsum = einsum_of(node.graph, node.op);
  Shape output;
  for (const int label : einsum.output) output.push_back(einsum.sizes.at(label));
  return {output};
}

Shapes rfft2d_rule(const Node& node) {
  const Shape& input = require_min_rank(node, 0, 2, "the input");
  const std::vector<int64_t> lengths = require_values(node, 1, 2, "the FFT lengths");
  for (const int64_t length : lengths) {
    require(std::has_single_bit<uint32_t>(require_step(length, "an FFT length")),
            "an FFT length must be a power of 2, not {}", length);
  }
  return {concatenated(part_of(input, 0, input.rank() - 2), {lengths[0], lengths[1] / 2 + 1})};
}

}  // namespace

MatrixProduct matrix_product_of(const Graph& graph, const Op& op) {
  const Node node{graph, op};
  return op.kind == OpKind::kFullyConnected ? fully_connected_product(node) : batched_product(node);
}

std::span<const Rule> product_rules() {
  using enum OpKind;
  static constexpr Rule kRules[] = {
      {kBatchMatmul, "Xq Xw -> Xq", batch_matmul_rule},
      {kEinsum, "T T? -> T", einsum_rule},
      {kFullyConnected, "Xq Xw X? -> Xq", fully_connected_rule},
      {kRfft2d, "F I! -> X", rfft2d_rule},
      {kScaledDotProductAttention, "F F F X? X? X? -> F", attention_rule},
  };
  return kRules;
}

}  // namespace triga::ir
