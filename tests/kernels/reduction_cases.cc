#include "kernels/families.h"

namespace triga::testing {

namespace {

using enum OpKind;

/// Axes that are apart, or long enough to be cut into parts, with rows narrow and wide.
std::pair<ir::Shape, std::vector<int32_t>> awkward_reduction(int way) {
  const std::pair<ir::Shape, std::vector<int32_t>> ways[] = {
      {{1, 9, 40}, {0, 2}}, {{3, 4, 5, 6, 7}, {0, 2, 4}}, {{2, 33001}, {1}}, {{11003, 3}, {0}},
      {{2, 3, 1100}, {1}},  {{1300, 1, 3}, {2}},          {{3, 1, 4}, {1}}};
  return ways[way];
}

void add_awkward_reductions(Cases& cases) {
  for (int way = 0; way < 7; ++way) {
    const auto form = awkward_reduction(way);
    cases.add("awkward axes", [&](Net& net) {
      const Id x = net.input(form.first);
      for (const OpKind kind : {kMean, net.one_of({kReduceMax, kReduceMin})})
        net.reduce(kind, x, form.second);
    });
    if (!cases.is_float()) continue;
    cases.add("plain numbers", [&](Net& net) {
      const DataType type = net.one_of({DataType::kInt32, DataType::kInt64});
      const Id axes = net.integers(form.second), x = net.input_of(type, form.first, -9, 9);
      for (const OpKind kind : {kMean, net.one_of({kSum, kReduceProd, kReduceMin})})
        net.op(kind, {x, axes}, {}, type);
      const bool is_any = net.between(0, 1) == 1;
      const Id flags =
          net.input_of(DataType::kBool, form.first, is_any ? 0 : 0.45, is_any ? 0.55 : 1);
      net.op(is_any ? kReduceAny : kReduceAll, {flags, axes}, {}, DataType::kBool);
    });
  }
  cases.add("REDUCE_PROD", 2, [](Net& net) {
    net.reduce(kReduceProd, net.input({5, 3, 7}, 0.5, 1.5), {net.between(0, 2)});
  });
}

void add_searches(Cases& cases) {
  const auto any_line = [](Net& net, int length) {
    const ir::Shape shape{net.between(1, 5), length};
    return net.is_float() && net.between(0, 1)
               ? net.input_of(net.one_of({DataType::kInt32, DataType::kInt64}), shape, -99, 99)
               : net.input(shape);
  };
  cases.add("long lines", 4, [&](Net& net) {
    const Id x = any_line(net, net.one_of({130, 2500}));
    for (const OpKind kind : {kArgMax, kArgMin})
      net.op(kind, {x, net.integers({}, {1})}, {}, DataType::kInt64);
  });
  cases.add("top k", 5, [&](Net& net) {
    const int length = net.one_of({7, 130, 2500});
    net.top_k(any_line(net, length), net.one_of({1, 5, length / 2, length}));
  });
  if (!cases.is_float()) return;
  cases.add("CUMSUM", 8, [](Net& net) {
    const DataType type = net.one_of({DataType::kFloat32, DataType::kInt32, DataType::kInt64});
    const Id x = net.input_of(type, {3, 9, net.one_of({5, 300})}, -9, 9);
    net.op(kCumsum, {x, net.integers({}, {net.between(-1, 1)})},
           {{"exclusive", net.between(0, 1)}, {"reverse", net.between(0, 1)}}, type);
  });
}

void add_normalizations(Cases& cases) {
  cases.add("INSTANCE_NORM", 3, [](Net& net) {
    const Id x = net.input(net.one_of<ir::Shape>({{2, 5, 6, 9}, {2, 9, 31}}));
    net.op(kInstanceNorm, {x, net.constant({9}), net.input({9})},
           {{"fused_activation_function", static_cast<int64_t>(net.any_clamp())}});
  });
  cases.add("softmax, reversed", [](Net& net) {
    net.op(kSoftmax, {net.input({3, 20})}, {{"beta", -0.5}});
  });
  cases.add("RMS_NORM and ROPE", 2, [](Net& net) {
    const Id x = net.op(kRmsNorm, {net.input({2, 3, 18}), net.constant({18})});
    net.op(kRope, {x, net.input({3, 18}, -1, 1), net.constant({18})},
           {{"mode", net.between(0, 1)}});
  });
  if (!cases.is_float()) return;
  cases.add("local response", 2, [](Net& net) {
    net.op(kLocalResponseNormalization, {any_image(net, any_channels(net), 1, 6)},
           {{"radius", net.between(0, 5)}, {"bias", 2.0}, {"alpha", 0.01}, {"beta", 0.75}});
  });
  cases.add("L2_POOL_2D", [](Net& net) {
    net.pool(kL2Pool2D, any_image(net, 9, 3),
             {.size = 3, .stride = 2, .activation = Activation::kRelu6});
  });
}

}  // namespace

void reduction_cases(Cases& cases) {
  add_awkward_reductions(cases);
  add_searches(cases);
  add_normalizations(cases);
  cases.add("mean over pixels", 8, [](Net& net) {
    const Id x = any_image(net, net.one_of({any_channels(net), 130}), 1, 14);
    net.reduce(kMean, x, {1, 2}, net.between(0, 1) == 1);
  });
  cases.add("mean over many pixels", [](Net& net) {
    net.reduce(kMean, net.input({1, 56, 57, 24}, 0, 6), {1, 2});
  });
  const std::vector<int32_t> choices[] = {{-1}, {0}, {1}, {2, 3}, {3, 1}, {0, 1, 2, 3}};
  for (const OpKind kind : {kMean, kSum, kReduceMax, kReduceMin}) {
    for (const std::vector<int32_t>& axes : choices) {
      cases.add(std::string(name_of(kind)), [&](Net& net) {
        const Id x = any_image(net, any_channels(net), 1, 6);
        net.reduce(kind, x, axes, net.between(0, 1) == 1);
      });
    }
  }
  cases.add("softmax", 14, [](Net& net) {
    const Id x = net.input({net.one_of({1, 2, 9, 40}), net.one_of({any_channels(net), 128, 1001})});
    net.op(kSoftmax, {x}, {{"beta", net.one_of({1.0, 1.0, 0.3, 2.5})}});
  });
  cases.add("softmax, far apart", 2, [](Net& net) {
    net.op(kSoftmax, {net.input({2, 3, 37}, -150, net.one_of({-100, 150}))}, {{"beta", 1.0}});
  });
  for (const OpKind kind : {kLogSoftmax, kL2Normalization}) {
    cases.add(std::string(name_of(kind)), 2, [&](Net& net) {
      net.op(kind, {net.input({3, any_channels(net)})});
    });
  }
  for (const OpKind kind : {kArgMax, kArgMin}) {
    cases.add(std::string(name_of(kind)), 6, [&](Net& net) {
      if (net.between(0, 2) == 0) net.use_extreme_values();
      const Id x = any_image(net, any_channels(net), 1, 9);
      const DataType index = net.one_of({DataType::kInt32, DataType::kInt64});
      net.op(kind, {x, net.integers({}, {net.one_of({3, -1, 1, 2})})},
             {{"output_type", static_cast<int64_t>(index)}}, index);
    });
  }
}

}  // namespace triga::testing
