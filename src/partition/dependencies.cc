#include "partition/dependencies.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "ir/imported.h"
#include "ir/topology.h"
#include "ir/validate.h"

namespace triga::partition {
namespace {

using ir::OpKind;

/// The states that an operator of subgraph `index` touches by itself, each under a name that is
/// the same for all that touch it.
std::vector<std::string> own_states(const ir::Module& module, int index, const ir::Op& op) {
  std::vector<std::string> states;
  if (op.kind == OpKind::kVarHandle) {
    const std::string_view container = op.attributes.text("container");
    states.push_back(fmt::format("variable '{}{}{}'", container, container.empty() ? "" : "/",
                                 op.attributes.text("shared_name")));
  } else if (op.kind == OpKind::kHashtable) {
    states.push_back(fmt::format("hash table {}", op.attributes.integer("table_id")));
  }
  for (const auto* operands : {&op.inputs, &op.outputs}) {
    for (const ir::TensorId id : *operands) {
      if (id == ir::kNoTensor) continue;
      const ir::Tensor& tensor = module.graphs[index].tensors[id];
      if (!tensor.is_variable && tensor.type != DataType::kResource) continue;
      states.push_back(
          fmt::format("the state in tensor {} '{}' of subgraph {}", id, tensor.name, index));
    }
  }
  return states;
}

/// The same with those of all the subgraphs that it reaches.
std::vector<std::string> states_of(const Source& source, const ir::Op& op) {
  std::vector<std::string> states = own_states(source.module, source.subgraph, op);
  const std::vector<int64_t> callees = ir::callees_of(op);
  if (callees.empty()) return states;
  for (const int index : ir::callees_first(source.module, {callees.begin(), callees.end()})) {
    for (const ir::Op& inner : source.module.graphs[index].ops) {
      const std::vector<std::string> more = own_states(source.module, index, inner);
      states.insert(states.end(), more.begin(), more.end());
    }
  }
  return states;
}

bool only_assigns(const Source& source, int index) {
  const std::vector<ir::Op>& ops = source.module.graphs[index].ops;
  return std::all_of(ops.begin(), ops.end(), [&](const ir::Op& op) {
    if (op.kind == OpKind::kVarHandle || op.kind == OpKind::kAssignVariable) return true;
    return op.kind != OpKind::kCustom && ir::callees_of(op).empty() &&
           own_states(source.module, index, op).empty();
  });
}

bool may_follow(const ir::Op& op, Followers followers) {
  if (op.kind == OpKind::kDequantize || op.kind == OpKind::kDensify) return true;
  if (op.imported && op.imported->type == "DequantizeLinear") return true;
  const bool is_random = op.kind == OpKind::kRandomUniform || op.kind == OpKind::kMultinomial ||
                         op.kind == OpKind::kRandomStandardNormal;
  return followers == Followers::kAllConstant && op.kind != OpKind::kCustom && !is_random &&
         ir::callees_of(op).empty();
}

}  // namespace

Dependencies find_dependencies(const Source& source, Followers followers) {
  const ir::Graph& graph = source.graph();
  const ir::Topology topology(graph);
  Dependencies result{std::vector<bool>(graph.ops.size()), std::vector<bool>(graph.ops.size())};
  const auto is_fixed = [&](ir::TensorId id) {
    if (id == ir::kNoTensor || graph.tensors[id].is_constant()) return true;
    return topology.producer(id) != ir::kNoOp && result.follows[topology.producer(id)];
  };

  std::map<std::string, ir::OpId> first_users;
  for (ir::OpId index = 0; index < std::ssize(graph.ops); ++index) {
    const ir::Op& op = graph.ops[index];
    result.initializes[index] =
        op.kind == OpKind::kCallOnce && only_assigns(source, static_cast<int>(callees_of(op)[0]));
    result.follows[index] = result.initializes[index] ||
                            (op.kind == OpKind::kImported && op.inputs.empty()) ||
                            (may_follow(op, followers) && !op.inputs.empty() &&
                             std::all_of(op.inputs.begin(), op.inputs.end(), is_fixed));
    if (result.follows[index]) continue;
    for (const ir::TensorId id : op.inputs) {
      if (!is_fixed(id) && topology.producer(id) != ir::kNoOp) {
        result.arcs.push_back({topology.producer(id), index});
      }
    }
    for (std::string& state : states_of(source, op)) {
      const ir::OpId first = first_users.try_emplace(state, index).first->second;
      if (first == index) continue;
      result.ties.push_back({first, index});
      result.reasons.push_back(std::move(state));
    }
  }
  return result;
}

std::vector<int> initializers_for(const Source& source, int subgraph,
                                  const std::vector<ir::OpId>& users) {
  std::set<std::string> states;
  for (const ir::OpId user : users) {
    const std::vector<std::string> more = states_of(source, source.graph().ops[user]);
    states.insert(more.begin(), more.end());
  }
  const ir::Graph& graph = source.module.graphs[subgraph];
  std::vector<bool> is_needed(graph.tensors.size());
  for (const ir::Op& op : graph.ops) {
    if (op.kind != OpKind::kVarHandle) continue;
    is_needed[op.outputs[0]] = states.contains(own_states(source.module, subgraph, op)[0]);
  }
  const auto needed = [&](ir::TensorId id) { return static_cast<bool>(is_needed[id]); };
  std::vector<int> kept;
  for (auto op = graph.ops.rbegin(); op != graph.ops.rend(); ++op) {
    const bool assigns = op->kind == OpKind::kAssignVariable && needed(op->inputs[0]);
    if (!assigns && std::none_of(op->outputs.begin(), op->outputs.end(), needed)) continue;
    kept.push_back(op->origins[0]);
    for (const ir::TensorId id : op->inputs) {
      if (id != ir::kNoTensor) is_needed[id] = true;
    }
  }
  std::reverse(kept.begin(), kept.end());
  return kept;
}

}  // namespace triga::partition
