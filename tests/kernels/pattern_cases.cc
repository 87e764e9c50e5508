#include <algorithm>
#include <cfloat>

#include "kernels/families.h"

// The patterns that backends fuse. Some expose an inner tensor, which no offer may then hide.
namespace triga::testing {
namespace {

using enum OpKind;

int block_channels(Net& net) { return net.one_of({3, 8, 8, 12, 16, 16, 17, 24, 32, 40}); }

Id maybe_exposed(Net& net, Id x) {
  if (net.between(0, 15) == 0) net.expose(x);
  return x;
}

Id commuted(Net& net, OpKind kind, Id a, Id b, Activation activation = Activation::kNone) {
  if (net.between(0, 1)) std::swap(a, b);
  return net.binary(kind, a, b, activation);
}

constexpr int kActivations = 9;

/// Each activation that is an operator, or several, of its own.
Id activate(Net& net, Id x, int which) {
  const auto scalar = [&](double value) { return net.constant({}, value, value); };
  switch (which) {
    case 0: return net.op(kRelu, {x});
    case 1: return net.op(kRelu6, {x});
    case 2: return net.op(kPrelu, {x, net.constant({1, 1, net.shape(x).back()}, -0.5, 1.5)});
    case 3: return net.op(kHardSwish, {x});
    case 4: return commuted(net, kMul, x, maybe_exposed(net, net.op(kLogistic, {x})));
    case 5: return net.op(kLeakyRelu, {x}, {{"alpha", 0.1}});
    case 6: return net.op(net.one_of({kLogistic, kTanh}), {x});
    case 7: {
      const Id gate = net.binary(kAdd, x, scalar(3), Activation::kRelu6);
      return commuted(net, kMul, x, net.binary(kMul, gate, scalar(1.0 / 6)));
    }
    default: return x;
  }
}

Id any_activation(Net& net, Id x) { return activate(net, x, net.between(0, kActivations - 1)); }

Id pad_pixels(Net& net, Id x) {
  const int before = net.between(0, 2), after = net.between(before == 0, 2);
  return maybe_exposed(net, net.pad(x, {0, 0, before, after, net.between(0, 2), after, 0, 0}));
}

/// MobileNet's and EfficientNet's block. `activation` is for `activate`, or else negative for a
/// fused RELU6.
Id inverted_residual(Net& net, Id x, int stride, int activation) {
  const int channels = net.shape(x)[3];
  const Activation fused = activation < 0 ? Activation::kRelu6 : Activation::kNone;
  Id y = net.conv(x, {.channels = channels * net.between(2, 4), .activation = fused});
  y = maybe_exposed(net, activate(net, y, activation));
  Layer layer{.size = net.one_of({3, 3, 5}), .stride = stride, .activation = fused};
  if (stride == 2 && net.between(0, 1)) {
    const int half = layer.size.x / 2;
    y = net.pad(y, {0, 0, half - 1, half, half - 1, half, 0, 0});
    layer.padding = Padding::kValid;
  }
  y = maybe_exposed(net, activate(net, net.depthwise(y, layer), activation));
  const bool adds = stride == 1 && net.between(0, 3) > 0;
  y = net.conv(y, {.channels = adds ? channels : block_channels(net)});
  return adds ? commuted(net, kAdd, x, y) : y;
}

/// MediaPipe's block, whose shortcut is pooled and padded to the new size and channels.
Id blaze_block(Net& net, Id x, int stride) {
  const int more = net.one_of({0, 4, 8, 16});
  Id y = net.depthwise(x, {.size = net.one_of({3, 3, 5}), .stride = stride});
  y = net.conv(maybe_exposed(net, y), {.channels = net.shape(x)[3] + more});
  if (stride == 2) x = net.pool(kMaxPool2D, x, {.size = 2, .stride = 2});
  if (more > 0) x = maybe_exposed(net, net.pad(x, {0, 0, 0, 0, 0, 0, 0, more}));
  return activate(net, commuted(net, kAdd, x, y), net.one_of({0, 2}));
}

Id residual(Net& net, Id x) {
  const int channels = net.shape(x)[3];
  const Id y = net.conv(x, {.channels = channels, .size = net.one_of({1, 3})});
  return commuted(net, kAdd, x, maybe_exposed(net, y), net.any_clamp());
}

Id squeeze_excite(Net& net, Id x) {
  const int channels = net.shape(x)[3];
  Id gate = net.reduce(kMean, x, {1, 2});
  gate = activate(net, net.conv(gate, {.channels = (channels + 3) / 4}), net.one_of({0, 4}));
  gate = net.op(kLogistic, {net.conv(gate, {.channels = channels})});
  return commuted(net, kMul, x, gate);
}

Id branches(Net& net, Id x) {
  std::vector<Id> parts;
  for (int count = net.between(2, 3); count > 0; --count) {
    const Id source = count == 3 ? net.pool(kAveragePool2D, x, {.size = 3}) : x;
    parts.push_back(net.conv(source, {.channels = net.one_of({3, 8, 16, 20}),
                                      .size = net.one_of({1, 1, 3}),
                                      .activation = Activation::kRelu}));
  }
  return net.move(kConcatenation, parts, {{"axis", 3}});
}

/// Slices and resizes that go into a concatenation, and that into a convolution, as in YOLO.
void add_joins(Cases& cases) {
  cases.add("split and join", 8, [](Net& net) {
    const int half = net.one_of({3, 8, 17, 70}), rows = net.one_of({4, 6, 40});
    const Id x = net.input({net.between(1, 2), rows, 6, 2 * half});
    const auto slice = [&](int first) {
      return net.move(kSlice,
                      {x, net.integers({0, 0, 0, first}), net.integers({-1, -1, -1, half})});
    };
    const Id coarse = net.input_like(x, {net.shape(x)[0], rows / 2, 3, 5});
    std::vector<Id> parts = {slice(0),
                             net.move(kResizeNearestNeighbor, {coarse, net.integers({rows, 6})})};
    if (net.between(0, 1)) parts.push_back(net.pool(kMaxPool2D, slice(half), {.size = 3}));
    net.conv(net.move(kConcatenation, parts, {{"axis", 3}}),
             {.channels = 9, .size = net.one_of({1, 3})});
  });
  cases.add("maximum over its own padding", 4, [](Net& net) {
    const Id x = net.input({1, 12, 11, net.one_of({5, 64})}, -8, -1);
    const int size = net.one_of({3, 9}), half = size / 2;
    const double lowest = net.is_float() ? -FLT_MAX : -1e9;
    const Id padded = net.move(kPadv2, {x, net.integers({4, 2}, {0, 0, half, half, half, 0, 0, 0}),
                                        net.constant_like(x, net.one_of({lowest, lowest, -2.0}))});
    net.pool(kMaxPool2D, padded,
             {.size = size, .stride = net.between(1, 2), .padding = Padding::kValid});
  });
  cases.add("large pool", 4, [](Net& net) {
    const Id x = net.pad(net.input({1, 12, 11, net.one_of({5, 64})}),
                         {0, 0, 1, 0, 0, net.between(0, 2), 0, 0});
    net.pool(net.one_of({kMaxPool2D, kAveragePool2D}), x, {.size = 7, .padding = any_padding(net)});
  });
  cases.add("depthwise on half a vector", 8, [](Net& net) {
    const int channels = net.one_of({2, 4, 8, 12, 24});
    Id x = net.input({1, 5, net.between(20, 37), channels});
    if (net.between(0, 1)) x = net.conv(x, {.channels = channels});
    const Id y = net.depthwise(x, {.size = net.one_of({3, 5})});
    activate(net, net.between(0, 1) ? net.binary(kAdd, y, x) : y, net.one_of({0, 2, 4}));
  });
}

void add_epilogues(Cases& cases) {
  for (int which = 0; which < kActivations; ++which) {
    cases.add("convolution, activation", [&](Net& net) {
      const Id x = any_image(net, block_channels(net), 2, 8);
      activate(net, net.conv(x, {.channels = any_channels(net), .size = net.one_of({1, 3})}),
               which);
    });
    cases.add("depthwise, activation", [&](Net& net) {
      const Id x = any_image(net, any_channels(net), 2, 8);
      activate(net, net.depthwise(x, {.size = 3, .activation = net.any_clamp()}), which);
    });
    cases.add("residual, activation", [&](Net& net) {
      activate(net, residual(net, any_image(net, block_channels(net), 2, 8)), which);
    });
  }
  cases.add("residual from elsewhere", 8, [](Net& net) {
    const Id x = any_image(net, block_channels(net), 2, 8);
    const Layer layer{.channels = any_channels(net), .activation = net.any_clamp()};
    const Id y = net.between(0, 3) ? net.conv(x, layer) : net.depthwise(x, {.size = 3});
    commuted(net, net.one_of({kAdd, kAdd, kAdd, kSub, kMul}), y, net.input(net.shape(y)),
             net.any_clamp());
  });
  cases.add("residual that broadcasts", 4, [](Net& net) {
    const Id y = net.conv(net.input({1, net.one_of({1, 4}), 1, 8}), {.channels = 16});
    commuted(net, kAdd, y, net.input(net.one_of<ir::Shape>({{16}, {1, 4, 5, 16}, {1, 4, 1, 1}})));
  });
  cases.add("two clamps", [](Net& net) {
    const Id y = net.conv(any_image(net, 16), {.channels = 16, .activation = Activation::kRelu6});
    net.op(kReluN1To1, {y});
  });
  cases.add("result added to itself", [](Net& net) {
    const Id y = net.conv(any_image(net, 8), {.channels = 16});
    net.binary(kAdd, y, y);
  });
  cases.add("scale and shift", 3, [](Net& net) {
    const int channels = any_channels(net);
    const Id y = net.conv(any_image(net, 8), {.channels = channels, .activation = net.any_clamp()});
    const Id scaled = commuted(net, kMul, y, net.constant({channels}));
    any_activation(net, commuted(net, kAdd, scaled, net.constant({channels})));
  });
  cases.add("large residual", [](Net& net) {
    activate(net, residual(net, net.input({1, 22, 23, 16})), 0);
  });
}

Id layer_norm(Net& net, Id x) {
  const int width = net.shape(x).back();
  const Id mean = net.reduce(kMean, x, {-1});
  const Id variance = net.reduce(kMean, net.op(kSquaredDifference, {x, mean}), {-1});
  const Id inverse = net.op(kRsqrt, {net.binary(kAdd, variance, net.constant({}, 1e-3, 1e-3))});
  const Id gain = net.constant({width}, 0.5, 1.5), shift = net.constant({width});
  if (net.between(0, 1)) {
    const Id normal = net.binary(kMul, net.binary(kSub, x, mean), inverse);
    return net.binary(kAdd, net.binary(kMul, normal, gain), shift);
  }
  // As Keras writes it.
  const Id factor = net.binary(kMul, inverse, gain);
  const Id scaled = net.binary(kMul, x, factor);
  return net.binary(kAdd, scaled, net.binary(kSub, shift, net.binary(kMul, mean, factor)));
}

Id attention(Net& net, Id x, int heads, int width) {
  const int batch = net.shape(x)[0], tokens = net.shape(x)[1];
  const auto heads_of = [&](const std::vector<int32_t>& order) {
    const Id all = net.fully_connected(x, {.channels = heads * width}, {{"keep_num_dims", 1}});
    return net.move(kTranspose,
                    {net.reshape(all, {batch, tokens, heads, width}), net.integers(order)});
  };
  const bool adjoint = net.between(0, 1) == 1;
  const Id query = heads_of({0, 2, 1, 3});
  const Id key = adjoint ? heads_of({0, 2, 1, 3}) : heads_of({0, 2, 3, 1});
  const Id value = heads_of({0, 2, 1, 3});
  Id scores = net.op(kBatchMatmul, {query, key}, {{"adj_y", adjoint}});
  if (net.between(0, 3)) scores = net.binary(kMul, scores, net.constant({}, 0.05, 0.2));
  if (net.between(0, 1)) scores = net.binary(kAdd, scores, net.input({batch, 1, 1, tokens}, -9, 0));
  const Id weights = maybe_exposed(net, net.op(kSoftmax, {scores}, {{"beta", 1.0}}));
  const Id mixed = net.op(kBatchMatmul, {weights, value});
  return net.reshape(net.move(kTranspose, {mixed, net.integers({0, 2, 1, 3})}),
                     {batch, tokens, heads * width});
}

Id any_link(Net& net, Id x) {
  const int stride = std::min(net.shape(x)[1], net.shape(x)[2]) >= 6 ? net.one_of({1, 1, 2}) : 1;
  if (net.shape(x)[3] > 32) return net.conv(x, {.channels = net.one_of({8, 12, 16})});
  switch (net.between(0, 8)) {
    case 0: return net.conv(x, {.channels = block_channels(net), .activation = net.any_clamp()});
    case 1: return net.conv(x, {.channels = block_channels(net), .size = 3, .stride = stride});
    case 2: return net.depthwise(x, {.size = 3, .stride = stride, .activation = net.any_clamp()});
    case 3: return net.depthwise(pad_pixels(net, x), {.size = 3, .stride = stride});
    case 4:
      return net.pool(net.one_of({kMaxPool2D, kAveragePool2D}), x, {.size = 2, .stride = stride});
    case 5: return residual(net, x);
    case 6: return blaze_block(net, x, stride);
    default: return any_activation(net, x);
  }
}

}  // namespace

void block_cases(Cases& cases) {
  add_epilogues(cases);
  add_joins(cases);
  cases.add("padded window", 12, [](Net& net) {
    const Id x = pad_pixels(net, any_image(net, net.one_of({3, 8, 17}), 3, 9));
    Layer layer{.size = 3, .stride = net.between(1, 2), .padding = any_padding(net)};
    switch (net.between(0, 4)) {
      case 0: return net.pool(net.one_of({kMaxPool2D, kAveragePool2D}), x, layer);
      case 1:
      case 2: return net.depthwise(x, layer);
      default:
        layer.channels = block_channels(net);
        layer.size = net.one_of({1, 3, 3});
        return net.conv(x, layer);
    }
  });
  cases.add("sparse block", cases.is_float() ? 4 : 0, [](Net& net) {
    net.store_weights_as({.type = DataType::kFloat32, .density = 0.3F});
    const Id x = net.input({1, net.between(10, 40), net.between(10, 15), net.one_of({8, 17})});
    inverted_residual(net, x, net.between(1, 2), net.one_of({-1, 2, 3}));
  });
  cases.add("functions of one tensor", 6, [](Net& net) {
    const Id x = any_image(net, net.one_of({3, 17, 70}), 2, 9);
    const Id inner = any_activation(net, net.between(0, 1) ? x : net.conv(x, {.channels = 70}));
    const Id y = net.binary(kSub, any_activation(net, inner), net.op(kTanh, {inner}));
    return net.between(0, 1) ? y : net.depthwise(y, {.size = 3});
  });
  cases.add("padded channels", [](Net& net) {
    net.conv(net.pad(any_image(net, 5), {0, 0, 1, 1, 1, 1, 1, 2}), {.channels = 8, .size = 3});
  });
  cases.add("inverted residual", 10, [](Net& net) {
    const Id x = any_image(net, net.one_of({3, 8, 12, 16, 17}), 4, 10);
    const int stride = net.between(1, 2);
    inverted_residual(net, x, stride, net.one_of({-1, -1, 2, 3, 4}));
  });
  for (const int stride : {1, 2}) {
    cases.add("inverted residual, large", [&](Net& net) {
      inverted_residual(net, net.input({1, 30, 27, 8}), stride, -1);
    });
    // Too large for a fused kernel to hold in the cache at once.
    cases.add("inverted residual, tall", [&](Net& net) {
      inverted_residual(net, net.input({1, 131, 18, 8}), stride, net.one_of({-1, 4}));
    });
    cases.add("blaze block, tall", [&](Net& net) {
      blaze_block(net, net.input({1, 150, 21, 16}), stride);
    });
    cases.add("blaze block", 4,
              [&](Net& net) { blaze_block(net, any_image(net, block_channels(net), 2), stride); });
    cases.add("blaze block, large", [&](Net& net) {
      blaze_block(net, net.input({1, 32, 30, 16}), stride);
    });
  }
  cases.add("squeeze and excite", 3, [](Net& net) {
    const Id x = net.depthwise(any_image(net, any_channels(net), 2, 8), {.size = 3});
    net.conv(squeeze_excite(net, x), {.channels = block_channels(net)});
  });
  cases.add("resize and add", 2, [](Net& net) {
    const int channels = block_channels(net);
    const Id grown =
        net.move(kResizeBilinear, {net.input({1, 4, 5, channels}), net.integers({8, 10})},
                 {{"half_pixel_centers", 1}});
    commuted(net, kAdd, grown, net.input({1, 8, 10, channels}));
  });
  if (cases.type() == DataType::kInt8) return;  // Its parts would need equal scales.
  cases.add("branches", 3,
            [](Net& net) { branches(net, any_image(net, block_channels(net), 2, 8)); });
}

void transformer_cases(Cases& cases) {
  const auto any_tokens = [](Net& net) {
    return net.input(
        {net.between(1, 2), net.one_of({1, 5, 16, 19, 33}), net.one_of({8, 24, 33, 64})});
  };
  cases.add("feed forward", 5, [&](Net& net) {
    const Id x = any_tokens(net);
    Id y = net.fully_connected(x, {.channels = any_channels(net)}, {{"keep_num_dims", 1}});
    y = net.type() == DataType::kUInt8 ? any_activation(net, y)
                                       : net.op(kGelu, {y}, {{"approximate", net.between(0, 1)}});
    commuted(net, kAdd, x,
             net.fully_connected(y, {.channels = net.shape(x)[2]}, {{"keep_num_dims", 1}}));
  });
  cases.add("product, reshape, bias", 2, [&](Net& net) {
    const Id x = any_tokens(net);
    const Id y = net.fully_connected(x, {.channels = 24, .bias = false});
    net.binary(kAdd, net.reshape(y, {net.shape(x)[0], -1, 24}), net.constant({24}));
  });
  if (cases.type() == DataType::kUInt8) return;
  cases.add("attention", cases.is_float() ? 8 : 2, [&](Net& net) {
    const Id x = any_tokens(net);
    const int heads = net.between(1, 3);
    attention(net, x, heads, net.one_of({4, 16, 20, 32}));
  });
  if (!cases.is_float()) return;
  fused_cases(cases);
  cases.add("layer norm", 8, [&](Net& net) {
    const Id x = any_tokens(net);
    layer_norm(net, net.between(0, 1) ? x : net.binary(kAdd, x, net.input(net.shape(x))));
  });
  cases.add("layer norm, far from zero", [](Net& net) {
    layer_norm(net, net.input({1, 3, 256}, 99, 101));
  });
}

void chain_cases(Cases& cases) {
  cases.add("chain", 14, [](Net& net) {
    Id x = any_image(net, block_channels(net), 3, 10);
    for (int links = net.between(3, 6); links > 0; --links)
      x = maybe_exposed(net, any_link(net, x));
  });
}

}  // namespace triga::testing
