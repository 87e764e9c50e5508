#include <algorithm>

#include "ir/parameters.h"
#include "ir/rule.h"
#include "ir/selection.h"
#include "ir/types.h"

namespace triga::ir {
namespace {

Shape from_axis(const Shape& shape, int first) { return part_of(shape, first, shape.rank()); }
Shape without_last(const Shape& shape) { return part_of(shape, 0, shape.rank() - 1); }

Shapes gather_rule(const Node& node) {
  const Shape& values = node.shape(0);
  const Shape& indices = node.shape(1);
  const int axis = axis_of(node.graph, node.op);
  const int64_t listed = node.integer("batch_dims");
  const int64_t batch_dims = listed < 0 ? listed + indices.rank() : listed;
  require(batch_dims >= 0 && batch_dims <= std::min(axis, indices.rank()),
          "batch_dims {} is out of range for axis {} and indices {}", listed, axis, indices);
  require(std::equal(indices.begin(), indices.begin() + batch_dims, values.begin()),
          "the first {} dimensions of {} and {} differ", batch_dims, values, indices);
  const Shape outer =
      concatenated(part_of(values, 0, axis), from_axis(indices, static_cast<int>(batch_dims)));
  return {concatenated(outer, from_axis(values, axis + 1))};
}

/// The shape of all that the last axis of the indices at `index` picks from `target`.
Shape picked_shape(const Node& node, size_t index, const Shape& target) {
  const Shape& indices = require_min_rank(node, index, 1, "the indices");
  require(indices.back() <= target.rank(), "indices {} have too many coordinates for shape {}",
          indices, target);
  return concatenated(without_last(indices), from_axis(target, indices.back()));
}

Shapes gather_nd_rule(const Node& node) { return {picked_shape(node, 1, node.shape(0))}; }

Shapes scatter_nd_rule(const Node& node) {
  const Shape output(node.values(2));
  require_shape(node, 1, picked_shape(node, 0, output), "the updates");
  return {output};
}

Shapes sparse_to_dense_rule(const Node& node) {
  const Shape& indices = node.shape(0);
  const Shape output(node.values(1));
  require(indices.rank() <= 2 && (indices.rank() == 2 ? indices[1] : 1) == output.rank(),
          "indices {} do not suit output shape {}", indices, output);
  if (node.shape(2).rank() > 0) {
    require_elements(node, 2, indices.rank() > 0 ? indices[0] : 1, "the values");
  }
  require_elements(node, 3, 1, "the default value");
  return {output};
}

Shapes embedding_lookup_rule(const Node& node) {
  const DataType table = node.input(1).type;
  const DataType output = node.output().type;
  require(output == table || (is_float(output) && (is_float(table) || is_quantized(node.input(1)))),
          "a table of plain {} cannot give a {} output", name_of(table), name_of(output));
  return {concatenated(require_rank(node, 0, 1, "the indices"),
                       from_axis(require_min_rank(node, 1, 1, "the table"), 1))};
}

/// In place of the handle, passes::prepare puts the table's sorted keys and its values.
bool has_table(const Op& op) { return op.inputs.size() == 4; }

Shapes hashtable_find_rule(const Node& node) {
  require(node.input().type == DataType::kInt64, "takes 3 inputs, not 4");
  require_shape(node, 1, require_rank(node, 0, 1, "the keys"), "the values");
  require(node.shape(3).elements() > 0, "the default value is empty");
  return {node.shape(2)};
}

/// For each key, its row of the values or zeros, and whether it was found.
Shapes hashtable_lookup_rule(const Node& node) {
  const Shape& wanted = require_rank(node, 0, 1, "the lookup");
  const Shape& values = require_min_rank(node, 2, 1, "the values");
  require_shape(node, 1, {values[0]}, "the keys");
  require(node.input(1).type == DataType::kInt32, "the keys must be int32, not {}",
          name_of(node.input(1).type));
  return {with_dim(values, 0, wanted[0]), wanted};
}

Shapes segment_sum_rule(const Node& node) {
  const Shape& data = require_min_rank(node, 0, 1, "the data");
  const std::vector<int64_t> ids = require_values(node, 1, data[0], "the segment ids");
  require(ids.empty() || (ids.front() >= 0 && std::is_sorted(ids.begin(), ids.end())),
          "the segment ids must be sorted and not negative");
  return {with_dim(data, 0, ids.empty() ? 0 : ids.back() + 1)};
}

Shapes unsorted_segment_rule(const Node& node) {
  const Shape& data = node.shape(0);
  const Shape& ids = node.shape(1);
  require(ids.rank() <= data.rank() && std::equal(ids.begin(), ids.end(), data.begin()),
          "segment ids {} do not suit data {}", ids, data);
  return {concatenated({require_scalar(node, 2, "the number of segments")},
                       from_axis(data, ids.rank()))};
}

Shapes reverse_sequence_rule(const Node& node) {
  const Shape& input = node.shape();
  const int sequence = require_axis(node.integer("seq_dim"), input.rank());
  const int batch = require_axis(node.integer("batch_dim"), input.rank());
  require(sequence != batch, "seq_dim and batch_dim are both {}", batch);
  require_shape(node, 1, {input[batch]}, "the lengths");
  return {input};
}

Shapes where_rule(const Node& node) {
  return {{std::ssize(nonzero_positions(node.input())), node.shape().rank()}};
}

Shapes unique_rule(const Node& node) {
  const Shape& input = require_rank(node, 0, 1, "the input");
  return {{std::ssize(distinct_values(node.input()).firsts)}, input};
}

}  // namespace

std::span<const Rule> indexing_rules() {
  using enum OpKind;
  static constexpr Rule kRules[] = {
      {kEmbeddingLookup, "I X -> X", embedding_lookup_rule},
      {kGather, "T I -> T", gather_rule},
      {kGatherNd, "T I -> T", gather_nd_rule},
      {kHashtableFind, "I T I T -> T", hashtable_find_rule, has_table},
      {kHashtableLookup, "I I T -> T X", hashtable_lookup_rule},
      {kReverseSequence, "T I -> T", reverse_sequence_rule},
      {kScatterNd, "I T I! -> T", scatter_nd_rule},
      {kSegmentSum, "T I! -> T", segment_sum_rule},
      {kSparseToDense, "I I! T T -> T", sparse_to_dense_rule},
      {kUnique, "T! -> T I", unique_rule},
      {kUnsortedSegmentMax, "T I I! -> T", unsorted_segment_rule},
      {kUnsortedSegmentMin, "T I I! -> T", unsorted_segment_rule},
      {kUnsortedSegmentProd, "T I I! -> T", unsorted_segment_rule},
      {kUnsortedSegmentSum, "T I I! -> T", unsorted_segment_rule},
      {kWhere, "X! -> I", where_rule},
  };
  return kRules;
}

}  // namespace triga::ir
