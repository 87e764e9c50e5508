#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "passes/canonical/editor.h"

// What the rewrites need to know of operators and their operands.
namespace triga::passes {

/// Each result depends only on the inputs at its own index, after NumPy's broadcasting.
bool is_elementwise(ir::OpKind kind);
/// MEAN, SUM and the REDUCE operators.
bool is_reduction(ir::OpKind kind);
/// RESHAPE, SQUEEZE and EXPAND_DIMS.
bool is_reshape(ir::OpKind kind);
/// The inputs that have the axes of an operator that works in any order of them, as [first, last);
/// none for any other operator.
std::pair<size_t, size_t> data_inputs(const ir::Graph& graph, const ir::Op& op);

/// Whether the tensor's elements are whole bytes, and mean the same wherever they are moved.
bool can_be_moved(const ir::Tensor& tensor);
/// Whether all of an operator's operands can.
bool can_be_moved(const ir::Graph& graph, const ir::Op& op);
/// Whether the operator gives float32 and has no fused activation.
bool is_plain_float(const ir::Graph& graph, const ir::Op& op);

/// The writer of `tensor` if it is a reshape that keeps the values' meaning; else null.
const ir::Op* reshape_behind(const Editor& editor, ir::TensorId tensor);
/// The same for a TRANSPOSE.
const ir::Op* transpose_behind(const Editor& editor, ir::TensorId tensor);

/// The one value of a float32 tensor that is a constant, or is filled or broadcast from one.
std::optional<float> uniform_value(const Editor& editor, ir::TensorId tensor);

/// A float32 MUL or DIV of `input` by a positive, finite number.
struct Scaling {
  ir::TensorId input;
  float factor;
};
std::optional<Scaling> scaling_of(const Editor& editor, const ir::Op& op);

/// Output axis i of a TRANSPOSE is its input's axis order[i].
using Order = std::vector<int64_t>;

Order order_of(const ir::Graph& graph, const ir::Op& transpose);
Order inverse(const Order& order);
/// What transposing by `first` and then by `second` does.
Order composed(const Order& first, const Order& second);
/// False if transposing this shape moves only axes of size 1, and so no data.
bool moves_data(const ir::Shape& shape, const Order& order);
bool swaps_last_two(const Order& order);

/// `shape` with axes of size 1 in front.
ir::Shape with_rank(const ir::Shape& shape, int rank);

}  // namespace triga::passes
