#include "backend/offer.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace triga::backend {

Offer make_offer(const ir::Graph& graph, std::vector<ir::OpId> ops, std::string algorithm) {
  Offer offer{.ops = std::move(ops), .algorithm = std::move(algorithm)};
  std::sort(offer.ops.begin(), offer.ops.end());
  std::unordered_set<ir::TensorId> seen;
  for (const ir::OpId id : offer.ops) {
    for (const ir::TensorId tensor : graph.ops[id].inputs) {
      if (tensor == ir::kNoTensor || graph.tensors[tensor].is_constant()) continue;
      if (seen.insert(tensor).second) offer.inputs.push_back({tensor});
    }
    seen.insert(graph.ops[id].outputs.begin(), graph.ops[id].outputs.end());
  }
  for (const ir::TensorId tensor : graph.ops[offer.ops.back()].outputs) {
    offer.outputs.push_back({tensor});
  }
  return offer;
}

Offer make_region(const ir::Topology& topology, std::vector<ir::OpId> ops, std::string algorithm) {
  Offer offer = make_offer(topology.graph(), std::move(ops), std::move(algorithm));
  offer.is_region = true;
  offer.outputs.clear();
  const auto is_inside = [&](ir::OpId op) {
    return std::binary_search(offer.ops.begin(), offer.ops.end(), op);
  };
  for (const ir::OpId id : offer.ops) {
    for (const ir::TensorId tensor : topology.graph().ops[id].outputs) {
      const std::span<const ir::OpId> readers = topology.consumers(tensor);
      if (topology.is_graph_output(tensor) ||
          !std::all_of(readers.begin(), readers.end(), is_inside))
        offer.outputs.push_back({tensor});
    }
  }
  return offer;
}

int input_index(const Offer& offer, ir::TensorId tensor) {
  const auto at = std::find_if(offer.inputs.begin(), offer.inputs.end(),
                               [&](const Port& port) { return port.tensor == tensor; });
  return at == offer.inputs.end() ? -1 : static_cast<int>(at - offer.inputs.begin());
}

}  // namespace triga::backend
