#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "backend/backend.h"

namespace triga::litert {

/// `selector` is "cpu" (or empty), "gpu", "npu" with options, or "delegate=PATH" with options.
/// `library` is where to find LiteRT if the environment does not say; it may be empty.
std::unique_ptr<backend::Backend> make_backend(std::string_view selector,
                                               const std::string& library);

}  // namespace triga::litert
