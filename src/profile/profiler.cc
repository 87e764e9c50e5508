#include "profile/profiler.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <random>
#include <thread>

#include "base/math.h"
#include "permute/permute.h"
#include "profile/statistics.h"

namespace triga::profile {
namespace {

/// What passes through the cores' caches between two runs of one kernel, up to what is enough to
/// empty them.
size_t filler_bytes(const ir::Graph& graph, int threads) {
  constexpr long kUsualCoreCache = 1 << 20;
  const long reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  const auto core_cache = static_cast<size_t>(reported > 0 ? reported : kUsualCoreCache);
  size_t weights = 0;
  size_t largest = 0;
  for (const ir::Op& op : graph.ops) {
    for (const ir::TensorId id : op.inputs) {
      if (id == ir::kNoTensor || !graph.tensors[id].shape_known) continue;
      const size_t bytes = graph.tensors[id].byte_size();
      weights += graph.tensors[id].is_constant() ? bytes : 0;
      largest = std::max(largest, graph.tensors[id].is_constant() ? 0 : bytes);
    }
  }
  return threads * std::min(weights + 2 * largest / threads, core_cache * 3 / 2);
}

/// Floats are small and positive, which keeps logarithms and roots off their slow paths. Wide
/// integers may be indices, for which only zero is always in range.
void fill_plausibly(const AlignedBuffer& buffer, DataType type) {
  std::minstd_rand random;
  if (type == DataType::kFloat32) {
    std::generate_n(buffer.as<float>(), buffer.size() / sizeof(float),
                    [&] { return static_cast<float>(random() % 1024 + 1) / 1024; });
  } else if (type == DataType::kInt8 || type == DataType::kUInt8 || type == DataType::kInt16) {
    std::generate_n(buffer.as<uint8_t>(), buffer.size(), [&] { return random(); });
  } else {
    std::fill_n(buffer.data(), buffer.size(), std::byte{0});
  }
}

std::shared_ptr<AlignedBuffer> make_buffer(size_t bytes, DataType type = DataType::kOpaque) {
  auto buffer = std::make_shared<AlignedBuffer>(bytes);
  fill_plausibly(*buffer, type);
  return buffer;
}

/// Brings one of `parts` equal parts of the buffer into the caller's cache.
void touch_part(const AlignedBuffer& buffer, size_t part, size_t parts, bool write) {
  volatile auto* const bytes = buffer.as<uint8_t>();
  const size_t lines = ceil_div(buffer.size(), kAlignment);
  for (size_t line = lines * part / parts; line < lines * (part + 1) / parts; ++line) {
    const uint8_t byte = bytes[line * kAlignment];
    if (write) bytes[line * kAlignment] = byte;
  }
}

/// Returns once every thread of the group is running, or has had ample time to.
void gather(ThreadGroup& group) {
  const Budget patience(2000);
  std::atomic<int> arrived = 0;
  group.run(group.size(), [&](size_t, int) {
    ++arrived;
    while (arrived < group.size() && !patience.spent()) std::this_thread::yield();
  });
}

}  // namespace

/// A prepared kernel with its memory.
struct Profiler::KernelSetup {
  backend::Device* device = nullptr;
  std::unique_ptr<backend::Kernel> kernel;
  std::vector<Buffer> on_host;
  std::vector<std::shared_ptr<void>> on_device;
  std::vector<backend::Address> inputs;
  std::vector<backend::Address> outputs;
  backend::Address shared_scratch;
  backend::Address thread_scratch;

