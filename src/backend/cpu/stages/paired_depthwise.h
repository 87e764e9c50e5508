#pragma once

#include "backend/cpu/stages/filter.h"

namespace triga::cpu {

/// Whether simd::PairedDepthwise can run this depthwise convolution, and is the fastest way to.
bool suits_paired_depthwise(const Machine& machine, const Filter& filter, const ir::Window& window);

/// Adds its stage, reading `input`.
bool add_paired_depthwise(Builder& builder, const ir::Op& op, const Filter& filter,
                          const ir::Window& window, ValueId input);

}  // namespace triga::cpu
