#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "ir/graph.h"
#include "triga/tensor.h"

// Between the public descriptions of tensors and the IR's.
namespace triga::api {

inline Dims dims_of(const ir::Shape& shape) { return {shape.begin(), shape.end()}; }

/// Throws for a negative dimension, or a shape that the IR cannot hold.
ir::Shape shape_of(std::span<const int64_t> dims);

TensorInfo info_of(const ir::Graph& graph, ir::TensorId id);

/// By signature name, or else by tensor name. The lowest position wins.
std::optional<size_t> position_of(std::string_view name, std::span<const TensorInfo> infos);

}  // namespace triga::api
