#include "passes/canonical.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "passes/reassociate.h"

namespace triga::testing {
namespace {

using Id = ir::TensorId;

std::string canonical_kinds(Exporter& b, Id result, bool fuses = true) {
  return kinds_of(canonical(b.finish({result}), {.fuses = fuses}));
}

TEST(Canonical, AReductionNamesNoAxisOfSizeOneAndKeepsItsDimensions) {
  Exporter b;
  const Id x = b.input({1, 5, 6});
  const Id root = b.op(kExp, {b.op(kAdd, {b.reduce(kMean, x, {0, 2}, false), b.number(1)})});
  const ir::Graph graph = canonical(b.finish({b.op(kMul, {x, b.reshape(root, {1, 5, 1})})}));
  ASSERT_EQ(kinds_of(graph), "MEAN ADD EXP MUL");
  EXPECT_THAT(integers_of(graph.input(graph.ops[0], 1)), ElementsAre(2));
}

TEST(Canonical, AReductionThatNeedsNoChangeGetsNone) {
  Exporter b;
  const Id mean = b.reduce(kMean, b.input({2, 3, 4, 5}), {1, 2}, false);
  EXPECT_EQ(outline(canonical(b.finish({b.softmax(mean)}))), "MEAN 0; SOFTMAX 1");
}

TEST(Canonical, TransposesCancelAcrossForksPadsJoinsSlicesAndReductions) {
  Exporter b;
  const Id x = b.transpose(b.input({2, 3, 4, 5}), {0, 3, 1, 2});
  const Id gated = b.op(kMul, {b.op(kLogistic, {x}), b.random_constant({5, 1, 1})});
  const Id padded =
      b.op(kPad, {b.join({x, gated}, 1), b.integers({4, 2}, {0, 0, 0, 0, 1, 2, 0, 1})});
  const Id part = b.slice(padded, 1, 2, 6);
  const Id centred = b.op(kSub, {part, b.reduce(kMean, part, {2, 3})});
  EXPECT_EQ(canonical_kinds(b, b.transpose(centred, {0, 2, 3, 1})),
            "LOGISTIC MUL CONCATENATION PAD SLICE MEAN SUB");
}

TEST(Canonical, ATransposeStaysWhereSinkingWouldDoubleIt) {
  Exporter b;
  const Id x = b.op(kRelu, {b.transpose(b.input({3, 4}), {1, 0})});
  const ir::Graph graph = canonical(b.finish({b.op(kExp, {x}), b.op(kTanh, {x})}));
  EXPECT_EQ(kinds_of(graph), "TRANSPOSE RELU EXP TANH");
}

TEST(Canonical, TransposesMergeAcrossAReshape) {
  Exporter b;
  const Id flat = b.reshape(b.transpose(b.input({1, 3, 4, 5}), {0, 3, 1, 2}), {1, 5, 12});
  EXPECT_EQ(canonical_kinds(b, b.transpose(flat, {0, 2, 1})), "RESHAPE");
}

TEST(Canonical, TransposesCancelAcrossTheReshapesOfOneDimensionalConvolutions) {
  Exporter b;
  const auto convolve = [&](Id x) {
    const Id image = b.transpose(b.reshape(x, {2, 4, 1, 5}), {0, 2, 3, 1});
    const Id result =
        b.op(kFullyConnected, {image, b.random_constant({4, 4})}, {{"keep_num_dims", 1}});
    return b.reshape(b.transpose(result, {0, 3, 1, 2}), {2, 4, 5});
  };
  Id x = convolve(b.input({2, 4, 5}));
  for (int block = 0; block < 3; ++block) x = b.op(kAdd, {x, convolve(b.op(kTanh, {x}))});
  const ir::Graph graph = canonical(b.finish({b.transpose(x, {0, 2, 1})}));
  EXPECT_EQ(std::ranges::count(graph.ops, kTranspose, &ir::Op::kind), 1) << outline(graph);
}

TEST(Canonical, ATransposeEntersAProduct) {
  Exporter b;
  const Id right = b.op(kTanh, {b.transpose(b.input({2, 5, 4}), {0, 2, 1})});
  EXPECT_EQ(canonical_kinds(b, b.matmul(b.input({2, 3, 4}), right)), "TANH BATCH_MATMUL");
}

TEST(Canonical, ReshapesBetweenLayersGo) {
  Exporter b;
  const auto layer = [&](Id x) {
    return b.op(kFullyConnected, {b.reshape(x, {6, 4}), b.random_constant({4, 4})});
  };
  const Id biased =
      b.op(kAdd, {b.reshape(layer(b.input({2, 3, 4})), {2, 3, 4}), b.random_constant({4})});
  EXPECT_EQ(canonical_kinds(b, layer(b.op(kGelu, {biased}))),
            "FULLY_CONNECTED ADD GELU FULLY_CONNECTED");
}

TEST(Canonical, BroadcastsAreLeftToTheirReaders) {
  Exporter b;
  const Id wide = b.op(kExp, {b.broadcast(b.input({3, 1}), {2, 3, 4})});
  EXPECT_EQ(canonical_kinds(b, b.op(kAdd, {wide, b.input({2, 3, 4})})), "EXP ADD");
}

TEST(Canonical, AScaleMovesToTheSmallestOperand) {
  Exporter b;
  const Id left = b.input({2, 8, 2});
  const Id after = b.scale(b.matmul(left, b.input({2, 2, 9})), 0.3);
  const Id right = b.transpose(b.scale(b.input({2, 2, 30}), 0.3), {1, 0, 2});
  const ir::Graph graph = canonical(b.finish({b.softmax(after), b.matmul(left, right)}));
  EXPECT_EQ(kinds_of(graph), "MUL BATCH_MATMUL TRANSPOSE SOFTMAX MUL BATCH_MATMUL");
  for (const ir::Op& op : graph.ops) EXPECT_TRUE(op.kind != kMul || op.inputs[0] == left);
}

TEST(Canonical, PinnedOperatorsStay) {
  Exporter b;
  const Id x = b.op(kRelu, {b.transpose(b.input({3, 4}), {1, 0})});
  const ir::Graph graph = b.finish({b.transpose(x, {1, 0})});
  EXPECT_EQ(outline(canonical(graph, {.pinned = {false, true, false}})), outline(graph));
}

TEST(Canonical, APinnedScaleStaysOutOfTheWeights) {
  Exporter b;
  const Id layer = b.op(kFullyConnected, {b.input({2, 4}), b.random_constant({3, 4})});
  ir::Graph graph = b.finish({b.scale(layer, 2)});
  EXPECT_TRUE(passes::reassociate(graph, {false, true}));
  EXPECT_EQ(outline(graph), "FULLY_CONNECTED 0; MUL 1");
}

TEST(Canonical, GeluAndHardSwishAreFoundInEachSpelling) {
  for (int spelling = 0; spelling < 6; ++spelling) {
    Exporter b;
    const Id x = b.scale(b.input({3, 20}), 5);
    const auto plus = [&](Id y, float number) { return b.op(kAdd, {b.number(number), y}); };
    const auto gated = [&](Id gate) { return b.op(kMul, {gate, x}); };
    const auto cubic = [&](float factor) {
      return b.scale(b.op(kAdd, {x, b.scale(b.op(kPow, {x, b.number(3)}), 0.044715)}), factor);
    };
    const std::function<Id()> spellings[] = {
        [&] {
          return b.scale(gated(plus(b.op(kErf, {b.op(kDiv, {x, b.number(1.41421)})}), 1)), 0.5);
        },
        [&] {
          return b.op(kMul, {b.scale(x, 0.5), plus(b.op(kTanh, {cubic(0.7978846)}), 1)});
        },
        [&] { return gated(b.op(kLogistic, {cubic(1.5957691)})); },
        [&] {
          const Id clamped = b.op(kAdd, {x, b.number(3)}, {{"fused_activation_function", 3}});
          return b.op(kDiv, {gated(clamped), b.number(6)});
        },
        [&] { return gated(b.op(kRelu0To1, {plus(b.scale(x, 1.0 / 6), 0.5)})); },
        [&] { return gated(b.op(kRelu0To1, {plus(b.scale(x, 0.2), 0.5)})); }};
    const std::string_view wanted[] = {"MUL GELU",       "MUL GELU",
                                       "MUL GELU",       "MUL HARD_SWISH",
                                       "MUL HARD_SWISH", "MUL MUL ADD RELU_0_TO_1 MUL"};
    EXPECT_EQ(canonical_kinds(b, spellings[spelling](), false), wanted[spelling]) << spelling;
  }
}

TEST(Canonical, ALayerNormIsFoundInEachSpelling) {
  for (int spelling = 0; spelling < 4; ++spelling) {
    Exporter b;
    const Id x = b.input({1, 6, 6});
    const Id gain = b.random_constant({6}), offset = b.random_constant({6});
    const auto mean_of = [&](Id y) {
      if (spelling == 0) return b.reshape(b.reduce(kMean, y, {0, 2}, false), {1, 6, 1});
      return spelling == 1 ? b.op(kDiv, {b.reduce(kSum, y, {-1}), b.number(6)})
                           : b.reduce(kMean, y, {2});
    };
    const Id mean = mean_of(x);
    const Id centred = b.op(kSub, {x, mean});
    Id variance = mean_of(spelling == 0 ? b.op(kSquaredDifference, {x, mean})
                                        : b.op(kPow, {spelling == 3 ? x : centred, b.number(2)}));
    if (spelling == 3) {
      variance = b.op(kMaximum, {b.number(0), b.op(kSub, {variance, b.op(kSquare, {mean})})});
    }
    variance = b.op(kAdd, {variance, b.number(0.01)});
    Id result = ir::kNoTensor;
    if (spelling % 2 == 0) {
      const Id factor = b.op(kMul, {b.op(kRsqrt, {variance}), gain});
      const Id shift = b.op(kSub, {offset, b.op(kMul, {mean, factor})});
      result = b.op(kAdd, {b.op(kMul, {x, factor}), shift});
    } else {
      const Id normal = b.op(kDiv, {centred, b.op(kSqrt, {variance})});
      result = b.op(kAdd, {b.op(kMul, {normal, gain}), offset});
    }
    EXPECT_EQ(canonical_kinds(b, result), "LAYER_NORM") << spelling;
  }
}

TEST(Canonical, AnRmsNormIsFoundAcrossTransposedAxes) {
  Exporter b;
  const Id x = b.transpose(b.input({2, 3, 5}), {0, 2, 1});
  const Id squares = b.op(kAdd, {b.reduce(kMean, b.op(kMul, {x, x}), {1}), b.number(0.01)});
  const Id scaled =
      b.op(kMul, {b.op(kMul, {x, b.op(kRsqrt, {squares})}), b.random_constant({5, 1})});
  EXPECT_EQ(canonical_kinds(b, b.transpose(scaled, {0, 2, 1})), "RMS_NORM");
}

TEST(Canonical, WhatOnlyLooksLikeANormalizationStays) {
  Exporter b;
  const Id x = b.input({4, 4});
  const auto inverse_root = [&](Id y, bool keep_dims) {
    return b.op(kRsqrt,
                {b.op(kAdd, {b.reduce(kMean, b.op(kSquare, {y}), {1}, keep_dims), b.number(0.1)})});
  };
  const Id across = b.op(kMul, {x, inverse_root(x, false)});
  const Id uncentred =
      b.op(kMul, {x, inverse_root(b.op(kSub, {x, b.reduce(kMean, x, {1})}), true)});
  EXPECT_THAT(kinds_of(canonical(b.finish({across, uncentred}))),
              ::testing::Not(::testing::HasSubstr("NORM")));
}

TEST(Canonical, ARotaryEmbeddingIsFoundInBothSpellings) {
  for (const bool on_halves : {false, true}) {
    Exporter b;
    const Id x = b.transpose(b.input({1, 5, 3, 8}), {0, 2, 1, 3});
    const Id sine = b.input({1, 5, on_halves ? 4 : 8}), cosine = b.input(b.shape(sine));
    const Id low = b.slice(x, 3, 0, 4), high = b.slice(x, 3, 4, 4);
    const auto terms = [&](ir::OpKind kind, Id by_cosine, Id by_sine) {
      return b.op(kind, {b.op(kMul, {by_cosine, cosine}), b.op(kMul, {sine, by_sine})});
    };
    const Id turned = on_halves ? b.join({terms(kSub, low, high), terms(kAdd, high, low)}, 3)
                                : terms(kAdd, x, b.join({b.op(kNeg, {high}), low}, 3));
    EXPECT_EQ(
        canonical_kinds(b, b.transpose(turned, {0, 2, 1, 3})),
        on_halves ? "RESHAPE RESHAPE CONCATENATION CONCATENATION ROPE" : "RESHAPE RESHAPE ROPE");
  }
}

/// Grows a graph from operators that the rewrites move, each on some recent tensor.
class RandomGraph : public Exporter {
 public:
  explicit RandomGraph(uint32_t seed) : Exporter(seed) {
    ir::Shape dims;
    for (int axis = below(3) + 2; axis > 0; --axis)
      dims.push_back(std::array{1, 2, 2, 3, 4}[below(5)]);
    made_ = {input(dims)};
    for (int count = 4 + below(12); count > 0; --count) {
      const Id next = grow(made_[made_.size() - 1 - below(4) / 3 * below(std::ssize(made_))]);
      if (shape(next).rank() > 0 && shape(next).elements() < 400) made_.push_back(next);
    }
  }

