#include "simulated/simulated_backend.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "backend/reference/reference_backend.h"
#include "base/error.h"
#include "base/math.h"
#include "permute/permute.h"

namespace triga::testing {
namespace {

using backend::Address;

constexpr size_t kScratchBytes = 100;

/// A device handle points at one of these, so that the host cannot take it for the memory itself.
struct DeviceBuffer {
  std::vector<std::byte> own;
  void* shared = nullptr;
};

Address on_host(Address device) {
  auto& buffer = *static_cast<DeviceBuffer*>(device.base);
  return {buffer.shared != nullptr ? buffer.shared : buffer.own.data(), device.offset};
}

class LazyStream final : public backend::Stream {
 public:
  explicit LazyStream(const Simulation& simulation) : simulation_(simulation) {}

  void enqueue(std::function<void()> work) { queue_.push_back(std::move(work)); }

  void upload(Address to, const void* from, size_t bytes) override {
    transfer(on_host(to).as<void>(), from, bytes);
  }
  void download(void* to, Address from, size_t bytes) override {
    transfer(to, on_host(from).as<void>(), bytes);
  }
  void wait() override {
    for (const std::function<void()>& work : std::exchange(queue_, {})) work();
  }
  double time_us(const std::function<void()>& enqueue) override {
    enqueue();
    wait();
    return 1;
  }

 private:
  void transfer(void* to, const void* from, size_t bytes) {
    if (to == from) return;
    if (simulation_.on_copy) simulation_.on_copy();
    enqueue([=] { std::memcpy(to, from, bytes); });
  }

  const Simulation& simulation_;
  std::vector<std::function<void()>> queue_;
};

class SimulatedKernel final : public backend::Kernel {
 public:
  SimulatedKernel(const Simulation& simulation, const ir::Graph& graph, backend::Offer offer,
                  std::unique_ptr<Kernel> inner)
      : simulation_(simulation),
        graph_(graph),
        offer_(std::move(offer)),
        inner_(std::move(inner)) {}

  void run(const backend::Launch& launch) const override {
    std::vector<Address> inputs(launch.inputs.begin(), launch.inputs.end());
    std::vector<Address> outputs(launch.outputs.begin(), launch.outputs.end());
    if (!simulation_.has_memory) {
      scribble_on_scratch(launch);
      return compute(inputs, outputs, launch.shared_scratch);
    }
    std::transform(inputs.begin(), inputs.end(), inputs.begin(), on_host);
    std::transform(outputs.begin(), outputs.end(), outputs.begin(), on_host);
    static_cast<LazyStream*>(launch.stream)
        ->enqueue([this, inputs, outputs, scratch = on_host(launch.shared_scratch)] {
          compute(inputs, outputs, scratch);
        });
  }

 private:
  static void scribble_on_scratch(const backend::Launch& launch) {
    launch.threads.run(8, [&](size_t slice, int thread) {
      std::memset(
          launch.thread_scratch.as<std::byte>() + thread * round_up(kScratchBytes, kAlignment),
          static_cast<int>(slice), kScratchBytes);
    });
  }

  void compute(std::vector<Address> inputs, const std::vector<Address>& outputs,
               Address scratch) const {
    std::memset(scratch.as<void>(), 0x55, offer_.shared_scratch);
    std::vector<AlignedBuffer> plain;
    const auto stand_in = [&](backend::Port port) {
      return Address{plain.emplace_back(graph_.tensors[port.tensor].byte_size()).data()};
    };
    for (size_t i = 0; i < inputs.size(); ++i) {
      const backend::Port port = offer_.inputs[i];
      if (port.layout == ir::Layout::kPlain) continue;
      const Address stored = std::exchange(inputs[i], stand_in(port));
      permute::relayout(graph_.tensors[port.tensor], port.layout, ir::Layout::kPlain)
          .run(stored.as<void>(), inputs[i].as<void>());
    }
    std::vector<Address> results;
    for (const backend::Port& port : offer_.outputs) results.push_back(stand_in(port));
    ThreadGroup alone;
    inner_->run({inputs, results, scratch, {}, alone});
    if (simulation_.on_run) {
      const size_t bytes = graph_.tensors[offer_.outputs[0].tensor].byte_size();
      simulation_.on_run(graph_.ops[offer_.ops.back()], {results[0].as<std::byte>(), bytes});
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const backend::Port port = offer_.outputs[i];
      permute::relayout(graph_.tensors[port.tensor], ir::Layout::kPlain, port.layout)
          .run(results[i].as<void>(), outputs[i].as<void>());
    }
  }

