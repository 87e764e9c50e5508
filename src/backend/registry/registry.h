#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.h"

// The one place that knows every backend.
namespace triga::backend {

/// The ids of the built-in backends, "cpu" first and "reference" last, whether or not they can be
/// opened on this machine. A vendor's runtime has one for each kind of device: "litert:gpu".
std::vector<std::string> builtin_ids();

/// See triga::set_library_path.
void set_library_path(std::string_view id, std::string path);

/// How many devices a built-in backend has; 0 for one that never has any. Throws as open_backend
/// does.
int count_devices(std::string_view id);

/// Opens a built-in backend by its id, with a device after a colon where it has several
/// ("opencl:1"), or a plug-in by its path (anything with a slash), with its options after a
/// colon. Only now are its libraries loaded. Throws with the reason, and how to get what is
/// missing.
std::shared_ptr<const Backend> open_backend(std::string_view name);

}  // namespace triga::backend
