#pragma once

#include "passes/canonical/editor.h"

// The steps of `canonicalize`. Those that take an operator leave it alone unless it is of their
// kind, and look only a bounded distance from it.
namespace triga::passes {

/// A reduction names one run of axes where it can, with no axis of size 1 at its ends, and keeps
/// its dimensions. A RESHAPE after it gives the former shape.
void simplify_reduction(Editor& editor, ir::OpId id);
/// A reshape that only drops the axes of the reduction before it becomes a part of that.
void shorten_reduction(Editor& editor, ir::OpId id);

/// Merges a reshape or TRANSPOSE with those before it, and drops it if it then does nothing.
void merge_movement(Editor& editor, ir::OpId id);
/// A TRANSPOSE changes places with a reshape that keeps it from an operator which works in any
/// order of axes.
void expose_transpose(Editor& editor, ir::OpId id);
/// An elementwise operator reads what is broadcast for it where it lies.
void sink_broadcast(Editor& editor, ir::OpId id);
/// An elementwise operator or a normalization works in the shape that its operands had before they
/// were reshaped.
void sink_reshape(Editor& editor, ir::OpId id);
/// Puts each connected set of operators that work in any order of axes into the order that leaves
/// the least to transpose. Gives false if nothing changed. `merge_movement` must follow.
bool reorder_axes(Editor& editor);

/// A matrix product takes over the transposes and reshapes of its operands.
void absorb_into_product(Editor& editor, ir::OpId id);
/// A number that multiplies an operand or the result of a BATCH_MATMUL goes to the smallest.
void move_scale(Editor& editor, ir::OpId id);

/// Makes one operator of the GELU or hard-swish round an error function, TANH, LOGISTIC or clamp.
void fuse_activation(Editor& editor, ir::OpId id);
/// Makes one operator of the attention round a SOFTMAX.
void fuse_attention(Editor& editor, ir::OpId id);
/// Makes one operator of the layer or RMS normalization that starts with a MEAN or SUM.
void fuse_normalization(Editor& editor, ir::OpId id);
/// Makes a ROPE of each rotary embedding that pairs the halves of a row.
void fuse_rotary_embeddings(Editor& editor);

}  // namespace triga::passes
