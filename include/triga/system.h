#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "triga/export.h"

namespace triga {

/// The release of the library: "major.minor.patch".
TRIGA_API std::string_view version();

struct BackendInfo {
  /// For SessionOptions::backends.
  std::string id;
  bool available = false;
  /// The hardware that it runs on; or why it is absent, and how to get it.
  std::string detail;
};

/// Tries every built-in backend, which loads their libraries and drivers.
TRIGA_API std::vector<BackendInfo> list_backends();

/// Says where the library of "litert" or "openvino" is, for an application that ships it. That
/// backend's environment variable takes precedence, and a library that is loaded already stays.
TRIGA_API void set_library_path(std::string_view backend, std::string path);

}  // namespace triga
