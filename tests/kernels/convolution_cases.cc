#include <algorithm>
#include <string>
#include <vector>

#include "kernels/families.h"

namespace triga::testing {
namespace {

/// Any window at all, with the least image that it fits in.
std::pair<Layer, int> any_window(Net& net) {
  const auto extent = [&](std::initializer_list<int> choices) {
    return Extent{net.one_of(choices), net.one_of(choices)};
  };
  const Layer layer{.size = extent({1, 2, 3, 3, 4, 5}),
                    .stride = extent({1, 1, 2, 3}),
                    .dilation = extent({1, 1, 1, 2, 3}),
                    .padding = any_padding(net),
                    .activation = net.any_clamp(),
                    .bias = net.between(0, 5) > 0};
  const int span =
      std::max((layer.size.y - 1) * layer.dilation.y, (layer.size.x - 1) * layer.dilation.x) + 1;
  return {layer, layer.padding == Padding::kValid ? span : 1};
}

void add_pointwise(Cases& cases) {
  cases.add("pointwise", 24, [](Net& net) {
    const Id x = any_image(net, any_channels(net), 1, 9);
    net.conv(x, {.channels = any_channels(net), .activation = net.any_clamp()});
  });
  cases.add("pointwise, wide", 4, [](Net& net) {
    const Id x = net.input({1, net.between(1, 4), 5, net.one_of({96, 130, 257, 1100})});
    net.conv(x, {.channels = net.one_of({80, 96, 129, 200})});
  });
  cases.add("pointwise, many pixels", 2, [](Net& net) {
    const Id x = net.input({1, 37, 41, net.one_of({8, 16})});
    net.conv(x, {.channels = net.one_of({6, 24}), .activation = Activation::kRelu6});
  });
  // Long enough to be cut by pixels and by columns.
  cases.add("a long row", [](Net& net) {
    const Id x = net.input({1, 1, 790, 180});
    net.conv(x, {.channels = 104, .size = {1, 2}, .stride = {1, 2}});
  });
  cases.add("stride above the kernel", 4, [](Net& net) {
    const Id x = any_image(net, any_channels(net), 4);
    net.conv(x, {.channels = any_channels(net),
                 .size = net.between(1, 2),
                 .stride = net.between(2, 4),
                 .padding = any_padding(net)});
  });
}

void add_three_by_three(Cases& cases) {
  cases.add("3x3", 14, [](Net& net) {
    const Id x = any_image(net, any_channels(net), 3, 8);
    net.conv(x, {.channels = any_channels(net),
                 .size = 3,
                 .stride = net.one_of({1, 1, 2}),
                 .padding = any_padding(net),
                 .activation = net.any_clamp()});
  });
  // Large enough for Winograd, with whole and partial tiles.
  for (const ir::Shape& shape : {ir::Shape{1, 16, 16, 32}, {2, 13, 15, 17}, {1, 29, 30, 16}}) {
    cases.add("3x3, large", [&](Net& net) {
      net.conv(net.input(shape), {.channels = shape[3] + net.one_of({0, 3}),
                                  .size = 3,
                                  .padding = any_padding(net),
                                  .activation = net.any_clamp()});
    });
  }
  cases.add("3x3, deep", [](Net& net) {
    net.conv(net.input({1, 5, 4, 136}), {.channels = 72, .size = 3});
  });
  if (cases.type() == DataType::kInt16) return;
  // For Winograd in integers: groups, several passes, and the largest values that its transforms
  // can meet.
  cases.add("3x3, 8-bit weights", 8, [](Net& net) {
    if (net.is_float()) net.store_weights_as({DataType::kInt8});
    if (net.between(0, 1) == 1) net.use_extreme_values();
    const int groups = net.one_of({1, 1, 3});
    const int depth = groups > 1 ? net.one_of({8, 10, 24}) : net.one_of({8, 18, 64, 128, 266});
    net.conv(any_image(net, groups * depth, 5, depth > 64 ? 6 : 13),
             {.channels = groups * net.one_of({5, 8, 16, 27}),
              .size = 3,
              .padding = any_padding(net),
              .groups = groups,
              .activation = net.any_clamp()});
  });
}

/// CONV_3D or its transpose, with any window.
void any_volume_convolution(Net& net, bool is_transposed) {
  const int inputs = net.one_of({1, 3, 8}), outputs = net.one_of({1, 5, 16, 19});
  const Padding padding = any_padding(net);
  ir::Attributes attributes{{"padding", static_cast<int64_t>(padding)},
                            {"fused_activation_function", static_cast<int64_t>(net.any_clamp())}};
  ir::Shape image{net.between(1, 2)};
  ir::Shape filter;
  std::vector<int32_t> result{image[0]};
  for (const std::string axis : {"d", "h", "w"}) {
    const int size = net.between(1, 3), stride = net.between(1, 3), dilation = net.between(1, 2);
    const int span = (size - 1) * dilation + 1;
    const int length = net.between(1, 4) + (is_transposed ? 0 : span);
    attributes.set("stride_" + axis, stride);
    attributes.set("dilation_" + axis + "_factor", dilation);
    image.push_back(length);
    filter.push_back(size);
    result.push_back(padding == Padding::kSame ? length * stride : (length - 1) * stride + span);
  }
  image.push_back(inputs);
  result.push_back(outputs);
  filter.push_back(is_transposed ? outputs : inputs);
  filter.push_back(is_transposed ? inputs : outputs);
  if (net.is_float() && net.between(0, 3) == 0) net.store_weights_as({DataType::kInt8});
  const Id x = net.input(image);
  const Id w = net.weights(filter, is_transposed ? 3 : 4, filter.elements() / outputs);
  const Id bias = net.is_float() ? net.constant({outputs}) : ir::kNoTensor;
  if (is_transposed) {
    net.op(OpKind::kConv3DTranspose, {net.integers(result), w, x, bias}, attributes);
  } else {
    net.op(OpKind::kConv3D, {x, w, bias}, attributes);
  }
}

}  // namespace

void convolution_cases(Cases& cases) {
  add_pointwise(cases);
  add_three_by_three(cases);
  cases.add("few outputs", 12, [](Net& net) {
    const Id x =
        net.input({1, net.between(1, 4), net.between(16, 37), net.one_of({32, 40, 64, 96, 144})});
    net.conv(x, {.channels = net.between(1, 24),
                 .size = net.one_of({1, 1, 3}),
                 .activation = net.any_clamp()});
  });
  cases.add("first layer", 6, [](Net& net) {
    const Id x = net.input({1, net.between(15, 24), net.between(15, 40), net.one_of({1, 3, 3, 4})});
    net.conv(x, {.channels = net.one_of({8, 16, 24, 32}),
                 .size = net.one_of({3, 3, 5, 7}),
                 .stride = 2,
                 .padding = any_padding(net),
                 .activation = net.any_clamp()});
  });
  cases.add("any window", 24, [](Net& net) {
    auto [layer, least] = any_window(net);
    layer.channels = net.one_of({1, 3, 8, 17, 24});
    net.conv(any_image(net, net.one_of({1, 2, 3, 8, 13, 16}), least, least + 7), layer);
  });
  cases.add("one row or column", 3, [](Net& net) {
    const Id x = net.input({1, 9, 9, 24});
    net.conv(x, {.channels = 20, .size = net.one_of<Extent>({{1, 7}, {7, 1}, {1, 3}})});
  });
  cases.add("window above the image", 2, [](Net& net) {
    net.conv(any_image(net, 8, 1, 3), {.channels = 16, .size = 5, .dilation = net.between(1, 4)});
  });
  cases.add("window as the image", [](Net& net) {
    net.conv(net.input({2, 3, 3, 24}), {.channels = 33, .size = 3, .padding = Padding::kValid});
  });
  cases.add("three dimensions", 6, [](Net& net) { any_volume_convolution(net, false); });
  cases.add("weights from an input", 4, [](Net& net) {
    const int groups = net.one_of({1, 1, 3}), depth = net.one_of({2, 3, 16});
    const int outputs = groups * net.one_of({2, 8, 19});
    const Id x = any_image(net, groups * depth, 5, 14);
    const Id w = net.input({outputs, net.between(1, 3), net.between(1, 3), depth}, -1, 1);
    net.op(OpKind::kConv2D, {x, w, net.is_float() ? net.input({outputs}) : ir::kNoTensor},
           {{"padding", static_cast<int64_t>(any_padding(net))},
            {"stride_h", net.between(1, 2)},
            {"stride_w", net.between(1, 2)},
            {"dilation_w_factor", net.between(1, 2)}});
  });
  cases.add("groups", 6, [](Net& net) {
    const int groups = net.between(2, 4);
    const Id x = any_image(net, groups * net.one_of({1, 3, 8, 16}), 3, 7);
    net.conv(x, {.channels = groups * net.one_of({1, 2, 8, 17}),
                 .size = net.one_of({1, 3}),
                 .stride = net.between(1, 2),
                 .groups = groups});
  });
  cases.add("narrow groups", 6, [](Net& net) {
    if (net.is_float() && net.between(0, 1) == 1) net.store_weights_as({DataType::kInt8});
    const int groups = net.one_of({2, 6, 8, 9});
    const Id x = any_image(net, groups * net.one_of({2, 3, 4, 8}), 3, 7);
    net.conv(x, {.channels = groups * net.one_of({1, 2, 3, 4, 4}),
                 .size = net.one_of({1, 3, 3}),
                 .stride = net.one_of({1, 1, 2}),
                 .groups = groups});
  });
  cases.add("one channel in each group", 5, [](Net& net) {
    const int groups = net.one_of({2, 8, 17, 64, 70});
    net.conv(any_image(net, groups, 3, 12), {.channels = groups * net.one_of({1, 1, 2}),
                                             .size = net.one_of({1, 3, 7}),
                                             .stride = net.one_of({1, 1, 2}),
                                             .groups = groups});
  });
  if (cases.is_float()) {
    cases.add("tanh", [](Net& net) {
      net.conv(any_image(net, 8), {.channels = 9, .activation = Activation::kTanh});
    });
    cases.add("sparse", 10, [](Net& net) {
      net.store_weights_as(
          {.type = DataType::kFloat32, .density = net.one_of({0.02F, 0.2F, 0.4F})});
      const Id x = any_image(net, net.one_of({any_channels(net), 96, 97, 200}), 5, 13);
      net.conv(x, {.channels = net.one_of({any_channels(net), any_channels(net), 130}),
                   .activation = net.any_clamp(),
                   .bias = net.between(0, 3) > 0});
    });
    cases.add("hybrid", 12, [](Net& net) {
      net.store_weights_as({DataType::kInt8, net.between(0, 1) == 1});
      auto [layer, least] = any_window(net);
      layer.groups = net.one_of({1, 1, 1, 2, 9});
      layer.channels = layer.groups * any_channels(net);
      net.conv(any_image(net, layer.groups * net.one_of({1, 3, 12, 32}), least, least + 7), layer);
    });
    return;
  }
  cases.add("extreme values", 6, [](Net& net) {
    net.use_extreme_values();
    const Id x = any_image(net, net.one_of({3, 16, 33, 64}), 3, 7);
    net.conv(x, {.channels = any_channels(net), .size = net.one_of({1, 3})});
  });
  if (cases.type() == DataType::kUInt8) return;
  cases.add("seven-bit weights", 10, [](Net& net) {
    net.store_weights_as({.limit = 64});
    if (net.between(0, 1)) net.use_extreme_values();
    auto [layer, least] = any_window(net);
    layer.groups = net.one_of({1, 1, 1, 2});
    layer.channels = layer.groups * any_channels(net);
    net.conv(any_image(net, layer.groups * any_channels(net), least, least + 5), layer);
  });
  cases.add("one scale", 2, [](Net& net) {
    net.store_weights_as({DataType::kInt8, false});
    net.conv(any_image(net, 12), {.channels = 20, .size = net.one_of({1, 3})});
  });
}

void depthwise_cases(Cases& cases) {
  cases.add("3x3 and 5x5", 30, [](Net& net) {
    const Id x = any_image(net, any_channels(net), 5, 14);
    net.depthwise(x, {.size = net.one_of({3, 3, 5}),
                      .stride = net.between(1, 2),
                      .padding = any_padding(net),
                      .activation = net.any_clamp()});
  });
  cases.add("7x7", 6, [](Net& net) {
    const Id x = any_image(net, any_channels(net), 7, 20);
    net.depthwise(x, {.size = 7, .padding = any_padding(net)});
  });
  cases.add("tiny image", 6, [](Net& net) {
    const Id x = any_image(net, net.one_of({8, 96, 130}), 1, 4);
    net.depthwise(x, {.size = net.one_of({3, 5}), .stride = net.between(1, 2)});
  });
  cases.add("large image", 3, [](Net& net) {
    const Id x = net.input({1, net.between(20, 33), net.between(33, 50), net.one_of({8, 16, 24})});
    net.depthwise(x, {.size = 3, .stride = net.between(1, 2), .activation = Activation::kRelu6});
  });
  cases.add("any window", 20, [](Net& net) {
    const auto [layer, least] = any_window(net);
    net.depthwise(any_image(net, any_channels(net), least, least + 7), layer);
  });
  cases.add("multiplier", 8, [](Net& net) {
    auto [layer, least] = any_window(net);
    layer.channels = net.one_of({2, 3, 8});
    net.depthwise(any_image(net, net.one_of({1, 3, 8, 17}), least, least + 7), layer);
  });
  if (cases.is_float()) return;
  cases.add("extreme values", 5, [](Net& net) {
    net.use_extreme_values();
    const Id x = any_image(net, any_channels(net), 3);
    net.depthwise(x, {.size = net.one_of({3, 5}), .stride = net.between(1, 2)});
  });
}

void transpose_conv_cases(Cases& cases) {
  cases.add("upsampling", 8, [](Net& net) {
    const Id x = any_image(net, any_channels(net), 1, 6);
    net.transpose_conv(x, {.channels = any_channels(net),
                           .size = net.between(2, 4),
                           .stride = 2,
                           .padding = any_padding(net),
                           .activation = net.any_clamp()});
  });
  cases.add("any window", 12, [](Net& net) {
    Layer layer = any_window(net).first;
    layer.channels = net.one_of({1, 3, 8, 17});
    net.transpose_conv(any_image(net, net.one_of({1, 3, 8, 16}), 1, 6), layer);
  });
  cases.add("wide, with unequal phases", 2, [](Net& net) {
    net.transpose_conv(any_image(net, 32, 2, 4),
                       {.channels = 50, .size = net.between(3, 4), .stride = 2});
  });
  cases.add("long stride", [](Net& net) {
    net.transpose_conv(any_image(net, 3, 1, 2),
                       {.channels = 2, .size = {3, 20}, .stride = {2, 17}});
  });
  cases.add("three dimensions", 6, [](Net& net) { any_volume_convolution(net, true); });
  if (!cases.is_float()) return;
  cases.add("hybrid", 8, [](Net& net) {
    net.store_weights_as({DataType::kInt8, net.between(0, 1) == 1});
    Layer layer = any_window(net).first;
    layer.channels = net.one_of({1, 3, 17, 48});
    net.transpose_conv(any_image(net, net.one_of({1, 3, 8, 32}), 1, 6), layer);
  });
}

}  // namespace triga::testing
