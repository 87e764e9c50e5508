#include "base/shared_library.h"

#include <dlfcn.h>

#include "base/cpus.h"
#include "base/error.h"

namespace triga {

SharedLibrary::SharedLibrary(const std::vector<std::string>& names) {
  // Under OMP_PROC_BIND, libgomp pins whichever thread loads it.
  const AffinityScope affinity;
  std::string reason;
  for (const std::string& name : names) {
    name_ = name;
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    const char* error = dlerror();
    if (reason.empty()) reason = error;
  }
  fail(ErrorCode::kUnsupported, "cannot load {}", reason);
}

void* SharedLibrary::address_of(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail(ErrorCode::kUnsupported, "{} has no symbol {}", name_, symbol);
  return address;
}

}  // namespace triga
