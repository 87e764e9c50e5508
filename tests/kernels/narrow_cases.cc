// Float layers that allow a narrower arithmetic.
#include <algorithm>
#include <string>

#include "kernels/families.h"

namespace triga::testing {
namespace {

/// About the least that is narrowed, and more: odd, and in whole and partial vectors.
int some_channels(Net& net) { return net.one_of({24, 25, 32, 40, 47, 48, 72}); }

/// One that a product applies in its own arithmetic, or none.
Id any_epilogue(Net& net, Id x) {
  using enum OpKind;
  switch (net.between(0, 5)) {
    case 0: return net.op(kRelu6, {x});
    case 1: return net.op(kPrelu, {x, net.constant({net.shape(x).back()})});
    case 2: return net.op(kHardSwish, {x});
    case 3: return net.binary(kMul, x, net.op(kLogistic, {x}));
    case 4: return net.op(kGelu, {x});
    default: return x;
  }
}

void add_cases(Cases& cases, Precision precision) {
  const auto add = [&](const std::string& label, int count,
                       const std::function<void(Net&)>& build) {
    cases.add(std::string(ir::name_of(precision)) + ", " + label, count, [&](Net& net) {
      net.allow(precision);
      build(net);
    });
  };
  add("pointwise", 5, [](Net& net) {
    net.conv(any_image(net, some_channels(net), 1, 6), {.channels = some_channels(net),
                                                        .stride = net.one_of({1, 1, 2}),
                                                        .activation = net.any_clamp()});
  });
  add("window", 5, [](Net& net) {
    net.conv(any_image(net, net.one_of({3, 5, 8, 17}), 5, 7), {.channels = some_channels(net),
                                                               .size = 3,
                                                               .stride = net.between(1, 2),
                                                               .dilation = net.one_of({1, 1, 2}),
                                                               .padding = any_padding(net),
                                                               .bias = net.between(0, 2) > 0});
  });
  add("3x3", 2, [](Net& net) {
    net.conv(net.input({1, 5, 9, net.one_of({9, 32})}),
             {.channels = net.one_of({24, 56}), .size = 3});
  });
  add("fully connected", 3, [](Net& net) {
    net.fully_connected(net.input({net.one_of({1, 2, 13}), net.one_of({33, 96, 260})}),
                        {.channels = some_channels(net)});
  });
  add("constant matrix", 1, [](Net& net) {
    net.op(OpKind::kBatchMatmul, {net.input({2, 5, 37}), net.constant({37, 40})});
  });
  add("inverted residual", 1, [](Net& net) {
    const Id x = net.input({1, 6, 5, 32});
    const Id wide = net.conv(x, {.channels = 64, .activation = Activation::kRelu6});
    net.binary(OpKind::kAdd, net.conv(net.depthwise(wide, {.size = 3}), {.channels = 32}), x);
  });
  // Values pass between these layers as halves.
  const int chains = precision == Precision::kFloat16    ? 10
                     : precision == Precision::kBFloat16 ? 3
                                                         : 1;
  add("separable", chains, [](Net& net) {
    const Id x = any_image(net, net.one_of({3, 16, 32}), 5, 11);
    const Id wide =
        net.conv(x, {.channels = net.one_of({8, 18, 24, 40}), .size = net.one_of({1, 1, 3})});
    const int stride = net.one_of({1, 1, 2});
    const Id filtered = net.depthwise(any_epilogue(net, wide),
                                      {.size = net.one_of({3, 3, 5, 7}),
                                       .stride = stride,
                                       .dilation = stride == 1 ? net.one_of({1, 1, 2}) : 1});
    net.conv(any_epilogue(net, filtered),
             {.channels = net.one_of({8, 16, 24, 25}), .size = net.one_of({1, 1, 3})});
  });
  add("shortcut", chains / 2, [](Net& net) {
    const int channels = net.one_of({8, 16, 24}), more = net.one_of({0, 0, 8, 16});
    const Id first =
        net.conv(net.input({1, net.between(3, 6), net.between(3, 9), 16}), {.channels = channels});
    const Id x = net.op(OpKind::kRelu, {first});
    const Id y = net.conv(net.depthwise(x, {.size = 3}), {.channels = channels + more});
    const Id shortcut =
        more == 0 ? x
                  : net.op(OpKind::kPad, {x, net.integers({4, 2}, {0, 0, 0, 0, 0, 0, 0, more})});
    any_epilogue(net, net.binary(OpKind::kAdd, y, shortcut));
  });
  add("beside a sparse layer", 1, [](Net& net) {
    const Id x = net.conv(net.input({1, 5, 6, 32}), {.channels = 32});
    const Id filtered = net.depthwise(x, {.size = 3});
    net.store_weights_as({.type = DataType::kFloat32, .density = 0.2F});
    net.binary(OpKind::kAdd, net.conv(filtered, {.channels = 32}), x);
  });
  add("scaled input", std::min(chains, 3), [](Net& net) {
    const int channels = net.one_of({10, 16, 64});
    const Id x = net.input({1, 3, 5, channels});
    const Id factor = net.input({net.one_of({1, channels})});
    net.conv(net.binary(OpKind::kMul, x, factor), {.channels = 32});
  });
  // Float16 holds neither the large weights nor the small ones, and some sums of the middling ones.
  for (const double size : {1e6, 2e4, 1e-7}) {
    add(size == 2e4 ? "sums beyond float16" : "weights far from one", 1, [&](Net& net) {
      const Id x =
          net.conv(net.input({1, 4, 9, 8}), {.channels = 8, .activation = Activation::kRelu6});
      const Id weights = net.constant({1, 3, 3, 8});
      const Id matrix = net.constant({24, 24});
      for (const Id id : {weights, matrix})
        net.edit(id, [&](int64_t /*index*/, double stored) { return stored * size; });
      net.op(OpKind::kFullyConnected, {net.input({3, 24}), matrix});
      net.op(OpKind::kDepthwiseConv2D, {x, weights},
             {{"stride_h", int64_t{1}}, {"stride_w", int64_t{1}}});
    });
  }
  add("clamped sums beyond float16", 1, [](Net& net) {
    const Id x = net.input({1, 6, 4, 32});
    net.edit(x, [](int64_t index, double stored) {
      return index == 700 || index == 701 ? 1e6 : stored;
    });
    net.conv(net.conv(x, {.channels = 24, .activation = Activation::kRelu6}), {.channels = 24});
  });
  // Squares that leave the range of floats, and rows with no length at all. Float16 has no digits
  // for small inputs.
  for (const double size : {1e25, precision == Precision::kFloat16 ? 1e-3 : 1e-25, 0.0}) {
    add("far from one", 1, [&](Net& net) {
      const Id x = net.input({5, 40});
      net.edit(x, [&](int64_t /*index*/, double stored) { return stored * size; });
      net.fully_connected(x, {.channels = 24, .bias = false});
    });
  }
  // Where a row and a column point the same way, their sum is the largest that there can be.
  add("parallel operands", 1, [&](Net& net) {
    const int depth = precision == Precision::kFloat16 ? 256 : 4096;
    const Id x = net.input({2, depth});
    const Id weights = net.constant({24, depth});
    net.edit(x, [&](int64_t index, double /*stored*/) { return index < depth ? 1000 : -1000; });
    net.edit(weights, [](int64_t /*index*/, double /*stored*/) { return 1; });
    net.op(OpKind::kFullyConnected, {x, weights});
  });
}

}  // namespace

void narrow_cases(Cases& cases) {
  for (const Precision precision :
       {Precision::kBFloat16, Precision::kFloat16, Precision::kInt16, Precision::kInt8}) {
    add_cases(cases, precision);
    if (precision != Precision::kInt8) narrow_attention_cases(cases, precision);
  }
}

}  // namespace triga::testing
