#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tune/tuning.h"

// How far a plan's answers are from those in the default arithmetic.
namespace triga::tune {

/// Quantized values count from their zero point. A type that is no number gives none.
std::vector<double> numbers_of(const ir::Tensor& tensor, const Bytes& bytes);

/// For each output of `graph`, over all the samples together: the square of its root-mean-square
/// error, as a share of its own root mean square. Independent errors add up in this form.
std::vector<double> squared_errors(const ir::Graph& graph, std::span<const Tensors> found,
                                   std::span<const Tensors> expected);

/// The same with one more sample, which is as far beyond the worst as that is beyond the worst
/// quarter. A classifier that is sure of nearly every input has its errors on the few others, and
/// the next inputs may well hold one that it is less sure of.
std::vector<double> extrapolated_errors(const ir::Graph& graph, std::span<const Tensors> found,
                                        std::span<const Tensors> expected);

/// The samples whose best class differs; nothing unless the one output is a vector of scores.
std::optional<int> count_changed_classes(const ir::Graph& graph, std::span<const Tensors> found,
                                         std::span<const Tensors> expected);

}  // namespace triga::tune
