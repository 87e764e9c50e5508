#include "tune/trades.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tune/output_error.h"

namespace triga::tune {
namespace {

using enum Precision;
using ::testing::DoubleEq;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(Trades, Float16ExtendsToConvolutionsWithNoKernelOfTheirOwn) {
  using enum ir::OpKind;
  ir::Graph graph;
  graph.add({});
  for (const ir::OpKind kind :
       {kConv2D, kPad, kDepthwiseConv2D, kConv2D, kConv2D, kDepthwiseConv2D}) {
    const ir::TensorId output = graph.add({});
    graph.ops.push_back({.kind = kind, .inputs = {output - 1}, .outputs = {output}});
  }
  graph.ops[0].precision = kFloat16;
  EXPECT_THAT(extend_float16(graph, {0, 4}), ElementsAre(2, 3));
  EXPECT_EQ(graph.ops[2].precision, kFloat16);
  EXPECT_EQ(graph.ops[4].precision, kDefault);
}

TEST(Trades, SpendTheErrorWhereItSavesMost) {
  const Trade trades[] = {{0, kInt16, 50, {0.01}}, {0, kInt8, 75, {1}}, {1, kInt16, 50, {0.01}},
                          {1, kInt8, 75, {100}},   {2, kInt8, 5, {1}},  {3, kInt8, 99, {HUGE_VAL}}};
  EXPECT_THAT(choose_trades(trades, 0.001), IsEmpty());
  EXPECT_THAT(choose_trades(trades, 0.5), ElementsAre(&trades[0], &trades[2]));
  EXPECT_THAT(choose_trades(trades, 1.5), ElementsAre(&trades[1], &trades[2]));
  EXPECT_THAT(choose_trades(trades, 1e9), ElementsAre(&trades[1], &trades[3], &trades[4]));
}

TEST(Trades, KeepEachOutputWithinTheAllowance) {
  const Trade trades[] = {{0, kInt8, 9, {1, 0}}, {1, kInt8, 8, {0, 1}}, {2, kInt8, 7, {0.1, 1}}};
  EXPECT_THAT(choose_trades(trades, 1.5), ElementsAre(&trades[0], &trades[1]));
}

TEST(OutputErrors, ArePooledOverTheSamples) {
  ir::Graph graph;
  graph.outputs = {graph.add({.shape = {1, 2}})};
  const auto answer = [](float a, float b) {
    const float values[] = {a, b};
    return Tensors{Bytes::copy_of(values, sizeof values)};
  };
  const Tensors expected[] = {answer(3, 4), answer(0, 5)};
  const Tensors found[] = {answer(4, 3), answer(0, 5)};
  EXPECT_THAT(squared_errors(graph, found, expected), ElementsAre(DoubleEq(2.0 / 50)));
  EXPECT_EQ(count_changed_classes(graph, found, expected), 1);
  const Tensors broken[] = {answer(3, NAN)};
  EXPECT_THAT(squared_errors(graph, broken, expected), ElementsAre(HUGE_VAL));
}

}  // namespace
}  // namespace triga::tune
