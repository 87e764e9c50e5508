#include <algorithm>
#include <functional>

#include "reference/taps.h"
#include "reference/weighted.h"

namespace triga::reference {
namespace {

/// Sets `patch` to what one group of filters sees at one output position, with 0 for padding.
void gather_patch(const ir::Volume& v, std::span<const double> image, int64_t position, int group,
                  std::span<double> patch) {
  const int channels = v.input_channels / v.groups;
  std::fill(patch.begin(), patch.end(), 0);
  for_each_tap(v, position, [&](int64_t tap, int64_t at) {
    std::copy_n(&image[at * v.input_channels + group * channels], channels, &patch[tap * channels]);
  });
}

/// LiteRT picks its hybrid kernel by whether the channels' scales differ.
bool has_unequal_scales(const ir::Tensor& filter) {
  const std::vector<float>& scales = filter.quantization.scales;
  return std::adjacent_find(scales.begin(), scales.end(), std::not_equal_to<>()) != scales.end();
}

Routine bind_convolution(const Node& node) {
  const ir::Volume v = ir::volume_of(node.graph, node.op);
  const int64_t positions = output_positions(v);
  const int64_t block = std::min(positions, kRowBlock);
  const int64_t depth = taps_of(v) * (v.input_channels / v.groups);
  const int channels = v.output_channels;
  const int filters = channels / v.groups;
  // The filter is OHWI in two dimensions, and DHWIO in three.
  const auto layout = node.op.kind == ir::OpKind::kConv2D ? WeightLayout{0, depth, 1}
                                                          : WeightLayout{0, 1, channels};
  Scratch scratch;
  const Weighted weighted(
      node,
      {.channels = channels,
       .asymmetric = has_unequal_scales(node.input(1)) || node.flag("asymmetric_quantize_inputs")},
      scratch);
  const Slot<double> image = scratch.take(input_positions(v) * v.input_channels);
  const Slot<double> patches = scratch.take(block * depth);
  const Slot<double> column = scratch.take(depth);
  const Slot<double> sums = scratch.take(block * channels);
  const auto run_block = [=](const Operands& io, int64_t first, int64_t count) {
    for (int group = 0; group < v.groups; ++group) {
      for (int64_t r = 0; r < count; ++r) {
        gather_patch(v, image.in(io), first + r, group, patches.in(io).subspan(r * depth, depth));
      }
      WeightLayout own = layout;
      own.first = group * filters * layout.channel_step;
      weighted.multiply(io, patches.in(io), count, own, filters, column.in(io),
                        &sums.in(io)[group * filters]);
    }
  };
  const auto run = [=](const Operands& io) {
    weighted.start(io);
    for (int64_t n = 0; n < v.batch; ++n) {
      weighted.read_input(io, n * image.count, image.in(io));
      for (int64_t first = 0; first < positions; first += block) {
        const int64_t count = std::min(block, positions - first);
        run_block(io, first, count);
        weighted.finish(io, sums.in(io).first(count * channels),
                        (n * positions + first) * channels);
      }
    }
  };
  return {run, scratch.bytes()};
}

/// sums[c] += pixel[c / multiplier] * weights[c]
void add_depthwise_tap(const double* pixel, const double* weights, int multiplier,
                       std::span<double> sums) {
  if (multiplier == 1) {
    for (size_t c = 0; c < sums.size(); ++c) sums[c] += pixel[c] * weights[c];
  } else {
    for (size_t c = 0; c < sums.size(); ++c) sums[c] += pixel[c / multiplier] * weights[c];
  }
}

Routine bind_depthwise(const Node& node) {
  const ir::Volume v = ir::volume_of(node.graph, node.op);
  const int64_t positions = output_positions(v);
  Scratch scratch;
  const Weighted weighted(node, {.channels = v.output_channels, .asymmetric = true}, scratch);
  const Slot<double> image = scratch.take(input_positions(v) * v.input_channels);
  const Slot<double> filter = scratch.take(node.shape(1).elements());
  const Slot<double> pixel = scratch.take(v.output_channels);
  const auto run = [=](const Operands& io) {
    const std::span<double> sums = pixel.in(io);
    weighted.start(io);
    weighted.read_weights(io, 0, filter.in(io));
    for (int64_t n = 0; n < v.batch; ++n) {
      weighted.read_input(io, n * image.count, image.in(io));
      for (int64_t position = 0; position < positions; ++position) {
        std::fill(sums.begin(), sums.end(), 0);
        for_each_tap(v, position, [&](int64_t tap, int64_t at) {
          add_depthwise_tap(&image.in(io)[at * v.input_channels],
                            &filter.in(io)[tap * v.output_channels],
                            v.output_channels / v.input_channels, sums);
        });
        weighted.finish(io, sums, (n * positions + position) * v.output_channels);
      }
    }
  };
  return {run, scratch.bytes()};
}

Routine bind_transposed(const Node& node) {
  const ir::Volume v = ir::volume_of(node.graph, node.op);
  const int64_t depth = v.input_channels;
  const int channels = v.output_channels;
  // The filter is OHWI in two dimensions, and DHWOI in three.
  const bool is_flat = node.op.kind == ir::OpKind::kTransposeConv;
  const int64_t tap_step = is_flat ? depth : channels * depth;
  const int64_t channel_step = is_flat ? node.shape(1).elements(1, 4) : depth;
  Scratch scratch;
  const Weighted weighted(node, {.input = 2, .bias = 3, .channels = channels, .asymmetric = true},
                          scratch);
  const Slot<double> image = scratch.take(input_positions(v) * depth);
  const Slot<double> filter = scratch.take(node.shape(1).elements());
  const Slot<double> result = scratch.take(output_positions(v) * channels);
  const auto run = [=, undone = reversed(v)](const Operands& io) {
    const std::span<double> sums = result.in(io);
    weighted.start(io);
    weighted.read_weights(io, 0, filter.in(io));
    for (int64_t n = 0; n < v.batch; ++n) {
      weighted.read_input(io, n * image.count, image.in(io));
      std::fill(sums.begin(), sums.end(), 0);
      for (int64_t position = 0; depth > 0 && position < input_positions(v); ++position) {
        for_each_tap(undone, position, [&](int64_t tap, int64_t at) {
          for (int c = 0; c < channels; ++c) {
            sums[at * channels + c] +=
                dot(&image.in(io)[position * depth],
                    &filter.in(io)[tap * tap_step + c * channel_step], depth);
          }
        });
      }
      weighted.finish(io, sums, n * result.count);
    }
  };
  return {run, scratch.bytes()};
}

}  // namespace

std::span<const Kernel> convolution_kernels() {
  using enum ir::OpKind;
  static constexpr Kernel kKernels[] = {
      {kConv2D, kReals, bind_convolution},
      {kConv3D, kReals, bind_convolution},
      {kConv3DTranspose, kReals, bind_transposed, 2},
      {kDepthwiseConv2D, kReals, bind_depthwise},
      {kTransposeConv, kReals, bind_transposed, 2},
  };
  return kKernels;
}

}  // namespace triga::reference
