// Operators that reshape, cut, join and pad.

#include <algorithm>

#include "base/math.h"
#include "format/onnx/builder.h"
#include "format/onnx/layers.h"

namespace triga::format::onnx {
namespace {

/// An input that is only moved keeps its scales, for a DequantizeLinear further on.
Value moved_input(Builder& b) { return unrounded(b.stored()); }

Results lower_identity(Builder& b) { return {b.stored()}; }

Results lower_reshape(Builder& b) {
  const Value x = moved_input(b);
  Dims dims = sizes_in(b.input(1));
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 0 && !b.options().flag("allowzero")) dims[i] = x.dim(static_cast<int64_t>(i));
  }
  return {reshape(x, dims)};
}

Results lower_flatten(Builder& b) {
  const Value x = moved_input(b);
  const int64_t listed = b.options().integer("axis", 1);
  const int axis = listed == x.rank() ? x.rank() : x.axis(listed);
  return {reshape(x, {x.size(0, axis), x.size(axis, x.rank())})};
}

Results lower_squeeze(Builder& b) {
  const Value x = moved_input(b);
  const Dims axes = b.list(1, "axes");
  Dims dims = x.dims();
  constexpr int64_t kDropped = -1;
  if (axes.empty()) std::ranges::replace(dims, 1, kDropped);
  for (const int64_t axis : axes) {
    require(x.dim(axis) == 1, "axis {} of shape {} cannot be squeezed", axis, x.tensor().shape);
    dims[x.axis(axis)] = kDropped;
  }
  std::erase(dims, kDropped);
  return {reshape(x, dims)};
}

Results lower_unsqueeze(Builder& b) {
  const Value x = moved_input(b);
  Dims axes = b.list(1, "axes");
  require(axes.size() <= ir::kMaxRank, "{} axes are too many", axes.size());
  for (int64_t& axis : axes)
    axis = ir::require_axis(axis, x.rank() + static_cast<int>(axes.size()));
  std::ranges::sort(axes);
  require(std::ranges::adjacent_find(axes) == axes.end(), "an axis is listed twice");
  Dims dims = x.dims();
  for (const int64_t axis : axes) dims.insert(dims.begin() + axis, 1);
  return {reshape(x, dims)};
}

Results lower_transpose(Builder& b) {
  const Value x = moved_input(b);
  Dims reversed = range(0, x.rank());
  std::ranges::reverse(reversed);
  const Dims order = b.options().integers("perm", reversed);
  if (x.is_constant() && order == Dims{1, 0} && x.rank() == 2) {
    const int axis = quantized_axis_of(x);
    return {arrange_weights(x, axis, 1 - axis, [&](Value w) { return transpose(w, order); })};
  }
  return {transpose(x, order)};
}

Results lower_expand(Builder& b) {
  const Value x = moved_input(b);
  const ir::Shape shape = ir::broadcast(x.tensor().shape, ir::Shape(sizes_in(b.input(1))));
  const Dims dims(shape.begin(), shape.end());
  return {broadcast_to(x, dims)};
}

Results lower_tile(Builder& b) { return {apply(OpKind::kTile, {moved_input(b), b.input(1)})}; }

Results lower_concat(Builder& b) {
  std::vector<Value> parts;
  for (size_t i = 0; i < b.input_count(); ++i) parts.push_back(b.input(i));
  return {concat(parts, b.options().integer("axis"))};
}

Results lower_split(Builder& b) {
  const Value x = b.input();
  const int64_t axis = b.options().integer("axis", 0);
  Dims sizes = b.list(1, "split");
  if (sizes.empty()) {
    const int64_t count = b.options().integer("num_outputs", b.output_count());
    require(count >= b.output_count(), "num_outputs is {}, for {} outputs", count,
            b.output_count());
    b.check_table({count});
    const int64_t size = ceil_div(x.dim(axis), count);
    for (int64_t i = 0; i < count; ++i)
      sizes.push_back(std::clamp<int64_t>(x.dim(axis) - i * size, 0, size));
  }
  require(std::ssize(sizes) >= b.output_count(), "{} sizes do not give {} outputs", sizes.size(),
          b.output_count());
  return split(x, axis, sizes);
}

