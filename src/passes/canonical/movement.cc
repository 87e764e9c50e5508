#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "passes/canonical/operators.h"
#include "passes/canonical/steps.h"
#include "passes/canonical/strided_view.h"

// Reshapes, transposes and broadcasts: merged with each other, and moved past elementwise
// operators.
namespace triga::passes {
namespace {

/// The most axes of a TRANSPOSE that LiteRT takes, and so that every backend is sure to.
constexpr size_t kMostTransposedAxes = 6;

void replace_by_transpose(Editor& editor, ir::OpId id, ir::TensorId input, const Order& order) {
  if (moves_data(editor.shape(input), order)) {
    return editor.replace(id, ir::OpKind::kTranspose, {input, editor.add_integers(order)});
  }
  const ir::Op* reshape = reshape_behind(editor, input);
  editor.replace_by_reshape(id, reshape != nullptr ? reshape->inputs[0] : input);
}

/// Two transposes with a reshape between are one, on axes that are split and merged to suit both.
void merge_across_reshape(Editor& editor, ir::OpId id, ir::TensorId between) {
  const ir::TensorId output = editor.op(id).outputs[0];
  const ir::TensorId source = transpose_behind(editor, between)->inputs[0];
  IndexSpace space{.axes = {{.size = editor.shape(output).elements(), .strides = {1}}}};
  if (!space.follow(0, *view_behind(editor, output)) ||
      !space.follow(0, *view_behind(editor, between))) {
    return;
  }
  const std::vector<IndexSpace::Axis> axes = space.merged(0);
  if (axes.size() <= 1) return editor.replace_by_reshape(id, source);
  if (axes.size() > kMostTransposedAxes) return;
  Order as_stored(axes.size());
  std::iota(as_stored.begin(), as_stored.end(), 0);
  std::sort(as_stored.begin(), as_stored.end(),
            [&](int64_t a, int64_t b) { return axes[a].strides[0] > axes[b].strides[0]; });
  ir::Shape shape;
  for (const int64_t axis : as_stored) shape.push_back(axes[axis].size);
  const ir::TensorId input = editor.reshape_before(id, source, shape);
  editor.rearrange(id, {input, editor.add_integers(inverse(as_stored))}, {}, ir::OpKind::kReshape);
}

void merge_transpose(Editor& editor, ir::OpId id) {
  const ir::TensorId input = editor.op(id).inputs[0];
  const Order order = order_of(editor.graph(), editor.op(id));
  if (const ir::Op* earlier = transpose_behind(editor, input)) {
    return replace_by_transpose(editor, id, earlier->inputs[0],
                                composed(order_of(editor.graph(), *earlier), order));
  }
  if (!moves_data(editor.shape(input), order)) {
    return replace_by_transpose(editor, id, input, order);
  }
  const ir::Op* reshape = reshape_behind(editor, input);
  if (reshape != nullptr && transpose_behind(editor, reshape->inputs[0]) != nullptr &&
      editor.uses(input) == 1 && editor.uses(reshape->inputs[0]) == 1) {
    merge_across_reshape(editor, id, reshape->inputs[0]);
  }
}

/// One index for each element of `shape`. An axis's role is its number.
IndexSpace space_of(const ir::Shape& shape) {
  IndexSpace space;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    space.axes.push_back({axis, shape[axis], {shape.elements(axis + 1, shape.rank())}});
  }
  return space;
}

/// The axes of `shape` in the order in which they lie in the source of `view`, if each lies there
/// in one piece. Axes of size 1 keep their places.
std::optional<Order> order_in_source(const ir::Shape& shape, const StridedView& view) {
  IndexSpace space = space_of(shape);
  if (shape.rank() > static_cast<int>(kMostTransposedAxes) || !space.follow(0, view)) return {};
  std::map<int64_t, int, std::greater<>> by_stride;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::vector<IndexSpace::Axis> parts = space.merged(axis);
    if (parts.size() > 1) return {};
    if (!parts.empty()) by_stride[parts[0].strides[0]] = axis;
  }
  Order order;
  auto next = by_stride.begin();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    order.push_back(shape[axis] == 1 ? axis : (next++)->second);
  }
  return order;
}

bool works_in_any_order(const Editor& editor, ir::OpId id) {
  return editor.is_editable(id) && data_inputs(editor.graph(), editor.op(id)).second > 0;
}

