#include <algorithm>
#include <utility>

#include "backend/cpu/decomposition.h"
#include "backend/cpu/family.h"
#include "backend/input_indices.h"
#include "base/error.h"
#include "base/math.h"

// An operator without a kernel of its own runs as a small graph of others that have. That graph is
// covered with this backend's own offers, so its operators fuse into chains as a model's would.
// What passes between the kernels lies in the offer's scratch memory.
namespace triga::cpu {
namespace {

constexpr std::string_view kDecomposed = "decomposed(";

/// From the last operator back, takes the offer that fuses the most, and of those the cheapest.
std::optional<std::vector<backend::Offer>> cover_greedily(const Machine& machine,
                                                          const ir::Graph& graph) {
  const ir::Topology topology(graph);
  std::vector<bool> is_covered(graph.ops.size());
  std::vector<backend::Offer> cover;
  for (auto op = static_cast<ir::OpId>(graph.ops.size()) - 1; op >= 0; --op) {
    if (is_covered[op]) continue;
    const std::vector<backend::Offer> offers = all_offers(machine, topology, op);
    if (offers.empty()) return {};
    const auto rank = [](const backend::Offer& offer) {
      return std::pair(-std::ssize(offer.ops), offer.estimate_us);
    };
    const backend::Offer& best =
        *std::min_element(offers.begin(), offers.end(),
                          [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
    // A result must be written where the caller wants it.
    if (best.view_offset && topology.is_graph_output(best.outputs[0].tensor)) return {};
    for (const ir::OpId member : best.ops) is_covered[member] = true;
    cover.insert(cover.begin(), best);
  }
  return cover;
}

class DecomposedKernel : public backend::Kernel {
 public:
  /// Null if the operator has no decomposition that this backend can run.
  static std::unique_ptr<DecomposedKernel> make(const Machine& machine, const ir::Graph& outer,
                                                ir::OpId op) {
    std::optional<ir::Graph> graph;
    try {
      graph = decompose(outer, outer.ops[op]);
    } catch (const Error&) {
      // The rule of some operator in the recipe refuses these types or sizes.
    }
    auto cover = graph ? cover_greedily(machine, *graph) : std::nullopt;
    if (!cover) return nullptr;
    return std::make_unique<DecomposedKernel>(outer, op, std::move(*graph), std::move(*cover));
  }

  DecomposedKernel(const ir::Graph& outer, ir::OpId op, ir::Graph graph,
                   std::vector<backend::Offer> cover)
      : graph_(std::move(graph)),
        offer_(backend::make_offer(outer, {op}, std::string(kDecomposed))),
        homes_(graph_.tensors.size()) {
    const backend::InputIndices ports(offer_);
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const int port = ports[outer.ops[op].inputs[i]];
      if (port >= 0) homes_[graph_.inputs[i]] = {Home::kInput, port};
    }
    for (int i = 0; i < std::ssize(graph_.outputs); ++i)
      homes_[graph_.outputs[i]] = {Home::kOutput, i};
    for (backend::Offer& offer : cover) add_step(std::move(offer));
    offer_.algorithm.back() = ')';
  }

  const backend::Offer& offer() const { return offer_; }

  void prepare(const Machine& machine, backend::WeightCache& weights) {
    for (Step& step : steps_) step.kernel = prepare_any(machine, graph_, step.offer, weights);
  }

  void run(const backend::Launch& launch) const override {
    auto* scratch = launch.shared_scratch.as<std::byte>();
    const auto address_of = [&](const backend::Port& port) {
      const auto [kind, index, offset] = homes_[port.tensor];
      const backend::Address base = kind == Home::kInput    ? launch.inputs[index]
                                    : kind == Home::kOutput ? launch.outputs[index]
                                                            : launch.shared_scratch;
      return backend::Address{base.base, base.offset + offset};
    };
    ThreadGroup alone;
    for (const Step& step : steps_) {
      const backend::Offer& offer = step.offer;
      auto* inputs = reinterpret_cast<backend::Address*>(scratch + step.addresses);
      auto* outputs = std::transform(offer.inputs.begin(), offer.inputs.end(), inputs, address_of);
      std::transform(offer.outputs.begin(), offer.outputs.end(), outputs, address_of);
      step.kernel->run({{inputs, offer.inputs.size()},
                        {outputs, offer.outputs.size()},
                        {scratch, step.scratch},
                        launch.thread_scratch,
                        offer.max_threads > 1 ? launch.threads : alone});
    }
  }

 private:
  /// Where a tensor lies.
  struct Home {
    enum Kind { kScratch, kInput, kOutput };
    Kind kind = kScratch;
    int index = 0;
    size_t offset = 0;
  };

  struct Step {
    backend::Offer offer;
    // Offsets into the scratch memory.
    size_t addresses;
    size_t scratch;
    std::unique_ptr<backend::Kernel> kernel;
  };

  size_t take_scratch(size_t bytes) {
    return std::exchange(offer_.shared_scratch,
                         offer_.shared_scratch + round_up(bytes, kAlignment));
  }

  void add_step(backend::Offer offer) {
    if (offer.view_offset) {
      Home& home = homes_[offer.outputs[0].tensor] = homes_[offer.inputs[0].tensor];
      home.offset += *offer.view_offset;
      return;
    }
    for (const backend::Port& port : offer.outputs) {
      Home& home = homes_[port.tensor];
      if (home.kind == Home::kScratch)
        home.offset = take_scratch(graph_.tensors[port.tensor].byte_size());
    }
    offer_.algorithm += offer.algorithm + ',';
    offer_.estimate_us += offer.estimate_us;
    offer_.max_threads = std::max(offer_.max_threads, offer.max_threads);
    offer_.thread_scratch = std::max(offer_.thread_scratch, offer.thread_scratch);
    const size_t addresses =
        take_scratch((offer.inputs.size() + offer.outputs.size()) * sizeof(backend::Address));
    const size_t scratch = take_scratch(offer.shared_scratch);
    steps_.push_back({std::move(offer), addresses, scratch});
  }

  /// Declared before the kernels, which refer to it.
  ir::Graph graph_;
  backend::Offer offer_;
  /// By tensor.
  std::vector<Home> homes_;
  std::vector<Step> steps_;
};

void offer_decomposed(const Machine& machine, const ir::Topology& topology, ir::OpId id,
                      std::vector<backend::Offer>& offers) {
  if (const auto kernel = DecomposedKernel::make(machine, topology.graph(), id))
    offers.push_back(kernel->offer());
}

std::unique_ptr<backend::Kernel> prepare_decomposed(const Machine& machine, const ir::Graph& graph,
                                                    const backend::Offer& offer,
                                                    backend::WeightCache& weights) {
  if (!offer.algorithm.starts_with(kDecomposed)) return nullptr;
  std::unique_ptr<DecomposedKernel> kernel = DecomposedKernel::make(machine, graph, offer.ops[0]);
  if (kernel) kernel->prepare(machine, weights);
  return kernel;
}

}  // namespace

const Family kDecompositions = {offer_decomposed, prepare_decomposed};

}  // namespace triga::cpu
