#include "backend/reference/reference_backend.h"

#include <optional>
#include <utility>
#include <vector>

#include "backend/input_indices.h"
#include "backend/view.h"
#include "base/cpus.h"
#include "base/math.h"
#include "ir/work.h"
#include "reference/reference.h"

namespace triga::reference {
namespace {

/// Rough rates of one desktop core, rounded to the slow side.
double estimate_us(const ir::Work& work) {
  constexpr double kMacsPerUs = 1500;
  constexpr double kElementsPerUs = 200;
  constexpr double kBytesPerUs = 4000;
  constexpr double kCallUs = 0.5;
  return kCallUs + work.macs / kMacsPerUs + work.elements / kElementsPerUs +
         work.bytes / kBytesPerUs;
}

/// The scratch memory starts with the operands' addresses, so that a run allocates nothing.
size_t address_bytes(const ir::Op& op) {
  return round_up((op.inputs.size() + op.outputs.size()) * sizeof(void*), kAlignment);
}

/// A denormal option or scale can decide which routine is bound, and so how much scratch it takes.
/// The offer and the kernel must agree on that, whichever threads make them.
Routine bind_as_in_a_run(const ir::Graph& graph, const ir::Op& op) {
  const DenormalScope flushing;
  return reference::bind(graph, op);
}

class ReferenceKernel final : public backend::Kernel {
 public:
  ReferenceKernel(const ir::Graph& graph, const backend::Offer& offer)
      : op_(graph.ops[offer.ops.front()]), routine_(bind_as_in_a_run(graph, op_)) {
    const backend::InputIndices ports(offer);
    for (const ir::TensorId id : op_.inputs) {
      Source& source = sources_.emplace_back();
      source.port = ports[id];
      if (source.port < 0 && id != ir::kNoTensor)
        source.constant = graph.tensors[id].constant.pin();
    }
  }

  void run(const backend::Launch& launch) const override {
    const std::span<void*> inputs(launch.shared_scratch.as<void*>(), sources_.size());
    const std::span<void*> outputs(inputs.data() + inputs.size(), launch.outputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Source& source = sources_[i];
      inputs[i] = source.port >= 0 ? launch.inputs[source.port].as<void>()
                                   : const_cast<std::byte*>(source.constant.data());
    }
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = launch.outputs[i].as<void>();
    routine_.run({inputs, outputs, launch.shared_scratch.as<std::byte>() + address_bytes(op_)});
  }

 private:
  /// Where an input comes from; neither, if it is left out.
  struct Source {
    int port = -1;
    Bytes constant;
  };

  const ir::Op& op_;
  Routine routine_;
  std::vector<Source> sources_;
};

class ReferenceBackend final : public backend::Backend {
 public:
  backend::Description describe() const override { return {"reference", "plain C++"}; }

  backend::Offers offer(const ir::Topology& topology, ir::OpId id) const override {
    const ir::Graph& graph = topology.graph();
    const ir::Op& op = graph.ops[id];
    if (std::string reason = refusal(graph, op); !reason.empty()) return {{}, std::move(reason)};
    backend::Offer loops = backend::make_offer(graph, {id}, "loops");
    backend::Offers answer;
    if (const std::optional<size_t> offset = backend::view_offset(graph, op)) {
      backend::Offer& view = answer.offers.emplace_back(loops);
      view.algorithm = "view";
      view.view_offset = offset;
      return answer;
    }
    loops.estimate_us = estimate_us(ir::work_of(graph, op));
    loops.shared_scratch = address_bytes(op) + bind_as_in_a_run(graph, op).scratch_bytes;
    answer.offers.push_back(std::move(loops));
    return answer;
  }

  std::unique_ptr<backend::Kernel> prepare(const ir::Graph& graph, const backend::Offer& offer,
                                           backend::WeightCache& /*weights*/) const override {
    return std::make_unique<ReferenceKernel>(graph, offer);
  }
};

}  // namespace

std::unique_ptr<backend::Backend> make_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace triga::reference