Results lower_slice(Builder& b) {
  Value x = moved_input(b);
  const Dims starts = b.list(1, "starts");
  const Dims ends = b.list(2, "ends");
  Dims axes = b.list(3, "axes");
  Dims steps = b.list(4, "steps");
  if (axes.empty()) axes = range(0, std::ssize(starts));
  if (steps.empty()) steps.assign(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() &&
              steps.size() == starts.size() && std::ssize(starts) <= x.rank(),
          "starts, ends, axes and steps must have one value for each axis that is cut");
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t dim = x.dim(axes[i]);
    require(steps[i] != 0, "a step must not be 0");
    if (dim == 0) continue;
    const int64_t step = std::clamp(steps[i], -dim, dim);
    const int64_t last = step > 0 ? dim : dim - 1;
    const int64_t begin = std::clamp<int64_t>(starts[i] + (starts[i] < 0 ? dim : 0), 0, last);
    const int64_t end =
        std::clamp<int64_t>(ends[i] + (ends[i] < 0 ? dim : 0), step > 0 ? 0 : -1, last);
    const int64_t length = std::max<int64_t>(step > 0 ? end - begin : begin - end, 0);
    x = slice(x, axes[i], begin, ceil_div(length, std::abs(step)), step);
  }
  return {x};
}

/// Pads one axis with its own elements.
Value pad_from_itself(Value x, int axis, int64_t before, int64_t after, std::string_view mode) {
  const int64_t dim = x.dim(axis);
  require(dim > 0, "an empty axis cannot be padded in mode '{}'", mode);
  const int64_t period = mode == "wrap" ? dim : std::max<int64_t>(2 * dim - 2, 1);
  Dims indices(x.builder().check_table({before + dim + after}));
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    const int64_t phase = ((i - before) % period + period) % period;
    indices[i] = mode == "edge" ? std::clamp<int64_t>(i - before, 0, dim - 1)
                 : phase < dim  ? phase
                                : period - phase;
  }
  return gather(x, x.builder().integers(indices), axis);
}

/// A negative amount cuts.
Value pad_or_cut(Value x, Dims before, Dims after, std::string_view mode, Value fill) {
  bool can_mirror = mode == "reflect";
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t first = std::max<int64_t>(-before[axis], 0);
    const int64_t kept = x.dim(axis) - first + std::min<int64_t>(after[axis], 0);
    x = slice(x, axis, first, kept);
    before[axis] = std::max<int64_t>(before[axis], 0);
    after[axis] = std::max<int64_t>(after[axis], 0);
    can_mirror &= std::max(before[axis], after[axis]) < kept;
  }
  if (mode == "constant") return pad(x, before, after, fill);
  Dims amounts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    amounts.insert(amounts.end(), {before[axis], after[axis]});
    if (can_mirror || before[axis] + after[axis] == 0) continue;
    x = pad_from_itself(x, axis, before[axis], after[axis], mode);
  }
  if (!can_mirror) return x;
  return apply(OpKind::kMirrorPad, {x, x.builder().integers(amounts, Dims{x.rank(), 2})});
}

Results lower_pad(Builder& b) {
  const Value x = b.input();
  const Dims amounts = b.has(1) ? sizes_in(b.input(1)) : b.options().integers("pads");
  const Dims axes = b.has(3) ? integers_in(b.input(3)) : range(0, x.rank());
  require(amounts.size() == 2 * axes.size(), "{} pads do not suit {} axes", amounts.size(),
          axes.size());
  Dims before(x.rank());
  Dims after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    before[x.axis(axes[i])] = amounts[i];
    after[x.axis(axes[i])] = amounts[axes.size() + i];
  }
  const Value fill =
      b.options().has("value") ? b.scalar(x.type(), b.options().real("value", 0)) : b.optional(2);
  return {pad_or_cut(x, before, after,
                     b.options().choice("mode", {"constant", "reflect", "edge", "wrap"}), fill)};
}

Results lower_center_crop_pad(Builder& b) {
  const Value x = b.input();
  const Dims sizes = sizes_in(b.input(1));
  const Dims axes = b.options().integers("axes", range(0, x.rank()));
  require(sizes.size() == axes.size(), "{} sizes do not suit {} axes", sizes.size(), axes.size());
  Dims before(x.rank());
  Dims after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t change = sizes[i] - x.dim(axes[i]);
    before[x.axis(axes[i])] = change / 2;
    after[x.axis(axes[i])] = change - change / 2;
  }
  return {pad_or_cut(x, before, after, "constant", {})};
}

