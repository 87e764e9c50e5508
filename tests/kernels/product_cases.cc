#include <optional>

#include "kernels/families.h"

namespace triga::testing {
namespace {

int any_rows(Net& net) { return net.one_of({1, 1, 1, 2, 3, 5, 6, 7, 8, 13, 14, 17, 29}); }

void add_fully_connected(Cases& cases) {
  cases.add("fully connected", 24, [](Net& net) {
    const Id x = net.input({any_rows(net), net.one_of({any_channels(net), 100, 128, 257})});
    net.fully_connected(x, {.channels = any_channels(net),
                            .activation = net.any_clamp(),
                            .bias = net.between(0, 3) > 0});
  });
  cases.add("classifier", 2, [](Net& net) {
    const Id x = net.input({net.between(1, 2), net.one_of({320, 515})});
    net.fully_connected(x, {.channels = net.one_of({256, 301})});
  });
  cases.add("many rows", [](Net& net) {
    net.fully_connected(net.input({131, 72}), {.channels = 100});
  });
  cases.add("kept dimensions", 3, [](Net& net) {
    const Id x = net.input({2, net.between(1, 3), net.between(1, 5), any_channels(net)});
    net.fully_connected(x, {.channels = any_channels(net)}, {{"keep_num_dims", net.between(0, 1)}});
  });
  cases.add("weights from an input", 3, [](Net& net) {
    const int depth = any_channels(net), columns = net.one_of({3, 11, 200});
    net.op(OpKind::kFullyConnected,
           {net.input({net.one_of({1, 5, 101}), depth}), net.input({columns, depth}, -1, 1),
            net.is_float() ? net.input({columns}) : ir::kNoTensor});
  });
}

/// Values that crowd round 0 and have a long tail, as activations do. The 8-bit product of AVX2 has
/// a path for these, and another for values that spread over their whole range.
Id long_tailed_input(Net& net, const ir::Shape& shape) {
  Id x = net.input(shape, -1, 1);
  for (int factors = net.between(3, 5); factors > 1; --factors) {
    x = net.binary(
        OpKind::kMul, x, net.input(shape, -1, 1),
        factors == 2 ? net.one_of({Activation::kNone, Activation::kRelu}) : Activation::kNone);
  }
  net.expose(x);
  return x;
}

void add_long_tails(Cases& cases) {
  const auto prepare = [](Net& net, const ir::Shape& shape) {
    const Id x = long_tailed_input(net, shape);
    if (net.is_float()) net.store_weights_as({DataType::kInt8});
    if (net.between(0, 1) == 1) net.use_extreme_values();
    return x;
  };
  cases.add("long tails", 8, [&](Net& net) {
    const Id x = prepare(net, {any_rows(net), net.one_of({36, 64, 76, 128, 500})});
    net.fully_connected(x, {.channels = net.one_of({64, 117, 130})});
  });
  cases.add("long tails under a window", 4, [&](Net& net) {
    const Id x = prepare(net, {1, net.between(3, 7), net.between(3, 9), net.one_of({32, 44})});
    net.conv(x, {.channels = net.one_of({48, 57}),
                 .size = net.between(2, 3),
                 .stride = net.between(1, 2),
                 .dilation = net.between(1, 2)});
  });
}

void add_narrow_weights(Cases& cases) {
  const auto add = [&](const std::string& label, int count, WeightFormat format) {
    cases.add(label, count, [&](Net& net) {
      net.store_weights_as(format);
      const int depth = format.block_size > 0 ? format.block_size * net.between(1, 5)
                                              : net.one_of({7, 32, 33, 100, 256});
      const Id x = net.input({any_rows(net), depth});
      net.fully_connected(x, {.channels = any_channels(net), .activation = net.any_clamp()},
                          {{"asymmetric_quantize_inputs", net.between(0, 1)}});
    });
  };
  add("int8 weights, one scale", 4, {DataType::kInt8, false});
  add("int4 weights", 4, {DataType::kInt4});
  add("seven-bit weights", 4, {.limit = 64});
  if (!cases.is_float()) return;
  add("int8 weights", 6, {DataType::kInt8});
  add("int4 weights in blocks", 8, {DataType::kInt4, false, 32});
  add("int4 weights in long blocks", 2, {DataType::kInt4, false, 96});
  add("int4 weights in short blocks", 2, {DataType::kInt4, false, 16});
  add("int2 weights", 2, {DataType::kInt2});
  add("int2 weights in blocks", 2, {DataType::kInt2, false, 32});
  add("int8 weights in blocks", 1, {DataType::kInt8, false, 32});
}

/// Two matrices with the given batch dimensions in front, either of them maybe transposed.
void batched_product(Net& net, ir::Shape left, ir::Shape right, bool constant_right,
                     std::optional<WeightFormat> format = {}) {
  const int rows = any_rows(net), depth = any_channels(net), columns = any_channels(net);
  const bool adj_x = net.between(0, 3) == 0, adj_y = net.between(0, 1) == 0;
  for (const int dim : {adj_x ? depth : rows, adj_x ? rows : depth}) left.push_back(dim);
  for (const int dim : {adj_y ? columns : depth, adj_y ? depth : columns}) right.push_back(dim);
  net.store_weights_as(
      format.value_or(WeightFormat{net.is_float() ? net.type() : DataType::kInt8, false}));
  const Id a = !constant_right && net.between(0, 3) == 0 ? net.constant(left) : net.input(left);
  const Id b = constant_right ? net.weights(right, right.rank() - (adj_y ? 2 : 1), depth)
                              : net.input(right, -1, 1);
  net.op(OpKind::kBatchMatmul, {a, b}, {{"adj_x", adj_x}, {"adj_y", adj_y}});
}

}  // namespace

void product_cases(Cases& cases) {
  add_fully_connected(cases);
  if (!cases.is_float()) {
    cases.add("extreme values", 4, [](Net& net) {
      net.use_extreme_values();
      const Id x = net.input({any_rows(net), net.one_of({16, 65, 600})});
      net.fully_connected(x, {.channels = any_channels(net)});
    });
  }
  if (cases.type() != DataType::kInt16) add_long_tails(cases);
  if (cases.type() == DataType::kUInt8) return;
  add_narrow_weights(cases);
  const std::pair<ir::Shape, ir::Shape> batches[] = {{{}, {}},     {{3}, {3}}, {{2, 2}, {2, 2}},
                                                     {{4}, {}},    {{}, {2}},  {{2, 1}, {1, 3}},
                                                     {{1}, {2, 2}}};
  for (const auto& batch : batches) {
    cases.add("batched", 2,
              [&](Net& net) { batched_product(net, batch.first, batch.second, false); });
    cases.add("batched, constant",
              [&](Net& net) { batched_product(net, batch.first, batch.second, true); });
    cases.add("batched, narrow weights", 2, [&](Net& net) {
      batched_product(net, batch.first, batch.second, true,
                      WeightFormat{net.one_of({DataType::kInt8, DataType::kInt8, DataType::kInt4}),
                                   net.between(0, 1) == 1});
    });
  }
}

}  // namespace triga::testing
