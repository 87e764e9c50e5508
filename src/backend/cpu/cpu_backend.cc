#include "backend/cpu/cpu_backend.h"

#include <algorithm>

#include "backend/cpu/family.h"
#include "base/cpus.h"
#include "base/error.h"

namespace triga::cpu {
namespace {

constexpr const Family* kFamilies[] = {
    &kMovement,    &kIndexedPools, &kSpectra,      &kLongSums, &kLstms, &kSvdfs,
    &kArgExtremes, &kGathers,      &kSliceUpdates, &kRnns,     &kGrus,  &kCumulativeSums,
    &kTopKs,       &kAttentions,   &kRotaries,     &kChains};
constexpr const Family* kFallbackFamilies[] = {&kBroadcasts, &kAxisReductions, &kGeneralProducts,
                                               &kDecompositions};

/// "ADD of float64[4], constant float64[] to float64[4]"
std::string form_of(const ir::Graph& graph, const ir::Op& op) {
  std::string form(name_of(op.kind));
  // An LSTM has two dozen inputs.
  constexpr size_t kMostInputs = 3;
  for (size_t i = 0; i < kMostInputs; ++i) {
    if (!op.has_input(i)) continue;
    const ir::Tensor& input = graph.input(op, i);
    form += fmt::format("{} {}{}", i == 0 ? " of" : ",", input.is_constant() ? "constant " : "",
                        ir::describe(input));
  }
  return op.outputs.empty() ? form : form + " to " + ir::describe(graph.output(op));
}

class CpuBackend : public backend::Backend {
 public:
  CpuBackend(Isa isa, const CoreKind& core) : machine_(isa, core) {}

  backend::Description describe() const override {
    const std::string_view core = machine_.core.name;
    return {"cpu", fmt::format("{}{}, {} KiB of cache per core", name_of(machine_.isa),
                               core == kGenericCore.name ? "" : fmt::format(" for {}", core),
                               machine_.cache_bytes >> 10)};
  }

  backend::Offers offer(const ir::Topology& topology, ir::OpId id) const override {
    // `prepare` repeats these choices, so both must agree on whether a denormal parameter is zero.
    const DenormalScope denormals;
    backend::Offers answer{all_offers(machine_, topology, id)};
    if (answer.offers.empty())
      answer.refusal = "no kernel for " + form_of(topology.graph(), topology.graph().ops[id]);
    return answer;
  }

  std::unique_ptr<backend::Kernel> prepare(const ir::Graph& graph, const backend::Offer& offer,
                                           backend::WeightCache& weights) const override {
    const DenormalScope denormals;
    return prepare_any(machine_, graph, offer, weights);
  }

 private:
  Machine machine_;
};

}  // namespace

std::vector<backend::Offer> all_offers(const Machine& machine, const ir::Topology& topology,
                                       ir::OpId op) {
  std::vector<backend::Offer> offers;
  for (const Family* family : kFamilies) family->offer(machine, topology, op, offers);
  const auto runs_alone = [](const backend::Offer& offer) { return offer.ops.size() == 1; };
  for (const Family* family : kFallbackFamilies) {
    if (std::none_of(offers.begin(), offers.end(), runs_alone))
      family->offer(machine, topology, op, offers);
  }
  return offers;
}

std::unique_ptr<backend::Kernel> prepare_any(const Machine& machine, const ir::Graph& graph,
                                             const backend::Offer& offer,
                                             backend::WeightCache& weights) {
  for (const Family* family : kFallbackFamilies) {
    if (auto kernel = family->prepare(machine, graph, offer, weights)) return kernel;
  }
  for (const Family* family : kFamilies) {
    if (auto kernel = family->prepare(machine, graph, offer, weights)) return kernel;
  }
  fail(ErrorCode::kInvalidArgument, "cpu has no algorithm '{}' for {}", offer.algorithm,
       ir::describe(graph.ops[offer.ops.back()]));
}

std::unique_ptr<backend::Backend> make_backend(Isa isa, const CoreKind& core) {
  return std::make_unique<CpuBackend>(isa, core);
}

}  // namespace triga::cpu
