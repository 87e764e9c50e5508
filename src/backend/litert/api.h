// What Triga calls of LiteRT's C API (the headers in litert/c), as of its ABI 1.7. The wheel ships
// no headers, and signatures have changed between releases, so any other ABI is refused.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "backend/vendor/runtime.h"
#include "base/shared_library.h"

namespace triga::litert {

using Handle = void*;
using vendor::make_owned;
using vendor::Owned;

/// The bits of LiteRtHwAcceleratorSet.
enum Hardware : int { kNoHardware = 0, kCpu = 1, kGpu = 2, kNpu = 4 };

/// LiteRtEnvOption.
struct EnvironmentOption {
  enum Tag : int {
    kCompilerPluginFolder = 0,
    kDispatchFolder = 1,
    kRuntimeFolder = 22,
    kAutoRegistered = 24,
    kLeastLogSeverity = 25,
  };
  /// LiteRtAny.
  struct Value {
    enum Type : int { kInteger = 2, kString = 8 } type;
    union {
      int64_t integer;
      const char* text;
    };
  };

  static EnvironmentOption of(Tag tag, int value) {
    return {tag, {Value::kInteger, {.integer = value}}};
  }
  static EnvironmentOption of(Tag tag, const char* text) {
    return {tag, {Value::kString, {.text = text}}};
  }

  Tag tag;
  Value value;
};

/// LiteRtLayout.
struct Layout {
  static constexpr int kMaxRank = 8;

  unsigned rank : 7;
  unsigned has_strides : 1;
  int32_t dimensions[kMaxRank];
  uint32_t strides[kMaxRank];
};

/// LiteRtRankedTensorType.
struct TensorType {
  int element;
  Layout layout;
};
static_assert(sizeof(EnvironmentOption) == 24 && sizeof(TensorType) == 72);

enum LockMode : int { kRead = 0, kWrite = 1 };

struct Api {
  template <typename... Args>
  using Entry = Call<Api, Args...>;
  using Destructor = void (*)(Handle);
  [[noreturn]] static void fail_with(const SharedLibrary& library, int status, const char* call);

  SharedLibrary library;
  /// As it reports it, once that is checked.
  std::string abi = checked_abi(library);

  Entry<int, const EnvironmentOption*, Handle*> create_environment{library,
                                                                   "LiteRtCreateEnvironment"};
  Destructor destroy_environment = library.get<void(Handle)>("LiteRtDestroyEnvironment");

  /// The environment, the file and its size. The file must outlive the model.
  Entry<Handle, const void*, size_t, Handle*> create_model{library, "LiteRtCreateModelFromBuffer"};
  Destructor destroy_model = library.get<void(Handle)>("LiteRtDestroyModel");
  Entry<Handle, size_t, Handle*> signature{library, "LiteRtGetModelSignature"};
  Entry<Handle, size_t, Handle*> input_tensor{library, "LiteRtGetSignatureInputTensorByIndex"};
  Entry<Handle, size_t, Handle*> output_tensor{library, "LiteRtGetSignatureOutputTensorByIndex"};
  Entry<Handle, TensorType*> tensor_type{library, "LiteRtGetRankedTensorType"};

  Entry<Handle*> create_options{library, "LiteRtCreateOptions"};
  Destructor destroy_options = library.get<void(Handle)>("LiteRtDestroyOptions");
  Entry<Handle, int> set_hardware{library, "LiteRtSetOptionsHardwareAccelerators"};
  /// A name, its TOML text and what frees that.
  Entry<const char*, void*, Destructor, Handle*> create_section{library,
                                                                "LiteRtCreateOpaqueOptions"};
  Entry<Handle, Handle> add_section{library, "LiteRtAddOpaqueOptions"};

  /// The environment, the model and the options.
  Entry<Handle, Handle, Handle, Handle*> compile{library, "LiteRtCreateCompiledModel"};
  Destructor destroy_compiled = library.get<void(Handle)>("LiteRtDestroyCompiledModel");
  /// The compiled model, the signature's index and the port's.
  Entry<Handle, size_t, size_t, Handle*> input_needs{
      library, "LiteRtGetCompiledModelInputBufferRequirements"};
  Entry<Handle, size_t, size_t, Handle*> output_needs{
      library, "LiteRtGetCompiledModelOutputBufferRequirements"};
  Entry<Handle, size_t, size_t, Layout*, bool> output_layouts{
      library, "LiteRtGetCompiledModelOutputTensorLayouts"};
  Entry<Handle, size_t, size_t, Handle*, size_t, Handle*> run{library, "LiteRtRunCompiledModel"};

  Entry<Handle, const TensorType*, Handle, Handle*> create_buffer{
      library, "LiteRtCreateManagedTensorBufferFromRequirements"};
  Destructor destroy_buffer = library.get<void(Handle)>("LiteRtDestroyTensorBuffer");
  Entry<Handle, void**, LockMode> lock{library, "LiteRtLockTensorBuffer"};
  Entry<Handle> unlock{library, "LiteRtUnlockTensorBuffer"};

  Entry<Handle*> create_accelerator{library, "LiteRtCreateAccelerator"};
  Entry<Handle, int (*)(Handle, const char**)> set_name{library, "LiteRtSetAcceleratorGetName"};
  Entry<Handle, int (*)(Handle, int*)> set_support{library,
                                                   "LiteRtSetAcceleratorGetHardwareSupport"};
  /// The function takes a context, the environment, the accelerator and the options.
  Entry<Handle, int (*)(Handle, Handle, Handle, Handle, Handle*)> set_delegate{
      library, "LiteRtSetDelegateFunction"};
  Entry<Handle, Handle, void*, Destructor> register_accelerator{library,
                                                                "LiteRtRegisterAccelerator"};
  Entry<void*, Destructor, Handle*> wrap_delegate{library, "LiteRtWrapDelegate"};

  /// Where the library lies, with its accelerators.
  std::string folder() const;

 private:
  static std::string checked_abi(const SharedLibrary& library);
};

/// Loads the library when it is first called. `suggested` is as in vendor::load_library.
const Api& load_api(const std::string& suggested);

}  // namespace triga::litert