  void run(ThreadGroup& group, backend::Stream* stream) const {
    kernel->run({inputs, outputs, shared_scratch, thread_scratch, group, stream});
  }
};

Profiler::Profiler(const ir::Graph& graph, int threads, WithThreads with_threads,
                   backend::WeightCache* weights)
    : graph_(graph),
      threads_(threads),
      with_threads_(std::move(with_threads)),
      weights_(weights != nullptr ? *weights : own_weights_) {}

Profiler::Buffer Profiler::operand(const backend::Port& port) {
  std::weak_ptr<AlignedBuffer>& known = operands_[{port.tensor, port.layout}];
  Buffer buffer = known.lock();
  if (buffer == nullptr) {
    const ir::Tensor& tensor = graph_.tensors[port.tensor];
    known = buffer = make_buffer(ir::byte_size(tensor, port.layout), tensor.type);
  }
  return buffer;
}

backend::Stream& Profiler::stream_of(backend::Device& device) {
  std::unique_ptr<backend::Stream>& stream = streams_[&device];
  if (stream == nullptr) stream = device.open_stream();
  return *stream;
}

backend::Address Profiler::reserve(KernelSetup& setup, size_t bytes) {
  if (bytes == 0) return {};
  if (setup.device == nullptr) return {setup.on_host.emplace_back(make_buffer(bytes))->data()};
  return {setup.on_device.emplace_back(setup.device->allocate(bytes)).get()};
}

backend::Address Profiler::place(KernelSetup& setup, const Buffer& buffer) {
  if (setup.device == nullptr) return {setup.on_host.emplace_back(buffer)->data()};
  const backend::Address address = reserve(setup, buffer->size());
  if (buffer->size() > 0) {
    stream_of(*setup.device).upload(address, buffer->data(), buffer->size());
    stream_of(*setup.device).wait();
  }
  return address;
}

void Profiler::set_caches(const std::vector<Buffer>& operands) {
  if (filler_.size() == 0) {
    filler_ = AlignedBuffer(filler_bytes(graph_, threads_));
    // Pages that were never written would all be the same one.
    std::fill_n(filler_.data(), filler_.size(), std::byte{1});
  }
  with_threads_(threads_, [&](ThreadGroup& group) {
    group.run(group.size(), [&](size_t part, int) {
      touch_part(filler_, part, group.size(), false);
      for (const Buffer& buffer : operands) touch_part(*buffer, part, group.size(), true);
    });
  });
}

double Profiler::time_on_threads(int threads, const std::function<void(ThreadGroup&)>& body) {
  double us = 0;
  with_threads_(threads, [&](ThreadGroup& group) {
    gather(group);
    us = time_us([&] { body(group); });
  });
  return us;
}

Probe Profiler::kernel(const backend::Backend& backend, const backend::Offer& offer) {
  const auto setup = std::make_shared<KernelSetup>();
  setup->device = backend.device();
  setup->kernel = backend.prepare(graph_, offer, weights_);
  setup->shared_scratch = reserve(*setup, offer.shared_scratch);
  setup->thread_scratch = reserve(*setup, round_up(offer.thread_scratch, kAlignment) *
                                              std::clamp(offer.max_threads, 1, threads_));
  // Inputs come last, so that they are the most recently touched.
  for (const backend::Port& port : offer.outputs)
    setup->outputs.push_back(place(*setup, operand(port)));
  for (const backend::Port& port : offer.inputs)
    setup->inputs.push_back(place(*setup, operand(port)));
  if (setup->device == nullptr) {
    return [this, setup](int threads) {
      set_caches(setup->on_host);
      return time_on_threads(threads, [&](ThreadGroup& group) { setup->run(group, nullptr); });
    };
  }
  return [setup, &stream = stream_of(*setup->device)](int) {
    ThreadGroup alone;
    double launch_us = 0;
    const double device_us =
        stream.time_us([&] { launch_us = time_us([&] { setup->run(alone, &stream); }); });
    // The host launches one kernel while the device runs another, so the slower sets the pace.
    return std::max(device_us, launch_us);
  };
}

Probe Profiler::transfer(backend::Device& device, Direction direction, size_t bytes) {
  return [direction, host = make_buffer(bytes), memory = device.allocate(bytes),
          &stream = stream_of(device)](int) {
    return time_us([&] {
      if (direction == Direction::kUpload) {
        stream.upload({memory.get()}, host->data(), host->size());
      } else {
        stream.download(host->data(), {memory.get()}, host->size());
      }
      stream.wait();
    });
  };
}

Probe Profiler::relayout(ir::TensorId tensor, ir::Layout from, ir::Layout to) {
  return [this, copy = permute::relayout(graph_.tensors[tensor], from, to),
          sides = std::vector{operand({tensor, to}), operand({tensor, from})}](int threads) {
    set_caches(sides);
    return time_on_threads(
        threads, [&](ThreadGroup& group) { copy.run(sides[1]->data(), sides[0]->data(), group); });
  };
}

Probe Profiler::handoff() {
  return [this](int) { return time_on_threads(2, gather); };
}

}  // namespace triga::profile
