// The calls of NVIDIA's driver and of NVRTC that the `cuda` backend makes, on the host. Kernels are
// compiled by the host's compiler. Work waits until its stream is synchronized, and a call outside
// a context fails, so that a backend that is careless about either is caught.

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "support/temporary_folder.h"

namespace {

enum Status {
  kSuccess,
  kOutOfMemory = 2,
  kInvalidOption = 5,
  kInvalidImage = 200,
  kInvalidContext = 201
};

using Work = std::vector<std::function<void()>>;
using Event = std::chrono::steady_clock::time_point;

struct Stream {
  Work queued;
  std::unique_ptr<Work> captured;
};

struct Program {
  std::string text;
  bool is_ptx = false;
};

struct Module {
  /// Of the kernel's arguments, and then 0.
  const size_t* sizes;
  void (*run)(unsigned blocks, unsigned threads, const char* arguments);
};

constexpr size_t kMemory = size_t{1} << 32;
constexpr char kDeviceHeader[] =
#include "embedded/device.cuh.inc"
    ;

/// Those of NVRTC 13.0.
constexpr int kCapabilities[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};

thread_local int context_depth = 0;
std::mutex device;

/// That of the simulated GPU.
int capability() {
  const char* chosen = std::getenv("SIMULATED_CUDA_CAPABILITY");
  return chosen != nullptr ? std::atoi(chosen) : 90;
}

template <typename Body>
Status in_context(const Body& body) {
  if (context_depth == 0) return kInvalidContext;
  body();
  return kSuccess;
}

template <typename T, typename Value>
Status give(T* to, Value value) {
  *to = value;
  return kSuccess;
}

template <typename T>
Status create(T** object) {
  return in_context([&] { *object = new T(); });
}

template <typename T>
Status destroy(T* object) {
  return in_context([&] { delete object; });
}

Status enqueue(Stream* stream, const std::function<void()>& work) {
  return in_context(
      [&] { (stream->captured ? *stream->captured : stream->queued).push_back(work); });
}

}  // namespace

extern "C" {

Status cuInit(unsigned) { return kSuccess; }
Status cuGetErrorName(Status, const char** name) { return give(name, "CUDA_ERROR_SIMULATED"); }
Status cuDriverGetVersion(int* version) { return give(version, 13000); }
Status cuDeviceGetCount(int* count) { return give(count, 1); }
Status cuDeviceGet(int* handle, int index) { return give(handle, index); }
Status cuDeviceTotalMem_v2(size_t* bytes, int) { return give(bytes, kMemory); }
Status cuDeviceGetName(char* name, int size, int) {
  std::snprintf(name, size, "Simulated GPU");
  return kSuccess;
}
Status cuDeviceGetAttribute(int* value, int attribute, int) {
  const std::map<int, int> values = {{1, 256}, {8, 48 << 10},           {13, 1000000},
                                     {16, 8},  {75, capability() / 10}, {76, capability() % 10}};
  return give(value, values.at(attribute));
}

Status cuDevicePrimaryCtxRetain(void** context, int) { return give(context, &device); }
Status cuDevicePrimaryCtxRelease_v2(int) { return kSuccess; }
Status cuCtxPushCurrent_v2(void*) { return give(&context_depth, context_depth + 1); }
Status cuCtxPopCurrent_v2(void**) {
  return in_context([] { --context_depth; });
}

Status cuMemAlloc_v2(void** memory, size_t bytes) {
  return bytes > kMemory ? kOutOfMemory : in_context([&] { *memory = std::malloc(bytes); });
}
Status cuMemFree_v2(void* memory) {
  return in_context([&] { std::free(memory); });
}
Status cuMemAllocHost_v2(void** memory, size_t bytes) { return cuMemAlloc_v2(memory, bytes); }
Status cuMemFreeHost(void* memory) { return cuMemFree_v2(memory); }
Status cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, Stream* stream) {
  return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}
Status cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, Stream* stream) {
  return cuMemcpyHtoDAsync_v2(to, from, bytes, stream);
}

