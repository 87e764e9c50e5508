#pragma once

#include <memory>

#include "backend/cpu/stages/filter.h"

namespace triga::cpu {

/// Null unless the operator may compute in float16, its window suits that kernel, and the stage
/// before can write `input` so.
std::unique_ptr<Stage> make_float16_depthwise(Builder& builder, const ir::Op& op, Filter filter,
                                              const ir::Window& window, ValueId input);

}  // namespace triga::cpu
