#include <algorithm>
#include <map>
#include <vector>

#include "ir/einsum.h"
#include "reference/walk.h"
#include "reference/weighted.h"

namespace triga::reference {
namespace {

/// Over the matrices: the index of each in the output, the left operand and the right one.
Walk matrices_of(const Node& node) {
  const auto batch = [](const ir::Shape& shape) {
    ir::Shape outer;
    for (int axis = 0; axis < shape.rank() - 2; ++axis) outer.push_back(shape[axis]);
    return outer;
  };
  if (node.op.kind == ir::OpKind::kFullyConnected) return Walk({});
  return Walk::broadcasting(batch(node.output().shape),
                            {batch(node.shape(0)), batch(node.shape(1))});
}

Routine bind_matrix_product(const Node& node) {
  const ir::MatrixProduct p = ir::matrix_product_of(node.graph, node.op);
  const int64_t block = std::min(p.rows, kRowBlock);
  Scratch scratch;
  const Weighted weighted(
      node, {.channels = p.columns, .asymmetric = node.flag("asymmetric_quantize_inputs")},
      scratch);
  const Slot<double> rows = scratch.take(block * p.depth);
  const Slot<double> column = scratch.take(p.depth);
  const Slot<double> sums = scratch.take(block * p.columns);
  const auto run = [=, matrices = matrices_of(node)](const Operands& io) {
    weighted.start(io);
    matrices.elements([&](const Walk::Offsets& matrix) {
      const int64_t left = matrix[1] * p.rows * p.depth;
      const int64_t right = matrix[2] * p.columns * p.depth;
      const auto layout =
          p.transpose_right ? WeightLayout{right, p.depth, 1} : WeightLayout{right, 1, p.columns};
      for (int64_t first = 0; first < p.rows; first += block) {
        const int64_t count = std::min(block, p.rows - first);
        for (int64_t r = 0; r < count; ++r) {
          weighted.read_input(io, left + (first + r) * (p.transpose_left ? 1 : p.depth),
                              rows.in(io).subspan(r * p.depth, p.depth),
                              p.transpose_left ? p.rows : 1);
        }
        weighted.multiply(io, rows.in(io), count, layout, p.columns, column.in(io),
                          sums.in(io).data());
        weighted.finish(io, sums.in(io).first(count * p.columns),
                        (matrix[0] * p.rows + first) * p.columns);
      }
    });
  };
  return {run, scratch.bytes()};
}

Routine bind_einsum(const Node& node) {
  const ir::Einsum einsum = ir::einsum_of(node.graph, node.op);
  std::map<int, Walk::Axis> axes;
  for (const auto& [label, size] : einsum.sizes) axes[label].size = size;
  for (size_t k = 0; k < einsum.inputs.size(); ++k) {
    const Strides strides = broadcast_strides(node.shape(k), node.shape(k).rank());
    for (size_t i = 0; i < einsum.inputs[k].size(); ++i)
      axes[einsum.inputs[k][i]].steps[k] += strides[i];
  }
  std::vector<Walk::Axis> kept;
  kept.reserve(einsum.output.size());
  for (const int label : einsum.output) kept.push_back(axes.extract(label).mapped());
  std::vector<Walk::Axis> summed;
  summed.reserve(axes.size());
  for (const auto& entry : axes) summed.push_back(entry.second);
  return {[kept = Walk(kept), summed = Walk(summed), is_pair = node.has(1)](const Operands& io) {
    const auto input = [&](size_t k) { return static_cast<const float*>(io.inputs[k]); };
    auto* output = static_cast<float*>(io.outputs[0]);
    kept.elements([&](const Walk::Offsets& start) {
      double sum = 0;
      const auto add = [&](const Walk::Offsets& at) {
        sum += double{input(0)[at[0]]} * (is_pair ? input(1)[at[1]] : 1);
      };
      summed.elements(add, start);
      *output++ = static_cast<float>(sum);
    });
  }};
}

}  // namespace

std::span<const Kernel> product_kernels() {
  using enum ir::OpKind;
  constexpr Types kInputs = kReals | plain(DataType::kInt8) | plain(DataType::kUInt8);
  constexpr Types kOutputs = kReals | plain(DataType::kInt32);
  static constexpr Kernel kKernels[] = {
      {kBatchMatmul, kInputs, bind_matrix_product, 0, kOutputs},
      {kEinsum, kFloat32s, bind_einsum},
      {kFullyConnected, kInputs, bind_matrix_product, 0, kOutputs},
  };
  return kKernels;
}

}  // namespace triga::reference
