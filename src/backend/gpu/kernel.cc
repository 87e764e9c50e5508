#include "backend/gpu/kernel.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "backend/gpu/stream.h"
#include "base/error.h"

namespace triga::gpu {
namespace {

/// Where a buffer argument is found at launch.
struct Binding {
  enum class Kind { kFixed, kInput, kOutput, kScratch };

  Address resolve(const backend::Launch& launch) const {
    switch (kind) {
      case Kind::kInput: return launch.inputs[index];
      case Kind::kOutput: return launch.outputs[index];
      case Kind::kScratch:
        return {launch.shared_scratch.base, launch.shared_scratch.offset + index};
      default: return {constant ? constant->get() : nullptr};
    }
  }

  Kind kind = Kind::kFixed;
  /// Of the port, or of the first byte of scratch.
  size_t index = 0;
  std::shared_ptr<const std::shared_ptr<void>> constant;
};

struct Call {
  const Function* function = nullptr;
  int groups = 0;
  std::vector<Binding> bindings;
  std::vector<std::byte> arguments;
};

class CallSequence final : public backend::Kernel {
 public:
  explicit CallSequence(std::vector<Call> calls) : calls_(std::move(calls)) {}

  void run(const backend::Launch& launch) const override {
    Queue& queue = static_cast<Stream*>(launch.stream)->queue();
    for (const Call& call : calls_) {
      std::array<Address, kMaxBuffers> buffers;
      std::transform(call.bindings.begin(), call.bindings.end(), buffers.begin(),
                     [&](const Binding& binding) { return binding.resolve(launch); });
      queue.launch(*call.function, call.groups, {buffers.data(), call.bindings.size()},
                   call.arguments);
    }
  }

 private:
  std::vector<Call> calls_;
};

Binding bind_port(const backend::Offer& offer, ir::TensorId tensor) {
  if (const int input = backend::input_index(offer, tensor); input >= 0) {
    return {Binding::Kind::kInput, static_cast<size_t>(input)};
  }
  const auto output = std::find(offer.outputs.begin(), offer.outputs.end(), backend::Port{tensor});
  if (output == offer.outputs.end()) {
    fail(ErrorCode::kInvalidArgument, "the offer has no port for tensor {}", tensor);
  }
  return {Binding::Kind::kOutput, static_cast<size_t>(output - offer.outputs.begin())};
}

Packing unchanged(const ir::Tensor& tensor) {
  return {{tensor.constant},
          fmt::format("plain {}", tensor.byte_size()),
          tensor.byte_size(),
          [&tensor](std::byte* to) {
            std::memcpy(to, tensor.constant.pin().data(), tensor.byte_size());
          }};
}

}  // namespace

std::unique_ptr<backend::Kernel> KernelFactory::make_kernel(const ir::Graph& graph,
                                                            const backend::Offer& offer,
                                                            const Recipe& recipe,
                                                            backend::WeightCache& weights) {
  const auto bind = [&](const Operand& operand) -> Binding {
    switch (operand.kind) {
      case Operand::Kind::kAbsent: return {};
      case Operand::Kind::kScratch: return {Binding::Kind::kScratch, operand.scratch_offset};
      case Operand::Kind::kPacked: return {.constant = upload(operand.packing, weights)};
      case Operand::Kind::kTensor: break;
    }
    const ir::Tensor& tensor = graph.tensors[operand.tensor];
    if (!tensor.is_constant()) return bind_port(offer, operand.tensor);
    return {.constant = upload(unchanged(tensor), weights)};
  };
  std::vector<Call> calls;
  for (const Dispatch& dispatch : recipe.dispatches) {
    Call call{&programs_.get(dispatch.program),
              static_cast<int>(dispatch.groups),
              {},
              dispatch.arguments};
    for (const Operand& operand : dispatch.operands) call.bindings.push_back(bind(operand));
    calls.push_back(std::move(call));
  }
  return std::make_unique<CallSequence>(std::move(calls));
}

std::shared_ptr<const KernelFactory::Buffer> KernelFactory::upload(const Packing& packing,
                                                                   backend::WeightCache& weights) {
  // Buffers are of one context, which the address stands for while any kernel holds them.
  std::string variant = fmt::format("gpu {} {}", static_cast<const void*>(this), packing.variant);
  return weights.get<Buffer>(packing.sources, std::move(variant), [&] {
    std::vector<std::byte> host(packing.bytes);
    packing.fill(host.data());
    Buffer buffer = driver_.allocate(host.size());
    const std::lock_guard lock(mutex_);
    if (!queue_) queue_ = driver_.open_queue();
    queue_->write({buffer.get()}, host.data(), host.size());
    queue_->wait();
    return buffer;
  });
}

}  // namespace triga::gpu
