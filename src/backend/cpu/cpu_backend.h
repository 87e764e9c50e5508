#pragma once

#include <memory>

#include "backend/backend.h"
#include "backend/cpu/machine/core.h"
#include "base/isa.h"

namespace triga::cpu {

/// Triga's own SIMD kernels. `isa` must be among supported_isas().
std::unique_ptr<backend::Backend> make_backend(Isa isa,
                                               const CoreKind& core = selected_core_kind());

}  // namespace triga::cpu