bool is_read_in_any_order(Editor& editor, ir::TensorId tensor) {
  const std::vector<ir::OpId> readers = editor.readers(tensor);
  return std::any_of(readers.begin(), readers.end(),
                     [&](ir::OpId reader) { return works_in_any_order(editor, reader); });
}

/// TRANSPOSE and then the reshape `id` become a reshape and then a TRANSPOSE.
void lower_transpose(Editor& editor, ir::OpId id) {
  const ir::TensorId between = editor.op(id).inputs[0];
  const ir::TensorId output = editor.op(id).outputs[0];
  const ir::Op* transpose = transpose_behind(editor, between);
  if (transpose == nullptr || editor.uses(between) != 1) return;
  const ir::Shape shape = editor.shape(output);
  const std::optional<Order> order = order_in_source(shape, *view_behind(editor, between));
  if (!order) return;
  const ir::OpId reader = editor.sole_reader(output);
  const bool enters_product = reader != ir::kNoOp && swaps_last_two(*order) &&
                              editor.op(reader).kind == ir::OpKind::kBatchMatmul;
  if (!enters_product && !is_read_in_any_order(editor, output)) return;
  ir::Shape stored;
  for (const int64_t axis : *order) stored.push_back(shape[static_cast<int>(axis)]);
  const ir::TensorId input = editor.reshape_before(id, transpose->inputs[0], stored);
  editor.credit(id, editor.writer(between));
  editor.replace(id, ir::OpKind::kTranspose, {input, editor.add_integers(inverse(*order))});
}

/// A reshape and then the TRANSPOSE `id` become a TRANSPOSE and then a reshape.
void raise_transpose(Editor& editor, ir::OpId id) {
  const ir::TensorId output = editor.op(id).outputs[0];
  const ir::Op* reshape = reshape_behind(editor, editor.op(id).inputs[0]);
  if (reshape == nullptr || is_read_in_any_order(editor, output)) return;
  const ir::TensorId source = reshape->inputs[0];
  if (!works_in_any_order(editor, editor.writer(source)) && !transpose_behind(editor, source)) {
    return;
  }
  const std::optional<Order> order =
      order_in_source(editor.shape(source), view_behind(editor, output)->inverse());
  if (order) editor.rearrange(id, {source, editor.add_integers(*order)}, {}, ir::OpKind::kReshape);
}

/// What a BROADCAST_TO, or a TILE of axes of size 1, makes `tensor` from; else `tensor` itself.
ir::TensorId before_broadcast(const Editor& editor, ir::TensorId tensor) {
  const ir::Op* op = editor.written_by(tensor, ir::OpKind::kBroadcastTo);
  if (op == nullptr) op = editor.written_by(tensor, ir::OpKind::kTile);
  if (op == nullptr || !view_behind(editor, tensor)) return tensor;
  const ir::Shape result = editor.shape(tensor);
  const ir::Shape source = with_rank(editor.shape(op->inputs[0]), result.rank());
  const auto fits = [](int from, int to) { return from == to || from == 1; };
  return std::equal(source.begin(), source.end(), result.begin(), fits) ? op->inputs[0] : tensor;
}

/// What two shapes that suit each other are broadcast to.
ir::Shape joint_shape(const ir::Shape& first, const ir::Shape& second) {
  ir::Shape result = with_rank(first, second.rank());
  const ir::Shape other = with_rank(second, result.rank());
  for (int axis = 0; axis < result.rank(); ++axis)
    result[axis] = std::max(result[axis], other[axis]);
  return result;
}

/// The shape in which `operand` is broadcast to `wanted` as it now is to `result`, if there is one.
std::optional<ir::Shape> operand_shape(const ir::Shape& operand, const ir::Shape& result,
                                       const ir::Shape& wanted) {
  IndexSpace space = space_of(wanted);
  if (!space.follow(0, broadcast_view(operand, result))) return {};
  ir::Shape shape;
  for (int axis = 0; axis < wanted.rank(); ++axis) {
    const std::vector<IndexSpace::Axis> parts = space.merged(axis);
    if (parts.size() > 1) return {};
    const bool is_broadcast = parts.empty() || parts[0].strides[0] == 0;
    if (!is_broadcast || shape.rank() > 0) shape.push_back(is_broadcast ? 1 : wanted[axis]);
  }
  return shape;
}

