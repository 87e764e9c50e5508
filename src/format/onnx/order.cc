#include "format/onnx/order.h"

#include <unordered_map>
#include <unordered_set>

#include "format/onnx/tensors.h"

namespace triga::format::onnx {

std::vector<std::string_view> names_read_by(const NodeMessage& node, int depth) {
  std::vector<std::string_view> names = node.inputs;
  for (const AttributeMessage& attribute : node.attributes) {
    if (!attribute.graph || depth <= 0) continue;
    const GraphMessage graph = decode_graph(*attribute.graph);
    std::unordered_set<std::string_view> own;
    std::vector<std::string_view> read;
    for (const Encoded input : graph.inputs) own.insert(decode_value(input).name);
    for (const Encoded tensor : graph.initializers) own.insert(name_and_place(tensor).first);
    for (const Encoded output : graph.outputs) read.push_back(decode_value(output).name);
    for (const Encoded message : graph.nodes) {
      const NodeMessage inner = decode_node(message);
      own.insert(inner.outputs.begin(), inner.outputs.end());
      for (const std::string_view name : names_read_by(inner, depth - 1)) read.push_back(name);
    }
    for (const std::string_view name : read) {
      if (own.insert(name).second) names.push_back(name);
    }
  }
  return names;
}

std::vector<int> running_order(const std::vector<Encoded>& nodes, int depth) {
  std::unordered_map<std::string_view, int> writers;
  std::vector<std::vector<std::string_view>> unvisited_reads;
  for (const Encoded message : nodes) {
    const NodeMessage node = decode_node(message);
    for (const std::string_view name : node.outputs)
      writers.try_emplace(name, static_cast<int>(unvisited_reads.size()));
    unvisited_reads.push_back(names_read_by(node, depth));
  }
  writers.erase("");

  // Depth first. A cycle is left as it is, for the reader to report.
  std::vector<int> order;
  std::vector<int> path;
  std::vector<bool> is_met(nodes.size());
  const auto meet = [&](int node) {
    if (!is_met[node]) path.push_back(node);
    is_met[node] = true;
  };
  for (int root = 0; root < std::ssize(nodes); ++root) {
    for (meet(root); !path.empty();) {
      std::vector<std::string_view>& reads = unvisited_reads[path.back()];
      if (reads.empty()) {
        order.push_back(path.back());
        path.pop_back();
        continue;
      }
      if (const auto writer = writers.find(reads.back()); writer != writers.end())
        meet(writer->second);
      reads.pop_back();
    }
  }
  return order;
}

}  // namespace triga::format::onnx
