#include <numeric>

#include "kernels/families.h"

namespace triga::testing {
namespace {

using enum OpKind;

ir::Shape any_shape(Net& net, int least = 1) {
  ir::Shape shape;
  for (int axes = net.one_of({0, 1, 2, 3, 3, 3, 4}); axes > 0; --axes) {
    shape.push_back(net.between(least, 5));
  }
  shape.push_back(std::max(least, any_channels(net)));
  return shape;
}

void concatenate(Net& net, bool rescale) {
  ir::Shape shape = any_shape(net);
  const int axis = net.one_of({shape.rank() - 1, net.between(0, shape.rank() - 1)});
  std::vector<Id> parts = {net.input(shape)};
  for (int more = net.between(0, 4); more > 0; --more) {
    shape[axis] = net.one_of({0, 1, 3, 8, 17});
    parts.push_back(rescale ? net.input(shape) : net.input_like(parts[0], shape));
  }
  if (net.between(0, 4) == 0) parts.push_back(parts[0]);
  net.move(kConcatenation, parts, {{"axis", axis}});
}

Id any_paddings(Net& net, const ir::Shape& shape, int most) {
  std::vector<int32_t> amounts(2 * shape.rank());
  for (int32_t& amount : amounts) amount = net.one_of({0, net.between(0, most)});
  return net.integers({shape.rank(), 2}, amounts);
}

void add_padding(Cases& cases) {
  cases.add("pad", 10, [](Net& net) {
    const ir::Shape shape = any_shape(net);
    net.move(kPad, {net.input(shape), any_paddings(net, shape, 3)});
  });
  cases.add("pad pixels", [](Net& net) {
    net.pad(net.input({1, 40, 41, 24}), {0, 0, 1, 2, 0, 1, 0, 0});
  });
  cases.add("pad channels", [](Net& net) {
    net.pad(net.input({1, 9, 8, 24}), {0, 0, 0, 0, 0, 0, 0, 4});
  });
  cases.add("pad with a value", 2, [](Net& net) {
    const ir::Shape shape = any_shape(net);
    const Id value = net.constant({}, -4, 4);
    net.move(kPadv2, {net.input_like(value, shape), any_paddings(net, shape, 2), value});
  });
  cases.add("fill", [](Net& net) { net.move(kFill, {net.integers({3, 70}), net.input({})}); });
  cases.add("dilate", [](Net& net) {
    const Id x = net.input({3, 1, 5});
    net.move(kDilate, {x, net.integers({2, 3, 3}), net.input_like(x, {})});
  });
  cases.add("mirror", 3, [](Net& net) {
    const ir::Shape shape = any_shape(net, 3);
    net.move(kMirrorPad, {net.input(shape), any_paddings(net, shape, 2)},
             {{"mode", net.between(0, 1)}});
  });
}

void add_slices(Cases& cases) {
  cases.add("slice", 8, [](Net& net) {
    const ir::Shape shape = any_shape(net);
    std::vector<int32_t> begin, size;
    for (const int dim : shape) {
      begin.push_back(net.one_of({0, net.between(0, dim - 1)}));
      size.push_back(net.one_of({-1, net.between(1, dim - begin.back())}));
    }
    net.move(kSlice, {net.input(shape), net.integers(begin), net.integers(size)});
  });
  cases.add("outermost slice", [](Net& net) {
    net.move(kSlice, {net.input({1, 5, 7}), net.integers({0, 1, 0}), net.integers({1, 3, 7})});
  });
  cases.add("strided slice", 10, [](Net& net) {
    const ir::Shape shape = any_shape(net);
    std::vector<int32_t> begin, step;
    for (const int dim : shape) {
      begin.push_back(net.between(0, dim - 1));
      step.push_back(net.one_of({1, 1, 1, 2, 3, -1, -2}));
    }
    net.move(kStridedSlice,
             {net.input(shape), net.integers(begin), net.integers(begin), net.integers(step)},
             {{"begin_mask", net.between(0, (1 << shape.rank()) - 1)},
              {"end_mask", (1 << shape.rank()) - 1}});
  });
  cases.add("split", 4, [](Net& net) {
    ir::Shape shape = any_shape(net);
    const int axis = net.between(0, shape.rank() - 1), parts = net.between(1, 3);
    shape[axis] *= parts;
    net.split(kSplit, {net.integers({}, {axis}), net.input(shape)}, {{"num_splits", parts}}, parts);
  });
  cases.add("uneven split", [](Net& net) {
    net.split(kSplitV, {net.input({2, 3, 20}), net.integers({3, -1, 8}), net.integers({}, {2})},
              {{"num_splits", 3}}, 3);
  });
  cases.add("unpack", 3, [](Net& net) {
    const int axis = net.between(0, 2);
    net.split(kUnpack, {net.input({3, 3, 3, 5})}, {{"num", 3}, {"axis", axis}}, 3);
  });
  cases.add("update a slice", 6, [](Net& net) {
    const ir::Shape shape = any_shape(net);
    ir::Shape part;
    for (const int dim : shape) part.push_back(net.one_of({dim, net.between(1, dim)}));
    const Id whole = net.input(shape);
    const DataType index = net.one_of({DataType::kInt32, DataType::kInt64});
    net.move(kDynamicUpdateSlice,
             {whole, net.input_like(whole, part), net.input_of(index, {shape.rank()}, -2, 6)});
  });
}

void add_gathers(Cases& cases) {
  const auto indices = [](Net& net, const ir::Shape& shape, int limit) {
    return net.input_of(net.one_of({DataType::kInt32, DataType::kInt64}), shape, 0, limit - 1);
  };
  cases.add("gather", 6, [&](Net& net) {
    const ir::Shape shape = any_shape(net);
    const int axis = net.one_of({0, net.between(0, shape.rank() - 1)});
    net.move(kGather, {net.input(shape), indices(net, {2, 5}, shape[axis])}, {{"axis", axis}});
  });
  cases.add("gather in batches", 2, [&](Net& net) {
    net.move(kGather, {net.input({3, 2, 7, any_channels(net)}), indices(net, {3, 300}, 7)},
             {{"axis", 2}, {"batch_dims", 1}});
  });
  cases.add("gather by tuples", 3, [&](Net& net) {
    net.move(kGatherNd, {net.input({4, 5, 6}), indices(net, {2, 7, net.between(1, 3)}, 4)});
  });
  cases.add("embed", [&](Net& net) {
    net.move(kEmbeddingLookup, {indices(net, {9}, 20), net.constant({20, any_channels(net)})});
  });
  if (!cases.is_float()) return;
  for (const WeightFormat format : {WeightFormat{DataType::kInt8},
                                    {DataType::kUInt8, false},
                                    {DataType::kInt4},
                                    {DataType::kInt4, false, 32}}) {
    cases.add("embed from a quantized table", 2, [&](Net& net) {
      net.store_weights_as(format);
      const int width = format.block_size > 0 ? 96 : net.one_of({33, 600});
      net.op(kEmbeddingLookup, {indices(net, {9}, 20), net.weights({20, width}, 0, 1)});
    });
  }
}

void add_reorderings(Cases& cases) {
  cases.add("transpose", 10, [](Net& net) {
    const ir::Shape shape = any_shape(net);
    std::vector<int32_t> order(shape.rank());
    std::iota(order.begin(), order.end(), 0);
    for (int i = 1; i < shape.rank(); ++i) std::swap(order[i], order[net.between(0, i)]);
    net.move(kTranspose, {net.input(shape), net.integers(order)});
  });
  cases.add("transpose, large", [](Net& net) {
    net.move(kTranspose, {net.input({1, 33, 35, 70}), net.integers({0, 3, 1, 2})});
  });
  cases.add("reshape", [](Net& net) { net.reshape(net.input({2, 3, 4, 5}), {6, -1}); });
  cases.add("squeeze", [](Net& net) { net.move(kSqueeze, {net.input({1, 1, 1, 17})}); });
  cases.add("expand", [](Net& net) {
    net.move(kExpandDims, {net.input({3, 5}), net.integers({1})});
  });
  for (const OpKind kind : {kDepthToSpace, kSpaceToDepth}) {
    cases.add(std::string(name_of(kind)), 2, [&](Net& net) {
      const int block = net.between(2, 3);
      net.move(kind, {net.input({2, 6, 12, block * block * net.between(1, 4)})},
               {{"block_size", block}});
    });
  }
  cases.add("tile", [](Net& net) {
    net.move(kTile, {net.input({2, 1, 5}), net.integers({2, 3, 2})});
  });
  cases.add("broadcast", 3, [](Net& net) {
    const int channels = net.one_of({3, 70});
    net.move(kBroadcastTo,
             {net.input({3, 1, net.one_of({1, channels})}), net.integers({2, 3, 4, channels})});
  });
  cases.add("reverse", 3, [](Net& net) {
    net.move(kReverseV2, {net.input({3, 4, 9}), net.integers({net.between(0, 2)})});
  });
  cases.add("space to batch and back", 2, [](Net& net) {
    const Id blocks = net.integers({2, 3}), edges = net.integers({2, 2}, {1, 0, 2, 3});
    const Id blocked = net.move(kSpaceToBatchNd, {net.input({2, 5, 7, 3}), blocks, edges});
    net.move(kBatchToSpaceNd, {blocked, blocks, edges});
  });
}

}  // namespace

void movement_cases(Cases& cases) {
  cases.add("concatenate", 12, [](Net& net) { concatenate(net, false); });
  if (cases.type() == DataType::kUInt8) {
    cases.add("concatenate and rescale", 4, [](Net& net) { concatenate(net, true); });
  }
  cases.add("concatenate a constant", [](Net& net) {
    const Id fixed = net.constant({1, 3, 5});
    net.move(kConcatenation, {fixed, net.input_like(fixed, {1, 4, 5})}, {{"axis", 1}});
  });
  cases.add("pack", 3, [](Net& net) {
    const Id first = net.input({2, 3, 9});
    net.move(kPack, {first, net.input_like(first, {2, 3, 9})},
             {{"values_count", 2}, {"axis", net.between(0, 3)}});
  });
  add_padding(cases);
  add_slices(cases);
  add_gathers(cases);
  add_reorderings(cases);
}

}  // namespace triga::testing
