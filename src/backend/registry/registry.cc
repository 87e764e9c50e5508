#include "backend/registry/registry.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda/cuda_backend.h"
#include "backend/litert/litert_backend.h"
#include "backend/opencl/opencl_backend.h"
#include "backend/openvino/openvino_backend.h"
#include "backend/plugin/plugin_backend.h"
#include "backend/reference/reference_backend.h"
#include "backend/registry/modules.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/text.h"

namespace triga::backend {
namespace {

struct Builtin {
  std::string_view id;
  /// Takes what follows the colon.
  std::unique_ptr<Backend> (*open)(std::string_view selector);
  /// Null for a backend without devices.
  int (*count_devices)() = nullptr;
  /// Whether it is a vendor's runtime, which has one device of each kind in kVendorDevices.
  bool is_vendor = false;
};

constexpr std::string_view kVendorDevices[] = {"cpu", "gpu", "npu"};

/// Where the application says that vendors' libraries are.
class LibraryPaths {
 public:
  static LibraryPaths& instance() {
    static LibraryPaths& paths = *new LibraryPaths;
    return paths;
  }

  std::string get(const std::string& id) {
    const std::lock_guard lock(mutex_);
    return paths_[id];
  }
  void set(const std::string& id, std::string path) {
    const std::lock_guard lock(mutex_);
    paths_[id] = std::move(path);
  }

 private:
  ForkSafeMutex mutex_;
  std::map<std::string, std::string> paths_;
};

std::unique_ptr<Backend> open_litert(std::string_view selector) {
  return litert::make_backend(selector, LibraryPaths::instance().get("litert"));
}

std::unique_ptr<Backend> open_openvino(std::string_view selector) {
  return openvino::make_backend(selector, LibraryPaths::instance().get("openvino"));
}

std::unique_ptr<Backend> open_onednn(std::string_view) {
  return load_module("onednn", "install oneDNN (apt install libdnnl-dev)");
}

const std::vector<Builtin>& builtins() {
  static const std::vector<Builtin> kBuiltins = {
      {"cpu", [](std::string_view) { return cpu::make_backend(selected_isa()); }},
      {"onednn", open_onednn},
      {"opencl", opencl::make_backend, opencl::count_devices},
      {"cuda", cuda::make_backend, cuda::count_devices},
      {.id = "litert", .open = open_litert, .is_vendor = true},
      {.id = "openvino", .open = open_openvino, .is_vendor = true},
      {"reference", [](std::string_view) { return reference::make_backend(); }},
  };
  return kBuiltins;
}

}  // namespace

std::vector<std::string> builtin_ids() {
  std::vector<std::string> ids;
  for (const Builtin& builtin : builtins()) {
    if (!builtin.is_vendor) {
      ids.emplace_back(builtin.id);
      continue;
    }
    for (const std::string_view device : kVendorDevices)
      ids.push_back(fmt::format("{}:{}", builtin.id, device));
  }
  return ids;
}

void set_library_path(std::string_view id, std::string path) {
  const auto is_it = [&](const Builtin& builtin) { return builtin.is_vendor && builtin.id == id; };
  if (std::none_of(builtins().begin(), builtins().end(), is_it)) {
    fail(ErrorCode::kInvalidArgument, "'{}' has no library to name: litert and openvino do", id);
  }
  LibraryPaths::instance().set(std::string(id), std::move(path));
}

int count_devices(std::string_view id) {
  for (const Builtin& builtin : builtins()) {
    if (builtin.id == id && builtin.count_devices != nullptr) return builtin.count_devices();
  }
  return 0;
}

std::shared_ptr<const Backend> open_backend(std::string_view name) {
  const size_t colon = name.find(':');
  const std::string head(name.substr(0, colon));
  const std::string_view selector = colon == std::string_view::npos ? "" : name.substr(colon + 1);
  if (head.find('/') != std::string::npos) return plugin::load_backend(head, std::string(selector));
  const std::string id = lower_case(head);
  std::string known;
  for (const Builtin& builtin : builtins()) {
    known.append(builtin.id).append(", ");
    if (builtin.id != id) continue;
    if (!selector.empty() && builtin.count_devices == nullptr && !builtin.is_vendor) {
      fail(ErrorCode::kInvalidArgument, "backend '{}' has no devices, so '{}' names none", id,
           name);
    }
    return builtin.open(selector);
  }
  fail(ErrorCode::kInvalidArgument,
       "there is no backend '{}'; choose among {}or give a plug-in's path, such as ./libnpu.so",
       name, known);
}

}  // namespace triga::backend
