#include "passes/random.h"

#include <array>
#include <random>

#include "ir/rules.h"

namespace triga::passes {
namespace {

bool is_random(const ir::Op& op) {
  return op.kind == ir::OpKind::kRandomUniform || op.kind == ir::OpKind::kRandomStandardNormal ||
         op.kind == ir::OpKind::kMultinomial;
}

/// LiteRT keeps 32 bits of each.
int64_t seed_of(const ir::Op& op, std::string_view name) {
  return static_cast<int32_t>(op.attributes.integer(name));
}

bool is_unseeded(const ir::Op& op) { return seed_of(op, "seed") == 0 && seed_of(op, "seed2") == 0; }

ir::Constant pair_of_seeds(int64_t first, int64_t second) {
  return ir::Constant(Bytes::copy_of<int64_t>(std::array{first, second}));
}

}  // namespace

void add_random_states(ir::Module& module) {
  // The second seed of those that the session seeds, so that each has a stream of its own.
  int64_t unseeded = 0;
  for (ir::Graph& graph : module.graphs) {
    for (ir::Op& op : graph.ops) {
      if (!is_random(op) || ir::is_known(op)) continue;
      const int64_t second = is_unseeded(op) ? unseeded++ : seed_of(op, "seed2");
      op.inputs.push_back(graph.add({.name = "seeds",
                                     .type = DataType::kInt64,
                                     .shape = {2},
                                     .constant = pair_of_seeds(seed_of(op, "seed"), second)}));
      op.inputs.push_back(
          graph.add({.name = "numbers drawn", .type = DataType::kInt64, .is_variable = true}));
    }
  }
}

void seed_random_operators(ir::Graph& graph, uint64_t seed) {
  for (const ir::Op& op : graph.ops) {
    if (!is_random(op) || !is_unseeded(op)) continue;
    if (seed == 0) {
      std::random_device entropy;
      seed = std::uniform_int_distribution<uint64_t>()(entropy);
    }
    ir::Tensor& seeds = graph.tensors[op.inputs[op.inputs.size() - 2]];
    seeds.constant = pair_of_seeds(static_cast<int64_t>(seed), ir::integers_of(seeds)[1]);
  }
}

}  // namespace triga::passes
