#include "backend/plugin/plugin_backend.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "backend/plugin/instance.h"
#include "backend/plugin/op_view.h"
#include "backend/region.h"
#include "base/error.h"
#include "base/shared_library.h"
#include "ir/rules.h"

namespace triga::plugin {
namespace {

/// Inputs and outputs together. Their addresses are gathered on the stack.
constexpr size_t kMostOperands = 64;

static_assert(TRIGA_LAYOUT_NCHW == static_cast<int>(ir::Layout::kPlanar) &&
              TRIGA_LAYOUT_NCHW16C == static_cast<int>(ir::Layout::kBlocked16));

class PluginKernel final : public backend::Kernel {
 public:
  PluginKernel(std::shared_ptr<const Instance> instance, const ir::Graph& graph,
               const backend::Offer& offer)
      : instance_(std::move(instance)), handle_(nullptr, instance_->table().release) {
    const ir::Op& op = graph.ops[offer.ops.back()];
    for (const ir::TensorId id : op.inputs) ports_.push_back(backend::input_index(offer, id));
    const OpView view(graph, op, OpView::Constants::kAll);
    void* handle = nullptr;
    instance_->check(instance_->table().prepare(instance_->handle(), view.get(), &handle),
                     "prepare a kernel");
    handle_.reset(handle);
  }

  void run(const backend::Launch& launch) const override {
    std::array<triga_plugin_address, kMostOperands> addresses;
    triga_plugin_address* const outputs =
        std::transform(ports_.begin(), ports_.end(), addresses.data(), [&](int port) {
          return port < 0 ? triga_plugin_address{} : address_for_plugin(launch.inputs[port]);
        });
    std::transform(launch.outputs.begin(), launch.outputs.end(), outputs, address_for_plugin);
    const triga_plugin_launch call{addresses.data(), outputs,
                                   address_for_plugin(launch.shared_scratch),
                                   launch.stream ? queue_of(*launch.stream) : nullptr};
    instance_->check(instance_->table().launch(handle_.get(), &call), "launch a kernel");
  }

 private:
  std::shared_ptr<const Instance> instance_;
  std::unique_ptr<void, void (*)(void*)> handle_;
  /// For each of the operator's inputs, its position among the offer's, or -1.
  std::vector<int> ports_;
};

class RegionKernel final : public backend::Kernel {
 public:
  RegionKernel(std::shared_ptr<const Instance> instance, const ir::Graph& graph,
               const backend::Offer& offer, backend::WeightCache& weights)
      : instance_(std::move(instance)) {
    const backend::RegionKey key(backend::graph_of(graph, offer));
    const std::string variant = fmt::format("plug-in {} {}", instance_->handle(), key.structure);
    handle_ = weights.get<std::shared_ptr<void>>(key.constants, variant, [&] {
      const RegionView view(graph, offer, OpView::Constants::kAll);
      void* handle = nullptr;
      instance_->check(instance_->table().prepare_region(instance_->handle(), view.get(), &handle),
                       "compile a region");
      return std::shared_ptr<void>(
          handle, [owner = instance_](void* kernel) { owner->table().release(kernel); });
    });
  }

  void run(const backend::Launch& launch) const override {
    // A region has any number of ports, so their addresses are passed as they lie.
    static_assert(sizeof(backend::Address) == sizeof(triga_plugin_address) &&
                  offsetof(backend::Address, offset) == offsetof(triga_plugin_address, offset));
    const triga_plugin_launch call{
        reinterpret_cast<const triga_plugin_address*>(launch.inputs.data()),
        reinterpret_cast<const triga_plugin_address*>(launch.outputs.data()),
        address_for_plugin(launch.shared_scratch),
        launch.stream ? queue_of(*launch.stream) : nullptr};
    instance_->check(instance_->table().launch(handle_->get(), &call), "launch a region");
  }

 private:
  std::shared_ptr<const Instance> instance_;
  std::shared_ptr<const std::shared_ptr<void>> handle_;
};

/// Fills in what the plug-in has answered. Throws its reason, or if the answer makes no sense.
backend::Offer with_terms(const ir::Graph& graph, backend::Offer offer, triga_plugin_status refusal,
                          const triga_plugin_offer& terms) {
  if (refusal != nullptr)
    fail(ErrorCode::kUnsupported, "{}", *refusal ? refusal : "the plug-in gives no reason");
  if (terms.layout < TRIGA_LAYOUT_NHWC || terms.layout > TRIGA_LAYOUT_NCHW16C ||
      !std::isfinite(terms.estimate_us) || terms.estimate_us < 0) {
    fail(ErrorCode::kUnsupported, "the plug-in's offer is invalid: layout {}, {} us", terms.layout,
         terms.estimate_us);
  }
  const auto layout = static_cast<ir::Layout>(terms.layout);
  offer.algorithm += name_of(layout);
  for (std::vector<backend::Port>* ports : {&offer.inputs, &offer.outputs}) {
    for (backend::Port& port : *ports) {
      if (graph.tensors[port.tensor].shape.rank() == 4) port.layout = layout;
    }
  }
  offer.estimate_us = terms.estimate_us;
  offer.shared_scratch = terms.scratch_bytes;
  return offer;
}

/// What keeps an operator from being put to a plug-in at all; null if nothing does.
const char* obstacle(const ir::Graph& graph, const ir::Op& op) {
  if (op.inputs.size() + op.outputs.size() > kMostOperands) return "it has over 64 operands";
  const bool has_state = std::any_of(op.inputs.begin(), op.inputs.end(), [&](ir::TensorId id) {
    return id != ir::kNoTensor && graph.tensors[id].is_variable;
  });
  return has_state ? "plug-ins do not run operators that have state" : nullptr;
}

class PluginBackend final : public backend::Backend {
 public:
  PluginBackend(const triga_plugin& table, const std::string& options)
      : instance_(std::make_shared<const Instance>(table, options)),
        device_(table.device ? make_device(instance_) : nullptr) {}

