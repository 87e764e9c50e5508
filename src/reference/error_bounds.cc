#include "reference/error_bounds.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/types.h"
#include "reference/walk.h"
#include "reference/weighted.h"

namespace triga::reference {
namespace {

bool is_transposed_convolution(const ir::Op& op) {
  return op.kind == ir::OpKind::kTransposeConv || op.kind == ir::OpKind::kConv3DTranspose;
}

/// The position of the operand that the weights multiply.
size_t multiplied_input(const ir::Op& op) { return is_transposed_convolution(op) ? 2 : 0; }

std::vector<float> magnitudes_of(const Reader& reader, const void* data, int64_t count) {
  std::vector<float> magnitudes(count);
  in_chunks(count, [&](int64_t first, std::span<double> values) {
    reader.read(data, first, values);
    std::transform(values.begin(), values.end(), magnitudes.begin() + first,
                   [](double value) { return static_cast<float>(std::abs(value)); });
  });
  return magnitudes;
}

std::vector<float> input_magnitudes(const Node& node, std::span<void* const> inputs) {
  const size_t index = multiplied_input(node.op);
  return magnitudes_of(Reader(node.input(index)), inputs[index], node.shape(index).elements());
}

/// The input, seen around the longest runs of values that may share a scale.
AroundAxis rounded_rows(const Node& node) {
  const ir::Shape& shape = node.shape(multiplied_input(node.op));
  if (node.op.kind == ir::OpKind::kBatchMatmul) {
    return {shape, shape.rank() - (node.flag("adj_x") ? 2 : 1)};
  }
  if (node.op.kind != ir::OpKind::kFullyConnected) {
    return {{shape[0], shape.elements(1, shape.rank())}, 1};
  }
  const ir::MatrixProduct product = ir::matrix_product_of(node.graph, node.op);
  return {{product.rows, product.depth}, 1};
}

/// The product of `values` and the magnitudes of the weights, with no bias or activation.
std::vector<float> weigh(const Node& node, std::span<void* const> inputs,
                         std::vector<float> values) {
  std::vector<float> weights =
      magnitudes_of(Reader::of_hybrid_weights(node.input(1)), inputs[1], node.shape(1).elements());
  std::vector<float> result(node.output().shape.elements());

  ir::Graph graph;
  ir::Op op{.kind = node.op.kind, .attributes = node.op.attributes};
  op.attributes.set("fused_activation_function", int64_t{0});
  std::vector<void*> operands;
  const auto add_input = [&](ir::TensorId id, void* data) {
    op.inputs.push_back(id);
    operands.push_back(data);
  };
  const ir::TensorId input = graph.add({.shape = node.shape(multiplied_input(op))});
  if (is_transposed_convolution(op)) {
    add_input(node.has(0) ? graph.add(node.input(0)) : ir::kNoTensor, inputs[0]);
  } else {
    add_input(input, values.data());
  }
  add_input(graph.add({.shape = node.shape(1)}), weights.data());
  if (is_transposed_convolution(op)) add_input(input, values.data());
  op.outputs = {graph.add({.shape = node.output().shape})};

  const Routine routine = reference::bind(graph, op);
  const AlignedBuffer scratch(routine.scratch_bytes);
  void* const output = result.data();
  routine.run({operands, {&output, 1}, scratch.data()});
  return result;
}

}  // namespace

bool is_float_product(const ir::Graph& graph, const ir::Op& op) {
  using enum ir::OpKind;
  const bool is_product = op.kind == kConv2D || op.kind == kConv3D || op.kind == kDepthwiseConv2D ||
                          op.kind == kFullyConnected || op.kind == kBatchMatmul ||
                          is_transposed_convolution(op);
  return is_product && ir::is_float(graph.input(op, multiplied_input(op)).type);
}

bool is_hybrid(const ir::Graph& graph, const ir::Op& op) {
  using enum ir::OpKind;
  if (is_float_product(graph, op)) return ir::is_quantized(graph.input(op, 1));
  constexpr ir::OpKind kRecurrent[] = {
      kBidirectionalSequenceLstm,  kBidirectionalSequenceRnn, kGru, kLstm, kRnn, kSvdf,
      kUnidirectionalSequenceLstm, kUnidirectionalSequenceRnn};
  return std::count(std::begin(kRecurrent), std::end(kRecurrent), op.kind) > 0 &&
         ir::is_float(graph.input(op).type) &&
         std::any_of(op.inputs.begin(), op.inputs.end(), [&](ir::TensorId id) {
           return id != ir::kNoTensor && ir::is_quantized(graph.tensors[id]);
         });
}

Routine bind_unrounded(const ir::Graph& graph, const ir::Op& op) {
  if (!is_hybrid(graph, op)) return reference::bind(graph, op);
  ir::Op unrounded = op;
  unrounded.attributes.set(kUnroundedInput, int64_t{1});
  return reference::bind(graph, unrounded);
}

std::vector<float> term_magnitudes(const ir::Graph& graph, const ir::Op& op,
                                   std::span<void* const> inputs) {
  return weigh({graph, op}, inputs, input_magnitudes({graph, op}, inputs));
}

std::vector<float> input_rounding_bounds(const ir::Graph& graph, const ir::Op& op,
                                         std::span<void* const> inputs) {
  constexpr float kHalfSteps = 2 * 127;
  const Node node{graph, op};
  std::vector<float> moves = input_magnitudes(node, inputs);
  const AroundAxis rows = rounded_rows(node);
  for (int64_t row = 0; row < rows.outer * rows.inner; ++row) {
    const int64_t first = row / rows.inner * rows.size * rows.inner + row % rows.inner;
    const auto at = [&](int64_t i) -> float& { return moves[first + i * rows.inner]; };
    float largest = 0;
    for (int64_t i = 0; i < rows.size; ++i) largest = std::max(largest, at(i));
    for (int64_t i = 0; i < rows.size; ++i) at(i) = std::min(at(i), largest / kHalfSteps);
  }
  return weigh(node, inputs, std::move(moves));
}

}  // namespace triga::reference
