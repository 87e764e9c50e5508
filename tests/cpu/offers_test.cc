#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "backend/cpu/cpu_backend.h"
#include "base/cpus.h"
#include "support/graph_builder.h"

// What the backend fuses. The kernel suite checks the results of all that it offers.
namespace triga::testing {
namespace {

using enum ir::OpKind;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

const ir::Attributes kSameWindow = {{"stride_h", 1}, {"stride_w", 1}, {"depth_multiplier", 1}};

/// The algorithms that cover the whole graph in one kernel.
std::vector<std::string> whole_offers(const ir::Graph& graph) {
  const auto last = static_cast<ir::OpId>(graph.ops.size()) - 1;
  std::vector<std::string> algorithms;
  for (const backend::Offer& offer :
       cpu::make_backend(Isa::kBaseline)->offer(ir::Topology(graph), last).offers) {
    if (offer.ops.size() == graph.ops.size()) algorithms.push_back(offer.algorithm);
  }
  return algorithms;
}

ir::TensorId convolve(GraphBuilder& b, ir::TensorId x, int channels, int size = 1) {
  return b.op(kConv2D, {x, b.random_constant({channels, size, size, b[x].shape.back()})},
              kSameWindow);
}

ir::TensorId depthwise(GraphBuilder& b, ir::TensorId x) {
  return b.op(kDepthwiseConv2D, {x, b.random_constant({1, 3, 3, b[x].shape.back()})}, kSameWindow);
}

TEST(CpuOffers, AnInvertedResidualWithSwishIsThreeStages) {
  GraphBuilder b;
  const ir::TensorId x = b.input({1, 16, 16, 8});
  const ir::TensorId wide = convolve(b, x, 48);
  const ir::TensorId filtered = depthwise(b, b.op(kMul, {wide, b.op(kLogistic, {wide})}));
  const ir::TensorId narrow = convolve(b, b.op(kRelu6, {filtered}), 8);
  EXPECT_THAT(whole_offers(b.finish({b.op(kAdd, {x, narrow})})),
              ElementsAre("gemm+depthwise+gemm"));
}

TEST(CpuOffers, APaddedShortcutAndPreluCostNoStage) {
  GraphBuilder b;
  const ir::TensorId x = b.input({1, 16, 16, 8});
  const ir::TensorId branch = convolve(b, depthwise(b, x), 16);
  const ir::TensorId shortcut = b.op(kPad, {x, b.integers({4, 2}, {0, 0, 0, 0, 0, 0, 0, 8})});
  const ir::TensorId sum = b.op(kAdd, {shortcut, branch});
  EXPECT_THAT(whole_offers(b.finish({b.op(kPrelu, {sum, b.random_constant({1, 1, 16})})})),
              ElementsAre("depthwise+gemm"));
}

TEST(CpuOffers, AttentionIsOneKernel) {
  GraphBuilder b;
  const ir::TensorId scores =
      b.op(kBatchMatmul, {b.input({4, 32, 16}), b.input({4, 32, 16})}, {{"adj_y", 1}});
  const ir::TensorId weights =
      b.op(kSoftmax, {b.op(kMul, {scores, b.floats({}, {0.25})})}, {{"beta", 1.0}});
  EXPECT_THAT(whole_offers(b.finish({b.op(kBatchMatmul, {weights, b.input({4, 32, 16})})})),
              ElementsAre("matmul+map+softmax+matmul"));
}

TEST(CpuOffers, WinogradCompetesWithTheDirectForm) {
  GraphBuilder b;
  const std::vector<std::string> offers =
      whole_offers(b.finish({convolve(b, b.input({1, 16, 16, 16}), 16, 3)}));
  EXPECT_THAT(offers, ElementsAre("copy+gemm", "winograd4x4", "winograd2x2"));
}

TEST(CpuOffers, ATensorThatLeavesTheGraphEndsAChain) {
  GraphBuilder b;
  const ir::TensorId wide = convolve(b, b.input({1, 16, 16, 8}), 48);
  EXPECT_THAT(whole_offers(b.finish({wide, depthwise(b, wide)})), IsEmpty());
}

TEST(CpuOffers, ATransposedConvolutionIsNeverAResidualInsideAChain) {
  GraphBuilder b;
  const ir::TensorId x = b.input({1, 6, 6, 8});
  const ir::TensorId direct = convolve(b, x, 8);
  const ir::TensorId transposed =
      b.op(kTransposeConv, {b.integers({1, 6, 6, 8}), b.random_constant({8, 3, 3, 8}), x},
           kSameWindow, DataType::kFloat32);
  EXPECT_THAT(whole_offers(b.finish({b.op(kAdd, {direct, transposed})})), IsEmpty());
}

TEST(CpuOffers, DoNotDependOnWhetherTheCallerFlushesDenormals) {
  GraphBuilder b;
  const ir::Graph graph = b.finish({b.op(kSoftmax, {b.input({6, 2})}, {{"beta", 1e-42}})});
  const std::vector<std::string> offers = whole_offers(graph);
  ASSERT_EQ(offers.size(), 1);
  const DenormalScope denormals;
  EXPECT_EQ(whole_offers(graph), offers);
}

TEST(CpuOffers, ARefusalNamesTheForm) {
  GraphBuilder b;
  const ir::TensorId x = b.input({4}, DataType::kFloat64);
  const ir::Graph graph = b.finish({b.op(kAdd, {x, x})});
  EXPECT_EQ(cpu::make_backend(Isa::kBaseline)->offer(ir::Topology(graph), 0).refusal,
            "no kernel for ADD of float64[4], float64[4] to float64[4]");
}

}  // namespace
}  // namespace triga::testing
