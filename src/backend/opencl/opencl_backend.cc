#include "backend/opencl/opencl_backend.h"

#include <utility>
#include <vector>

#include "backend/gpu/gpu_backend.h"
#include "backend/opencl/devices.h"
#include "backend/opencl/queue.h"
#include "base/error.h"

namespace triga::opencl {
namespace {

class Driver final : public gpu::Driver {
 public:
  explicit Driver(Device device) : device_(std::move(device)) {
    const cl_context_properties properties[] = {
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(device_.platform), 0};
    context_.reset(create("clCreateContext", api().CreateContext, properties, 1, &device_.id,
                          nullptr, nullptr),
                   Release());
  }

  const gpu::DeviceInfo& info() const override { return device_.info; }

  std::shared_ptr<void> allocate(size_t bytes) override {
    // NVIDIA's driver takes any size, and fails only when the buffer is first used.
    if (bytes > info().max_allocation) check(CL_INVALID_BUFFER_SIZE, "clCreateBuffer");
    // Where the device works in the host's memory, this makes mapping the buffer free.
    const cl_mem_flags flags =
        CL_MEM_READ_WRITE | (info().shares_host_memory ? CL_MEM_ALLOC_HOST_PTR : 0);
    return Owned<cl_mem>(
        create("clCreateBuffer", api().CreateBuffer, context_.get(), flags, bytes, nullptr));
  }

  // OpenCL lets such a buffer be read to and written from its own host memory. That brings the two
  // up to date, which takes no copy unless the driver has chosen to keep one.
  std::shared_ptr<void> share(void* pages, size_t bytes) override {
    return Owned<cl_mem>(create("clCreateBuffer", api().CreateBuffer, context_.get(),
                                CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes, pages));
  }

  std::shared_ptr<void> allocate_pinned(size_t bytes) override {
    return opencl::allocate_pinned(context_, device_.id, bytes);
  }

  std::unique_ptr<gpu::Queue> open_queue() override {
    return opencl::open_queue(context_, device_.id);
  }

  std::unique_ptr<gpu::Function> build(const gpu::Source& source) override {
    const char* text = source.text.c_str();
    Owned<cl_program> program(create("clCreateProgramWithSource", api().CreateProgramWithSource,
                                     context_.get(), 1, &text, nullptr));
    return std::make_unique<Function>(std::move(program), device_.id, source);
  }

  std::unique_ptr<gpu::Function> load(const gpu::Source& source, std::string_view binary) override {
    const size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    Owned<cl_program> program(create("clCreateProgramWithBinary", api().CreateProgramWithBinary,
                                     context_.get(), 1, &device_.id, &size, &bytes, nullptr));
    return std::make_unique<Function>(std::move(program), device_.id, source);
  }

 private:
  Device device_;
  Context context_;
};

}  // namespace

int count_devices() { return static_cast<int>(find_devices().size()); }

std::unique_ptr<gpu::Driver> open_driver(int device) {
  const std::vector<Device> devices = find_devices();
  if (device >= devices.size()) {
    fail(ErrorCode::kInvalidArgument, "there is no OpenCL device {}: the last is {}", device,
         devices.size() - 1);
  }
  return std::make_unique<Driver>(devices[device]);
}

std::unique_ptr<backend::Backend> make_backend(std::string_view selector) {
  const gpu::Settings settings = gpu::parse_settings("opencl", selector);
  return gpu::make_backend(open_driver(settings.device), settings, gpu::program_folder());
}

}  // namespace triga::opencl
