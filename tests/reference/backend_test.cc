#include <gtest/gtest.h>

#include "backend/reference/reference_backend.h"
#include "base/cpus.h"
#include "ir/rules.h"
#include "ir/work.h"
#include "support/graph_builder.h"

namespace triga::testing {
namespace {

backend::Offers offers_for_last(const ir::Graph& graph) {
  return reference::make_backend()->offer(ir::Topology(graph),
                                          static_cast<int>(graph.ops.size()) - 1);
}

std::optional<size_t> view_of_slice(const std::vector<int32_t>& begin,
                                    const std::vector<int32_t>& size) {
  GraphBuilder builder;
  builder.op(ir::OpKind::kSlice,
             {builder.input({2, 3, 4}), builder.integers(begin), builder.integers(size)});
  return offers_for_last(builder.graph()).offers.at(0).view_offset;
}

TEST(ReferenceBackend, OffersAViewOfAnUnbrokenSliceOnly) {
  EXPECT_EQ(view_of_slice({1, 1, 0}, {1, 2, 4}), 16 * sizeof(float));
  EXPECT_EQ(view_of_slice({1, 2, 1}, {1, 1, 2}), 21 * sizeof(float));
  EXPECT_EQ(view_of_slice({0, 1, 0}, {2, 2, 4}), std::nullopt);
  EXPECT_EQ(view_of_slice({0, 0, 1}, {1, 3, 1}), std::nullopt);
}

TEST(ReferenceBackend, OffersTheSameScratchInEitherDenormalMode) {
  GraphBuilder builder;
  builder.op(ir::OpKind::kSoftmax, {builder.input({3, 40}, DataType::kInt16, quantized(0x1p-10))},
             {{"beta", 1e-42}}, DataType::kInt16, quantized(0x1p-15));
  const size_t outside = offers_for_last(builder.graph()).offers.at(0).shared_scratch;
  const DenormalScope flushing;
  EXPECT_EQ(offers_for_last(builder.graph()).offers.at(0).shared_scratch, outside);
}

TEST(ReferenceBackend, RefusesATypeWithTheReason) {
  GraphBuilder builder;
  builder.op(ir::OpKind::kSin, {builder.input({2}, DataType::kInt32)});
  const backend::Offers answer = offers_for_last(builder.graph());
  EXPECT_TRUE(answer.offers.empty());
  EXPECT_EQ(answer.refusal, "int32 is not supported");
}

TEST(ReferenceBackend, PassesConstantsBesideTheInputs) {
  GraphBuilder builder;
  builder.op(ir::OpKind::kSub, {builder.floats({2}, {10, 20}), builder.input({2})});
  const backend::Offer offer = offers_for_last(builder.graph()).offers.at(0);
  backend::WeightCache weights;
  const auto backend = reference::make_backend();
  std::vector<float> input = {1, 2};
  std::vector<float> output(2);
  const std::array<backend::Address, 1> inputs = {{{input.data()}}};
  const std::array<backend::Address, 1> outputs = {{{output.data()}}};
  const AlignedBuffer scratch(offer.shared_scratch);
  ThreadGroup threads;
  backend->prepare(builder.graph(), offer, weights)
      ->run({inputs, outputs, {scratch.data()}, {}, threads});
  EXPECT_EQ(output, (std::vector<float>{9, 18}));
}

TEST(Rules, AShapeWaitsForItsOperand) {
  GraphBuilder builder;
  const ir::TensorId shape = builder.input({2}, DataType::kInt32);
  const ir::TensorId reshaped = builder.op(ir::OpKind::kReshape, {builder.input({6}), shape});
  EXPECT_FALSE(builder[reshaped].shape_known);
  ir::Graph& graph = builder.graph();
  EXPECT_EQ(ir::shape_operands(graph.ops[0]), std::vector{1});
  graph.tensors[shape].constant = builder[builder.integers({-1, 2})].constant;
  ir::infer(graph, graph.ops[0]);
  EXPECT_EQ(describe(builder[reshaped]), "float32[3,2]");
}

TEST(Work, CountsAGroupedConvolution) {
  GraphBuilder builder;
  builder.op(ir::OpKind::kConv2D,
             {builder.input({1, 8, 8, 4}), builder.random_constant({6, 3, 3, 2})},
             {{"stride_h", 2}, {"stride_w", 2}});
  const ir::Work work = ir::work_of(builder.graph(), builder.graph().ops[0]);
  EXPECT_EQ(work.macs, 4 * 4 * 6 * 3 * 3 * 2);
  EXPECT_EQ(work.bytes, 4 * (8 * 8 * 4 + 6 * 3 * 3 * 2 + 4 * 4 * 6));
}

}  // namespace
}  // namespace triga::testing
