#include "partition/parts.h"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <set>
#include <unordered_set>

#include "base/error.h"
#include "base/text.h"
#include "format/ini.h"
#include "ir/topology.h"
#include "ir/validate.h"

namespace triga::partition {
namespace {

constexpr int kNoPart = -1;

std::string part_file(const Source& source, size_t index, const std::string& label) {
  if (label.find_first_of("/\\") != std::string::npos || printable(label) != label) {
    fail(ErrorCode::kInvalidArgument,
         "the label '{}' cannot be in a file's name: it holds a slash or a control character",
         label);
  }
  const std::filesystem::path path = source.file;
  const std::string extension = path.has_extension() ? path.extension().string().substr(1)
                                                     : std::string(name_of(source.dialect()));
  return fmt::format("{}.{:05}_{}.{}", path.stem().string(), index + 1, label, extension);
}

/// Decides what crosses the parts' boundaries.
class Boundaries {
 public:
  Boundaries(const Source& source, const Cut& cut, Packaging packaging)
      : source_(source),
        graph_(source.graph()),
        cut_(cut),
        topology_(graph_),
        hands_on_inputs_(packaging == Packaging::kPackage),
        is_input_(graph_.tensors.size()),
        owners_(graph_.tensors.size(), kNoPart),
        inputs_(cut.parts.size()),
        outputs_(cut.parts.size()),
        operators_(cut.parts.size()) {
    for (const ir::TensorId id : graph_.inputs) is_input_[id] = true;
    for (int part = 0; part < std::ssize(cut.parts); ++part) take_operators(part);
    for (const ir::TensorId id : graph_.inputs) {
      if (owners_[id] == kNoPart) read(0, id);
    }
    for (const ir::TensorId id : graph_.outputs) give_output(id);
    for (ir::OpId op = 0; op < std::ssize(graph_.ops); ++op) {
      if (cut.dependencies.initializes[op]) initializers_.push_back(op);
    }
  }

  format::Excerpt excerpt(int part) const {
    format::Excerpt excerpt{.subgraph = source_.subgraph,
                            .name = graph_.name + "_" + cut_.parts[part].label,
                            .inputs = in_order(inputs_[part], graph_.inputs),
                            .outputs = in_order(outputs_[part], graph_.outputs)};
    std::set<ir::OpId> operators = operators_[part];
    for (const ir::OpId op : initializers_) {
      const int callee = static_cast<int>(ir::callees_of(graph_.ops[op])[0]);
      std::vector<int> kept = initializers_for(source_, callee, cut_.parts[part].operators);
      if (kept.empty()) continue;
      operators.insert(op);
      excerpt.pruned_subgraphs[callee] = std::move(kept);
    }
    for (const ir::OpId op : operators) excerpt.operators.push_back(graph_.ops[op].origins[0]);
    // Runtimes refuse a model without outputs, so a part whose results nothing reads shows them.
    for (auto op = operators.rbegin(); op != operators.rend() && excerpt.outputs.empty(); ++op) {
      for (const ir::TensorId id : graph_.ops[*op].outputs) {
        if (graph_.tensors[id].type != DataType::kResource) excerpt.outputs.push_back(id);
      }
    }
    return excerpt;
  }

 private:
  /// Those that the model itself lists come first, in its order; the rest by their indices.
  static std::vector<int> in_order(std::set<ir::TensorId> ids,
                                   const std::vector<ir::TensorId>& listed) {
    std::vector<int> result;
    for (const ir::TensorId id : listed) {
      if (ids.erase(id) > 0) result.push_back(id);
    }
    result.insert(result.end(), ids.begin(), ids.end());
    return result;
  }

  void take_operators(int part) {
    for (const ir::OpId op : cut_.parts[part].operators) {
      operators_[part].insert(op);
      for (const ir::TensorId id : graph_.ops[op].inputs) read(part, id);
      for (const ir::TensorId id : graph_.ops[op].outputs) owners_[id] = part;
    }
  }