  ir::Graph take() { return finish({made_.back(), made_[below(std::ssize(made_))]}); }

 private:
  int below(int64_t limit) { return static_cast<int>(random()() % limit); }

  Ints any_order(int rank) {
    Ints order(rank);
    std::iota(order.begin(), order.end(), 0);
    // Few orders, so that they often cancel.
    const int axis = below(rank);
    if (below(3) > 0)
      std::swap(order[axis], order.back());
    else
      std::rotate(order.begin(), order.begin() + axis, order.end());
    return order;
  }

  Ints any_factors(int64_t elements) {
    Ints dims(1 + below(4), 1);
    for (const int prime : {2, 3, 5}) {
      for (; elements % prime == 0; elements /= prime) dims[below(std::ssize(dims))] *= prime;
    }
    dims[0] *= static_cast<int32_t>(elements);
    return dims;
  }

  /// An earlier tensor of this shape, or a new one that is broadcast to it.
  Id partner(const ir::Shape& dims) {
    for (const Id other : made_) {
      if (shape(other) == dims && below(2) == 0) return other;
    }
    ir::Shape smaller;
    for (int axis = below(dims.rank()); axis < dims.rank(); ++axis)
      smaller.push_back(below(3) ? dims[axis] : 1);
    if (below(2) == 0) return random_constant(smaller);
    const Id other = input(smaller);
    return below(2) == 0 ? other : broadcast(other, {dims.begin(), dims.end()});
  }

