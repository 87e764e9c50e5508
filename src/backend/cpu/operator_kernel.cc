#include "backend/cpu/operator_kernel.h"

#include "reference/values.h"

#include "backend/input_indices.h"

namespace triga::cpu {

void OperatorKernel::prepare(const ir::Graph& graph, const backend::Offer& offer,
                             backend::WeightCache& /*weights*/) {
  const backend::InputIndices ports(offer);
  for (const ir::TensorId id : graph.ops[offer.ops[0]].inputs) {
    Input& input = inputs_.emplace_back(Input{ports[id]});
    if (input.port < 0 && id != ir::kNoTensor) input.constant = graph.tensors[id].constant.pin();
  }
}

void set_cost(backend::Offer& offer, double cycles, int64_t parts) {
  constexpr double kCyclesPerLaunch = 100;
  offer.estimate_us = (kCyclesPerLaunch + cycles) / kCyclesPerUs;
  offer.max_threads = threads_for(offer.estimate_us, static_cast<double>(parts));
}

int64_t load_index(DataType type, const std::byte* indices, int64_t index) {
  switch (type) {
    case DataType::kInt32: return reinterpret_cast<const int32_t*>(indices)[index];
    case DataType::kInt64: return reinterpret_cast<const int64_t*>(indices)[index];
    default: return reference::load_integer(type, indices, index);
  }
}

}  // namespace triga::cpu
