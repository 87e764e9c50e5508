#include "backend/opencl/queue.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "base/error.h"

namespace triga::opencl {
namespace {

using gpu::Address;

cl_mem buffer_of(Address address) { return static_cast<cl_mem>(address.base); }

Owned<cl_command_queue> create_queue(const Context& context, cl_device_id device,
                                     cl_command_queue_properties properties) {
  return Owned<cl_command_queue>(
      create("clCreateCommandQueue", api().CreateCommandQueue, context.get(), device, properties));
}

void* map_buffer(cl_command_queue queue, Address address, size_t bytes, cl_map_flags flags,
                 cl_event* event) {
  return create("clEnqueueMapBuffer", api().EnqueueMapBuffer, queue, buffer_of(address), CL_TRUE,
                flags, address.offset, bytes, 0, nullptr, event);
}

class Queue final : public gpu::Queue {
 public:
  Queue(Context context, cl_device_id device)
      : context_(std::move(context)), device_(device), plain_(create_queue(context_, device_, 0)) {}
  ~Queue() override { api().Finish(queue()); }

  void launch(const gpu::Function& function, int groups, std::span<const Address> buffers,
              std::span<const std::byte> arguments) override {
    submit(false, [&](cl_event* event) {
      static_cast<const Function&>(function).enqueue(queue(), groups, buffers, arguments, event);
    });
    // Mobile drivers start nothing until a flush, and each flush is a system call.
    constexpr int kLaunchesPerFlush = 16;
    if (launches_++ % kLaunchesPerFlush == 0) check(api().Flush(queue()), "clFlush");
  }

  void write(Address to, const void* from, size_t bytes) override {
    submit(true, [&](cl_event* event) {
      check(api().EnqueueWriteBuffer(queue(), buffer_of(to), CL_FALSE, to.offset, bytes, from, 0,
                                     nullptr, event),
            "clEnqueueWriteBuffer");
    });
  }

  void read(void* to, Address from, size_t bytes) override {
    submit(true, [&](cl_event* event) {
      check(api().EnqueueReadBuffer(queue(), buffer_of(from), CL_FALSE, from.offset, bytes, to, 0,
                                    nullptr, event),
            "clEnqueueReadBuffer");
    });
    check(api().Flush(queue()), "clFlush");
  }

  void write_mapped(Address to, const void* from, size_t bytes) override {
    with_mapping(to, bytes, CL_MAP_WRITE_INVALIDATE_REGION,
                 [&](void* mapped) { std::memcpy(mapped, from, bytes); });
  }

  void read_mapped(void* to, Address from, size_t bytes) override {
    with_mapping(from, bytes, CL_MAP_READ,
                 [&](const void* mapped) { std::memcpy(to, mapped, bytes); });
  }

  bool coincide(Address device, const void* host) override {
    const auto* pages = query<std::byte*>("clGetMemObjectInfo", api().GetMemObjectInfo,
                                          buffer_of(device), CL_MEM_HOST_PTR);
    return pages != nullptr && pages + device.offset == host;
  }

  void wait() override {
    launches_ = 0;
    const cl_int finished = api().Finish(queue());
    // A command that fails after it was queued shows only in its event.
    cl_int worst = CL_COMPLETE;
    for (const Owned<cl_event>& event : events_) {
      cl_int state = CL_COMPLETE;
      const cl_int asked = api().GetEventInfo(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS,
                                              sizeof(state), &state, nullptr);
      worst = std::min({worst, asked, state});
    }
    if (!is_timing_) events_.clear();
    check(finished, "clFinish");
    check(worst, "a queued command");
  }

  double time_us(const std::function<void()>& enqueue) override {
    // Profiling slows every command on some drivers, so it has a queue of its own.
    wait();
    if (!profiled_) profiled_ = create_queue(context_, device_, CL_QUEUE_PROFILING_ENABLE);
    is_timing_ = true;
    const std::shared_ptr<void> at_exit(nullptr, [this](void*) {
      api().Finish(queue());
      is_timing_ = false;
      events_.clear();
    });
    enqueue();
    wait();
    if (events_.empty()) return 0;
    const auto stamp = [](const Owned<cl_event>& event, cl_profiling_info moment) {
      return query<cl_ulong>("clGetEventProfilingInfo", api().GetEventProfilingInfo, event.get(),
                             moment);
    };
    return 1e-3 * (stamp(events_.back(), CL_PROFILING_COMMAND_END) -
                   stamp(events_.front(), CL_PROFILING_COMMAND_START));
  }

 private:
  cl_command_queue queue() const { return is_timing_ ? profiled_.get() : plain_.get(); }

