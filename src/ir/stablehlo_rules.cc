#include <algorithm>
#include <utility>

#include "ir/rule.h"
#include "ir/stablehlo.h"

namespace triga::ir {
namespace {

/// The distinct axes below `rank` that an option lists, in its order.
std::vector<int> listed_axes(const Node& node, std::string_view option, int rank) {
  std::vector<int> axes;
  for (const int64_t axis : node.op.attributes.integers(option)) {
    require(axis >= 0 && axis < rank, "axis {} in {} is out of range for rank {}", axis, option,
            rank);
    require(std::count(axes.begin(), axes.end(), axis) == 0, "axis {} is twice in {}", axis,
            option);
    axes.push_back(static_cast<int>(axis));
  }
  return axes;
}

/// The axes below `rank` that are not `listed`, ascending.
std::vector<int> other_axes(const std::vector<int>& listed, int rank) {
  std::vector<int> others;
  for (int axis = 0; axis < rank; ++axis) {
    if (std::count(listed.begin(), listed.end(), axis) == 0) others.push_back(axis);
  }
  return others;
}

std::vector<IndexedSlices::Axis> paired(const std::vector<int>& own,
                                        const std::vector<int>& others) {
  std::vector<IndexedSlices::Axis> pairs;
  pairs.reserve(own.size());
  for (size_t i = 0; i < own.size(); ++i) pairs.push_back({own[i], others[i]});
  return pairs;
}

std::span<const int64_t> one_per_axis(const Node& node, std::string_view option) {
  const std::span<const int64_t> values = node.op.attributes.integers(option);
  require(std::ssize(values) == node.shape().rank(), "{} has {} values for shape {}", option,
          values.size(), node.shape());
  for (const int64_t value : values) {
    require(std::in_range<int>(value), "{} must fit in int32, which {} does not", option, value);
  }
  return values;
}

Shapes stablehlo_gather_rule(const Node& node) {
  const IndexedSlices slices = indexed_slices_of(node.graph, node.op);
  const Shape& operand = node.shape();
  const std::span<const int64_t> sizes = one_per_axis(node, "slice_sizes");
  for (int axis = 0; axis < operand.rank(); ++axis) {
    require(sizes[axis] >= 0 && sizes[axis] <= operand[axis],
            "a slice of {} does not fit in axis {} of shape {}", sizes[axis], axis, operand);
  }
  for (const int64_t axis : node.op.attributes.integers("collapsed_slice_dims")) {
    require(sizes[axis] == 1, "a slice of {} cannot be collapsed", sizes[axis]);
  }
  std::vector<int64_t> output(slices.batch.size() + slices.window.size());
  for (const auto [own, other] : slices.batch) output[own] = node.shape(1)[other];
  for (const auto [own, other] : slices.window) output[own] = sizes[other];
  return {Shape(output)};
}

Shapes stablehlo_scatter_rule(const Node& node) {
  const IndexedSlices slices = indexed_slices_of(node.graph, node.op);
  const Shape& updates = require_rank(
      node, 2, static_cast<int>(slices.batch.size() + slices.window.size()), "the updates");
  for (const auto [own, other] : slices.batch) {
    require(updates[own] == node.shape(1)[other], "updates {} do not suit indices {}", updates,
            node.shape(1));
  }
  for (const auto [own, other] : slices.window) {
    require(updates[own] <= node.shape()[other], "updates {} do not fit in shape {}", updates,
            node.shape());
  }
  return {node.shape()};
}

Shapes stablehlo_pad_rule(const Node& node) {
  require_elements(node, 1, 1, "the padding value");
  Shape output;
  for (const PaddedAxis& axis : padded_axes_of(node.graph, node.op)) output.push_back(axis.output);
  return {output};
}

bool has_combiner(const Op& op) { return op.attributes.find(kCombiner) != nullptr; }

}  // namespace

IndexedSlices indexed_slices_of(const Graph& graph, const Op& op) {
  const Node node{graph, op};
  const bool gathers = op.kind == OpKind::kStablehloGather;
  const int rank = node.shape().rank();
  const Shape& indices = node.shape(1);
  const int64_t vector_axis = node.integer("index_vector_dim");
  require(vector_axis >= 0 && vector_axis <= indices.rank(),
          "index_vector_dim {} is out of range for indices {}", vector_axis, indices);

  IndexedSlices slices{
      .started =
          listed_axes(node, gathers ? "start_index_map" : "scatter_dims_to_operand_dims", rank),
      .vector_axis = static_cast<int>(vector_axis)};
  const int length = vector_axis < indices.rank() ? indices[slices.vector_axis] : 1;
  require(std::ssize(slices.started) == length, "indices {} do not give {} coordinates each",
          indices, slices.started.size());

  const std::vector<int> kept = other_axes(
      listed_axes(node, gathers ? "collapsed_slice_dims" : "inserted_window_dims", rank), rank);
  const std::vector<int> batch = other_axes({slices.vector_axis}, indices.rank());
  const auto total = static_cast<int>(kept.size() + batch.size());
  const std::string_view option = gathers ? "offset_dims" : "update_window_dims";
  const std::vector<int> window = listed_axes(node, option, total);
  require(window.size() == kept.size(), "{} lists {} axes, where a slice has {}", option,
          window.size(), kept.size());
  slices.window = paired(window, kept);
  slices.batch = paired(other_axes(window, total), batch);
  return slices;
}

std::vector<PaddedAxis> padded_axes_of(const Graph& graph, const Op& op) {
  const Node node{graph, op};
  const std::span<const int64_t> low = one_per_axis(node, "edge_padding_low");
  const std::span<const int64_t> high = one_per_axis(node, "edge_padding_high");
  const std::span<const int64_t> interior = one_per_axis(node, "interior_padding");
  std::vector<PaddedAxis> axes;
  for (int axis = 0; axis < node.shape().rank(); ++axis) {
    require(interior[axis] >= 0, "interior padding must not be negative, as {} is", interior[axis]);
    const int64_t size = node.shape()[axis];
    const int64_t spread = size + std::max<int64_t>(size - 1, 0) * interior[axis];
    axes.push_back({low[axis], interior[axis] + 1, low[axis] + spread + high[axis]});
  }
  return axes;
}

std::span<const Rule> stablehlo_rules() {
  using enum OpKind;
  static constexpr Rule kRules[] = {
      {kStablehloGather, "T X -> T", stablehlo_gather_rule},
      {kStablehloPad, "T T -> T", stablehlo_pad_rule},
      {kStablehloScatter, "T X T -> T", stablehlo_scatter_rule, has_combiner},
  };
  return kRules;
}

}  // namespace triga::ir
