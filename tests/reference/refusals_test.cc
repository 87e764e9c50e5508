#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "example.h"

namespace triga::testing {
namespace {

using enum ir::OpKind;

void expect_refused(const Example& example, const std::string& message) {
  EXPECT_THAT(error_of(example), ::testing::HasSubstr(message));
}

/// With one float output.
void expect_refused(ir::OpKind kind, const std::vector<Literal>& inputs,
                    const ir::Attributes& attributes, const std::string& message) {
  expect_refused({kind, inputs, {f32({})}, attributes}, message);
}

Literal picture() { return f32({1, 4, 4, 2}); }
Literal filters() { return f32({3, 2, 2, 2}); }

TEST(Refusal, NamesTheOperatorTheRuleAndTheValue) {
  EXPECT_EQ(error_of({kConv2D, {picture(), filters()}, {f32({})}, sliding(true, 0)}),
            "operator 0 (CONV_2D): stride_h must be positive, not 0");
}

TEST(Refusal, OperandCountsAndTypes) {
  expect_refused(kAdd, {f32({2})}, {}, "takes 2 inputs, not 1");
  expect_refused(kConv2D, {picture()}, {}, "takes 2 to 3 inputs, not 1");
  expect_refused(kConcatenation, {}, {}, "takes 1 or more inputs, not 0");
  expect_refused({kRelu, {f32({2})}, {}}, "takes 1 output, not 0");
  expect_refused(kAdd, {f32({2}), absent()}, {}, "input 1 is required");
  expect_refused(kAdd, {f32({2}), i32({2})}, {}, "input 1 ('t1') must be float32, not int32");
  expect_refused(kGather, {f32({2}), f32({1})}, {}, "must be int32 or int64, not float32");
  expect_refused(kFullyConnected, {f32({2}), i32({1, 2})}, {},
                 "int32 weights do not suit a float32 input");
  expect_refused({kSin, {i32({2})}, {i32({})}}, "int32 is not supported");
  expect_refused(kRandomUniform, {i32({1})}, {}, "the operator is not supported");
}

TEST(Refusal, Quantization) {
  const auto relu = [](const Literal& input) {
    return Example{kRelu, {input}, {i8({}).scaled(1)}};
  };
  expect_refused(relu(i8({2})), "input 0 ('t0'): it is int8 but has no quantization parameters");
  for (const float scale : {-1.0f, std::nanf(""), std::numeric_limits<float>::infinity()}) {
    expect_refused(relu(i8({2}).scaled(scale)), "a scale must be positive and finite");
  }
  expect_refused(relu(i8({2}).scaled(1, 128)), "zero point 128 is out of range for int8");
  expect_refused(relu(i8({2}).scaled({{1, 1}, {0, 0}})), "it must have one scale, not 2");
  expect_refused({kAdd, {i16({2}).scaled(1), i16({2})}, {i16({}).scaled(1)}},
                 "it is int16 but has no quantization parameters");

  const auto weights = [](const ir::Quantization& quantization, const std::string& message) {
    expect_refused(kFullyConnected, {f32({1, 2}), i8({3, 2}).scaled(quantization)}, {}, message);
  };
  weights({{1, 1}, {0, 0}, 0}, "it has 2 scales for axis 0 of shape [3,2]");
  weights({{1, 1}, {0, 0}, 2}, "quantized axis 2 is out of range for shape [3,2]");
  weights({{1, 1}, {0, 0}, 1}, "the weights must be quantized along axis 0, not 1");
  weights({{1, 1}, {0, 0}, 0, 2}, "2 blocks of 2 do not cover shape [3,2]");
}

TEST(Refusal, ZeroSteps) {
  expect_refused(kConv2D, {picture(), filters()}, sliding(true, 1, {{"dilation_w_factor", 0}}),
                 "dilation_w_factor must be positive, not 0");
  expect_refused(kMaxPool2D, {picture()}, sliding(true, 1),
                 "the window size must be positive, not 0");
  expect_refused(kTransposeConv, {absent(), filters(), picture()}, sliding(true, -1),
                 "stride_h must be positive, not -1");
  expect_refused(kSpaceToDepth, {picture()}, {}, "block_size must be positive, not 0");
  expect_refused(kSpaceToBatchNd, {picture(), i32.of({0, 1}), i32({2, 2})}, {},
                 "a block size must be positive, not 0");
  expect_refused(kStridedSlice, {f32({4}), i32({1}), i32({1}), i32({1})}, {},
                 "a stride must not be 0");
  expect_refused(kRange, {f32({}), f32.scalar(1), f32({})}, {}, "delta must not be 0");
}

TEST(Refusal, Axes) {
  const Literal matrix = f32({2, 2});
  const std::string message = "axis 2 is out of range for rank 2";
  expect_refused(kConcatenation, {matrix}, {{"axis", 2}}, message);
  expect_refused(kGather, {matrix, i32({1})}, {{"axis", 2}}, message);
  expect_refused(kMean, {matrix, i32.of({2})}, {}, message);
  expect_refused(kSplit, {i32.scalar(2), matrix}, {}, message);
  expect_refused(kReverseV2, {matrix, i32.of({-3})}, {}, "axis -3 is out of range for rank 2");
  expect_refused(kTranspose, {matrix, i32.of({0, 2})}, {}, message);
  expect_refused(kTranspose, {matrix, i32.of({1, 1})}, {}, "[1,1] is not a permutation");
}

TEST(Refusal, OperandsThatDisagree) {
  expect_refused(kAdd, {f32({2}), f32({3})}, {}, "shapes [2] and [3] cannot be broadcast together");
  expect_refused(kConv2D, {f32({1, 4, 4, 3}), filters()}, sliding(true, 1),
                 "the input has 3 channels, but the filter takes 2");
  expect_refused(kConv2D, {picture(), filters(), f32({2})}, sliding(true, 1),
                 "the bias must have 3 elements, not shape [2]");
  expect_refused(kConv2D, {picture(), f32({1, 9, 1, 2})}, sliding(false, 1),
                 "a window spanning 9 does not fit in an input of 4");
  expect_refused(kFullyConnected, {f32({5}), f32({3, 2})}, {},
                 "input [5] does not suit weights [3,2]");
  expect_refused(kBatchMatmul, {f32({2, 3}), f32({2, 3})}, {},
                 "the inner dimensions of [2,3] and [2,3] differ");
  expect_refused(kConcatenation, {f32({2, 3}), f32({2, 4})}, {},
                 "shapes [2,3] and [2,4] cannot be joined along axis 0");
  expect_refused(kReshape, {f32({6}), i32.of({4, -1})}, {}, "shape [6] cannot become [4,-1]");
  expect_refused(kSlice, {f32({4}), i32.of({3}), i32.of({2})}, {},
                 "a slice of size 2 from 3 leaves axis 0 of shape [4]");
  expect_refused(kRnn, {f32({1, 1}), f32({1, 1}), f32({1, 1}), f32({1}), f32({1, 1})}, {},
                 "state 't4' must be a variable tensor");
}

TEST(Refusal, PaddingsAndSplits) {
  expect_refused(kPad, {f32({4}), i32({1, 2}, {0, -1})}, {},
                 "a padding must not be negative, as -1 is");
  expect_refused(kMirrorPad, {f32({2}), i32({1, 2}, {2, 0})}, {},
                 "a padding of 2 is more than axis 0 of shape [2] can mirror");
  expect_refused({kSplitV, {f32({5}), i32.of({2, 2}), i32.scalar(0)}, {f32({}), f32({})}},
                 "the split sizes add up to 4, not 5");
  expect_refused({kSplit, {i32.scalar(0), f32({5})}, {f32({}), f32({})}},
                 "a dimension of 5 does not split into 2 equal parts");
}

TEST(Refusal, ShapesComputedFromData) {
  expect_refused(kFill, {i32.of({2, -3}), f32({})}, {},
                 "output shape [2,-3] has a negative dimension");
  expect_refused(kFill, {i32.of({0x1p30, 0x1p30, 0x1p30}), f32({})}, {}, "has too many elements");
  expect_refused(kFill, {i64.of({0x1p40}), f32({})}, {}, "dimension 1099511627776 overflows int32");
  expect_refused(kFill, {i32({9}), f32({})}, {}, "a rank above 8 is not supported");
  expect_refused(kTile, {f32({4}), i32.of({0x1p30})}, {}, "dimension 4294967296 overflows int32");
}

TEST(Refusal, IndicesAtRunTime) {
  const Literal table = f32({3, 2});
  const std::string message = "index 3 is out of range for a dimension of 3";
  expect_refused(kGather, {table, i32.of({0, 3})}, {}, message);
  expect_refused(kGather, {table, i64.of({-1})}, {},
                 "index -1 is out of range for a dimension of 3");
  expect_refused(kGatherNd, {table, i32.of({3, 0})}, {}, message);
  expect_refused(kEmbeddingLookup, {i32.of({3}), table}, {}, message);
  expect_refused(kScatterNd, {i32({1, 1}, {3}), f32({1}), i32.of({3})}, {}, message);
  expect_refused(kSparseToDense, {i32.of({3}), i32.of({3}), f32({}), f32({})}, {}, message);
  expect_refused(kUnsortedSegmentSum, {f32({1}), i32.of({3}), i32.scalar(3)}, {}, message);
  expect_refused(kReverseSequence, {table, i32.of({0, 0, 3})}, {{"seq_dim", 1}},
                 "length 3 is out of range for sequences of 2");
}

TEST(Refusal, IntegerArithmeticAtRunTime) {
  for (const ir::OpKind kind : {kDiv, kFloorDiv, kFloorMod}) {
    expect_refused({kind, {i32.of({7}), i32.of({0})}, {i32({})}}, "integer division of 7 by zero");
  }
  expect_refused({kPow, {i32.of({7}), i32.of({-1})}, {i32({})}}, "integer exponent -1 is negative");
}

}  // namespace
}  // namespace triga::testing
