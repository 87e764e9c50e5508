#pragma once

#include <string>

#include "backend/gpu/fusion.h"
#include "backend/gpu/recipe.h"

namespace triga::gpu {

/// Why no kernel here can take part in the operator, by its kind, types and sizes; empty if one
/// may.
std::string refusal_of(const Target& target, const ir::Op& op);

/// The ways to run a fusion of operators that have no refusal. Throws the reason if there is none.
Recipes recipes_for(const Target& target, const Fusion& fusion);

// The families behind recipes_for.
Recipes convolution_recipes(const Target& target, const Fusion& fusion);
Recipes matrix_recipes(const Target& target, const Fusion& fusion);
Recipes depthwise_recipes(const Target& target, const Fusion& fusion);
Recipes pool_recipes(const Target& target, const Fusion& fusion);
Recipes unpool_recipes(const Target& target, const Fusion& fusion);
Recipes resize_recipes(const Target& target, const Fusion& fusion);
Recipes pointwise_recipes(const Target& target, const Fusion& fusion);
Recipes reduction_recipes(const Target& target, const Fusion& fusion);
Recipes row_recipes(const Target& target, const Fusion& fusion);
Recipes movement_recipes(const Target& target, const Fusion& fusion);
Recipes logic_recipes(const Target& target, const Fusion& fusion);
Recipes gather_recipes(const Target& target, const Fusion& fusion);

std::optional<Logic> logic_of(ir::OpKind kind);
/// Throws for a type that `logic` and `gather` lack.
ElementType element_type_of(const ir::Tensor& tensor);

}  // namespace triga::gpu
