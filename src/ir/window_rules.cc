#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "base/math.h"
#include "ir/rule.h"
#include "ir/volume.h"

namespace triga::ir {
namespace {

/// The attributes of one spatial axis.
struct AxisNames {
  std::string_view stride;
  std::string_view dilation;
};
constexpr AxisNames kAlongDepth{"stride_d", "dilation_d_factor"};
constexpr AxisNames kAlongHeight{"stride_h", "dilation_h_factor"};
constexpr AxisNames kAlongWidth{"stride_w", "dilation_w_factor"};

bool pads_same(const Node& node) {
  const int64_t padding = node.integer("padding");
  require(padding == 0 || padding == 1, "padding {} is neither SAME nor VALID", padding);
  return padding == 0;
}

WindowAxis slide(const Node& node, const AxisNames& names, int input, int64_t size) {
  WindowAxis axis{.input = input,
                  .size = require_step(size, "the window size"),
                  .stride = require_step(node.integer(names.stride), names.stride),
                  .dilation = require_step(node.integer(names.dilation, 1), names.dilation)};
  const int64_t extent = int64_t{axis.size - 1} * axis.dilation + 1;
  // Lets kernels index with int.
  require(input + extent <= std::numeric_limits<int>::max() / 2,
          "a window spanning {} over an input of {} is too large", extent, input);
  const int64_t positions = pads_same(node) ? input : input - extent + 1;
  // As in LiteRT, an input that falls a little short gives an empty output.
  require(positions > 1 - 2 * axis.stride, "a window spanning {} does not fit in an input of {}",
          extent, input);
  axis.output = static_cast<int>(ceil_div(std::max<int64_t>(positions, 0), axis.stride));
  const int64_t overhang = int64_t{axis.output - 1} * axis.stride + extent - input;
  axis.pad = static_cast<int>(std::max<int64_t>(overhang, 0) / 2);
  return axis;
}

/// The axis of a transposed convolution: that of the convolution from its output to its input.
/// A negative `output` stands for the natural size.
WindowAxis spread(const Node& node, const AxisNames& names, int input, int64_t size,
                  int64_t output) {
  const int64_t stride = require_step(node.integer(names.stride), names.stride);
  require(input * stride <= std::numeric_limits<int>::max() / 4,
          "a stride of {} over an input of {} is too large", stride, input);
  if (output < 0) {
    require_step(size, "the window size");
    output = pads_same(node) ? input * stride : std::max<int64_t>((input - 1) * stride + size, 0);
  }
  WindowAxis axis = slide(node, names, static_cast<int>(output), size);
  axis.output = axis.input;
  axis.input = input;
  return axis;
}

Volume convolution_volume(const Node& node) {
  const Shape& input = require_rank(node, 0, 4, "the input");
  const Shape& filter = require_rank(node, 1, 4, "the filter");
  Window window{.batch = input[0],
                .input_channels = input[3],
                .y = slide(node, kAlongHeight, input[1], filter[1]),
                .x = slide(node, kAlongWidth, input[2], filter[2])};
  require(input[3] > 0, "the input {} has no channels", input);
  if (node.op.kind == OpKind::kDepthwiseConv2D) {
    require(filter[0] == 1, "the filter's first dimension must be 1, not {}", filter[0]);
    window.output_channels = filter[3];
    window.groups = input[3];
  } else {
    require(filter[3] > 0 && input[3] % filter[3] == 0,
            "the input has {} channels, but the filter takes {}", input[3], filter[3]);
    window.output_channels = filter[0];
    window.groups = input[3] / filter[3];
  }
  require(window.output_channels % window.groups == 0,
          "{} output channels do not divide into {} groups", window.output_channels, window.groups);
  return {window, {}};
}

Volume convolution_3d_volume(const Node& node) {
  const Shape& input = require_rank(node, 0, 5, "the input");
  const Shape& filter = require_rank(node, 1, 5, "the filter");
  require(input[4] == filter[3] && input[4] > 0,
          "the input has {} channels, but the filter takes {}", input[4], filter[3]);
  return {{.batch = input[0],
           .input_channels = input[4],
           .output_channels = filter[4],
           .y = slide(node, kAlongHeight, input[2], filter[1]),
           .x = slide(node, kAlongWidth, input[3], filter[2])},
          slide(node, kAlongDepth, input[1], filter[0])};
}

/// The filter is OHWI in two dimensions, and DHWOI in three.
Volume transposed_volume(const Node& node, int rank) {
  const Shape& input = require_rank(node, 2, rank, "the input");
  const Shape& filter = require_rank(node, 1, rank, "the filter");
  const int channels = filter[rank == 4 ? 0 : 3];
  require(input.back() == filter.back(), "the input has {} channels, but the filter takes {}",
          input.back(), filter.back());
  std::vector<int64_t> output(rank, -1);
  if (node.has(0)) {
    output = require_values(node, 0, rank, "the output shape");
    const bool is_valid = *std::min_element(output.begin(), output.end()) >= 0;
    require(is_valid && output.front() == input[0] && output.back() == channels,
            "output shape {} does not suit input {} and filter {}", Shape(output), input, filter);
  }
  Volume volume{{.batch = input[0],
                 .input_channels = input.back(),
                 .output_channels = channels,
                 .y = spread(node, kAlongHeight, input[rank - 3], filter[1], output[rank - 3]),
                 .x = spread(node, kAlongWidth, input[rank - 2], filter[2], output[rank - 2])},
                {}};
  if (rank == 5) volume.z = spread(node, kAlongDepth, input[1], filter[0], output[1]);
  return volume;
}

Volume pool_volume(const Node& node) {
  const Shape& input = require_rank(node, 0, 4, "the input");
  const auto along = [&](const AxisNames& names, int dim, std::string_view size) {
    return node.op.kind == OpKind::kMaxUnpool ? spread(node, names, dim, node.integer(size), -1)
                                              : slide(node, names, dim, node.integer(size));
  };
  return {{.batch = input[0],
           .input_channels = input[3],
           .output_channels = input[3],
           .groups = input[3],
           .y = along(kAlongHeight, input[1], "filter_height"),
           .x = along(kAlongWidth, input[2], "filter_width")},
          {}};
}

Shape window_output(const Node& node, int rank) {
  const Volume v = volume_of(node.graph, node.op);
  if (rank == 4) return {v.batch, v.y.output, v.x.output, v.output_channels};
  return {v.batch, v.z.output, v.y.output, v.x.output, v.output_channels};
}

template <int kRank, WeightedOperands kOperands>
Shapes convolution_rule(const Node& node) {
  const Shape output = window_output(node, kRank);
  require_weighted(node, kOperands);
  return {output};
}

Shapes pool_rule(const Node& node) {
  return Shapes(node.op.outputs.size(), window_output(node, 4));
}

Shapes unpool_rule(const Node& node) {
  require_shape(node, 1, node.shape(), "the indices");
  return pool_rule(node);
}

Shapes resize_rule(const Node& node) {
  const Shape& input = require_rank(node, 0, 4, "the input");
  const std::vector<int64_t> size = require_values(node, 1, 2, "the size");
  for (const int64_t length : size) require_step(length, "the size");
  require(input[1] > 0 && input[2] > 0, "an input of shape {} has nothing to resize", input);
  require(node.op.kind != OpKind::kResizeBilinear || !node.flag("align_corners") ||
              !node.flag("half_pixel_centers"),
          "align_corners and half_pixel_centers exclude each other");
  return {{input[0], size[0], size[1], input[3]}};
}

/// LiteRT resizes signed integers with positions in 1024ths, which drift along a wide image.
ResizeTap fixed_point_tap(int64_t input, int64_t output, bool aligns, bool is_centered,
                          int64_t index) {
  const int64_t edge = aligns && output > 1 ? 1 : 0;
  const int64_t scale = (1024 * (input - edge) + (output - edge) / 2) / (output - edge);
  const int64_t position = std::clamp<int64_t>(index * scale + (is_centered ? scale / 2 - 512 : 0),
                                               0, 1024 * (input - 1));
  return {static_cast<int>(position / 1024), static_cast<int>(ceil_div(position, 1024)),
          static_cast<float>(position % 1024) / 1024};
}

}  // namespace

Volume volume_of(const Graph& graph, const Op& op) {
  const Node node{graph, op};
  switch (op.kind) {
    case OpKind::kConv2D:
    case OpKind::kDepthwiseConv2D: return convolution_volume(node);
    case OpKind::kConv3D: return convolution_3d_volume(node);
    case OpKind::kTransposeConv: return transposed_volume(node, 4);
    case OpKind::kConv3DTranspose: return transposed_volume(node, 5);
    default: return pool_volume(node);
  }
}

bool input_suits_output(const Graph& graph, const Op& op) {
  const Node node{graph, op};
  const Volume volume = volume_of(graph, op);
  const auto suits = [&](const AxisNames& names, const WindowAxis& axis) {
    return slide(node, names, axis.output, axis.size).output == axis.input;
  };
  return suits(kAlongHeight, volume.y) && suits(kAlongWidth, volume.x) &&
         (op.kind != OpKind::kConv3DTranspose || suits(kAlongDepth, volume.z));
}

Window window_of(const Graph& graph, const Op& op) {
  const Volume volume = volume_of(graph, op);
  return static_cast<const Window&>(volume);
}

ResizeTap resize_tap(const Graph& graph, const Op& op, int axis, int index) {
  const int input = graph.input(op).shape[axis];
  const int output = graph.output(op).shape[axis];
  const bool aligns = op.attributes.flag("align_corners");
  const float half = op.attributes.flag("half_pixel_centers") ? 0.5f : 0.0f;
  const DataType type = graph.input(op).type;
  if (op.kind == OpKind::kResizeBilinear && (type == DataType::kInt8 || type == DataType::kInt16)) {
    return fixed_point_tap(input, output, aligns, half > 0, index);
  }
  // In float, as LiteRT has it: the rounding decides which neighbour is nearest.
  const float scale = aligns && output > 1
                          ? static_cast<float>(input - 1) / static_cast<float>(output - 1)
                          : static_cast<float>(input) / static_cast<float>(output);
  // Volatile, so that no compiler fuses the product with the subtraction below.
  const volatile float center = (static_cast<float>(index) + half) * scale;
  const auto inside = [&](double at) { return static_cast<int>(std::clamp(at, 0.0, input - 1.0)); };
  if (op.kind == OpKind::kResizeNearestNeighbor) {
    const int nearest = inside(aligns ? std::round(center) : std::floor(center));
    return {nearest, nearest, 0};
  }
  const float position = center - half;
  const int lower = inside(std::floor(position));
  const int upper = inside(std::ceil(position));
  return {lower, upper, lower == upper ? 0 : position - static_cast<float>(lower)};
}

std::span<const Rule> window_rules() {
  using enum OpKind;
  static constexpr Rule kRules[] = {
      {kConv2D, "Tq Xw X? -> Tq", convolution_rule<4, WeightedOperands{0, 1, 2, 0}>},
      {kDepthwiseConv2D, "Tq Xw X? -> Tq", convolution_rule<4, WeightedOperands{0, 1, 2, 3}>},
      {kTransposeConv, "I?! Xw Tq X? -> Tq", convolution_rule<4, WeightedOperands{2, 1, 3, 0}>},
      {kConv3D, "Tq Xw X? -> Tq", convolution_rule<5, WeightedOperands{0, 1, 2, 4}>},
      {kConv3DTranspose, "I! Xw Tq X? -> Tq", convolution_rule<5, WeightedOperands{2, 1, 3, 3}>},
      {kAveragePool2D, "Tq -> Tq", pool_rule},
      {kL2Pool2D, "T -> T", pool_rule},
      {kMaxPool2D, "Tq -> Tq", pool_rule},
      {kMaxPoolWithArgmax, "F -> F F", pool_rule},
      {kMaxUnpool, "F F -> F", unpool_rule},
      {kResizeBilinear, "T I! -> T", resize_rule},
      {kResizeNearestNeighbor, "T I! -> T", resize_rule},
  };
  return kRules;
}

}  // namespace triga::ir
