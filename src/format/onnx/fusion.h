#pragma once

#include "format/onnx/value.h"
#include "ir/parameters.h"

// ONNX has no fused activations, and often spells a bias, a normalization or GELU as nodes of their
// own. These look back from the node that is being lowered, and give the forms that TFLite has.
namespace triga::format::onnx {

/// Makes the convolution, product or sum that gives `x` apply the activation, if nothing else reads
/// its result. True if `x` now holds the activated values.
bool fuse_activation(Value x, ir::Activation activation);

/// Likewise makes `x` hold x * scale + shift, through the weights and bias of a convolution or
/// product. Either may be absent, and each must be a constant for each channel or for all.
bool fuse_affine(Value x, Value scale, Value shift);

/// GELU, if a * b is its definition in terms of Erf; else nothing. The canonical rewrites find more
/// spellings, but not in float16, and sessions with a plug-in do without them.
Value product_as_gelu(Value a, Value b);

}  // namespace triga::format::onnx
