#include "backend/cpu/moves.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/math.h"
#include "ir/parameters.h"

namespace triga::cpu {
namespace {

using permute::Region;

int64_t stride_along(const ir::Shape& shape, int axis) {
  return shape.elements(axis + 1, shape.rank());
}

/// Copies regions of `from` to the first output as they are stored.
Move move_of(const ir::Graph& graph, const ir::Op& op, ir::TensorId from,
             const std::vector<Region>& regions, Isa isa) {
  const permute::Element element{graph.output(op).type};
  return {from, 0, permute::Copy(regions, element, element, isa)};
}

/// Fills regions of the output with the operator's input `value`, or without that with zero.
Move fill_of(const ir::Graph& graph, const ir::Op& op, size_t value, std::vector<Region> regions,
             Isa isa) {
  const int64_t zero = permute::element_of(graph.output(op)).zero_point;
  for (Region& region : regions) {
    region.zeros = !op.has_input(value) && zero == 0;
    for (permute::Axis& axis : region.axes) axis.from_stride = 0;
  }
  Move move =
      move_of(graph, op, op.has_input(value) ? op.inputs[value] : ir::kNoTensor, regions, isa);
  // Its low bytes are the same number in a narrower type.
  move.fill = Bytes::copy_of(&zero, sizeof zero);
  return move;
}

Region all_of(const ir::Tensor& tensor) { return {{{tensor.shape.elements(), 1, 1}}}; }

/// Fills a dense output from the first input. The axes have their size and their source's stride.
Moves plan_dense(const ir::Graph& graph, const ir::Op& op, Region region, Isa isa) {
  std::erase_if(region.axes, [](const permute::Axis& axis) { return axis.size == 1; });
  if (region.axes.size() > ir::kMaxRank) return {};
  int64_t stride = 1;
  for (auto axis = region.axes.rbegin(); axis != region.axes.rend(); ++axis)
    axis->to_stride = std::exchange(stride, stride * axis->size);
  return {move_of(graph, op, op.inputs[0], {region}, isa)};
}

ir::Tensor reshaped(const ir::Tensor& tensor, const ir::Shape& shape) {
  return {.type = tensor.type, .shape = shape, .quantization = tensor.quantization};
}

/// A tensor as [outer, along, inner] round `axis` of `whole`.
ir::Shape around(const ir::Shape& whole, int axis, const ir::Shape& part) {
  const int64_t outer = whole.elements(0, axis);
  const int64_t inner = whole.elements(axis + 1, whole.rank());
  return {outer, part.elements() / (outer * inner), inner};
}

Moves plan_join(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  if (ir::fused_activation(op) != ir::Activation::kNone) return {};
  const ir::Tensor& output = graph.output(op);
  const int axis = ir::axis_of(graph, op);
  const ir::Tensor whole = reshaped(output, around(output.shape, axis, output.shape));
  Moves moves;
  std::array<int, 3> begin{};
  for (const ir::TensorId id : op.inputs) {
    ir::Tensor part =
        reshaped(graph.tensors[id], around(output.shape, axis, graph.tensors[id].shape));
    // Only a part with one scale is rescaled.
    if (!permute::can_convert(part, whole)) part.quantization = whole.quantization;
    moves.push_back({id, 0, permute::insert(part, whole, begin, isa)});
    begin[1] += part.shape[1];
  }
  return moves;
}

Moves plan_split(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  const ir::TensorId id = op.inputs[op.kind == ir::OpKind::kSplit ? 1 : 0];
  const ir::Shape& shape = graph.tensors[id].shape;
  const int axis = ir::axis_of(graph, op);
  const ir::Tensor whole = reshaped(graph.tensors[id], around(shape, axis, shape));
  Moves moves;
  ir::Slice slice{.step = {1, 1, 1}};
  for (int output = 0; output < op.outputs.size(); ++output) {
    slice.count = around(shape, axis, graph.output(op, output).shape);
    if (slice.count[1] > 0) moves.push_back({id, output, permute::extract(whole, slice, isa)});
    slice.begin[1] += slice.count[1];
  }
  return moves;
}

/// The padding is slabs before and after the input, along each axis in turn.
Moves plan_pad(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  const ir::Shape& input = graph.input(op).shape;
  const auto [before, after] = ir::paddings_of(graph, op);
  std::vector<Region> slabs;
  Region inside;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t stride = stride_along(graph.output(op).shape, axis);
    const auto add_slab = [&](int first, int count) {
      slabs.push_back({inside.axes, 0, inside.to_offset + first * stride});
      slabs.back().axes.push_back({count * stride, 0, 1});
    };
    if (before[axis] > 0) add_slab(0, before[axis]);
    if (after[axis] > 0) add_slab(before[axis] + input[axis], after[axis]);
    inside.axes.push_back({input[axis], stride_along(input, axis), stride});
    inside.to_offset += before[axis] * stride;
  }
  return {move_of(graph, op, op.inputs[0], {inside}, isa), fill_of(graph, op, 2, slabs, isa)};
}

/// Along each axis, the output is the input between two reversed pieces of it. Each choice of one
/// of the three for every axis is a region.
Moves plan_mirror_pad(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  const ir::Shape& input = graph.input(op).shape;
  const auto [before, after] = ir::paddings_of(graph, op);
  const int skipped = op.attributes.integer("mode") == 0 ? 1 : 0;
  std::vector<Region> regions(1);
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t from = stride_along(input, axis);
    const int64_t to = stride_along(graph.output(op).shape, axis);
    std::vector<Region> longer;
    const auto add_piece = [&](int count, int source, int direction, int target) {
      if (count == 0) return;
      for (Region region : regions) {
        region.axes.push_back({count, direction * from, to});
        region.from_offset += source * from;
        region.to_offset += target * to;
        longer.push_back(std::move(region));
      }
    };
    add_piece(before[axis], before[axis] - 1 + skipped, -1, 0);
    add_piece(input[axis], 0, 1, before[axis]);
    add_piece(after[axis], input[axis] - 1 - skipped, -1, before[axis] + input[axis]);
    regions = std::move(longer);
  }
  return {move_of(graph, op, op.inputs[0], regions, isa)};
}