/// The image is the source text.
Status cuModuleLoadData(void** library, const char* image) {
  const triga::testing::TemporaryFolder folder;
  std::ofstream(folder.path() + "/kernel.cc") << kDeviceHeader << image;
  const std::string command =
      "cd '" + folder.path() + "' && '" HOST_COMPILER "' -std=c++17 -O1 -w -shared -fPIC kernel.cc";
  if (std::system(command.c_str()) != 0) return kInvalidImage;
  return in_context([&] { *library = dlopen((folder.path() + "/a.out").c_str(), RTLD_NOW); });
}
Status cuModuleUnload(void*) {
  return in_context([] {});
}
Status cuModuleGetFunction(void** module, void* library, const char*) {
  return in_context([&] { *module = dlsym(library, "module"); });
}
Status cuLaunchKernel(const Module* module, unsigned blocks, unsigned, unsigned, unsigned threads,
                      unsigned, unsigned, unsigned, Stream* stream, const char** values, void**) {
  std::string arguments;
  for (size_t i = 0; module->sizes[i] != 0; ++i) arguments.append(values[i], module->sizes[i]);
  return enqueue(stream, [=] { module->run(blocks, threads, arguments.data()); });
}

Status cuStreamCreate(Stream** stream, unsigned) { return create(stream); }
Status cuStreamDestroy_v2(Stream* stream) { return destroy(stream); }
Status cuStreamSynchronize(Stream* stream) {
  const std::lock_guard lock(device);
  for (const auto& work : std::exchange(stream->queued, {})) work();
  return kSuccess;
}

Status cuEventCreate(Event** event, unsigned) { return create(event); }
Status cuEventDestroy_v2(Event* event) { return destroy(event); }
Status cuEventRecord(Event* event, Stream* stream) {
  return enqueue(stream, [=] { *event = Event::clock::now(); });
}
Status cuEventElapsedTime(float* ms, const Event* start, const Event* end) {
  return give(ms, std::chrono::duration<float, std::milli>(*end - *start).count());
}

Status cuStreamBeginCapture_v2(Stream* stream, int) {
  return in_context([&] { stream->captured = std::make_unique<Work>(); });
}
Status cuStreamEndCapture(Stream* stream, Work** graph) {
  return give(graph, stream->captured.release());
}
Status cuGraphInstantiateWithFlags(Work** instance, const Work* graph, uint64_t) {
  return in_context([&] { *instance = new Work(*graph); });
}
Status cuGraphDestroy(Work* graph) { return destroy(graph); }
Status cuGraphExecDestroy(Work* instance) { return destroy(instance); }
Status cuGraphLaunch(const Work* instance, Stream* stream) {
  return in_context(
      [&] { stream->queued.insert(stream->queued.end(), instance->begin(), instance->end()); });
}

Status nvrtcVersion(int* major, int* minor) {
  *major = 13;
  return give(minor, 0);
}
Status nvrtcGetNumSupportedArchs(int* count) { return give(count, std::ssize(kCapabilities)); }
Status nvrtcGetSupportedArchs(int* capabilities) {
  std::copy(std::begin(kCapabilities), std::end(kCapabilities), capabilities);
  return kSuccess;
}
Status nvrtcCreateProgram(Program** program, const char* text, const char* name, int, void*,
                          void*) {
  return give(program, new Program{std::string(text) + "\nSIMULATE(" + name + ")\n"});
}
Status nvrtcDestroyProgram(Program** program) {
  delete *program;
  return kSuccess;
}
Status nvrtcCompileProgram(Program* program, int, const char** options) {
  const std::string target = options[0];
  program->is_ptx = target.starts_with("--gpu-architecture=compute_");
  const int wanted = std::stoi(target.substr(target.rfind('_') + 1));
  const bool is_known = std::count(std::begin(kCapabilities), std::end(kCapabilities), wanted) > 0;
  return is_known ? kSuccess : kInvalidOption;
}
Status nvrtcGetProgramLogSize(void*, size_t* size) { return give(size, 1); }
Status nvrtcGetProgramLog(void*, char* log) { return give(log, '\0'); }
Status nvrtcGetPTXSize(const Program* program, size_t* size) {
  return give(size, program->text.size() + 1);
}
Status nvrtcGetPTX(const Program* program, char* image) {
  std::memcpy(image, program->text.c_str(), program->text.size() + 1);
  return kSuccess;
}
/// As NVRTC, it has no machine code for a virtual architecture.
Status nvrtcGetCUBINSize(const Program* program, size_t* size) {
  return program->is_ptx ? give(size, 0) : nvrtcGetPTXSize(program, size);
}
Status nvrtcGetCUBIN(const Program* program, char* image) {
  return program->is_ptx ? kSuccess : nvrtcGetPTX(program, image);
}

}  // extern "C"
