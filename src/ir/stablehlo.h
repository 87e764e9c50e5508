#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/graph.h"

// What the options of StableHLO's gather, scatter and pad mean.
namespace triga::ir {

/// The attribute that replaces a scatter's subgraph with a Combiner, once the model is prepared.
inline constexpr std::string_view kCombiner = "combiner";

/// How a scatter joins an update to the element that is there.
enum class Combiner { kKeep, kReplace, kAdd, kMultiply, kMaximum, kMinimum };

/// Slices of an operand, each starting where a vector of indices says. They lie together in one
/// tensor: a gather's result, or a scatter's updates.
struct IndexedSlices {
  /// An axis of that tensor, and the axis of another that it runs along.
  struct Axis {
    int own;
    int other;
  };
  /// Those that run along the indices, from slice to slice.
  std::vector<Axis> batch;
  /// Those that run along the operand, within a slice. A slice is 1 long on the operand's others.
  std::vector<Axis> window;
  /// The operand's axis for each number of a vector. A slice starts at 0 on the others.
  std::vector<int> started;
  /// The axis of the indices that holds the vectors; their rank if each is a scalar.
  int vector_axis = 0;
};

/// For STABLEHLO_GATHER and STABLEHLO_SCATTER. Throws if the options do not suit the operands.
IndexedSlices indexed_slices_of(const Graph& graph, const Op& op);

/// One axis of STABLEHLO_PAD: input i becomes output `low + i * step`, if there is one.
struct PaddedAxis {
  int64_t low = 0;
  int64_t step = 1;
  int64_t output = 0;
};

std::vector<PaddedAxis> padded_axes_of(const Graph& graph, const Op& op);

}  // namespace triga::ir
