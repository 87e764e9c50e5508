#include "passes/canonical/canonicalize.h"

#include "passes/canonical/steps.h"

namespace triga::passes {
namespace {

/// Neighbouring sets of operators are reordered in turns. The bound keeps the time linear.
constexpr int kMostReorderings = 3;

}  // namespace

void canonicalize(ir::Graph& graph, const CanonicalOptions& options, const Limits& limits) {
  Editor editor(graph, options.pinned, limits);
  // The steps of one call take turns at each operator, so each sees what the others did before it.
  const auto apply = [&](auto... steps) {
    editor.for_each(
        [&](ir::OpId id) { ((editor.is_editable(id) ? steps(editor, id) : void()), ...); });
  };
  // First, since it absorbs the movement round it at no cost, which the others would shift.
  if (options.fuses) apply(fuse_attention);
  apply(simplify_reduction, sink_broadcast);
  apply(merge_movement, move_scale, fuse_activation);
  apply(merge_movement, expose_transpose);
  apply(merge_movement);
  for (int round = 0; round < kMostReorderings && reorder_axes(editor); ++round) {
    apply(merge_movement, simplify_reduction);
  }
  if (options.fuses) {
    apply(fuse_normalization);
    fuse_rotary_embeddings(editor);
  }
  apply(merge_movement, sink_reshape, absorb_into_product);
  apply(merge_movement, shorten_reduction);
  editor.finish();
}

}  // namespace triga::passes
