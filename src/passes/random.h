#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace triga::passes {

/// Gives each random operator two more inputs: a constant with its seeds, and a variable that
/// counts the numbers drawn. It is then an operator with state like any other.
void add_random_states(ir::Module& module);

/// Seeds the random operators of a prepared graph to which the file gives no seed. With a `seed`
/// of 0 they get one that cannot be foreseen.
void seed_random_operators(ir::Graph& graph, uint64_t seed);

}  // namespace triga::passes
