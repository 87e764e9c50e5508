#include <gtest/gtest.h>

#include "backend/cpu/chain/stage.h"

namespace triga::cpu {
namespace {

// A transposed convolution reads its input's grid after it has added values of its own.
TEST(Chain, KeepsItsValuesInPlaceWhileMoreAreAdded) {
  const Machine machine(Isa::kBaseline, kGenericCore);
  const ir::Graph graph;
  Chain chain(machine, graph);
  const Value* const first = &chain.values.emplace_back();
  while (chain.values.size() < kMaxValues) chain.values.emplace_back();
  EXPECT_EQ(first, &chain[0]);
}

}  // namespace
}  // namespace triga::cpu
