#include "backend/region.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace triga::backend {
namespace {

/// The values' own bytes, after their count.
template <typename Values>
void append_bytes(std::string& text, const Values& values) {
  const std::span all(values);
  text += fmt::format(" {}:", all.size());
  text.append(reinterpret_cast<const char*>(all.data()), all.size_bytes());
}

void append_bytes(std::string& text, int64_t value) { text += fmt::format(" {}", value); }
void append_bytes(std::string& text, double value) { text += fmt::format(" {}", value); }

}  // namespace

ir::Graph graph_of(const ir::Graph& graph, const Offer& offer) {
  ir::Graph region{.name = "region"};
  std::unordered_map<ir::TensorId, ir::TensorId> ids = {{ir::kNoTensor, ir::kNoTensor}};
  const auto id_of = [&](ir::TensorId source) {
    const auto [entry, is_new] = ids.try_emplace(source, region.tensors.size());
    if (is_new) {
      ir::Tensor& tensor = region.tensors.emplace_back(graph.tensors[source]);
      // Runtimes find ports by name, and some sort them.
      tensor.name = fmt::format("t{:07}", entry->second);
      tensor.free_dims = 0;
    }
    return entry->second;
  };
  for (const Port& port : offer.inputs) region.inputs.push_back(id_of(port.tensor));
  for (const Port& port : offer.outputs) region.outputs.push_back(id_of(port.tensor));
  for (const ir::OpId id : offer.ops) {
    ir::Op& op = region.ops.emplace_back(graph.ops[id]);
    for (auto* operands : {&op.inputs, &op.outputs, &op.intermediates}) {
      std::transform(operands->begin(), operands->end(), operands->begin(), id_of);
    }
  }
  return region;
}

RegionKey::RegionKey(const ir::Graph& region) {
  append_bytes(structure, region.inputs);
  append_bytes(structure, region.outputs);
  for (const ir::Tensor& tensor : region.tensors) {
    if (tensor.is_constant()) constants.push_back(tensor.constant);
    structure +=
        fmt::format(" {} {} {}", describe(tensor), tensor.is_constant(), tensor.quantization.axis);
    append_bytes(structure, tensor.quantization.scales);
    append_bytes(structure, tensor.quantization.zero_points);
  }
  for (const ir::Op& op : region.ops) {
    structure += name_of(op.kind);
    append_bytes(structure, op.inputs);
    append_bytes(structure, op.outputs);
    for (const auto& [name, value] : op.attributes.entries()) {
      structure += name;
      std::visit([&](const auto& held) { append_bytes(structure, held); }, value);
    }
  }
}

std::string describe_region(const ir::Graph& graph, const std::vector<ir::OpId>& ops) {
  if (ops.size() == 1) return "the region of " + describe(graph.ops[ops.front()]);
  return fmt::format("the region of {} operators from {} to {}", ops.size(),
                     describe(graph.ops[ops.front()]), describe(graph.ops[ops.back()]));
}

}  // namespace triga::backend
