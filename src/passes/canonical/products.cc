#include <utility>

#include "passes/canonical/operators.h"
#include "passes/canonical/steps.h"

// What moves into and round matrix products.
namespace triga::passes {
namespace {

/// A scale moves only where that at least halves its work, since where it is it may fuse.
constexpr int kLeastSaving = 2;

/// A fully connected layer takes the rows of its input in any shape.
void absorb_reshape(Editor& editor, ir::OpId id) {
  const ir::Op& op = editor.op(id);
  const ir::Op* reshape = reshape_behind(editor, op.inputs[0]);
  if (reshape == nullptr || !can_be_moved(editor.graph().output(op))) return;
  const ir::TensorId source = reshape->inputs[0];
  if (editor.shape(source).rank() < 2 ||
      editor.shape(source).back() != editor.shape(op.inputs[1]).back()) {
    return;
  }
  if (!op.attributes.flag("keep_num_dims")) return editor.replace_input(id, 0, source);
  std::vector<ir::TensorId> inputs = op.inputs;
  inputs[0] = source;
  editor.rearrange(id, std::move(inputs), op.attributes, ir::OpKind::kReshape);
}

void absorb_transpose(Editor& editor, ir::OpId id, size_t side) {
  const ir::Op& op = editor.op(id);
  const ir::Op* transpose = transpose_behind(editor, op.inputs[side]);
  if (transpose == nullptr || !swaps_last_two(order_of(editor.graph(), *transpose))) return;
  // Kernels pack their right operand whichever way it lies, but want the left one's rows dense.
  if (side == 0 && !op.attributes.flag("adj_x")) return;
  const std::string_view flag = side == 0 ? "adj_x" : "adj_y";
  std::vector<ir::TensorId> inputs = op.inputs;
  inputs[side] = transpose->inputs[0];
  ir::Attributes attributes = op.attributes;
  attributes.set(flag, int64_t{!attributes.flag(flag)});
  editor.replace(id, op.kind, std::move(inputs), std::move(attributes));
}

bool is_float_product(const ir::Graph& graph, const ir::Op& op) {
  return op.kind == ir::OpKind::kBatchMatmul && is_plain_float(graph, op) &&
         graph.input(op, 0).type == DataType::kFloat32 &&
         graph.input(op, 1).type == DataType::kFloat32;
}

ir::TensorId scaled_before(Editor& editor, ir::OpId reader, ir::TensorId input, float factor) {
  return editor.add_before(reader, ir::OpKind::kMul, {input, editor.add_floats({&factor, 1})});
}

}  // namespace

void absorb_into_product(Editor& editor, ir::OpId id) {
  if (editor.op(id).kind == ir::OpKind::kFullyConnected) absorb_reshape(editor, id);
  if (editor.op(id).kind != ir::OpKind::kBatchMatmul) return;
  for (const size_t side : {0, 1}) absorb_transpose(editor, id, side);
}

void move_scale(Editor& editor, ir::OpId id) {
  const std::optional<Scaling> scaling = scaling_of(editor, editor.op(id));
  if (!scaling) return;
  const auto size = [&](ir::TensorId tensor) { return editor.shape(tensor).elements(); };
  const auto is_worth = [&](ir::TensorId tensor) {
    return !editor.tensor(tensor).is_constant() &&
           kLeastSaving * size(tensor) <= size(scaling->input);
  };
  const auto is_product = [&](ir::OpId op) {
    return op != ir::kNoOp && is_float_product(editor.graph(), editor.op(op));
  };

  ir::TensorId before = scaling->input;
  if (const ir::Op* reshape = reshape_behind(editor, before); reshape && editor.uses(before) == 1) {
    before = reshape->inputs[0];
  }
  if (const ir::OpId product = editor.writer(before);
      is_product(product) && editor.uses(before) == 1) {
    const std::vector<ir::TensorId> operands = editor.op(product).inputs;
    const bool prefers_right =
        !is_worth(operands[0]) || (is_worth(operands[1]) && size(operands[1]) < size(operands[0]));
    const size_t side = prefers_right ? 1 : 0;
    if (is_worth(operands[side])) {
      editor.replace_input(product, side,
                           scaled_before(editor, product, operands[side], scaling->factor));
      return editor.replace_by_reshape(id, scaling->input);
    }
  }

  ir::TensorId after = editor.op(id).outputs[0];
  ir::OpId reader = editor.sole_reader(after);
  for (const auto behind : {reshape_behind, transpose_behind, reshape_behind}) {
    if (reader == ir::kNoOp || behind(editor, editor.op(reader).outputs[0]) == nullptr) continue;
    after = editor.op(reader).outputs[0];
    reader = editor.sole_reader(after);
  }
  if (!is_product(reader)) return;
  const size_t side = editor.op(reader).inputs[0] == after ? 1 : 0;
  const ir::TensorId other = editor.op(reader).inputs[side];
  if (!is_worth(other)) return;
  editor.replace_input(reader, side, scaled_before(editor, reader, other, scaling->factor));
  editor.replace_by_reshape(id, scaling->input);
}

}  // namespace triga::passes