  backend::Description describe() const override {
    const triga_plugin_info& info = instance_->info();
    // Without a queue, a kernel keeps the thread that launched it.
    backend::Description description{info.id, info.hardware, info.uses_cpu_cores != 0 || !device_};
    if (info.takes_regions) description.regions = backend::RegionPrices{info.region_us};
    return description;
  }

  backend::Offers offer(const ir::Topology& topology, ir::OpId id) const override {
    try {
      backend::Offer alone = offer_alone(topology.graph(), id);
      if (!instance_->info().takes_regions) return {{std::move(alone)}};
      backend::Offers members;
      add_members(topology, {id}, members.offers);
      return members;
    } catch (const Error& error) {
      return {.refusal = error.what()};
    }
  }

  backend::Offer offer_region(const ir::Topology& topology, std::vector<ir::OpId> ops,
                              int /*threads*/) const override {
    return offer_together(topology.graph(),
                          backend::make_region(topology, std::move(ops), kRegionPrefix));
  }

  std::unique_ptr<backend::Kernel> prepare(const ir::Graph& graph, const backend::Offer& offer,
                                           backend::WeightCache& weights) const override {
    if (instance_->info().takes_regions)
      return std::make_unique<RegionKernel>(instance_, graph, offer, weights);
    return std::make_unique<PluginKernel>(instance_, graph, offer);
  }

  backend::Device* device() const override { return device_.get(); }

 private:
  backend::Offer offer_alone(const ir::Graph& graph, ir::OpId id) const {
    if (const char* refusal = obstacle(graph, graph.ops[id]))
      fail(ErrorCode::kUnsupported, "{}", refusal);
    const OpView view(graph, graph.ops[id], OpView::Constants::kIntegersOnly);
    triga_plugin_offer terms{};
    const triga_plugin_status refusal =
        instance_->table().offer(instance_->handle(), view.get(), &terms);
    return with_terms(graph, backend::make_offer(graph, {id}, ""), refusal, terms);
  }

  backend::Offer offer_together(const ir::Graph& graph, backend::Offer offer) const {
    const RegionView view(graph, offer, OpView::Constants::kIntegersOnly);
    triga_plugin_offer terms{};
    const triga_plugin_status refusal =
        instance_->table().offer_region(instance_->handle(), view.get(), &terms);
    return with_terms(graph, std::move(offer), refusal, terms);
  }

  /// Adds what `ops`, which the plug-in supports, add to a region, and the same for each longer
  /// chain that ends in them.
  void add_members(const ir::Topology& topology, const std::vector<ir::OpId>& ops,
                   std::vector<backend::Offer>& members) const {
    // A convolution, a residual and an activation.
    constexpr size_t kLongestChain = 3;
    const ir::Graph& graph = topology.graph();
    backend::Offer member = offer_together(graph, backend::make_offer(graph, ops, kRegionPrefix));
    member.estimate_us = std::max(member.estimate_us - instance_->info().region_us, 0.0);
    members.push_back(std::move(member));

    for (const backend::Port& port : backend::make_offer(graph, {ops.front()}, "").inputs) {
      const ir::OpId writer = topology.producer(port.tensor);
      if (ops.size() == kLongestChain || writer == ir::kNoOp ||
          graph.ops[writer].outputs.size() > 1 ||
          topology.sole_consumer(port.tensor) != ops.front() ||
          ir::is_control(graph.ops[writer].kind)) {
        continue;
      }
      std::vector<ir::OpId> longer = {writer};
      longer.insert(longer.end(), ops.begin(), ops.end());
      try {
        offer_alone(graph, writer);
        add_members(topology, longer, members);
      } catch (const Error&) {
        // The chain ends here.
      }
    }
  }

  static constexpr const char* kRegionPrefix = "region_";

  std::shared_ptr<const Instance> instance_;
  std::unique_ptr<backend::Device> device_;
};

}  // namespace

std::unique_ptr<backend::Backend> make_backend(const triga_plugin& table,
                                               const std::string& options) {
  return std::make_unique<PluginBackend>(table, options);
}

std::unique_ptr<backend::Backend> load_backend(const std::string& path,
                                               const std::string& options) {
  const auto open = [&] {
    const auto entry =
        SharedLibrary({path}).get<decltype(triga_plugin_entry)>("triga_plugin_entry");
    // An old plug-in may know of no version but its own.
    for (uint32_t abi = TRIGA_PLUGIN_ABI; abi > 0; --abi) {
      if (const triga_plugin* table = entry(abi)) return make_backend(*table, options);
    }
    fail(ErrorCode::kUnsupported, "it speaks no version of triga/plugin.h up to {}",
         TRIGA_PLUGIN_ABI);
  };
  return with_context([&] { return "plug-in " + path; }, open);
}

}  // namespace triga::plugin
