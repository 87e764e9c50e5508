#include <cmath>
#include <limits>

#include "kernels/families.h"

namespace triga::testing {
namespace {

using enum OpKind;

/// The runtime folds an operator whose results are empty, but not one that only reads nothing.
void add_empty_inputs(Cases& cases) {
  cases.add("joined with nothing", 4, [](Net& net) {
    const int axis = net.between(0, 3);
    const Id x = any_image(net, any_channels(net), 1, 4);
    ir::Shape none = net.shape(x);
    none[axis] = 0;
    net.move(kConcatenation, {net.input_like(x, none), x, net.input_like(x, none)},
             {{"axis", axis}});
  });
  cases.add("nothing, padded", 2, [](Net& net) {
    net.pad(net.input({1, net.between(0, 1), 0, 8}), {0, 0, 1, 1, 2, 1, 0, 0});
  });
  cases.add("split into nothing", [](Net& net) {
    net.split(kSplitV, {net.input({3, 8}), net.integers({0, 8, 0}), net.integers({}, {1})},
              {{"num_splits", 3}}, 3);
  });
  cases.add("sum of nothing", 2, [](Net& net) {
    const int axis = net.between(0, 1);
    net.reduce(kSum, net.input({axis == 0 ? 0 : 5, axis == 0 ? 5 : 0}), {axis});
  });
  if (!cases.is_float()) return;
  for (const OpKind kind : {kMean, kReduceMax}) {
    cases.add("reduction of nothing", [&](Net& net) {
      net.reduce(kind, net.input({1, 0, 3, 8}), {1, 2});
    });
  }
  cases.add("product of nothing", [](Net& net) {
    net.op(kFullyConnected, {net.input({3, 0}), net.constant({9, 0}), net.constant({9})});
    net.op(kBatchMatmul, {net.input({2, 3, 0}), net.input({2, 0, 9})});
  });
}

void add_single_elements(Cases& cases) {
  cases.add("extents of one", 10, [](Net& net) {
    const auto extent = [&] { return net.one_of({1, 1, 1, 2, 9}); };
    const Id x = net.input({1, extent(), extent(), extent()});
    const Layer layer{.channels = extent(), .size = net.between(1, 3), .stride = net.between(1, 2)};
    net.conv(x, layer);
    net.depthwise(x, {.size = layer.size, .stride = layer.stride});
    net.transpose_conv(x, layer);
    net.pool(net.one_of({kMaxPool2D, kAveragePool2D}), x, layer);
    net.fully_connected(x, layer);
    net.reduce(net.one_of({kMean, kReduceMax}), x, {net.between(0, 3)});
    net.op(kSoftmax, {x}, {{"beta", 1.0}});
    net.binary(kAdd, x, net.input({1}));
    net.move(kTranspose, {x, net.integers({0, 3, 1, 2})});
    net.move(kResizeBilinear, {x, net.integers({extent(), extent()})});
  });
}

/// A clamp becomes part of whichever stage makes its input.
void add_clamps(Cases& cases) {
  cases.add("a clamp after each kind of stage", 2, [](Net& net) {
    const auto image = [&] { return net.input({1, 6, 8, 12}); };
    const Id joined = net.move(kConcatenation, {image(), image()}, {{"axis", 3}});
    const Id sliced =
        net.move(kSlice, {image(), net.integers({0, 0, 0, 2}), net.integers({1, 6, 8, 8})});
    for (const Id made :
         {joined, sliced, net.pool(kMaxPool2D, image(), {.size = 5}),
          net.move(kResizeNearestNeighbor, {image(), net.integers({12, 16})}),
          net.move(kDepthToSpace, {image()}, {{"block_size", 2}}),
          net.transpose_conv(image(), {.channels = 4, .size = 2, .stride = 2}),
          net.reduce(kSum, image(), {3}), net.op(kRmsNorm, {image(), net.constant({12})}),
          net.op(kBatchMatmul, {image(), net.input({1, 6, 12, 5})})}) {
      net.op(net.one_of({kRelu, kReluN1To1}), {made});
    }
  });
}

/// An image with one value that must reach only the results whose windows hold it.
Id image_with_a_flaw(Net& net, int channels) {
  const Id x = net.input({1, 13, 18, channels});
  const double flaw = net.one_of({std::numeric_limits<double>::quiet_NaN(), HUGE_VAL, -HUGE_VAL});
  const int64_t at = net.between(0, 13 * 18 * channels - 1);
  net.edit(x, [&](int64_t index, double value) { return index == at ? flaw : value; });
  return x;
}

void add_flaws(Cases& cases) {
  for (const Extent size : {Extent{3, 3}, {3, 3}, {5, 5}, {1, 3}, {3, 1}, {1, 7}, {7, 1}}) {
    cases.add("convolution of a flaw", [&](Net& net) {
      net.conv(image_with_a_flaw(net, 9),
               {.channels = net.one_of({5, 33}), .size = size, .padding = any_padding(net)});
    });
  }
  cases.add("convolution of a flaw, with a residual", [](Net& net) {
    const Id y = net.conv(image_with_a_flaw(net, 8), {.channels = 20, .size = 3});
    net.binary(kAdd, y, net.input(net.shape(y)));
  });
  cases.add("narrow convolution of a flaw", 6, [](Net& net) {
    const int groups = net.between(1, 2);
    net.conv(
        image_with_a_flaw(net, groups * net.one_of({1, 3, 5})),
        {.channels = 8, .size = net.between(1, 3), .stride = net.between(1, 2), .groups = groups});
  });
  cases.add("depthwise of a flaw", 3, [](Net& net) {
    net.depthwise(image_with_a_flaw(net, net.one_of({3, 8, 24})),
                  {.size = net.one_of({3, 5}), .stride = net.between(1, 2)});
  });
  cases.add("transposed convolution of a flaw", 6, [](Net& net) {
    net.transpose_conv(image_with_a_flaw(net, net.one_of({3, 8})), {.channels = net.one_of({1, 8}),
                                                                    .size = net.between(1, 5),
                                                                    .stride = net.between(2, 3),
                                                                    .padding = any_padding(net)});
  });
  cases.add("average of a flaw", 2, [](Net& net) {
    net.pool(kAveragePool2D, image_with_a_flaw(net, 8), {.size = 3, .stride = net.between(1, 2)});
  });
}

/// Large inputs, and weights whose first half cancels the second. The partial sums are then far
/// larger than the result, and than what float32 holds to a step.
void add_long_sums(Cases& cases) {
  const auto operands = [](Net& net, const ir::Shape& input, const ir::Shape& filter) {
    const int64_t depth = filter.elements(1, filter.rank());
    const Id x = net.input(input, 0, 4);
    const Id w = net.weights(filter, 0, depth);
    net.edit(x, [&](int64_t, double) { return net.between(32500, 32767); });
    net.edit(w, [&](int64_t index, double) {
      return (index % filter.back() < filter.back() / 2 ? 1 : -1) * net.between(126, 127);
    });
    return std::pair(x, w);
  };
  const ir::Attributes unit_strides = {{"stride_h", 1}, {"stride_w", 1}};
  cases.add("long sums", 3, [&](Net& net) {
    const int depth = net.one_of({1000, 4096, 9000});
    const auto [x, w] = operands(net, {net.one_of({1, 6}), depth}, {net.one_of({3, 67}), depth});
    net.op(kFullyConnected, {x, w});
  });
  cases.add("long sums in a window", [&](Net& net) {
    const auto [x, w] = operands(net, {2, 5, 4, 1200}, {6, 2, 3, 600});
    net.op(kConv2D, {x, w}, unit_strides);
  });
  cases.add("long sums, transposed", [&](Net& net) {
    const auto [x, w] = operands(net, {1, 2, 3, 1400}, {3, 3, 3, 1400});
    net.op(kTransposeConv, {net.integers({1, 4, 6, 3}), w, x}, {{"stride_h", 2}, {"stride_w", 2}});
  });
}

}  // namespace

void edge_cases(Cases& cases) {
  add_empty_inputs(cases);
  add_single_elements(cases);
  if (cases.is_float()) add_clamps(cases);
  if (cases.is_float()) add_flaws(cases);
  if (cases.type() == DataType::kInt16) add_long_sums(cases);
}

}  // namespace triga::testing
