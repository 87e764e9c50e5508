#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <type_traits>

#include "base/shared_library.h"

namespace triga::opencl {

/// The calls that Triga makes, found in the library at run time.
struct Api {
  SharedLibrary library;

#define TRIGA_CL(name) decltype(&::cl##name) name = library.get<decltype(::cl##name)>("cl" #name)
  TRIGA_CL(BuildProgram);
  TRIGA_CL(CreateBuffer);
  TRIGA_CL(CreateCommandQueue);
  TRIGA_CL(CreateContext);
  TRIGA_CL(CreateKernel);
  TRIGA_CL(CreateProgramWithBinary);
  TRIGA_CL(CreateProgramWithSource);
  TRIGA_CL(EnqueueMapBuffer);
  TRIGA_CL(EnqueueNDRangeKernel);
  TRIGA_CL(EnqueueReadBuffer);
  TRIGA_CL(EnqueueUnmapMemObject);
  TRIGA_CL(EnqueueWriteBuffer);
  TRIGA_CL(Finish);
  TRIGA_CL(Flush);
  TRIGA_CL(GetDeviceIDs);
  TRIGA_CL(GetDeviceInfo);
  TRIGA_CL(GetEventInfo);
  TRIGA_CL(GetEventProfilingInfo);
  TRIGA_CL(GetKernelWorkGroupInfo);
  TRIGA_CL(GetMemObjectInfo);
  TRIGA_CL(GetPlatformIDs);
  TRIGA_CL(GetProgramBuildInfo);
  TRIGA_CL(GetProgramInfo);
  TRIGA_CL(ReleaseCommandQueue);
  TRIGA_CL(ReleaseContext);
  TRIGA_CL(ReleaseEvent);
  TRIGA_CL(ReleaseKernel);
  TRIGA_CL(ReleaseMemObject);
  TRIGA_CL(ReleaseProgram);
  TRIGA_CL(SetKernelArg);
#undef TRIGA_CL
};

/// Loads the library at the first call. Throws, and says what to install, if there is none.
const Api& api();

/// Throws unless `status` is CL_SUCCESS: std::bad_alloc for a lack of host memory, or else an Error
/// that names `call` and the status.
void check(cl_int status, const char* call);

/// Calls one of the functions that return an object and put their status in a last argument.
template <typename Function, typename... Args>
auto create(const char* call, Function function, Args... args) {
  cl_int status = CL_SUCCESS;
  auto object = function(args..., &status);
  check(status, call);
  return object;
}

/// Gives an object back. A failure to do so has no one to go to.
struct Release {
  void operator()(cl_command_queue queue) const { api().ReleaseCommandQueue(queue); }
  void operator()(cl_context context) const { api().ReleaseContext(context); }
  void operator()(cl_event event) const { api().ReleaseEvent(event); }
  void operator()(cl_kernel kernel) const { api().ReleaseKernel(kernel); }
  void operator()(cl_mem buffer) const { api().ReleaseMemObject(buffer); }
  void operator()(cl_program program) const { api().ReleaseProgram(program); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// Calls one of the clGet...Info functions, with `args` naming the object and the property.
template <typename T, typename Function, typename... Args>
T query(const char* call, Function function, Args... args) {
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    size_t size = 0;
    check(function(args..., 0, nullptr, &size), call);
    value.resize(size);
    if (size > 0) check(function(args..., size, value.data(), nullptr), call);
    return value.substr(0, value.find('\0'));
  } else {
    check(function(args..., sizeof(T), &value, nullptr), call);
    return value;
  }
}

}  // namespace triga::opencl
