#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "backend/backend.h"

namespace triga::openvino {

/// `selector` is "cpu" (or empty), "gpu" or "npu", or one of several such as "gpu.1". `library` is
/// where to find OpenVINO if the environment does not say; it may be empty.
std::unique_ptr<backend::Backend> make_backend(std::string_view selector,
                                               const std::string& library);

}  // namespace triga::openvino
