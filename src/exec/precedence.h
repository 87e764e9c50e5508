#pragma once

#include <span>
#include <vector>

#include "exec/program.h"

namespace triga::exec {

/// Orders every two steps that touch the same bytes, one of them writing; that run on the same
/// processor; that use resource variables; or, for the parallel executor, that book the same core.
/// Being derived from the final addresses, it holds however the memory was planned. `accesses` is
/// parallel to the steps.
Precedence find_precedence(const Program& program, std::span<const std::vector<Access>> accesses);

}  // namespace triga::exec