Moves plan_dilate(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  const ir::Shape& input = graph.input(op).shape;
  const std::vector<int64_t> dilations = ir::integers_of(graph.input(op, 1));
  Region spread;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t step = input[axis] > 1 ? dilations[axis] : 1;
    spread.axes.push_back({input[axis], stride_along(input, axis),
                           step * stride_along(graph.output(op).shape, axis)});
  }
  return {fill_of(graph, op, 2, {all_of(graph.output(op))}, isa),
          move_of(graph, op, op.inputs[0], {spread}, isa)};
}

/// Serves BROADCAST_TO too, which tiles the dimensions that are 1.
Moves plan_tile(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  const ir::Shape& input = graph.input(op).shape;
  const ir::Shape& output = graph.output(op).shape;
  Region region;
  for (int axis = 0; axis < output.rank(); ++axis) {
    const int own = axis - (output.rank() - input.rank());
    region.axes.push_back({output[axis] / (own < 0 ? 1 : input[own]), 0});
    if (own >= 0) region.axes.push_back({input[own], stride_along(input, own)});
  }
  return plan_dense(graph, op, region, isa);
}

Moves plan_reverse(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  const ir::Shape& shape = graph.input(op).shape;
  const uint32_t reversed = ir::reduced_axes(graph, op);
  Region region;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t stride = stride_along(shape, axis);
    const bool is_reversed = (reversed >> axis & 1) != 0;
    region.axes.push_back({shape[axis], is_reversed ? -stride : stride});
    if (is_reversed) region.from_offset += (shape[axis] - 1) * stride;
  }
  return plan_dense(graph, op, region, isa);
}

/// SPACE_TO_DEPTH and DEPTH_TO_SPACE swap the middle axes of [rows, a, b, run].
Moves plan_space_and_depth(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  const bool to_depth = op.kind == ir::OpKind::kSpaceToDepth;
  const ir::Shape& deep = to_depth ? graph.output(op).shape : graph.input(op).shape;
  const int64_t block = op.attributes.integer("block_size");
  const int64_t run = deep[3] / block;
  const int64_t a = to_depth ? block : deep[2];
  const int64_t b = to_depth ? deep[2] : block;
  return plan_dense(graph, op,
                    {{{deep.elements(0, 2), a * b * run}, {b, run}, {a, b * run}, {run, 1}}}, isa);
}

/// SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND have a region for each position within a block.
Moves plan_space_and_batch(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  const bool to_batch = op.kind == ir::OpKind::kSpaceToBatchNd;
  const ir::Shape& space = to_batch ? graph.input(op).shape : graph.output(op).shape;
  const ir::Shape& blocked = to_batch ? graph.output(op).shape : graph.input(op).shape;
  const std::vector<int64_t> blocks = ir::integers_of(graph.input(op, 1));
  const std::vector<int64_t> edges = ir::integers_of(graph.input(op, 2));
  const auto axes = static_cast<int>(blocks.size());
  // Planned from the space to the batch.
  std::vector<Region> regions = {{{{space[0], stride_along(space, 0), stride_along(blocked, 0)},
                                   {stride_along(space, axes), 1, 1}}}};
  int64_t phase_stride = space[0] * stride_along(blocked, 0);
  for (int axis = axes; axis > 0; --axis) {
    const int64_t block = blocks[axis - 1];
    std::vector<Region> finer;
    for (int64_t first = 0; first < std::min<int64_t>(block, space[axis]); ++first) {
      const int64_t padded = first + edges[2 * (axis - 1)];
      for (Region region : regions) {
        region.axes.push_back({ceil_div(space[axis] - first, block),
                               block * stride_along(space, axis), stride_along(blocked, axis)});
        region.from_offset += first * stride_along(space, axis);
        region.to_offset +=
            padded / block * stride_along(blocked, axis) + padded % block * phase_stride;
        finer.push_back(std::move(region));
      }
    }
    regions = std::move(finer);
    phase_stride *= block;
  }
  Moves moves;
  if (to_batch && space.elements() < blocked.elements())
    moves.push_back(fill_of(graph, op, op.inputs.size(), {all_of(graph.output(op))}, isa));
  for (Region& region : to_batch ? std::span<Region>() : regions) {
    std::swap(region.from_offset, region.to_offset);
    for (permute::Axis& axis : region.axes) std::swap(axis.from_stride, axis.to_stride);
  }
  moves.push_back(move_of(graph, op, op.inputs[0], regions, isa));
  return moves;
}

Moves plan_transpose(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  const int rank = graph.input(op).shape.rank();
  std::vector<int> order;
  for (const int64_t axis : ir::integers_of(graph.input(op, 1)))
    order.push_back(static_cast<int>(axis < 0 ? axis + rank : axis));
  return {{op.inputs[0], 0, permute::transpose(graph.input(op), order, isa)}};
}

/// Casts that lose nothing but a float's last bits. A cast ignores quantization.
Moves plan_cast(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  using enum DataType;
  const DataType from = graph.input(op).type;
  const DataType to = graph.output(op).type;
  const bool is_small = from == kUInt8 || from == kInt8 || from == kInt16;
  const bool from_floats = from == kFloat32 || from == kFloat16;
  const bool converts = (to == kFloat32 || to == kFloat16) &&
                        (from_floats || (is_small && op.kind == ir::OpKind::kCast));
  if (!converts && (from != to || from == kBool)) return {};
  return {{op.inputs[0], 0, permute::Copy({all_of(graph.input(op))}, {from}, {to}, isa)}};
}

}  // namespace

Moves plan_moves(const ir::Graph& graph, const ir::Op& op, Isa isa) {
  using enum ir::OpKind;
  const auto is_empty = [&](ir::TensorId id) { return graph.tensors[id].shape.elements() == 0; };
  if (std::all_of(op.outputs.begin(), op.outputs.end(), is_empty) ||
      bits_of(graph.output(op).type) < 8 ||
      graph.output(op).shape.elements() > INT32_MAX / op.outputs.size()) {
    return {};
  }
  switch (op.kind) {
    case kConcatenation:
    case kPack: return plan_join(graph, op, isa);
    case kSplit:
    case kSplitV:
    case kUnpack: return plan_split(graph, op, isa);
    case kCast:
    case kDequantize: return plan_cast(graph, op, isa);
    case kPad:
    case kPadv2: return plan_pad(graph, op, isa);
    case kMirrorPad: return plan_mirror_pad(graph, op, isa);
    case kDilate: return plan_dilate(graph, op, isa);
    case kFill:
    case kZerosLike: return {fill_of(graph, op, 1, {all_of(graph.output(op))}, isa)};
    case kBroadcastTo:
    case kTile: return plan_tile(graph, op, isa);
    case kReverseV2: return plan_reverse(graph, op, isa);
    case kDepthToSpace:
    case kSpaceToDepth: return plan_space_and_depth(graph, op, isa);
    case kBatchToSpaceNd:
    case kSpaceToBatchNd: return plan_space_and_batch(graph, op, isa);
    case kTranspose: return plan_transpose(graph, op, isa);
    case kSlice:
    case kStridedSlice:
      return {{op.inputs[0], 0, permute::extract(graph.input(op), ir::slice_of(graph, op), isa)}};
    case kBitcast:
    case kDensify:
    case kExpandDims:
    case kReshape:
    case kSqueeze: return {move_of(graph, op, op.inputs[0], {all_of(graph.output(op))}, isa)};
    default: return {};
  }
}

}  // namespace triga::cpu
