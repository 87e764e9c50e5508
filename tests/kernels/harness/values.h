#pragma once

#include <map>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace triga::testing {

/// The contents of a graph's tensors, by id.
using Values = std::vector<Bytes>;

/// Runs `op` on the reference kernels, and sets its outputs in `values`. Its variables keep their
/// first contents there; the result has their new ones. A hybrid operator gives the exact result.
std::map<ir::TensorId, Bytes> evaluate(const ir::Graph& graph, const ir::Op& op, Values& values);

/// The numbers that are stored, with no scale applied. A complex number is two.
std::vector<double> stored_values(const ir::Tensor& tensor, const Bytes& bytes);

/// The numbers that they stand for.
std::vector<double> real_values(const ir::Tensor& tensor, const Bytes& bytes);

/// The inverse of `stored_values`. Integers are rounded and saturated.
Bytes store(DataType type, std::span<const double> values);

}  // namespace triga::testing