  /// Runs `enqueue` with a place for the command's event, or with null if none is wanted.
  template <typename Enqueue>
  void submit(bool is_watched, const Enqueue& enqueue) {
    cl_event event = nullptr;
    enqueue(is_watched || is_timing_ ? &event : nullptr);
    if (event != nullptr) events_.push_back(Owned<cl_event>(event));
  }

  template <typename Use>
  void with_mapping(Address address, size_t bytes, cl_map_flags flags, const Use& use) {
    void* mapped = nullptr;
    submit(false,
           [&](cl_event* event) { mapped = map_buffer(queue(), address, bytes, flags, event); });
    use(mapped);
    submit(true, [&](cl_event* event) {
      check(api().EnqueueUnmapMemObject(queue(), buffer_of(address), mapped, 0, nullptr, event),
            "clEnqueueUnmapMemObject");
    });
  }

  Context context_;
  cl_device_id device_;
  Owned<cl_command_queue> plain_;
  Owned<cl_command_queue> profiled_;
  /// Of the transfers since the last wait; while timing, of every command.
  std::vector<Owned<cl_event>> events_;
  int launches_ = 0;
  bool is_timing_ = false;
};

}  // namespace

Function::Function(Owned<cl_program> program, cl_device_id device, const gpu::Source& source)
    : program_(std::move(program)), group_(source.group) {
  // Without -w, some compilers print their warnings.
  const cl_int status =
      api().BuildProgram(program_.get(), 1, &device, "-cl-std=CL1.2 -w", nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    const auto log = query<std::string>("clGetProgramBuildInfo", api().GetProgramBuildInfo,
                                        program_.get(), device, CL_PROGRAM_BUILD_LOG);
    fail(ErrorCode::kRuntime, "the compiler says: {:.600}", log);
  }
  check(status, "clBuildProgram");
  kernel_.reset(
      create("clCreateKernel", api().CreateKernel, program_.get(), source.kernel.c_str()));
  const auto most = query<size_t>("clGetKernelWorkGroupInfo", api().GetKernelWorkGroupInfo,
                                  kernel_.get(), device, CL_KERNEL_WORK_GROUP_SIZE);
  if (most < group_) {
    fail(ErrorCode::kRuntime, "it needs work groups of {}, and the device's limit for it is {}",
         group_, most);
  }
}

std::string Function::binary() const {
  std::string bytes(query<size_t>("clGetProgramInfo", api().GetProgramInfo, program_.get(),
                                  CL_PROGRAM_BINARY_SIZES),
                    '\0');
  char* start = bytes.data();
  if (!bytes.empty()) {
    check(api().GetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, sizeof(char*), &start, nullptr),
          "clGetProgramInfo");
  }
  return bytes;
}

void Function::enqueue(cl_command_queue queue, int groups, std::span<const Address> buffers,
                       std::span<const std::byte> arguments, cl_event* event) const {
  const std::lock_guard lock(mutex_);
  cl_uint index = 0;
  const auto set = [&](const void* value, size_t size) {
    check(api().SetKernelArg(kernel_.get(), index++, size, value), "clSetKernelArg");
  };
  for (const Address& buffer : buffers) {
    if (buffer.offset % sizeof(cl_float) != 0)
      fail(ErrorCode::kRuntime, "a tensor does not start on a word");
    const cl_uint words = buffer.offset / sizeof(cl_float);
    set(&buffer.base, sizeof(void*));
    set(&words, sizeof(words));
  }
  set(arguments.data(), arguments.size());
  const size_t items = groups * group_;
  check(api().EnqueueNDRangeKernel(queue, kernel_.get(), 1, nullptr, &items, &group_, 0, nullptr,
                                   event),
        "clEnqueueNDRangeKernel");
}

std::unique_ptr<gpu::Queue> open_queue(Context context, cl_device_id device) {
  return std::make_unique<Queue>(std::move(context), device);
}

std::shared_ptr<void> allocate_pinned(const Context& context, cl_device_id device, size_t bytes) {
  struct Mapping {
    ~Mapping() {
      if (start == nullptr) return;
      api().EnqueueUnmapMemObject(queue.get(), buffer.get(), start, 0, nullptr, nullptr);
      api().Finish(queue.get());
    }

    Owned<cl_command_queue> queue;
    Owned<cl_mem> buffer;
    void* start = nullptr;
  };
  const auto mapping = std::make_shared<Mapping>();
  mapping->queue = create_queue(context, device, 0);
  mapping->buffer.reset(create("clCreateBuffer", api().CreateBuffer, context.get(),
                               CL_MEM_ALLOC_HOST_PTR, bytes, nullptr));
  mapping->start = map_buffer(mapping->queue.get(), {mapping->buffer.get()}, bytes,
                              CL_MAP_READ | CL_MAP_WRITE, nullptr);
  return {mapping, mapping->start};
}

}  // namespace triga::opencl
