#pragma once

#include "ir/parameters.h"

namespace triga::ir {

/// A window with a third spatial axis, outside the other two.
struct Volume : Window {
  WindowAxis z;
};

/// The geometry of CONV_3D and CONV_3D_TRANSPOSE, in NDHWC, and of every operator that has a
/// `window_of`, as a volume one element deep.
Volume volume_of(const Graph& graph, const Op& op);

/// Whether the convolution that a transposed one undoes would make its input's size of its output.
bool input_suits_output(const Graph& graph, const Op& op);

}  // namespace triga::ir
