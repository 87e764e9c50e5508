// Gathers and scatters. The IR's take no negative indices, and its scatters only combine rows.

#include <algorithm>

#include "format/onnx/builder.h"
#include "format/onnx/layers.h"

namespace triga::format::onnx {
namespace {

/// Indices that are about to become parts of a flat position, where one out of range would land on
/// another element. A gather from the identity checks them.
Value checked_indices(Value indices, int64_t dim) {
  return gather(indices.builder().iota(dim), wrap_indices(indices, dim), 0);
}

/// The row-major position in `x` of each element of `indices`, which replace its index on one axis.
Value element_positions(Value x, Value indices, int axis) {
  require_rank(indices, x.rank(), "the indices");
  Builder& b = x.builder();
  const auto stride = [&](int at) { return static_cast<double>(x.size(at + 1, x.rank())); };
  Value rest = b.integer(0);
  for (int at = 0; at < x.rank(); ++at) {
    if (at == axis) continue;
    require(indices.dim(at) <= x.dim(at), "indices {} are larger than the data {}",
            indices.tensor().shape, x.tensor().shape);
    if (indices.dim(at) != 1)
      rest = rest + along(b.iota(indices.dim(at)), at, x.rank()) * stride(at);
  }
  return checked_indices(indices, x.dim(axis)) * stride(axis) + rest;
}

/// The same over the axes from `first` on that the last axis of `indices` counts.
Value tuple_positions(Value x, Value indices, int first) {
  const int64_t length = indices.dim(-1);
  require(first + length <= x.rank(), "indices {} have too many coordinates for shape {}",
          indices.tensor().shape, x.tensor().shape);
  Value positions = x.builder().filled(DataType::kInt64, indices.dims(0, indices.rank() - 1), 0);
  for (int k = 0; k < length; ++k) {
    const int64_t dim = x.dim(first + k);
    const Value index = reshape(checked_indices(slice(indices, -1, k, 1), dim), positions.dims());
    positions = k == 0 ? index : positions * static_cast<double>(dim) + index;
  }
  return positions;
}

Value scatter_rows(const Options& options, Value rows, Value positions, Value updates) {
  using enum OpKind;
  positions = reshape(positions, {positions.size()});
  updates = reshape(updates, {positions.size(), rows.dim(1)});
  const std::string_view reduction =
      options.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (reduction == "none") return replace_rows(rows, positions, updates);
  const OpKind kind = reduction == "add"   ? kUnsortedSegmentSum
                      : reduction == "mul" ? kUnsortedSegmentProd
                      : reduction == "max" ? kUnsortedSegmentMax
                                           : kUnsortedSegmentMin;
  Builder& b = rows.builder();
  return apply(kind, {concat({rows, updates}, 0), concat({b.iota(rows.dim(0)), positions}, 0),
                      b.integer(rows.dim(0))});
}

Results lower_gather(Builder& b) {
  const Value x = unrounded(b.stored());
  const int axis = x.axis(b.options().integer("axis", 0));
  const Value indices = wrap_indices(b.input(1), x.dim(axis));
  const std::optional<double> index = number_in(indices);
  if (!index || x.is_constant()) return {gather(x, indices, axis)};
  return {reshape(slice(x, axis, sizes_in(indices)[0], 1),
                  joined(joined(x.dims(0, axis), indices.dims()), x.dims(axis + 1, x.rank())))};
}

Results lower_gather_elements(Builder& b) {
  return {gather_elements(b.input(), b.input(1), b.options().integer("axis", 0))};
}

Results lower_gather_nd(Builder& b) {
  const Value x = b.input();
  const Value indices = b.input(1);
  const auto batch_axes = static_cast<int>(b.options().integer("batch_dims", 0));
  require(x.dims(0, batch_axes) == indices.dims(0, batch_axes) && batch_axes < indices.rank(),
          "the first {} dimensions of {} and {} differ", batch_axes, x.tensor().shape,
          indices.tensor().shape);
  const Value positions = tuple_positions(x, indices, batch_axes);
  const int rest = batch_axes + static_cast<int>(indices.dim(-1));
  const Value rows = reshape(
      x, joined(joined(x.dims(0, batch_axes), {x.size(batch_axes, rest)}), x.dims(rest, x.rank())));
  return {apply(OpKind::kGather, {rows, positions},
                {{"axis", int64_t{batch_axes}}, {"batch_dims", int64_t{batch_axes}}})};
}

Results lower_scatter_elements(Builder& b) {
  const Value x = b.input();
  const Value positions = element_positions(x, b.input(1), x.axis(b.options().integer("axis", 0)));
  return {reshape(scatter_rows(b.options(), reshape(x, {x.size(), 1}), positions, b.input(2)),
                  x.dims())};
}

Results lower_scatter_nd(Builder& b) {
  const Value x = b.input();
  const Value positions = tuple_positions(x, b.input(1), 0);
  const auto length = static_cast<int>(b.input(1).dim(-1));
  const Value rows = reshape(x, {x.size(0, length), x.size(length, x.rank())});
  return {reshape(scatter_rows(b.options(), rows, positions, b.input(2)), x.dims())};
}

Results lower_tensor_scatter(Builder& b) {
  const Value cache = b.input(0);
  const Value update = b.input(1);
  const int axis = cache.axis(b.options().integer("axis", -2));
  require(axis > 0, "the sequences cannot lie along the batch");
  const int64_t room = cache.dim(axis);
  const int64_t batch = cache.dim(0);
  const Value firsts = b.has(2) ? b.input(2) : b.filled(DataType::kInt64, {batch}, 0);
  Value steps = reshape(firsts, {batch, 1, 1}) + b.iota(update.dim(axis));
  if (b.options().choice("mode", {"linear", "circular"}) == "circular") {
    steps = binary(OpKind::kFloorMod, steps, b.integer(room));
  }
  const Value sequences = reshape(b.iota(cache.size(0, axis)), {batch, cache.size(1, axis), 1});
  const Value positions = sequences * b.integer(room) + checked_indices(steps, room);
  const Value rows = reshape(cache, {cache.size(0, axis + 1), cache.size(axis + 1, cache.rank())});
  return {reshape(scatter_rows({}, rows, positions, update), cache.dims())};
}

Results lower_one_hot(Builder& b) {
  const int64_t depth = sizes_in(reshape(b.input(1), {1}))[0];
  const Value values = reshape(b.input(2), {2});
  const Value indices = wrap_indices(cast(b.input(0), DataType::kInt64), depth);
  const int64_t axis = ir::require_axis(b.options().integer("axis", -1), indices.rank() + 1);
  return {b.emit(OpKind::kOneHot,
                 {indices, b.integer(depth), slice(values, 0, 1, 1), slice(values, 0, 0, 1)},
                 {{"axis", axis}}, values.type())};
}

Results lower_reverse_sequence(Builder& b) {
  return {apply(OpKind::kReverseSequence, {b.input(0), b.input(1)},
                {{"seq_dim", b.options().integer("time_axis", 0)},
                 {"batch_dim", b.options().integer("batch_axis", 1)}})};
}

}  // namespace

Value wrap_indices(Value indices, int64_t dim) {
  if (indices.is_constant() &&
      std::ranges::none_of(integers_in(indices), [](int64_t index) { return index < 0; })) {
    return indices;
  }
  return where(binary(OpKind::kLess, indices, 0.0), indices + static_cast<double>(dim), indices);
}

Value gather_elements(Value x, Value indices, int64_t axis) {
  return gather(reshape(x, {x.size()}), element_positions(x, indices, x.axis(axis)), 0);
}

Value replace_rows(Value rows, Value indices, Value updates) {
  // Each row finds the last of its sources, in the old rows followed by the updates.
  Builder& b = rows.builder();
  const int64_t count = rows.dim(0);
  if (indices.size() == 0) return rows;
  const Value sources = apply(
      OpKind::kUnsortedSegmentMax,
      {b.iota(count + indices.size()), concat({b.iota(count), indices}, 0), b.integer(count)});
  return gather(concat({rows, updates}, 0), sources, 0);
}

std::span<const Operator> indexing_operators() {
  static constexpr Operator kOperators[] = {
      {"Gather", lower_gather},
      {"GatherElements", lower_gather_elements},
      {"GatherND", lower_gather_nd},
      {"OneHot", lower_one_hot, "2", "1"},
      {"ReverseSequence", lower_reverse_sequence},
      {"Scatter", lower_scatter_elements},
      {"ScatterElements", lower_scatter_elements},
      {"ScatterND", lower_scatter_nd},
      {"TensorScatter", lower_tensor_scatter},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