  const Simulation& simulation_;
  const ir::Graph& graph_;
  backend::Offer offer_;
  std::unique_ptr<Kernel> inner_;
};

class SimulatedBackend final : public backend::Backend, backend::Device {
 public:
  explicit SimulatedBackend(Simulation simulation) : simulation_(std::move(simulation)) {}

  backend::Description describe() const override {
    return {simulation_.id, "simulated", simulation_.uses_cpu_cores};
  }

  backend::Offers offer(const ir::Topology& topology, ir::OpId op) const override {
    const ir::Graph& graph = topology.graph();
    if (simulation_.accepts && !simulation_.accepts(graph.ops[op])) return {{}, "not simulated"};
    backend::Offers answer = reference_->offer(topology, op);
    for (backend::Offer& offer : answer.offers) {
      if (offer.view_offset) continue;
      for (auto* ports : {&offer.inputs, &offer.outputs}) {
        for (backend::Port& port : *ports) {
          if (graph.tensors[port.tensor].shape.rank() == 4) port.layout = simulation_.layout;
        }
      }
      offer.estimate_us = simulation_.estimate_us;
      offer.max_threads = simulation_.max_threads;
      offer.shared_scratch += kScratchBytes;
      offer.thread_scratch = simulation_.has_memory ? 0 : kScratchBytes;
      if (!offer.inputs.empty()) offer.overwrites = 0;
    }
    return answer;
  }

  std::unique_ptr<backend::Kernel> prepare(const ir::Graph& graph, const backend::Offer& offer,
                                           backend::WeightCache& weights) const override {
    if (simulation_.on_prepare) simulation_.on_prepare(graph.ops[offer.ops.back()]);
    return std::make_unique<SimulatedKernel>(simulation_, graph, offer,
                                             reference_->prepare(graph, offer, weights));
  }

  Device* device() const override {
    return simulation_.has_memory ? const_cast<SimulatedBackend*>(this) : nullptr;
  }

 private:
  std::shared_ptr<void> allocate(size_t bytes) override {
    if (bytes > max_allocation()) fail(ErrorCode::kRuntime, "{} bytes are too many", bytes);
    return std::make_shared<DeviceBuffer>(DeviceBuffer{.own = std::vector<std::byte>(bytes)});
  }
  bool shares_host_memory() const override { return simulation_.shares_host_memory; }
  std::shared_ptr<void> share(void* pages, size_t bytes) override {
    if ((reinterpret_cast<uintptr_t>(pages) | bytes) % backend::kPageBytes != 0)
      fail(ErrorCode::kRuntime, "only whole pages can be shared");
    return std::make_shared<DeviceBuffer>(DeviceBuffer{.shared = pages});
  }
  std::unique_ptr<backend::Stream> open_stream() override {
    return std::make_unique<LazyStream>(simulation_);
  }
  size_t max_allocation() const override { return simulation_.max_allocation; }

  Simulation simulation_;
  std::unique_ptr<Backend> reference_ = reference::make_backend();
};

}  // namespace

std::shared_ptr<const backend::Backend> simulate(Simulation simulation) {
  return std::make_shared<SimulatedBackend>(std::move(simulation));
}

}  // namespace triga::testing
