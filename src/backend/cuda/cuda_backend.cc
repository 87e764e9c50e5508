#include "backend/cuda/cuda_backend.h"

#include <array>
#include <utility>
#include <vector>

#include "backend/cuda/compiler.h"
#include "backend/cuda/queue.h"
#include "backend/gpu/gpu_backend.h"
#include "base/error.h"

namespace triga::cuda {
namespace {

/// Values of CUdevice_attribute.
enum Attribute {
  kMaxThreadsPerBlock = 1,
  kMaxSharedMemoryPerBlock = 8,
  kClockKhz = 13,
  kMultiprocessorCount = 16,
  kCapabilityMajor = 75,
  kCapabilityMinor = 76,
};

int attribute_of(int device, Attribute attribute) {
  int value = 0;
  api().device_attribute(&value, attribute, device);
  return value;
}

std::vector<int> find_devices() {
  constexpr Status kNoDevice = 100;
  int count = 0;
  if (const Status status = api().init.attempt(0); status != kNoDevice) {
    if (status != 0) Api::fail_with(api().library, status, "cuInit");
    api().device_count(&count);
  }
  if (count == 0) fail(ErrorCode::kUnsupported, "the NVIDIA driver finds no device");
  std::vector<int> devices(count);
  for (int index = 0; index < count; ++index) api().device(&devices[index], index);
  return devices;
}

int driver_version() {
  int version = 0;
  api().driver_version(&version);
  return version;
}

gpu::DeviceInfo describe_device(int device, const Compiler& compiler) {
  std::array<char, 256> name{};
  gpu::DeviceInfo info;
  api().device_name(name.data(), name.size() - 1, device);
  api().device_memory(&info.max_allocation, device);
  info.hardware = fmt::format("{}, CUDA {}, NVRTC {}", name.data(), version_name(driver_version()),
                              version_name(compiler.version()));
  info.compiler = compiler.target();
  info.has_fast_local_memory = true;
  info.compute_units = attribute_of(device, kMultiprocessorCount);
  info.lanes = 128;
  info.clock_mhz = attribute_of(device, kClockKhz) / 1000;
  info.max_group = attribute_of(device, kMaxThreadsPerBlock);
  info.local_memory = attribute_of(device, kMaxSharedMemoryPerBlock);
  return info;
}

class Driver final : public gpu::Driver {
 public:
  explicit Driver(int device)
      : compiler_(
            10 * attribute_of(device, kCapabilityMajor) + attribute_of(device, kCapabilityMinor),
            driver_version()),
        info_(describe_device(device, compiler_)),
        context_(std::make_shared<Context>(device)) {}

  const gpu::DeviceInfo& info() const override { return info_; }

  std::shared_ptr<void> allocate(size_t bytes) override {
    return context_->make(api().free, api().allocate, bytes);
  }

  std::shared_ptr<void> allocate_pinned(size_t bytes) override {
    return context_->make(api().free_pinned, api().allocate_pinned, bytes);
  }

  std::unique_ptr<gpu::Queue> open_queue() override { return cuda::open_queue(context_); }

  std::unique_ptr<gpu::Function> build(const gpu::Source& source) override {
    return load(source, compiler_.compile(source));
  }

  std::unique_ptr<gpu::Function> load(const gpu::Source& source, std::string_view binary) override {
    auto function = std::make_unique<Function>();
    function->image = binary;
    function->group = source.group;
    function->module =
        context_->make(api().unload_module, api().load_module, function->image.data());
    const Context::Scope scope(*context_);
    api().function(&function->handle, function->module.get(), source.kernel.c_str());
    return function;
  }

 private:
  Compiler compiler_;
  gpu::DeviceInfo info_;
  std::shared_ptr<const Context> context_;
};

}  // namespace

int count_devices() { return static_cast<int>(find_devices().size()); }

std::unique_ptr<backend::Backend> make_backend(std::string_view selector) {
  const gpu::Settings settings = gpu::parse_settings("cuda", selector);
  const std::vector<int> devices = find_devices();
  if (settings.device >= devices.size()) {
    fail(ErrorCode::kInvalidArgument, "there is no CUDA device {}: the last is {}", settings.device,
         devices.size() - 1);
  }
  return gpu::make_backend(std::make_unique<Driver>(devices[settings.device]), settings,
                           gpu::program_folder());
}

}  // namespace triga::cuda