/// For an operator that takes each row of its first input on its own.
void sink_reshape_of_rows(Editor& editor, ir::OpId id) {
  std::vector<ir::TensorId> inputs = editor.op(id).inputs;
  const ir::Op* reshape = reshape_behind(editor, inputs[0]);
  if (reshape == nullptr || !can_be_moved(editor.graph().output(editor.op(id)))) return;
  const ir::Shape shape = editor.shape(reshape->inputs[0]);
  if (shape.rank() == 0 || shape.back() != editor.shape(inputs[0]).back()) return;
  inputs[0] = reshape->inputs[0];
  editor.rearrange(id, std::move(inputs), editor.op(id).attributes, ir::OpKind::kReshape);
}

}  // namespace

void merge_movement(Editor& editor, ir::OpId id) {
  const ir::Op& op = editor.op(id);
  if (transpose_behind(editor, op.outputs[0]) != nullptr) return merge_transpose(editor, id);
  if (reshape_behind(editor, op.outputs[0]) == nullptr) return;
  if (const ir::Op* earlier = reshape_behind(editor, op.inputs[0])) {
    editor.replace_by_reshape(id, earlier->inputs[0]);
  } else if (editor.shape(op.inputs[0]) == editor.shape(op.outputs[0])) {
    editor.replace_by_reshape(id, op.inputs[0]);
  }
}

void expose_transpose(Editor& editor, ir::OpId id) {
  const ir::TensorId output = editor.op(id).outputs[0];
  if (reshape_behind(editor, output) != nullptr) return lower_transpose(editor, id);
  if (transpose_behind(editor, output) != nullptr) raise_transpose(editor, id);
}

void sink_broadcast(Editor& editor, ir::OpId id) {
  const ir::Op& op = editor.op(id);
  if (!is_elementwise(op.kind) || !can_be_moved(editor.graph(), op)) return;
  std::vector<ir::TensorId> inputs = op.inputs;
  ir::Shape result;
  bool has_data = false;
  for (ir::TensorId& input : inputs) {
    input = before_broadcast(editor, input);
    result = joint_shape(result, editor.shape(input));
    has_data |= !editor.tensor(input).is_constant();
  }
  if (inputs == op.inputs || !has_data) return;
  if (result == editor.shape(op.outputs[0])) {
    editor.replace(id, op.kind, std::move(inputs), op.attributes);
  } else {
    editor.rearrange(id, std::move(inputs), op.attributes, ir::OpKind::kBroadcastTo);
  }
}

void sink_reshape(Editor& editor, ir::OpId id) {
  const ir::Op& op = editor.op(id);
  if (op.kind == ir::OpKind::kLayerNorm || op.kind == ir::OpKind::kRmsNorm) {
    return sink_reshape_of_rows(editor, id);
  }
  if (!is_elementwise(op.kind) || !can_be_moved(editor.graph(), op)) return;
  const ir::Shape result = editor.shape(op.outputs[0]);
  std::vector<ir::TensorId> inputs = op.inputs;
  // Every computed operand must lose a reshape, or the rewrite would only move one.
  std::optional<ir::Shape> wanted;
  for (ir::TensorId& input : inputs) {
    if (editor.tensor(input).is_constant()) continue;
    const ir::Op* reshape = reshape_behind(editor, input);
    if (reshape == nullptr) return;
    input = reshape->inputs[0];
    if (!wanted && editor.shape(input).elements() == result.elements()) {
      wanted = editor.shape(input);
    }
  }
  if (!wanted) return;
  std::vector<ir::Shape> shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::Shape present = editor.shape(inputs[i]);
    const std::optional<ir::Shape> shape =
        operand_shape(editor.shape(op.inputs[i]), result, *wanted);
    if (!shape) return;
    const bool suits = with_rank(*shape, wanted->rank()) == with_rank(present, wanted->rank());
    // Values per channel stay on the last axis, where kernels take them fastest.
    const bool leaves_channels = editor.shape(op.inputs[i]).back() > 1 && shape->back() == 1 &&
                                 shape->elements() < result.elements();
    if (leaves_channels || (!suits && !editor.tensor(inputs[i]).is_constant())) return;
    shapes.push_back(suits ? present : *shape);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = editor.reshape_before(id, inputs[i], shapes[i]);
  }
  editor.rearrange(id, std::move(inputs), op.attributes, ir::OpKind::kReshape);
}

}  // namespace triga::passes
