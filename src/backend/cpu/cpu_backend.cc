#include "backend/cpu/cpu_backend.h"

#include "backend/cpu/family.h"
#include "base/error.h"

namespace triga::cpu {
namespace {

constexpr const Family* kFamilies[] = {&kMovement,    &kIndexedPools, &kSpectra,
                                       &kLongSums,    &kLstms,        &kSvdfs,
                                       &kArgExtremes, &kChains,       &kGeneralProducts};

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
    backend::Offers answer;
    for (const Family* family : kFamilies) family->offer(machine_, topology, id, answer.offers);
    if (answer.offers.empty()) {
      const ir::Op& op = topology.graph().ops[id];
      answer.refusal = op.outputs.empty()
                           ? "no kernel"
                           : fmt::format("no kernel for this form of {} in {}", name_of(op.kind),
                                         name_of(topology.graph().output(op).type));
    }
    return answer;
  }

  std::unique_ptr<backend::Kernel> prepare(const ir::Graph& graph, const backend::Offer& offer,
                                           backend::WeightCache& weights) const override {
    for (const Family* family : kFamilies) {
      if (auto kernel = family->prepare(machine_, graph, offer, weights)) return kernel;
    }
    fail(ErrorCode::kInvalidArgument, "cpu has no algorithm '{}' for {}", offer.algorithm,
         ir::describe(graph.ops[offer.ops.back()]));
  }

 private:
  Machine machine_;
};

}  // namespace

std::unique_ptr<backend::Backend> make_backend(Isa isa, const CoreKind& core) {
  return std::make_unique<CpuBackend>(isa, core);
}

}  // namespace triga::cpu
