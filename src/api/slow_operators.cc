#include "api/slow_operators.h"

#include <algorithm>
#include <map>

#include "api/access.h"
#include "api/session_core.h"
#include "base/error.h"
#include "ir/rules.h"

namespace triga::api {
namespace {

bool can_be_offered(const ir::Graph& graph, const ir::Op& op) {
  const auto is_known = [&](ir::TensorId id) {
    return id == ir::kNoTensor || graph.tensors[id].shape_known;
  };
  const auto is_constant = [&](int input) { return graph.input(op, input).is_constant(); };
  return !ir::is_control(op.kind) && op.kind != ir::OpKind::kImported &&
         std::ranges::all_of(op.inputs, is_known) && std::ranges::all_of(op.outputs, is_known) &&
         std::ranges::all_of(ir::shape_operands(op), is_constant);
}

/// By operator; empty for those that are part of some offer.
std::vector<std::string> refusals_of(const backend::Backend& backend, const ir::Graph& graph) {
  const ir::Topology topology(graph);
  std::vector<std::string> refusals(graph.ops.size());
  // An offer looks back along its operands, and must find only known shapes there.
  std::vector<bool> is_behind_unknown(graph.tensors.size());
  for (ir::OpId id = 0; id < std::ssize(graph.ops); ++id) {
    const ir::Op& op = graph.ops[id];
    if (!can_be_offered(graph, op) || std::ranges::any_of(op.inputs, [&](ir::TensorId input) {
          return input != ir::kNoTensor && is_behind_unknown[input];
        })) {
      for (const ir::TensorId output : op.outputs) is_behind_unknown[output] = true;
      continue;
    }
    const backend::Offers answer = backend.offer(topology, id);
    refusals[id] = answer.refusal;
    for (const backend::Offer& offer : answer.offers) {
      for (const ir::OpId fused : offer.ops) refusals[fused].clear();
    }
  }
  return refusals;
}

}  // namespace

std::vector<SlowOperators> find_slow_operators(const Model& model) {
  const ModelCore& core = *Access::core(model);
  SessionCore session(Access::core(model), {.threads = 1});
  std::map<std::pair<std::string, std::string>, int> counts;
  for (const EntryPoint& point : core.entry_points()) {
    ir::Graph graph;
    try {
      session.select(point.key);
      graph = session.entry().specialize();
    } catch (const Error&) {
      continue;  // The declared shapes may be placeholders that no run could have.
    }
    const std::vector<std::string> refusals = refusals_of(*core.open_backend("cpu"), graph);
    for (size_t id = 0; id < refusals.size(); ++id) {
      if (!refusals[id].empty()) ++counts[{passes::type_name(graph.ops[id]), refusals[id]}];
    }
  }
  std::vector<SlowOperators> found;
  found.reserve(counts.size());
  for (const auto& [key, count] : counts) found.push_back({key.first, key.second, count});
  return found;
}

}  // namespace triga::api
