#include "kernels/families.h"

namespace triga::testing {

void reduction_cases(Cases& cases) {
  using enum OpKind;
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
