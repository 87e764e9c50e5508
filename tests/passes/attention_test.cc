#include "ir/attention.h"

#include "passes/canonical.h"

namespace triga::testing {
namespace {

using Id = ir::TensorId;

constexpr std::string_view kFused = "SCALED_DOT_PRODUCT_ATTENTION";

std::string after_fusing(Exporter& b, Id result) { return kinds_of(canonical(b.finish({result}))); }

/// [1, tokens, heads * 4] as [1, heads, tokens, 4].
Id split_heads(Exporter& b, Id x) {
  return b.transpose(b.reshape(x, {1, b.shape(x)[1], -1, 4}), {0, 2, 1, 3});
}

Id join_heads(Exporter& b, Id x) {
  return b.reshape(b.transpose(x, {0, 2, 1, 3}), {1, b.shape(x)[2], -1});
}

/// Attention of 5 queries to 7 keys in 6 heads, with `change` applied to the scores.
template <typename Change>
Id attend(Exporter& b, const Change& change) {
  const Id query = split_heads(b, b.input({1, 5, 24}));
  const Id key = split_heads(b, b.input({1, 7, 24}));
  const Id weights = change(b.matmul(query, key, false, true));
  return join_heads(b, b.matmul(weights, split_heads(b, b.input({1, 7, 24}))));
}

TEST(Attention, TakesScalesWhereverTheyAre) {
  Exporter b;
  const Id query = split_heads(b, b.scale(b.input({1, 5, 24}), 0.7));
  const Id key = b.transpose(b.scale(split_heads(b, b.input({1, 7, 24})), 1.3), {0, 1, 3, 2});
  const Id scores = b.matmul(b.reshape(query, {6, 5, 4}), b.reshape(key, {6, 4, 7}));
  const Id masked = b.op(kAdd, {b.input({1, 1, 5, 7}), b.op(kDiv, {scores, b.number(0.4)})});
  const Id weights = b.reshape(b.softmax(b.scale(masked, 1.5), 0.8), {6, 5, 7});
  const Id mixed = b.matmul(weights, split_heads(b, b.input({1, 7, 24})));
  const ir::Graph graph = canonical(b.finish({join_heads(b, mixed)}));
  ASSERT_EQ(kinds_of(graph), kFused);
  EXPECT_EQ(graph.ops[0].origins[0], 17) << "the second product";
}

TEST(Attention, TakesACapAndSeveralMasks) {
  Exporter b;
  const Id shown = b.condition({5, 7});
  const Id result = attend(b, [&](Id scores) {
    scores = b.scale(b.op(kTanh, {b.op(kDiv, {scores, b.number(0.5)})}), 3);
    scores = b.op(kAdd, {scores, b.random_constant({6, 5, 7})});
    scores = b.select(shown, scores, b.number(-1e9));
    return b.softmax(b.op(kSub, {scores, b.input({1, 1, 1, 7})}));
  });
  EXPECT_EQ(after_fusing(b, result), "GREATER " + std::string(kFused));
}

TEST(Attention, NeverStoresAMaskThatIsMadeOfSmallerOnes) {
  Exporter b;
  const Id rows = b.condition({1, 1, 5, 1});
  const Id shown = b.op(kLogicalAnd, {rows, b.condition({1, 1, 1, 7})});
  const Id mask = b.select(b.op(kLogicalNot, {shown}), b.number(-3e38), b.number(0));
  const Id result = attend(b, [&](Id scores) { return b.softmax(b.op(kAdd, {scores, mask})); });
  EXPECT_EQ(after_fusing(b, result), "GREATER GREATER " + std::string(kFused));
}

TEST(Attention, ComparesPositionsInThePlaceOfACausalMask) {
  for (const ir::OpKind kind : {kLess, kLessEqual, kGreater, kGreaterEqual}) {
    for (const bool subtracts : {false, true}) {
      Exporter b;
      const Id rows = b.op(kCast, {b.scale(b.input({5, 1}), 3)}, {}, DataType::kInt32);
      const Id columns = b.integers({-4, -2, -1, 0, 1, 2, 4});
      const Id shown = subtracts ? b.compare(kind, b.op(kSub, {columns, rows}), b.integers({0}))
                                 : b.compare(kind, rows, columns);
      const Id both = b.op(kLogicalAnd, {shown, b.condition({7})});
      const Id mask = b.select(both, b.number(0), b.number(-3e38));
      const Id result = attend(b, [&](Id scores) { return b.softmax(b.op(kAdd, {scores, mask})); });
      EXPECT_EQ(after_fusing(b, result), "MUL CAST GREATER " + std::string(kFused));
    }
  }
}

TEST(Attention, TakesTheGuardForHiddenRowsInBothSpellings) {
  for (const bool uses_any : {false, true}) {
    Exporter b;
    const Id mask = b.floats({5, 1}, {0, -HUGE_VALF, 0, 0, -HUGE_VALF});
    const Id result = attend(b, [&](Id scores) {
      scores = b.op(kAdd, {scores, mask});
      const Id hidden = b.compare(kEqual, scores, b.number(-HUGE_VALF));
      if (!uses_any)
        return b.select(b.reduce(kReduceAll, hidden, {3}), b.number(0), b.softmax(scores));
      const Id any = b.reduce(kReduceAny, b.op(kLogicalNot, {hidden}), {3}, false);
      const Id none = b.op(kLogicalNot, {b.reshape(any, {1, 6, 5, 1})});
      return b.select(none, b.broadcast(b.number(0), {1, 6, 5, 7}), b.softmax(scores));
    });
    EXPECT_EQ(after_fusing(b, result), kFused);
  }
}

TEST(Attention, SharesKeysAmongHeadsHoweverTheyAreRepeated) {
  for (int spelling = 0; spelling < 5; ++spelling) {
    Exporter b;
    const auto repeated = [&] {
      const Id x = split_heads(b, b.input({1, 7, 8}));
      if (spelling == 0) return b.op(kGather, {x, b.integers({0, 0, 0, 1, 1, 1})}, {{"axis", 1}});
      if (spelling == 1) return b.op(kTile, {x, b.integers({1, 3, 1, 1})});
      if (spelling == 2) {
        return b.op(kGatherNd, {b.reshape(x, {2, 7, 4}), b.integers({6, 1}, {0, 0, 0, 1, 1, 1})});
      }
      const Id apart = b.reshape(x, {1, 2, 1, 7, 4});
      const Id all =
          spelling == 3 ? b.broadcast(apart, {1, 2, 3, 7, 4}) : b.join({apart, apart, apart}, 2);
      return b.reshape(all, {1, 6, 7, 4});
    };
    const Id query = split_heads(b, b.input({1, 5, 24}));
    const Id weights = b.softmax(b.matmul(query, b.scale(repeated(), 2), false, true));
    EXPECT_EQ(after_fusing(b, join_heads(b, b.matmul(weights, repeated()))), kFused) << spelling;
  }
}

TEST(Attention, TakesHeadsFoldedIntoRowsAndATransposedCache) {
  Exporter b;
  const Id query = b.reshape(split_heads(b, b.input({1, 5, 24})), {1, 2, 15, 4});
  const Id mask = b.input({1, 1, 5, 7});
  const Id scores = b.matmul(query, b.input({1, 2, 7, 4}), false, true);
  const Id weights = b.softmax(b.op(kAdd, {scores, b.join({mask, mask, mask}, 2)}));
  const Id mixed = b.matmul(weights, b.input({1, 2, 4, 7}), false, true);
  EXPECT_EQ(after_fusing(b, join_heads(b, b.reshape(mixed, {1, 6, 5, 4}))), kFused);
}

TEST(Attention, TakesProductsWithTheirOperandsSwapped) {
  Exporter b;
  const Id scores = b.transpose(b.matmul(b.input({2, 7, 4}), b.input({2, 4, 5})), {2, 0, 1});
  const Id weights = b.transpose(b.softmax(scores), {1, 2, 0});
  EXPECT_EQ(after_fusing(b, b.matmul(b.input({2, 7, 3}), weights, true)), kFused);
}

TEST(Attention, ReadsAJointProjectionWhereItLies) {
  Exporter b;
  const Id all = b.transpose(b.reshape(b.input({2, 5, 36}), {2, 5, 3, 3, 4}), {2, 0, 3, 1, 4});
  const std::vector<Id> parts =
      b.op(kUnpack, {all}, {{"axis", 0}, {"num", 3}}, std::vector<ir::Tensor>(3));
  const Id value = b.reshape(b.slice(all, 0, 2, 1), {2, 3, 5, 4});
  const Id weights = b.softmax(b.matmul(parts[0], parts[1], false, true));
  EXPECT_EQ(after_fusing(b, b.matmul(weights, value)), kFused);
}

TEST(Attention, OneMayFeedTheValuesOfAnother) {
  Exporter b;
  const Id weights = b.softmax(b.matmul(b.input({6, 3, 4}), b.input({6, 4, 5})));
  const Id values = split_heads(b, attend(b, [&](Id scores) { return b.softmax(scores); }));
  EXPECT_EQ(after_fusing(b, b.matmul(weights, values)),
            std::string(kFused) + " " + std::string(kFused));
}

TEST(Attention, StaysWrittenOutIfItsWeightsAreWantedOrMisused) {
  Exporter b;
  Id weights = ir::kNoTensor;
  const Id wanted = attend(b, [&](Id scores) { return weights = b.softmax(scores); });
  const Id square = b.softmax(b.matmul(b.input({2, 5, 4}), b.input({2, 4, 5})));
  const Id over_queries = b.matmul(square, b.input({2, 5, 3}), true);
  EXPECT_THAT(kinds_of(canonical(b.finish({wanted, weights, over_queries}))),
              ::testing::Not(::testing::HasSubstr(std::string(kFused))));
}

TEST(Attention, APinOrABackendWithoutItKeepsItWrittenOut) {
  Exporter b;
  const ir::Graph graph = b.finish({attend(b, [&](Id scores) { return b.softmax(scores); })});
  std::vector<bool> pinned(graph.ops.size());
  pinned[5] = true;
  ASSERT_EQ(graph.ops[5].kind, kSoftmax);
  EXPECT_EQ(kinds_of(canonical(graph, {.pinned = pinned})), kinds_of(graph));
  EXPECT_EQ(kinds_of(canonical(graph, {.fuses = false})), kinds_of(graph));
}

TEST(Attention, StridesMustStayWithinTheOperands) {
  Exporter b;
  const Id x = b.input({3});
  const ir::Attention attention{.keys = {4, {0, 1, 1}}, .output = {1}};
  EXPECT_THROW(b.op(kScaledDotProductAttention, {x, x, x}, ir::attributes_of(attention)), Error);
}

}  // namespace
}  // namespace triga::testing
