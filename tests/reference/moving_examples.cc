#include <cmath>
#include <numbers>

#include "example.h"
#include "ir/stablehlo.h"

namespace triga::testing {
namespace {

using Integers = std::vector<int64_t>;

Literal six() { return f32({2, 3}, {1, 2, 3, 4, 5, 6}); }

std::vector<Example> rearranging_examples() {
  using enum ir::OpKind;
  const Literal square = f32({1, 2, 2, 1}, {1, 2, 3, 4});
  const Literal deep = f32({1, 1, 1, 4}, square.values);
  const Literal batched = f32({4, 1, 1, 1}, square.values);
  const Literal pair = f32.of({1, 2});
  return {
      {kReshape, {six(), i32.of({-1, 2})}, {f32({3, 2}, six().values)}},
      {kReshape, {f32({0, 6}), i32.of({0, -1, 2})}, {f32({0, 3, 2})}},
      {kReshape, {f32.of({7})}, {f32.scalar(7)}, {{"new_shape", Integers{0}}}},
      {kSqueeze, {square}, {f32({1, 2, 2}, square.values)}, {{"squeeze_dims", Integers{-1}}}},
      {kExpandDims, {pair, i32.scalar(-1)}, {f32({2, 1}, {1, 2})}},
      {kDensify, {pair}, {pair}},
      {kTranspose, {six(), i32.of({1, 0})}, {f32({3, 2}, {1, 4, 2, 5, 3, 6})}},
      {kTranspose, {i4({2, 3}, six().values), i32.of({-1, 0})}, {i4({3, 2}, {1, 4, 2, 5, 3, 6})}},
      {kTile, {pair, i32.of({2})}, {f32.of({1, 2, 1, 2})}},
      {kBroadcastTo, {pair, i32.of({2, 2})}, {f32({2, 2}, {1, 2, 1, 2})}},
      {kReverseV2, {six(), i32.of({1})}, {f32({2, 3}, {3, 2, 1, 6, 5, 4})}},
      {kSpaceToDepth, {square}, {deep}, {{"block_size", 2}}},
      {kDepthToSpace, {deep}, {square}, {{"block_size", 2}}},
      {kSpaceToBatchNd, {square, i32.of({2, 2}), i32({2, 2})}, {batched}},
      {kBatchToSpaceNd,
       {batched, i32.of({2, 2}), i32({2, 2}, {0, 0, 1, 0})},
       {f32({1, 2, 1, 1}, {2, 4})}},
      {kConcatenation, {pair, f32({0}), pair}, {f32.of({1, 2, 1, 2})}},
      {kConcatenation, {u8.of({4}).scaled(1), u8.of({4}).scaled(2)}, {u8.of({4, 8}).scaled(1)}},
      {kPack, {pair, f32({2})}, {f32({2, 2}, {1, 0, 2, 0})}, {{"axis", 1}}},
      {kUnpack, {six()}, {f32.of({1, 2, 3}), f32.of({4, 5, 6})}},
      {kSplit, {i32.scalar(0), pair}, {f32.of({1}), f32.of({2})}},
      {kSplitV,
       {six(), i32.of({1, -1}), i32.scalar(1)},
       {f32({2, 1}, {1, 4}), f32({2, 2}, {2, 3, 5, 6})}},
  };
}

std::vector<Example> slicing_examples() {
  using enum ir::OpKind;
  const Literal three = f32.of({1, 2, 3});
  return {
      {kSlice, {six(), i32.of({1, 1}), i32.of({1, -1})}, {f32({1, 2}, {5, 6})}},
      {kStridedSlice,
       {six(), i32.of({-1, 9}), i32.of({0, -9}), i32.of({1, -2})},
       {f32.of({6, 4})},
       {{"shrink_axis_mask", 1}}},
      // x[..., None, 1:3], where the ellipsis stands for no axis.
      {kStridedSlice,
       {three, i32.of({0, 0, 1}), i32.of({0, 0, 3}), i32.of({1, 1, 1})},
       {f32({1, 2}, {2, 3})},
       {{"ellipsis_mask", 1}, {"new_axis_mask", 2}}},
      {kStridedSlice,
       {three, i32.of({1}), i32.of({1}), i32.of({1})},
       {f32.of({2})},
       {{"offset", 1}}},
      {kPad,
       {i8.of({5}).scaled(1, -3), i32({1, 2}, {1, 2})},
       {i8.of({-3, 5, -3, -3}).scaled(1, -3)}},
      {kPadv2, {f32({0}), i32({1, 2}, {1, 1}), f32.scalar(9)}, {f32.of({9, 9})}},
      {kMirrorPad, {three, i32({1, 2}, {2, 1})}, {f32.of({3, 2, 1, 2, 3, 2})}},
      {kMirrorPad,
       {f32({1, 2}, {1, 2}), i32({2, 2}, {1, 0, 0, 1})},
       {f32({2, 3}, {1, 2, 2, 1, 2, 2})},
       {{"mode", 1}}},
      {kDilate, {three, i32.of({2}), f32.scalar(9)}, {f32.of({1, 9, 2, 9, 3})}},
      {kDynamicUpdateSlice, {three, f32.of({8, 9}), i32.of({50})}, {f32.of({1, 8, 9})}},
  };
}

std::vector<Example> indexing_examples() {
  using enum ir::OpKind;
  const auto segments = [](ir::OpKind kind, const std::vector<double>& result) {
    return Example{
        kind, {i32.of({2, 3, 4, 5}), i32.of({1, 0, 1, -1}), i32.scalar(2)}, {i32.of(result)}};
  };
  const Literal nine = f32({3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  return {
      {kGather, {six(), i32.of({2, 0})}, {f32({2, 2}, {3, 1, 6, 4})}, {{"axis", 1}}},
      {kGather, {six(), i32.of({2, 0})}, {f32.of({3, 4})}, {{"axis", 1}, {"batch_dims", 1}}},
      {kGatherNd, {six(), i64({1, 2}, {1, 1})}, {f32.of({5})}},
      {kScatterNd, {i32({2, 1}, {1, 1}), f32.of({3, 4}), i32.of({3})}, {f32.of({0, 7, 0})}},
      {kSparseToDense,
       {i32.of({2}), i32.of({3}), f32.scalar(5), f32.scalar(1)},
       {f32.of({1, 1, 5})}},
      {kEmbeddingLookup,
       {i32.of({1}), i4({2, 2}, {1, 2, 3, 4}).scaled({{1, 0.5}, {0, 0}})},
       {f32({1, 2}, {1.5, 2})}},
      {kSegmentSum, {f32.of({1, 2, 3}), i32.of({0, 0, 2})}, {f32.of({3, 0, 3})}},
      segments(kUnsortedSegmentMax, {3, 4}),
      segments(kUnsortedSegmentMin, {3, 2}),
      segments(kUnsortedSegmentProd, {3, 8}),
      segments(kUnsortedSegmentSum, {3, 6}),
      {kReverseSequence,
       {six(), i32.of({2, 3})},
       {f32({2, 3}, {2, 1, 3, 6, 5, 4})},
       {{"seq_dim", 1}}},
      {kWhere, {f32({2, 2}, {-0.0, 3, 1, 0})}, {i64({2, 2}, {0, 1, 1, 0})}},
      {kUnique, {f32.of({7, 0, 7, -0.0})}, {f32.of({7, 0}), i32.of({0, 1, 0, 1})}},
      {kShape, {six()}, {i64.of({2, 3})}},
      {kRank, {six()}, {i32.scalar(2)}},
      {kFill, {i32.of({2}), f32.scalar(7)}, {f32.of({7, 7})}},
      {kZerosLike, {six()}, {f32({2, 3})}},
      {kRange, {i32.scalar(5), i32.scalar(0), i32.scalar(-2)}, {i32.of({5, 3, 1})}},
      {kRange, {f32.scalar(0), f32.scalar(1), f32.scalar(0.5)}, {f32.of({0, 0.5})}},
      {kBroadcastArgs, {i32.of({3, 1}), i32.of({4})}, {i32.of({3, 4})}},
      {kOneHot,
       {i32.of({1, 9}), i32.scalar(2), f32.scalar(5), f32.scalar(0)},
       {f32({2, 2}, {0, 5, 0, 0})},
       {{"axis", -1}}},
      {kMatrixDiag, {f32.of({1, 2})}, {f32({2, 2}, {1, 0, 0, 2})}},
      {kMatrixSetDiag, {six(), f32.of({8, 9})}, {f32({2, 3}, {8, 2, 3, 4, 9, 6})}},
      {kMatrixBandPart,
       {nine, i64.scalar(0), i64.scalar(1)},
       {f32({3, 3}, {1, 2, 0, 0, 5, 6, 0, 0, 9})}},
  };
}

std::vector<Example> stablehlo_examples() {
  using enum ir::OpKind;
  return {
      // The second slice is moved back from column 2.
      {kStablehloGather,
       {six(), i32({2, 2}, {0, 0, 1, 2})},
       {f32({2, 2}, {1, 2, 5, 6})},
       {{"offset_dims", Integers{1}},
        {"collapsed_slice_dims", Integers{0}},
        {"start_index_map", Integers{0, 1}},
        {"index_vector_dim", 1},
        {"slice_sizes", Integers{1, 2}}}},
      // Half of each slice falls outside.
      {kStablehloScatter,
       {six(), i32({2, 2}, {0, -1, 1, 2}), f32({2, 2}, {10, 20, 30, 40})},
       {f32({2, 3}, {21, 2, 3, 4, 5, 36})},
       {{"update_window_dims", Integers{1}},
        {"inserted_window_dims", Integers{0}},
        {"scatter_dims_to_operand_dims", Integers{0, 1}},
        {"index_vector_dim", 1},
        {std::string(ir::kCombiner), static_cast<int64_t>(ir::Combiner::kAdd)}}},
      {kStablehloPad,
       {f32.of({1, 2, 3}), f32.scalar(9)},
       {f32.of({9, 2, 9, 3, 9})},
       {{"edge_padding_low", Integers{-1}},
        {"edge_padding_high", Integers{1}},
        {"interior_padding", Integers{1}}}},
  };
}

/// With the inputs that they have in a prepared model.
std::vector<Example> table_and_random_examples() {
  using enum ir::OpKind;
  const Literal seeds = i64.of({0, 0});
  const Literal drawn = i64.scalar(0).variable();
  // Philox's published answer for a key and counter of zeros starts 6627e8d5 e169c58d.
  const double first = 0x27e8d5 * 0x1p-23, second = 0x69c58d * 0x1p-23;
  const double normal = std::sqrt(-2 * std::log(first)) * std::sin(2 * std::numbers::pi * second);
  return {
      {kHashtableFind,
       {i64.of({2, 5}), f32.of({20, 50}), i64.of({5, 3}), f32.scalar(-1)},
       {f32.of({50, -1})}},
      {kHashtableLookup,
       {i32.of({5, 3}), i32.of({2, 5}), six()},
       {f32({2, 3}, {4, 5, 6, 0, 0, 0}), u8.of({1, 0})}},
      {kRandomUniform, {i32.of({2}), seeds, drawn}, {f32.of({first, second})}},
      {kRandomStandardNormal, {i32.of({1}), seeds, drawn}, {f32.of({normal})}},
      {kMultinomial,
       {f32({1, 3}, {-HUGE_VAL, 0, -99}), i32.scalar(2), seeds, drawn},
       {i64({1, 2}, {1, 1})}},
  };
}

}  // namespace

std::vector<Example> moving_examples() {
  std::vector<Example> examples = rearranging_examples();
  for (const auto& more : {slicing_examples(), indexing_examples(), stablehlo_examples(),
                           table_and_random_examples()}) {
    examples.insert(examples.end(), more.begin(), more.end());
  }
  return examples;
}

}  // namespace triga::testing
