#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "permute/naive.h"
#include "triga/error.h"

namespace triga::permute {
namespace {

using ir::Layout;
using ::testing::ElementsAre;

template <typename To, typename From>
std::vector<To> copied(const Copy& copy, const std::vector<From>& from, size_t count) {
  std::vector<To> to(count);
  copy.run(from.data(), to.data());
  return to;
}

ir::Tensor integers(const ir::Shape& shape) { return {.type = DataType::kInt32, .shape = shape}; }

const std::vector<int> kOneToSix = {1, 2, 3, 4, 5, 6};

TEST(Permute, TransposesByTheGivenOrder) {
  const Copy copy = transpose(integers({1, 2, 3}), std::array{2, 0, 1});
  EXPECT_THAT(copied<int>(copy, kOneToSix, 6), ElementsAre(1, 4, 2, 5, 3, 6));
}

TEST(Permute, TransposesPastTheCachesWhetherOrNotLinesAreWhole) {
  for (const auto& [rows, columns] : {std::pair{64, 36000}, {36000, 64}, {36001, 65}}) {
    const size_t count = size_t{1} * rows * columns;
    const AlignedBuffer from(count * sizeof(int)), to(count * sizeof(int));
    std::iota(from.as<int>(), from.as<int>() + count, 0);
    transpose(integers({rows, columns}), std::array{1, 0}).run(from.data(), to.data());
    int wrong = 0;
    for (size_t i = 0; i < count; ++i) wrong += to.as<int>()[i] != i % rows * columns + i / rows;
    EXPECT_EQ(wrong, 0) << rows << " x " << columns;
  }
}

TEST(Permute, ExtractsABackwardSlice) {
  const Copy copy = extract(integers({2, 3}), {.begin = {0, 2}, .step = {1, -2}, .count = {2, 2}});
  EXPECT_THAT(copied<int>(copy, kOneToSix, 4), ElementsAre(3, 1, 6, 4));
}

TEST(Permute, InsertsAndLeavesTheRestAlone) {
  const Copy copy = insert(integers({2, 2}), integers({3, 3}), std::array{1, 1});
  EXPECT_THAT(copied<int>(copy, kOneToSix, 9), ElementsAre(0, 0, 0, 0, 1, 2, 0, 3, 4));
}

TEST(Permute, KnowsWhenNothingMoves) {
  EXPECT_TRUE(relayout(integers({1, 1, 1, 6}), Layout::kPlain, Layout::kPlanar).is_identity());
  EXPECT_TRUE(relayout(integers({2, 5, 5, 8}), Layout::kBlocked8, Layout::kPlain).is_identity());
  EXPECT_TRUE(transpose(integers({1, 6}), std::array{1, 0}).is_identity());
  EXPECT_FALSE(relayout(integers({1, 1, 1, 6}), Layout::kPlain, Layout::kBlocked8).is_identity());
  EXPECT_FALSE(transpose(integers({2, 3}), std::array{1, 0}).is_identity());
}

TEST(Permute, CopyOntoItselfTouchesNothing) {
  relayout(integers({1000}), Layout::kPlain, Layout::kPlain).run(nullptr, nullptr);
  const Copy empty = relayout(integers({1, 0, 4, 3}), Layout::kPlain, Layout::kBlocked8);
  empty.run(nullptr, nullptr);
  EXPECT_TRUE(empty.is_identity());
}

TEST(Permute, AsksForThreadsOnlyWhenLarge) {
  EXPECT_EQ(relayout(integers({1, 7, 7, 64}), Layout::kPlain, Layout::kPlanar).max_threads(), 1);
  EXPECT_GT(relayout(integers({1, 56, 56, 64}), Layout::kPlain, Layout::kPlanar).max_threads(), 1);
}

TEST(Permute, QuantizingRoundsAwayFromZeroAndSaturates) {
  const std::vector<float> values = {0.49999997f, 0.5f, -0.5f, 2.5f, 1e30f, -INFINITY, NAN};
  const ir::Tensor from{.shape = {7}};
  const ir::Tensor to{.type = DataType::kInt8, .shape = {7}, .quantization = {{1}, {10}}};
  for (const Isa isa : supported_isas()) {
    const Copy copy = convert(from, Layout::kPlain, to, Layout::kPlain, isa);
    EXPECT_THAT(copied<int8_t>(copy, values, 7), ElementsAre(10, 11, 9, 13, 127, -128, -128));
  }
}

TEST(Permute, ConvertsEveryHalfAndThePointsBetweenThem) {
  constexpr int kHalves = 1 << 16;
  const Element half{DataType::kFloat16}, single{DataType::kFloat32};
  const auto bytes = [](auto& value) { return reinterpret_cast<std::byte*>(&value); };
  std::vector<uint16_t> halves(kHalves), nearest(kHalves);
  std::iota(halves.begin(), halves.end(), 0);
  std::vector<float> exact(kHalves), between(kHalves);
  for (int i = 0; i < kHalves; ++i) convert_one(bytes(halves[i]), half, bytes(exact[i]), single);
  for (int i = 0; i < kHalves; ++i) {
    between[i] = i == 0x7bff ? 65520 : exact[i] / 2 + exact[(i + 1) % kHalves] / 2;
    convert_one(bytes(between[i]), single, bytes(nearest[i]), half);
  }
  const std::vector<Region> all = {{.axes = {{kHalves, 1, 1}}}};
  for (const Isa isa : supported_isas()) {
    const auto widened = copied<float>(Copy(all, half, single, isa), halves, kHalves);
    for (int i = 0; i < kHalves; ++i) {
      ASSERT_TRUE(std::isnan(exact[i]) ? std::isnan(widened[i]) : widened[i] == exact[i]) << i;
    }
    EXPECT_TRUE(copied<uint16_t>(Copy(all, single, half, isa), between, kHalves) == nearest);
  }
}

TEST(Permute, RefusesWhatItCannotConvert) {
  const ir::Tensor floats{.shape = {1, 2, 2, 2}};
  const ir::Tensor per_channel{
      .type = DataType::kInt8, .shape = floats.shape, .quantization = {{1, 2}, {0, 0}, 3}};
  const ir::Tensor nibbles{.type = DataType::kInt4, .shape = floats.shape};
  EXPECT_THROW(convert(floats, Layout::kPlain, integers(floats.shape), Layout::kPlain), Error);
  EXPECT_THROW(convert(floats, Layout::kPlain, per_channel, Layout::kPlain), Error);
  EXPECT_THROW(relayout(nibbles, Layout::kPlain, Layout::kPlanar), Error);
  EXPECT_THROW(relayout(integers({2, 3}), Layout::kPlain, Layout::kPlanar), Error);
  EXPECT_NO_THROW(relayout(per_channel, Layout::kPlain, Layout::kPlanar));
  EXPECT_NO_THROW(relayout(nibbles, Layout::kPlain, Layout::kPlain));
}

}  // namespace
}  // namespace triga::permute
