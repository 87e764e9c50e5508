#include "triga/system.h"

#include <algorithm>

#include "backend/registry/registry.h"
#include "triga/error.h"

namespace triga {

std::string_view version() { return TRIGA_VERSION; }

std::vector<BackendInfo> list_backends() {
  std::vector<BackendInfo> backends;
  for (const std::string& id : backend::builtin_ids()) {
    std::string name = id;
    try {
      for (int device = 0; device < std::max(backend::count_devices(id), 1); ++device) {
        name = device == 0 ? id : id + ':' + std::to_string(device);
        backends.push_back({name, true, backend::open_backend(name)->describe().hardware});
      }
    } catch (const Error& error) {
      backends.push_back({name, false, error.what()});
    }
  }
  return backends;
}

void set_library_path(std::string_view backend, std::string path) {
  backend::set_library_path(backend, std::move(path));
}

}  // namespace triga
