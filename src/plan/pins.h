#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "plan/options.h"

namespace triga::plan {

/// "CONV_2D", or a custom operator's code.
std::string_view type_name(const ir::Op& op);

/// For each operator, the pin that holds for it, or null.
std::vector<const Pin*> resolve_pins(const ir::Graph& graph, std::span<const Pin> pins);

/// Throws if a pin by name or index matches no operator of the module.
void check_pins(const ir::Module& module, std::span<const Pin> pins);

}  // namespace triga::plan
