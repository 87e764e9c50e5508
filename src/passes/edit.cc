#include "passes/edit.h"

#include <algorithm>
#include <utility>

#include "ir/rules.h"
#include "ir/topology.h"

namespace triga::passes {
namespace {

bool has_effects(const ir::Graph& graph, const ir::Op& op) {
  const bool only_reads = op.kind == ir::OpKind::kVarHandle || op.kind == ir::OpKind::kReadVariable;
  if ((ir::is_control(op.kind) && !only_reads) || op.kind == ir::OpKind::kCustom) return true;
  return std::any_of(op.inputs.begin(), op.inputs.end(), [&](ir::TensorId id) {
    return id != ir::kNoTensor && graph.tensors[id].is_variable;
  });
}

}  // namespace

void absorb(ir::Op& heir, ir::Op& removed) {
  heir.origins.insert(heir.origins.end(), removed.origins.begin(), removed.origins.end());
  removed.origins.clear();
}

void remove_operators(ir::Graph& graph, const std::vector<bool>& removed) {
  const auto last = std::find(removed.rbegin(), removed.rend(), false);
  if (last == removed.rend()) return graph.ops.clear();

  std::vector<ir::OpId> first_readers(graph.tensors.size(), ir::kNoOp);
  auto nearest = static_cast<ir::OpId>(removed.rend() - last) - 1;
  for (auto index = static_cast<ir::OpId>(removed.size()) - 1; index >= 0; --index) {
    ir::Op& op = graph.ops[index];
    ir::OpId heir = removed[index] ? nearest : nearest = index;
    if (removed[index]) {
      for (const ir::TensorId id : op.outputs) {
        if (first_readers[id] != ir::kNoOp) heir = first_readers[id];
      }
      absorb(graph.ops[heir], op);
    }
    for (const ir::TensorId id : op.inputs) {
      if (id != ir::kNoTensor) first_readers[id] = heir;
    }
  }

  std::vector<ir::Op> kept;
  kept.reserve(graph.ops.size());
  for (size_t index = 0; index < removed.size(); ++index) {
    if (removed[index]) continue;
    std::vector<int>& origins = kept.emplace_back(std::move(graph.ops[index])).origins;
    if (origins.size() < 2) continue;
    // The operators of one inlined composite all have the same origin.
    std::sort(origins.begin() + 1, origins.end());
    const int own = origins.front();
    origins.erase(
        std::remove(origins.begin() + 1, std::unique(origins.begin() + 1, origins.end()), own),
        origins.end());
  }
  graph.ops = std::move(kept);
}

void drop_unused_tensors(ir::Graph& graph) {
  const auto for_each_id = [&](const auto& visit) {
    const auto visit_all = [&](std::vector<ir::TensorId>& ids) {
      for (ir::TensorId& id : ids) {
        if (id != ir::kNoTensor) visit(id);
      }
    };
    for (auto* ports : {&graph.inputs, &graph.outputs}) visit_all(*ports);
    for (ir::Op& op : graph.ops) {
      for (auto* operands : {&op.inputs, &op.outputs, &op.intermediates}) visit_all(*operands);
    }
  };
  std::vector<bool> stays(graph.tensors.size());
  const auto last =
      std::ranges::find_if(graph.tensors.rbegin(), graph.tensors.rend(), &ir::Tensor::is_variable);
  std::fill_n(stays.begin(), graph.tensors.rend() - last, true);
  for_each_id([&](ir::TensorId id) { stays[id] = true; });

  std::vector<ir::Tensor> kept;
  kept.reserve(std::count(stays.begin(), stays.end(), true));
  std::vector<ir::TensorId> new_ids(stays.size());
  for (size_t id = 0; id < stays.size(); ++id) {
    new_ids[id] = static_cast<ir::TensorId>(kept.size());
    if (stays[id]) kept.push_back(std::move(graph.tensors[id]));
  }
  graph.tensors = std::move(kept);
  for_each_id([&](ir::TensorId& id) { id = new_ids[id]; });
}

void sweep(ir::Graph& graph, std::vector<bool> removed) {
  std::vector<bool> used(graph.tensors.size());
  for (const ir::TensorId id : graph.outputs) used[id] = true;
  const auto is_used = [&](ir::TensorId id) { return static_cast<bool>(used[id]); };
  for (size_t index = removed.size(); index-- > 0;) {
    const ir::Op& op = graph.ops[index];
    if (!has_effects(graph, op) && std::none_of(op.outputs.begin(), op.outputs.end(), is_used)) {
      removed[index] = true;
    }
    if (removed[index]) continue;
    for (const ir::TensorId id : op.inputs) {
      if (id != ir::kNoTensor) used[id] = true;
    }
  }
  remove_operators(graph, removed);
  for (size_t id = 0; id < used.size(); ++id) {
    if (!used[id]) graph.tensors[id].constant = {};
  }
}

}  // namespace triga::passes
