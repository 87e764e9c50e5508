#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/shared_library.h"

namespace triga::cuda {

/// CUresult and nvrtcResult.
using Status = int;
/// Any of the opaque pointers: a context, stream, event, module, function, graph or program.
using Handle = void*;
using DevicePointer = uint64_t;

/// The driver API, as of CUDA 11.4.
struct Api {
  template <typename... Args>
  using Entry = Call<Api, Args...>;
  [[noreturn]] static void fail_with(const SharedLibrary& library, Status status, const char* call);

  SharedLibrary library;
  Entry<unsigned> init{library, "cuInit"};
  Entry<int*> driver_version{library, "cuDriverGetVersion"};
  Entry<int*> device_count{library, "cuDeviceGetCount"};
  Entry<int*, int> device{library, "cuDeviceGet"};
  Entry<char*, int, int> device_name{library, "cuDeviceGetName"};
  Entry<int*, int, int> device_attribute{library, "cuDeviceGetAttribute"};
  Entry<size_t*, int> device_memory{library, "cuDeviceTotalMem_v2"};
  Entry<Handle*, int> retain_context{library, "cuDevicePrimaryCtxRetain"};
  Entry<int> release_context{library, "cuDevicePrimaryCtxRelease_v2"};
  Entry<Handle> push_context{library, "cuCtxPushCurrent_v2"};
  Entry<Handle*> pop_context{library, "cuCtxPopCurrent_v2"};

  Entry<Handle*, size_t> allocate{library, "cuMemAlloc_v2"};
  Entry<Handle> free{library, "cuMemFree_v2"};
  Entry<Handle*, size_t> allocate_pinned{library, "cuMemAllocHost_v2"};
  Entry<Handle> free_pinned{library, "cuMemFreeHost"};
  Entry<DevicePointer, const void*, size_t, Handle> write{library, "cuMemcpyHtoDAsync_v2"};
  Entry<void*, DevicePointer, size_t, Handle> read{library, "cuMemcpyDtoHAsync_v2"};

  Entry<Handle*, const void*> load_module{library, "cuModuleLoadData"};
  Entry<Handle> unload_module{library, "cuModuleUnload"};
  Entry<Handle*, Handle, const char*> function{library, "cuModuleGetFunction"};
  Entry<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle,
        void**, void**>
      launch{library, "cuLaunchKernel"};

  Entry<Handle*, unsigned> create_stream{library, "cuStreamCreate"};
  Entry<Handle> destroy_stream{library, "cuStreamDestroy_v2"};
  Entry<Handle> synchronize{library, "cuStreamSynchronize"};
  Entry<Handle*, unsigned> create_event{library, "cuEventCreate"};
  Entry<Handle> destroy_event{library, "cuEventDestroy_v2"};
  Entry<Handle, Handle> record_event{library, "cuEventRecord"};
  Entry<float*, Handle, Handle> elapsed_ms{library, "cuEventElapsedTime"};

  Entry<Handle, int> begin_capture{library, "cuStreamBeginCapture_v2"};
  Entry<Handle, Handle*> end_capture{library, "cuStreamEndCapture"};
  Entry<Handle> destroy_graph{library, "cuGraphDestroy"};
  Entry<Handle*, Handle, uint64_t> instantiate{library, "cuGraphInstantiateWithFlags"};
  Entry<Handle> destroy_instance{library, "cuGraphExecDestroy"};
  Entry<Handle, Handle> launch_instance{library, "cuGraphLaunch"};
};

/// Loads the library at the first call. Throws, and says what to install, if there is none.
const Api& api();

/// A device's primary context, which is shared with any other user of CUDA in the process.
class Context : public std::enable_shared_from_this<Context> {
 public:
  /// Makes the context current on this thread, and then puts the caller's own back.
  class Scope {
   public:
    explicit Scope(const Context& context) { api().push_context(context.handle_); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();
  };

  explicit Context(int device) : device_(device) { api().retain_context(&handle_, device); }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { api().release_context.attempt(device_); }

  /// Calls `create` in this context. The result calls `destroy`, and keeps the context alive.
  template <typename Create, typename... Args>
  std::shared_ptr<void> make(const Api::Entry<Handle>& destroy, const Create& create,
                             Args... args) const {
    const Scope scope(*this);
    Handle handle = nullptr;
    create(&handle, args...);
    return own(handle, destroy);
  }
  std::shared_ptr<void> own(Handle handle, const Api::Entry<Handle>& destroy) const;

 private:
  int device_;
  Handle handle_ = nullptr;
};

}  // namespace triga::cuda