  Id grow(Id x) {
    const ir::Shape dims = shape(x);
    const int rank = dims.rank(), axis = below(rank);
    Ints per_axis(rank, 1), amounts(2 * rank);
    switch (below(18)) {
      case 0:
      case 1: return reshape(x, any_factors(dims.elements()));
      case 2: return op(kTanh, {x});
      case 3: return op(kMul, {x, partner(dims)});
      case 4: return op(kSub, {partner(dims), x});
      case 5: return select(compare(kLess, x, partner(dims)), x, number(0.25));
      case 6: return reduce(below(2) ? kMean : kReduceMax, x, {axis, below(rank)}, below(2) == 0);
      case 7: return join({x, op(kNeg, {x})}, axis);
      case 8: return slice(x, axis, dims[axis] / 2, dims[axis] - dims[axis] / 2);
      case 9: amounts[below(2 * rank)] = 1; return op(kPad, {x, integers({rank, 2}, amounts)});
      case 10: per_axis[axis] = 2; return op(kTile, {x, integers(per_axis)});
      case 11:
        per_axis[axis] = 2;
        return op(kStridedSlice,
                  {x, integers(Ints(rank)), integers(Ints(rank)), integers(per_axis)},
                  {{"end_mask", 255}});
      case 12:
        return op(kSplit, {integers({}, {axis}), x}, {{"num_splits", dims[axis]}},
                  std::vector<ir::Tensor>(dims[axis]))[below(dims[axis])];
      case 13: {
        if (rank < 2) return x;
        const Id scores = scale(matmul(x, x, false, true), 0.5);
        return below(2) == 0 ? scores
                             : matmul(softmax(op(kAdd, {scores, partner(shape(scores))})), x);
      }
      default: return transpose(x, any_order(rank));
    }
  }

  std::vector<Id> made_;
};

int64_t transposed_elements(const ir::Graph& graph) {
  int64_t elements = 0;
  for (const ir::Op& op : graph.ops)
    elements += op.kind == kTranspose ? graph.output(op).shape.elements() : 0;
  return elements;
}

TEST(Canonical, RandomGraphsKeepTheirValuesAndTransposeLess) {
  int64_t before = 0, after = 0;
  for (uint32_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const ir::Graph graph = RandomGraph(seed).take();
    before += transposed_elements(specialized(prepared(graph)));
    after += transposed_elements(canonical(graph, {.fuses = seed % 2 == 0}));
  }
  EXPECT_LT(after, before * 2 / 3);
}

}  // namespace
}  // namespace triga::testing
