#pragma once

#include <string_view>
#include <vector>

#include "format/onnx/messages.h"

namespace triga::format::onnx {

/// The node's inputs, and what its branches and loops read of the graphs round them, down to
/// `depth` levels.
std::vector<std::string_view> names_read_by(const NodeMessage& node, int depth);

/// The nodes' indices, each after those whose results it reads. The standard demands that order of
/// a file, but ONNX Runtime does not, and its quantizer overlooks what branches read.
std::vector<int> running_order(const std::vector<Encoded>& nodes, int depth);

}  // namespace triga::format::onnx
