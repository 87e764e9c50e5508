#pragma once

#include <cstdint>
#include <optional>

#include "ir/parameters.h"
#include "passes/canonical/operators.h"
#include "passes/canonical/strided_view.h"

namespace triga::passes {

/// A product of two float tensors, each seen as a stack of matrices, and how an index into one of
/// them leads into the others. Side 0 is the left operand, and side 1 the right.
class StridedProduct {
 public:
  static std::optional<StridedProduct> of(const Editor& editor, ir::OpId id) {
    if (id == ir::kNoOp) return {};
    const ir::Graph& graph = editor.graph();
    const ir::Op& op = editor.op(id);
    // Converters write a product of two matrices as a fully connected layer.
    const bool is_product = op.kind == ir::OpKind::kBatchMatmul ||
                            (op.kind == ir::OpKind::kFullyConnected && !op.has_input(2));
    if (!is_product || !is_plain_float(graph, op) ||
        graph.input(op, 0).type != DataType::kFloat32 ||
        graph.input(op, 1).type != DataType::kFloat32) {
      return {};
    }
    // One constant matrix is a layer's weights, which are better packed once.
    const StridedProduct product(graph, op);
    if (graph.input(op, 1).is_constant() && product.batches_[1].elements() == 1) return {};
    return product;
  }

  int64_t depth() const { return sizes_.depth; }
  /// The size of the output's axis that comes from this side, and its stride there.
  int64_t length(int side) const { return side == 0 ? sizes_.rows : sizes_.columns; }
  int64_t output_stride(int side) const { return side == 0 ? sizes_.columns : 1; }
  /// The strides within a matrix of this side.
  int64_t depth_stride(int side) const { return is_depth_last(side) ? 1 : length(side); }
  int64_t length_stride(int side) const { return is_depth_last(side) ? depth() : 1; }
  bool is_broadcast(int side) const { return batches_[side].elements() != batches_[2].elements(); }

  /// For each element of the output, where its sum starts in this side.
  StridedView from_output(int side) const {
    StridedView view = matrices(side, depth() * length(side));
    for (const int axis : {0, 1}) view.append(length(axis), axis == side ? length_stride(side) : 0);
    return view;
  }
  /// For each element of a side, where the row that it multiplies starts in the other.
  StridedView to_other(int side) const {
    return across(side, matrices(1 - side, depth() * length(1 - side)), 0, depth_stride(1 - side));
  }
  /// The same for the row of the output that it adds to.
  StridedView to_output(int side) const {
    return across(side, matrices(2, length(0) * length(1)), output_stride(side), 0);
  }

 private:
  StridedProduct(const ir::Graph& graph, const ir::Op& op)
      : sizes_(ir::matrix_product_of(graph, op)) {
    if (op.kind != ir::OpKind::kBatchMatmul) return;
    for (int k = 0; k < 3; ++k) {
      const ir::Shape& shape = (k < 2 ? graph.input(op, k) : graph.output(op)).shape;
      for (int axis = 0; axis < shape.rank() - 2; ++axis) batches_[k].push_back(shape[axis]);
    }
  }

  bool is_depth_last(int side) const {
    return side == 0 ? !sizes_.transpose_left : sizes_.transpose_right;
  }
  StridedView matrices(int operand, int64_t elements) const {
    StridedView view = broadcast_view(batches_[operand], batches_[2]);
    for (StridedView::Axis& axis : view.axes) axis.stride *= elements;
    return view;
  }
  StridedView across(int side, StridedView view, int64_t by_length, int64_t by_depth) const {
    if (!is_depth_last(side)) view.append(depth(), by_depth);
    view.append(length(side), by_length);
    if (is_depth_last(side)) view.append(depth(), by_depth);
    return view;
  }

  ir::MatrixProduct sizes_;
  /// The leading axes of the left operand, the right one and the output.
  ir::Shape batches_[3];
};

}  // namespace triga::passes