int64_t block_size_of(Builder& b) {
  require_rank(b.stored(), 4, "the input");
  return ir::require_step(b.options().integer("blocksize"), "blocksize");
}

bool has_channels_outermost(Builder& b) {
  return b.options().choice("mode", {"DCR", "CRD"}) == "CRD";
}

Results lower_depth_to_space(Builder& b) {
  const Value x = moved_input(b);
  const int64_t block = block_size_of(b);
  const int64_t n = x.dim(0), c = x.dim(1) / (block * block), h = x.dim(2), w = x.dim(3);
  const Value blocks = has_channels_outermost(b)
                           ? transpose(reshape(x, {n, c, block, block, h, w}), {0, 1, 4, 2, 5, 3})
                           : transpose(reshape(x, {n, block, block, c, h, w}), {0, 3, 4, 1, 5, 2});
  return {reshape(blocks, {n, c, h * block, w * block})};
}

Results lower_space_to_depth(Builder& b) {
  const Value x = moved_input(b);
  const int64_t block = block_size_of(b);
  const int64_t n = x.dim(0), c = x.dim(1), h = x.dim(2) / block, w = x.dim(3) / block;
  const Value blocks =
      transpose(reshape(x, {n, c, h, block, w, block}),
                has_channels_outermost(b) ? Dims{0, 1, 3, 5, 2, 4} : Dims{0, 3, 5, 1, 2, 4});
  return {reshape(blocks, {n, blocks.size(1, 4), h, w})};
}

Results lower_append(Builder& b) { return {concat({b.input(0), unsqueeze(b.input(1), 0)}, 0)}; }

int64_t scan_length(Builder& b) { return b.stored().dim(sizes_in(b.input(1)).at(0)); }

Value scan_position(Builder& b) {
  return real_in(b.input(2)) != 0 ? static_cast<double>(scan_length(b) - 1) - b.input(3)
                                  : b.input(3);
}

Results lower_scan_length(Builder& b) { return {b.integer(scan_length(b))}; }

Results lower_scan_read(Builder& b) {
  return {gather(b.stored(), scan_position(b), sizes_in(b.input(1)).at(0))};
}

Results lower_scan_write(Builder& b) {
  const Value element = unsqueeze(b.input(5), 0);
  Dims dims = element.dims();
  dims[0] = scan_length(b);
  const Value list = b.stored(4).dims() == dims ? b.input(4) : b.filled(element.type(), dims, 0);
  const Value start = pad(reshape(scan_position(b), {1}), {0}, {element.rank() - 1});
  return {apply(OpKind::kDynamicUpdateSlice, {list, element, start})};
}

Results lower_scan_finish(Builder& b) {
  return {move_axis(b.stored(), 0, sizes_in(b.input(1)).at(0))};
}

}  // namespace

constinit const Operator kAppend{"Loop", lower_append};
constinit const Operator kScanLength{"Scan", lower_scan_length};
constinit const Operator kScanRead{"Scan", lower_scan_read};
constinit const Operator kScanWrite{"Scan", lower_scan_write};
constinit const Operator kScanFinish{"Scan", lower_scan_finish};

std::span<const Operator> movement_operators() {
  static constexpr Operator kOperators[] = {
      {"CenterCropPad", lower_center_crop_pad, "0", "1"},
      {"Concat", lower_concat},
      {"DepthToSpace", lower_depth_to_space},
      {"Expand", lower_expand, "0", "1"},
      {"Flatten", lower_flatten},
      {"Identity", lower_identity},
      {"Pad", lower_pad, "0", "13"},
      {"Reshape", lower_reshape, "0", "1"},
      {"Slice", lower_slice, "0", "1234"},
      {"SpaceToDepth", lower_space_to_depth},
      {"Split", lower_split, "0", "1"},
      {"Squeeze", lower_squeeze, "0", "1"},
      {"Tile", lower_tile, "0", "1"},
      {"Transpose", lower_transpose},
      {"Unsqueeze", lower_unsqueeze, "0", "1"},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
