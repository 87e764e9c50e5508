#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/bytes.h"
#include "ir/graph.h"

namespace triga::format::onnx {

struct WrittenExcerpt {
  std::string file;
  uint64_t weight_bytes = 0;
};

/// A model of some nodes of `file`, which are copied as they are. `graph` is the first of its
/// module, and gives the ports their types and shapes. Weights from other files move into this one.
WrittenExcerpt write_excerpt(const Bytes& file, const ir::Graph& graph, const std::string& name,
                             std::span<const int> nodes, std::span<const ir::TensorId> inputs,
                             std::span<const ir::TensorId> outputs);

}  // namespace triga::format::onnx
