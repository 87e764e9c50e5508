#include "binding/bind.h"
#include "binding/convert.h"
#include "binding/gil.h"
#include "triga/error.h"
#include "triga/system.h"

namespace triga::python {
namespace {

/// The name of its class in triga.errors.
const char* class_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument: return "InvalidArgumentError";
    case ErrorCode::kInvalidModel: return "InvalidModelError";
    case ErrorCode::kUnsupported: return "UnsupportedError";
    case ErrorCode::kLimitExceeded: return "LimitError";
    case ErrorCode::kIo: return "FileError";
    case ErrorCode::kRuntime: break;
    case ErrorCode::kCancelled: return "CancelledError";
    case ErrorCode::kDeadlineExceeded: return "DeadlineError";
  }
  return "Error";
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("triga.errors").attr(class_of(error.code()));
    PyErr_SetObject(type.ptr(), to_text(error.what()).ptr());
  }
}

nb::list describe_backends() {
  nb::list list;
  for (const BackendInfo& backend : list_backends()) {
    list.append(nb::make_tuple(to_text(backend.id), backend.available, to_text(backend.detail)));
  }
  return list;
}

}  // namespace
}  // namespace triga::python

NB_MODULE(_core, module) {
  using namespace triga::python;
  // Daemon threads and Python callbacks may rightly hold sessions until the process ends.
  nb::set_leak_warnings(false);
  watch_exit_and_fork();
  nb::register_exception_translator(translate);
  module.attr("version") = to_text(triga::version());
  module.def("list_backends", describe_backends);
  module.def("set_library_path", [](const std::string& backend, const nb::bytes& path) {
    triga::set_library_path(backend, {path.c_str(), path.size()});
  });
  bind_model(module);
  bind_session(module);
  bind_parts(module);
}