  /// Makes a tensor available in a part.
  void read(int part, ir::TensorId id) {
    if (id == ir::kNoTensor || graph_.tensors[id].is_constant()) return;
    const ir::OpId writer = topology_.producer(id);
    if (writer != ir::kNoOp && cut_.dependencies.follows[writer])
      return copy_followers(part, writer);
    if (owners_[id] == kNoPart) owners_[id] = part;  // An input of the model, or a variable.
    if (is_input_[id] || owners_[id] != part) inputs_[part].insert(id);
    if (owners_[id] != part && (!is_input_[id] || hands_on_inputs_))
      outputs_[owners_[id]].insert(id);
  }

  void copy_followers(int part, ir::OpId last) {
    for (std::vector<ir::OpId> open = {last}; !open.empty();) {
      const ir::OpId op = open.back();
      open.pop_back();
      if (op == ir::kNoOp || !operators_[part].insert(op).second) continue;
      for (const ir::TensorId id : graph_.ops[op].inputs) {
        if (id != ir::kNoTensor) open.push_back(topology_.producer(id));
      }
    }
  }

  void give_output(ir::TensorId id) {
    if (is_input_[id] && !hands_on_inputs_ && cut_.parts.size() > 1) return;
    const int part = owners_[id] != kNoPart ? owners_[id] : static_cast<int>(cut_.parts.size()) - 1;
    read(part, id);
    outputs_[part].insert(id);
  }

  const Source& source_;
  const ir::Graph& graph_;
  const Cut& cut_;
  ir::Topology topology_;
  bool hands_on_inputs_;
  std::vector<bool> is_input_;
  /// For each tensor, the part that writes it, or else the first that reads it.
  std::vector<int> owners_;
  std::vector<std::set<ir::TensorId>> inputs_;
  std::vector<std::set<ir::TensorId>> outputs_;
  std::vector<std::set<ir::OpId>> operators_;
  std::vector<ir::OpId> initializers_;
};

/// Of tensors with one name, the model's inputs keep it before its outputs, and those before the
/// rest. Names on a boundary must also survive a line of an INI file.
void name_tensors(Source& source, const std::vector<Part>& parts) {
  if (!source.document) return;  // ONNX names each tensor once.
  ir::Graph& graph = source.graph();
  std::vector<ir::TensorId> order = graph.inputs;
  order.insert(order.end(), graph.outputs.begin(), graph.outputs.end());
  for (const Part& part : parts) {
    order.insert(order.end(), part.excerpt.outputs.begin(), part.excerpt.outputs.end());
  }
  const size_t on_boundaries = order.size();
  order.resize(on_boundaries + graph.tensors.size());
  std::iota(order.begin() + static_cast<ptrdiff_t>(on_boundaries), order.end(), 0);

  std::unordered_set<std::string> taken;
  std::vector<bool> seen(graph.tensors.size());
  std::vector<ir::TensorId> unnamed;
  for (size_t i = 0; i < order.size(); ++i) {
    if (seen[order[i]]) continue;
    seen[order[i]] = true;
    const std::string& name = graph.tensors[order[i]].name;
    const bool is_fit = i >= on_boundaries || format::trimmed(printable(name)) == name;
    if (name.empty() || !is_fit || !taken.insert(name).second) unnamed.push_back(order[i]);
  }
  std::vector<format::Record>& records =
      source.document->model.edit("subgraphs")[source.subgraph].edit("tensors");
  for (const ir::TensorId id : unnamed) {
    std::string& name = graph.tensors[id].name;
    const std::string stem(format::trimmed(printable(name)));
    name = fmt::format("{}_{}", stem.empty() ? "tensor" : stem, id);
    while (!taken.insert(name).second) name += '_';
    records[id].set_text("name", name);
  }
}

}  // namespace

std::vector<Part> make_parts(Source& source, const Cut& cut, Packaging packaging) {
  if (!source.document && packaging == Packaging::kPackage)
    fail(ErrorCode::kUnsupported, "an nnpackage cannot hold ONNX models");
  const Boundaries boundaries(source, cut, packaging);
  std::vector<Part> parts;
  for (int index = 0; index < std::ssize(cut.parts); ++index) {
    const std::string& label = cut.parts[index].label;
    parts.push_back({part_file(source, index, label), label, boundaries.excerpt(index)});
  }
  name_tensors(source, parts);
  return parts;
}

}  // namespace triga::partition
