// What Triga calls of OpenVINO's C API (the headers in openvino/c), as of release 2026.5.
#pragma once

#include <cstddef>
#include <string>

#include "base/shared_library.h"

namespace triga::openvino {

using Handle = void*;

/// ov_property_t
struct Property {
  const char* key;
  const void* value;
};

struct Api {
  template <typename... Args>
  using Entry = Call<Api, Args...>;
  using Destructor = void (*)(Handle);
  [[noreturn]] static void fail_with(const SharedLibrary& library, int status, const char* call);

  SharedLibrary library;
  /// "2026.5.1", once that is checked.
  std::string version = checked_version(library);

  Destructor free_text = library.get<void(Handle)>("ov_free");

  Entry<Handle*> create_core{library, "ov_core_create"};
  Destructor free_core = library.get<void(Handle)>("ov_core_free");
  /// The core, the device and the key.
  Entry<Handle, const char*, const char*, Handle*> property{library, "ov_core_get_property"};
  /// The core, the model's path and that of its weights.
  Entry<Handle, const char*, const char*, Handle*> read_model{library, "ov_core_read_model"};
  Destructor free_model = library.get<void(Handle)>("ov_model_free");
  /// The core, the model and the device.
  Entry<Handle, Handle, const char*, size_t, const Property*, Handle*> compile{
      library, "ov_core_compile_model_props"};
  Destructor free_compiled = library.get<void(Handle)>("ov_compiled_model_free");

  Entry<Handle, Handle*> create_request{library, "ov_compiled_model_create_infer_request"};
  Destructor free_request = library.get<void(Handle)>("ov_infer_request_free");
  Entry<Handle> infer{library, "ov_infer_request_infer"};
  Entry<Handle, size_t, Handle*> input_tensor{library,
                                              "ov_infer_request_get_input_tensor_by_index"};
  Entry<Handle, size_t, Handle*> output_tensor{library,
                                               "ov_infer_request_get_output_tensor_by_index"};
  Destructor free_tensor = library.get<void(Handle)>("ov_tensor_free");
  Entry<Handle, size_t*> tensor_bytes{library, "ov_tensor_get_byte_size"};
  Entry<Handle, void**> tensor_data{library, "ov_tensor_data"};

 private:
  static std::string checked_version(const SharedLibrary& library);
};

/// Loads the library when it is first called. `suggested` is as in vendor::load_library.
const Api& load_api(const std::string& suggested);

}  // namespace triga::openvino
