#include "tune/trades.h"

#include <gmock/gmock.h>

#include <array>
#include <cmath>

#include "tune/output_error.h"

namespace triga::tune {
namespace {

using enum Precision;
using ::testing::DoubleEq;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(Trades, ShareWhatAChainSavesBeyondItsLayers) {
  Timing wide{30, 20};
  Timing slower_alone{10, 11};
  share_saving(std::array{&wide, &slower_alone}, 17);
  EXPECT_DOUBLE_EQ(wide.saved_us(), 16);
  EXPECT_DOUBLE_EQ(slower_alone.saved_us(), 1);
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

TEST(OutputErrors, AreFearedToGrowWhereOneSampleHasThemAll) {
  ir::Graph graph;
  graph.outputs = {graph.add({.shape = {1}})};
  const auto answers = [](std::initializer_list<float> values) {
    std::vector<Tensors> all;
    for (const float& value : values) all.push_back({Bytes::copy_of(&value, sizeof value)});
    return all;
  };
  const std::vector<Tensors> expected = answers({100, 100, 100, 100});
  const auto feared = [&](std::initializer_list<float> values) {
    return extrapolated_errors(graph, answers(values), expected)[0] * 4e4;
  };
  EXPECT_DOUBLE_EQ(feared({102, 98, 102, 98}), 16 + 4);
  EXPECT_DOUBLE_EQ(feared({101, 110, 99, 100}), 102 + 100 * 100);
  EXPECT_EQ(feared({100, 100, 100, 100}), 0);
  EXPECT_EQ(feared({100, NAN, 100, 100}), HUGE_VAL);
}

}  // namespace
}  // namespace triga::tune
