#include "kernels/harness/trial.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "base/error.h"
#include "base/math.h"
#include "permute/permute.h"

namespace triga::testing {
namespace {

/// A buffer in the backend's memory. A device has no guard pages, so there it gets margins.
class Slot {
 public:
  Slot(backend::Device* device, backend::Stream* stream, const Trial& trial, size_t size,
       size_t alignment, const Bytes& contents = {})
      : stream_(stream),
        size_(size),
        // One trial has the least alignment that a tensor is promised, which on a device is a word.
        start_(device ? kMargin +
                            (trial.guard == Guard::kBefore ? std::max(alignment, sizeof(float)) : 0)
                      : 0),
        poison_(trial.poison),
        host_(device ? start_ + size + kMargin : size, trial.guard, trial.poison, alignment) {
    std::copy_n(contents.data(), contents.size(), host_.data() + start_);
    if (device == nullptr) return;
    on_device_ = device->allocate(host_.size());
    stream->upload({on_device_.get()}, host_.data(), host_.size());
  }

  backend::Address address() const { return {stream_ ? on_device_.get() : host_.data(), start_}; }

  void start_download() const {
    if (stream_) stream_->download(host_.data(), {on_device_.get()}, host_.size());
  }

  Bytes contents(std::string_view what) const {
    const auto is_poison = [&](std::byte byte) { return byte == poison_; };
    std::byte* const begin = host_.data() + start_;
    if (!host_.surroundings_intact() || !std::all_of(host_.data(), begin, is_poison) ||
        !std::all_of(begin + size_, host_.data() + host_.size(), is_poison)) {
      fail(ErrorCode::kRuntime, "it wrote beside {}", what);
    }
    return {nullptr, {begin, size_}};
  }

 private:
  static constexpr size_t kMargin = 256;

  backend::Stream* stream_;
  size_t size_, start_;
  std::byte poison_;
  GuardedBuffer host_;
  std::shared_ptr<void> on_device_;
};

bool same_bytes(const Bytes& a, const Bytes& b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

Bytes relaid(const ir::Tensor& tensor, const Bytes& bytes, ir::Layout from, ir::Layout to) {
  if (from == to) return Bytes::copy_of(bytes.data(), bytes.size());
  AlignedBuffer result(ir::byte_size(tensor, to));
  permute::relayout(tensor, from, to).run(bytes.data(), result.data());
  return Bytes(std::move(result));
}

Bytes as_handed_over(const backend::Port& port, const ir::Graph& graph, const Values& values) {
  if (port.layout == ir::Layout::kPlain) return values[port.tensor];
  return relaid(graph.tensors[port.tensor], values[port.tensor], ir::Layout::kPlain, port.layout);
}

Bytes in_plain_layout(const backend::Port& port, const ir::Graph& graph, const Bytes& bytes) {
  const ir::Tensor& tensor = graph.tensors[port.tensor];
  Bytes plain = relaid(tensor, bytes, port.layout, ir::Layout::kPlain);
  if (plain.size() != bytes.size() &&
      !same_bytes(relaid(tensor, plain, ir::Layout::kPlain, port.layout), bytes)) {
    fail(ErrorCode::kRuntime, "the padded channels of its {} output are not zero",
         name_of(port.layout));
  }
  return plain;
}

}  // namespace

std::vector<Bytes> run_trial(const backend::Backend& backend, const backend::Kernel& kernel,
                             const backend::Offer& offer, const ir::Graph& graph,
                             const Values& values, const Trial& trial) {
  backend::Device* const device = backend.device();
  const std::unique_ptr<backend::Stream> stream = device ? device->open_stream() : nullptr;
  std::vector<Slot> slots;
  const auto add_slot = [&](size_t size, size_t alignment, const Bytes& contents = {}) {
    return slots.emplace_back(device, stream.get(), trial, size, alignment, contents).address();
  };
  const auto add_tensor = [&](const backend::Port& port, const Bytes& contents = {}) {
    const ir::Tensor& tensor = graph.tensors[port.tensor];
    return add_slot(ir::byte_size(tensor, port.layout), ceil_div(bits_of(tensor.type), 8),
                    contents);
  };

  std::vector<Bytes> given;
  std::vector<backend::Address> inputs, outputs;
  for (const backend::Port& port : offer.inputs) {
    inputs.push_back(add_tensor(port, given.emplace_back(as_handed_over(port, graph, values))));
  }
  for (const backend::Port& port : offer.outputs) outputs.push_back(add_tensor(port));
  const int overwritten = trial.in_place ? *offer.overwrites : -1;
  if (trial.in_place) outputs[0] = inputs[overwritten];
  const size_t thread_scratch = trial.threads.size() * round_up(offer.thread_scratch, kAlignment);
  kernel.run({inputs, outputs, add_slot(offer.shared_scratch, kAlignment),
              add_slot(thread_scratch, kAlignment), trial.threads, stream.get()});
  for (const Slot& slot : slots) slot.start_download();
  if (stream) stream->wait();

  slots[slots.size() - 2].contents("its shared scratch");
  slots.back().contents("its threads' scratch");
  std::vector<Bytes> results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const backend::Port& port = offer.outputs[i];
    const Slot& slot = slots[i == 0 && trial.in_place ? overwritten : inputs.size() + i];
    const size_t size = ir::byte_size(graph.tensors[port.tensor], port.layout);
    results.push_back(in_plain_layout(port, graph, slot.contents("an output").slice(0, size)));
  }
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Bytes after = slots[i].contents("an input");
    if (graph.tensors[offer.inputs[i].tensor].is_variable) {
      results.push_back(in_plain_layout(offer.inputs[i], graph, after));
    } else if (i != overwritten && !same_bytes(after, given[i])) {
      fail(ErrorCode::kRuntime, "it changed input {}", i);
    }
  }
  return results;
}

Bytes read_view(const backend::Offer& offer, const ir::Graph& graph, const Values& values) {
  const backend::Port& output = offer.outputs.at(0);
  const Bytes input = as_handed_over(offer.inputs.at(0), graph, values);
  const size_t size = ir::byte_size(graph.tensors[output.tensor], output.layout);
  if (*offer.view_offset + size > input.size()) {
    fail(ErrorCode::kRuntime, "its view ends after its input");
  }
  return in_plain_layout(output, graph, input.slice(*offer.view_offset, size));
}

}  // namespace triga::testing
