#include <gtest/gtest.h>

#include <numeric>

#include "api/expectation.h"
#include "ir/attention.h"
#include "kernels/harness/net.h"

namespace triga::testing {
namespace {

/// Whether `verify` would object to a graph's result, run as one kernel, after `change` of each of
/// its stored values.
bool objects_to(Net& net, const std::function<double(size_t, double)>& change,
                bool half_precision = false) {
  const auto [graph, values] = net.finish();
  std::vector<ir::OpId> ops(graph.ops.size());
  std::iota(ops.begin(), ops.end(), 0);
  backend::Offer offer = backend::make_offer(graph, ops, "");
  offer.is_narrow = ir::is_narrow(graph.ops[0].precision);
  api::Expectation::Tensors given;
  for (const backend::Port& port : offer.inputs) given[port.tensor] = values[port.tensor];
  const ir::TensorId id = offer.outputs[0].tensor;
  std::vector<double> result = stored_values(graph.tensors[id], values[id]);
  for (size_t i = 0; i < result.size(); ++i) result[i] = change(i, result[i]);
  return api::Expectation(graph, offer, given, half_precision)
      .fault_in(id, store(graph.tensors[id].type, result))
      .has_value();
}

TEST(VerifyMargins, OfFloat16AreItsRoundingAndNotATenth) {
  const auto scaled_by = [](double factor) {
    Net net(DataType::kFloat32, 1);
    net.conv(net.input({1, 6, 6, 32}), {.channels = 8, .size = 3});
    return objects_to(
        net, [&](size_t, double value) { return value * factor; }, true);
  };
  EXPECT_FALSE(scaled_by(1.004));
  EXPECT_TRUE(scaled_by(1.03));
}

TEST(VerifyMargins, OfANarrowAttentionAreTheRoundingOfItsOperands) {
  const auto scaled_by = [](double factor, Precision precision) {
    using enum ir::Attention::Operand;
    constexpr int kSize = 8;
    const auto axis = [](int64_t stride, std::initializer_list<int> operands) {
      ir::Attention::Axis made{kSize};
      for (const int operand : operands) made.strides[operand] = stride;
      return made;
    };
    ir::Attention attention{.scale = 0.25, .output = {kSize, kSize}};
    attention.outer = {axis(kSize, {kQuery, kOutput})};
    attention.keys = axis(kSize, {kKey, kValue});
    attention.depth = axis(1, {kQuery, kKey});
    attention.width = axis(1, {kValue, kOutput});
    Net net(DataType::kFloat32, 1);
    net.allow(precision);
    const Net::Id x = net.input({kSize, kSize}, -1, 1);
    net.op(ir::OpKind::kScaledDotProductAttention, {x, x, x}, ir::attributes_of(attention));
    return objects_to(net, [&](size_t, double value) { return value * factor; });
  };
  EXPECT_TRUE(scaled_by(1.005, Precision::kDefault));
  EXPECT_FALSE(scaled_by(1.005, Precision::kBFloat16));
  EXPECT_TRUE(scaled_by(1.2, Precision::kBFloat16));
}

TEST(VerifyMargins, OfAHybridProductAreHalfAStepOfEachTerm) {
  const auto moved_by = [](double steps) {
    Net net(DataType::kFloat32, 1);
    const Net::Id x = net.input({1, 8});
    net.edit(x, [](int64_t, double) { return 127; });
    net.store_weights_as({DataType::kInt8});
    const Net::Id w = net.weights({1, 8}, 0, 8);
    net.edit(w, [](int64_t, double) { return 100; });
    net.op(ir::OpKind::kFullyConnected, {x, w});
    return objects_to(net, [&](size_t, double value) { return value * (1 + steps / 127); });
  };
  EXPECT_FALSE(moved_by(0.49));
  EXPECT_TRUE(moved_by(0.7));
}

TEST(VerifyMargins, OfAnIntegerLstmAreNothing) {
  Net net(DataType::kInt8, 1);
  net.store_weights_as({DataType::kInt8, false});
  net.lstm(ir::OpKind::kLstm, net.input({1, 4}), 1, 4, {});
  EXPECT_TRUE(objects_to(
      net, [](size_t i, double value) { return i == 0 ? value + (value > 0 ? -1 : 1) : value; }));
}

TEST(VerifyMargins, OfComplexNumbersAreThoseOfTheirParts) {
  const auto scaled_by = [](double factor) {
    Net net(DataType::kFloat32, 1);
    net.op(ir::OpKind::kRfft2d, {net.input({1, 16}), net.integers({1, 16})}, {},
           DataType::kComplex64);
    return objects_to(net, [&](size_t, double value) { return value * factor; });
  };
  EXPECT_FALSE(scaled_by(1.00001));
  EXPECT_TRUE(scaled_by(1.01));
}

}  // namespace
}  // namespace triga::testing
