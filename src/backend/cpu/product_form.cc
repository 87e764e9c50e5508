#include "backend/cpu/product_form.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/math.h"
#include "ir/volume.h"

namespace triga::cpu {
namespace {

bool is_matrix_product(const ir::Op& op) {
  return op.kind == ir::OpKind::kFullyConnected || op.kind == ir::OpKind::kBatchMatmul;
}

bool is_transposed_convolution(const ir::Op& op) {
  return op.kind == ir::OpKind::kTransposeConv || op.kind == ir::OpKind::kConv3DTranspose;
}

ProductAxis axis_for(const ir::WindowAxis& window, bool is_transposed) {
  ProductAxis axis{.output_step = is_transposed ? window.stride : 1,
                   .input_step = is_transposed ? 1 : window.stride,
                   .outputs = window.output,
                   .taps = window.size,
                   .inputs = window.input};
  int end = window.input;
  for (int first = 0; first < std::min(axis.output_step, window.output); ++first) {
    ProductAxis::Phase& phase = axis.phases.emplace_back();
    phase.outputs = ceil_div(window.output - first, axis.output_step);
    for (int i = 0; i < window.size; ++i) {
      // Transposed, input q adds to output q * stride - pad + tap * dilation.
      const int tap = is_transposed ? window.size - 1 - i : i;
      const int reach = tap * window.dilation - window.pad;
      if (is_transposed && (first - reach) % window.stride != 0) continue;
      const int input = is_transposed ? (first - reach) / window.stride : reach;
      phase.taps.push_back({tap, input});
      axis.before = std::max(axis.before, -input);
      end = std::max(end, input + (phase.outputs - 1) * axis.input_step + 1);
    }
  }
  for (ProductAxis::Phase& phase : axis.phases) {
    for (ProductAxis::Tap& tap : phase.taps) tap.input += axis.before;
  }
  axis.padded = axis.before + end;
  return axis;
}

ProductForm convolution_form(const ir::Graph& graph, const ir::Op& op) {
  const ir::Volume volume = ir::volume_of(graph, op);
  const bool is_transposed = is_transposed_convolution(op);
  ProductForm form{.input = is_transposed ? 2U : 0U,
                   .bias = is_transposed ? 3U : 2U,
                   .axes = {axis_for(volume.z, is_transposed), axis_for(volume.y, is_transposed),
                            axis_for(volume.x, is_transposed)},
                   .is_dilated = volume.x.dilation > 1,
                   .groups = volume.groups,
                   .depth = volume.input_channels / volume.groups,
                   .columns = volume.output_channels / volume.groups,
                   .input_images = volume.batch};
  for (int image = 0; image < volume.batch; ++image) form.images.push_back({image, 0});
  // The weights are OHWI in two dimensions. In three they are DHWIO, or DHWOI if transposed.
  const bool is_flat = graph.input(op, 1).shape.rank() == 4;
  const bool is_interleaved = op.kind == ir::OpKind::kConv3D;
  form.column_stride = is_interleaved ? 1 : form.depth * (is_flat ? form.taps() : 1);
  form.depth_stride = is_interleaved ? volume.output_channels : 1;
  form.tap_stride = int64_t{form.depth} * (is_flat ? 1 : volume.output_channels);
  return form;
}

/// The matrix of `operand` that is broadcast to matrix `index` of `result`.
int64_t broadcast_matrix(const ir::Shape& operand, const ir::Shape& result, int64_t index) {
  int64_t matrix = 0;
  int64_t stride = 1;
  for (int back = 3; back <= operand.rank(); ++back) {
    const int size = operand[operand.rank() - back];
    if (size > 1) matrix += index % size * stride;
    stride *= size;
    index /= result[result.rank() - back];
  }
  return matrix;
}

ProductForm matrix_form(const ir::Graph& graph, const ir::Op& op) {
  const ir::MatrixProduct product = ir::matrix_product_of(graph, op);
  const auto rows = static_cast<int>(product.rows);
  const ir::Shape& left = graph.input(op, 0).shape;
  const ir::Shape& right = graph.input(op, 1).shape;
  const ir::Shape& result = graph.output(op).shape;
  ProductForm form{
      .axes = {axis_for({}, false), axis_for({}, false), axis_for({rows, rows}, false)},
      .depth = product.depth,
      .columns = product.columns,
      .input_images = left.elements() / rows / product.depth,
      .weight_sets = right.elements() / product.columns / product.depth,
      .is_input_transposed = product.transpose_left,
      .column_stride = product.transpose_right ? product.depth : 1,
      .depth_stride = product.transpose_right ? 1 : product.columns};
  if (op.kind == ir::OpKind::kFullyConnected) {
    form.images = {{0, 0}};
    return form;
  }
  for (int64_t matrix = 0; matrix < result.elements() / rows / product.columns; ++matrix) {
    form.images.push_back(
        {broadcast_matrix(left, result, matrix), broadcast_matrix(right, result, matrix)});
  }
  return form;
}

}  // namespace

ProductPhase ProductForm::phase(int64_t index) const {
  ProductPhase phase;
  for (int axis = 2; axis >= 0; --axis) {
    phase.first_output[axis] = static_cast<int>(index % std::ssize(axes[axis].phases));
    phase.axes[axis] = &axes[axis].phases[phase.first_output[axis]];
    index /= std::ssize(axes[axis].phases);
  }
  // Each phase of an outer axis has all the taps of the inner ones.
  int64_t inner = taps();
  phase.taps = 1;
  for (int axis = 0; axis < 3; ++axis) {
    inner /= axes[axis].taps;
    for (int earlier = 0; earlier < phase.first_output[axis]; ++earlier)
      phase.first_tap += phase.taps * std::ssize(axes[axis].phases[earlier].taps) * inner;
    phase.taps *= std::ssize(phase.axes[axis]->taps);
  }
  return phase;
}

bool ProductForm::is_padded() const {
  return std::any_of(axes.begin(), axes.end(),
                     [](const ProductAxis& axis) { return axis.padded > axis.inputs; });
}

int64_t ProductForm::output_position(int64_t image, const ProductPhase& phase,
                                     const std::array<int, 3>& at) const {
  int64_t position = image;
  for (int axis = 0; axis < 3; ++axis) {
    position = position * axes[axis].outputs + phase.first_output[axis] +
               int64_t{at[axis]} * axes[axis].output_step;
  }
  return position;
}

std::vector<permute::Region> ProductForm::input_regions() const {
  const int64_t channels = int64_t{depth} * groups;
  // Axis 0 is the images, and then come z, y, x and the channels.
  permute::Region inside{std::vector<permute::Axis>(5)};
  inside.axes[4] = {channels, is_input_transposed ? axes[2].inputs : 1, 1};
  int64_t from_stride = channels;
  int64_t to_stride = channels;
  for (int axis = 2; axis >= 0; --axis) {
    inside.axes[axis + 1] = {axes[axis].padded, is_input_transposed && axis == 2 ? 1 : from_stride,
                             to_stride};
    from_stride *= axes[axis].inputs;
    to_stride *= axes[axis].padded;
  }
  inside.axes[0] = {input_images, from_stride, to_stride};

  // The padding of each axis in turn is cut off the box.
  std::vector<permute::Region> regions;
  for (int axis = 0; axis < 3; ++axis) {
    const ProductAxis& along = axes[axis];
    permute::Axis& cut = inside.axes[axis + 1];
    const auto add_zeros = [&](int begin, int end) {
      if (begin == end) return;
      cut.size = end - begin;
      regions.push_back({inside.axes, 0, inside.to_offset + begin * cut.to_stride, true});
    };
    add_zeros(0, along.before);
    add_zeros(along.before + along.inputs, along.padded);
    cut.size = along.inputs;
    inside.to_offset += along.before * cut.to_stride;
  }
  regions.push_back(inside);
  return regions;
}

std::vector<permute::Region> ProductForm::weight_regions(int64_t lanes) const {
  const int64_t whole = columns / lanes;
  const int64_t rest = columns % lanes;
  const int64_t vector = taps() * depth * lanes;
  const int64_t matrix = ceil_div(int64_t{columns}, lanes) * vector;
  const permute::Axis sets{weight_sets, taps() * depth * columns * groups, groups * matrix};
  const permute::Axis each_group{groups, columns * column_stride, matrix};
  const permute::Axis along{depth, depth_stride, lanes};
  std::vector<permute::Region> regions;
  const auto add_tap = [&](int64_t from, int64_t to) {
    if (whole > 0) {
      const permute::Axis vectors{whole, lanes * column_stride, vector};
      regions.push_back({{sets, each_group, vectors, along, {lanes, column_stride, 1}}, from, to});
    }
    if (rest == 0) return;
    from += whole * lanes * column_stride;
    to += whole * vector;
    regions.push_back({{sets, each_group, along, {rest, column_stride, 1}}, from, to});
    regions.push_back({{sets, each_group, along, {lanes - rest, 0, 1}}, 0, to + rest, true});
  };
  for (int64_t index = 0; index < phases(); ++index) {
    const ProductPhase own = phase(index);
    int64_t slot = own.first_tap;
    for (const ProductAxis::Tap& z : own.axes[0]->taps) {
      for (const ProductAxis::Tap& y : own.axes[1]->taps) {
        for (const ProductAxis::Tap& x : own.axes[2]->taps) {
          const int64_t tap = (int64_t{z.index} * axes[1].taps + y.index) * axes[2].taps + x.index;
          add_tap(tap * tap_stride, slot++ * depth * lanes);
        }
      }
    }
  }
  return regions;
}

std::string ProductForm::weight_key() const {
  std::string key = fmt::format("{} {} {} {} {} {}", groups, depth, columns, column_stride,
                                depth_stride, tap_stride);
  for (const ProductAxis& axis : axes) {
    key += " /";
    for (const ProductAxis::Phase& phase : axis.phases) {
      key += ';';
      for (const ProductAxis::Tap& tap : phase.taps) key += fmt::format("{},", tap.index);
    }
  }
  return key;
}

bool has_product_form(const ir::Graph& graph, const ir::Op& op) {
  constexpr int64_t kMostElements = int64_t{1} << 28;
  // A window that reaches further would need padding to match.
  constexpr int64_t kLongestReach = 4096;
  constexpr int64_t kMostTaps = 1 << 14;
  const bool is_convolution = is_transposed_convolution(op) || op.kind == ir::OpKind::kConv2D ||
                              op.kind == ir::OpKind::kConv3D;
  if (!is_convolution && !is_matrix_product(op)) return false;
  for (const ir::Tensor* tensor : {&graph.input(op, is_transposed_convolution(op) ? 2 : 0),
                                   &graph.input(op, 1), &graph.output(op)}) {
    if (tensor->shape.elements() == 0 || tensor->shape.elements() > kMostElements) return false;
  }
  if (!is_convolution) return true;
  const ir::Volume volume = ir::volume_of(graph, op);
  double padded = 1.0 * volume.batch * volume.input_channels;
  for (const ir::WindowAxis& axis : {volume.z, volume.y, volume.x}) {
    const int64_t reach = int64_t{axis.size - 1} * axis.dilation;
    if (std::max<int64_t>({reach, axis.stride, std::abs(axis.pad)}) > kLongestReach) return false;
    padded *= static_cast<double>(axis.input + reach);
  }
  return padded <= kMostElements &&
         int64_t{volume.z.size} * volume.y.size * volume.x.size <= kMostTaps;
}

ProductForm product_form_of(const ir::Graph& graph, const ir::Op& op) {
  return is_matrix_product(op) ? matrix_form(graph, op) : convolution_form(graph, op);
}

}  // namespace triga::cpu
