#include <bit>

#include "ir/parameters.h"
#include "passes/canonical/operators.h"
#include "passes/canonical/steps.h"

namespace triga::passes {
namespace {

/// An axis of size 1 is reduced just where that joins two axes that must be.
uint32_t canonical_axes(const ir::Shape& shape, uint32_t axes) {
  uint32_t result = 0;
  uint32_t units = 0;
  bool follows_reduced = false;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) {
      units |= 1U << axis;
      continue;
    }
    const bool is_reduced = (axes >> axis & 1) != 0;
    if (is_reduced) result |= 1U << axis | (follows_reduced ? units : 0);
    follows_reduced = is_reduced;
    units = 0;
  }
  return result;
}

ir::TensorId add_axes(Editor& editor, uint32_t axes) {
  std::vector<int64_t> list;
  for (; axes != 0; axes &= axes - 1) list.push_back(std::countr_zero(axes));
  return editor.add_integers(list);
}

}  // namespace

void simplify_reduction(Editor& editor, ir::OpId id) {
  const ir::Graph& graph = editor.graph();
  const ir::Op& op = editor.op(id);
  if (!is_reduction(op.kind) || !can_be_moved(graph, op)) return;
  const uint32_t given = ir::reduced_axes(graph, op);
  const uint32_t axes = canonical_axes(graph.input(op).shape, given);
  if (axes == 0) {
    if (graph.input(op).quantization == graph.output(op).quantization) {
      editor.replace_by_reshape(id, op.inputs[0]);
    }
  } else if (!op.attributes.flag("keep_dims")) {
    editor.rearrange(id, {op.inputs[0], add_axes(editor, axes)}, {{"keep_dims", int64_t{1}}},
                     ir::OpKind::kReshape);
  } else if (axes != given) {
    editor.replace_input(id, 1, add_axes(editor, axes));
  }
}

void shorten_reduction(Editor& editor, ir::OpId id) {
  const ir::Op& op = editor.op(id);
  if (reshape_behind(editor, op.outputs[0]) == nullptr || editor.uses(op.inputs[0]) != 1) return;
  const ir::OpId before = editor.writer(op.inputs[0]);
  if (before == ir::kNoOp || !is_reduction(editor.op(before).kind)) return;
  const ir::Op& reduction = editor.op(before);
  const ir::Shape input = editor.shape(reduction.inputs[0]);
  const uint32_t axes = ir::reduced_axes(editor.graph(), reduction);
  ir::Shape kept;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if ((axes >> axis & 1) == 0) kept.push_back(input[axis]);
  }
  if (kept != editor.shape(op.outputs[0])) return;
  editor.credit(id, before);
  editor.replace(id, reduction.kind, reduction.inputs, {{"keep_dims", int64_t{0}}});
}

}  // namespace triga::passes
