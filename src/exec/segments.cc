#include "exec/segments.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "ir/imported.h"
#include "ir/rules.h"
#include "ir/topology.h"

namespace triga::exec {
namespace {

bool shapes_known(const ir::Graph& graph, const std::vector<ir::TensorId>& tensors) {
  return std::all_of(tensors.begin(), tensors.end(), [&](ir::TensorId tensor) {
    return tensor == ir::kNoTensor || graph.tensors[tensor].shape_known;
  });
}

/// Puts each operator in the earliest stage that it can run in. An even stage is one segment; in
/// an odd stage every operator is a segment of its own.
class Stager {
 public:
  explicit Stager(const ir::Graph& graph)
      : graph_(graph), made_in_(graph.tensors.size()), folds_(graph.tensors.size()) {}

  int stage_of_next(const ir::Op& op) {
    const bool ordered = uses_state(op);
    int stage = ordered ? last_ordered_ : 0;
    for (const ir::TensorId input : op.inputs) {
      if (input != ir::kNoTensor) stage = std::max(stage, made_in_[input]);
    }
    const int grouped = stage + stage % 2;
    stage = stands_alone(op, grouped) ? stage | 1 : grouped;

    const auto folds = [&](ir::TensorId input) { return is_constant_in(input, stage); };
    const bool reads_only_shape =
        op.kind == ir::OpKind::kShape || op.kind == ir::OpKind::kRank ||
        (op.kind == ir::OpKind::kImported && op.imported->reads_only_shape);
    for (const ir::TensorId output : op.outputs) {
      made_in_[output] = stage;
      folds_[output] =
          !ordered && (reads_only_shape || std::all_of(op.inputs.begin(), op.inputs.end(), folds));
    }
    if (ordered) last_ordered_ = stage;
    return stage;
  }

 private:
  bool uses_state(const ir::Op& op) const {
    return ir::is_control(op.kind) ||
           std::any_of(op.inputs.begin(), op.inputs.end(), [&](ir::TensorId input) {
             return input != ir::kNoTensor && graph_.tensors[input].is_variable;
           });
  }

  /// Whether the tensor will be a constant once the segment of `stage` is specialized. A wrong
  /// guess costs only time: that segment is then cut again.
  bool is_constant_in(ir::TensorId tensor, int stage) const {
    return tensor == ir::kNoTensor || graph_.tensors[tensor].is_constant() ||
           (folds_[tensor] && made_in_[tensor] == stage);
  }

  bool stands_alone(const ir::Op& op, int stage) const {
    if (shapes_known(graph_, op.outputs)) return false;
    if (ir::is_control(op.kind) || shapes_known(graph_, op.inputs)) return true;
    const std::vector<int> operands = ir::shape_operands(op);
    return std::any_of(operands.begin(), operands.end(), [&](int position) {
      return op.has_input(position) && !is_constant_in(op.inputs[position], stage);
    });
  }

  const ir::Graph& graph_;
  /// By tensor.
  std::vector<int> made_in_;
  std::vector<bool> folds_;
  int last_ordered_ = 0;
};

/// `ops` is ascending.
Segment cut_out(const ir::Topology& topology, const std::vector<ir::OpId>& ops,
                Segment::Kind kind) {
  const ir::Graph& whole = topology.graph();
  Segment segment{.kind = kind, .graph = {.name = whole.name}};
  ir::Graph& graph = segment.graph;
  std::unordered_map<ir::TensorId, ir::TensorId> ids;
  // Gives a tensor its id in the segment, and says whether it is new there.
  const auto adopt = [&](ir::TensorId& tensor) {
    if (tensor == ir::kNoTensor) return false;
    const auto [entry, is_new] = ids.try_emplace(tensor, graph.tensors.size());
    if (is_new) {
      graph.tensors.push_back(whole.tensors[tensor]);
      segment.whole_ids.push_back(tensor);
    }
    tensor = entry->second;
    return is_new;
  };
  const auto leaves = [&](ir::TensorId tensor) {
    const std::span<const ir::OpId> readers = topology.consumers(tensor);
    return kind != Segment::Kind::kByShapes || topology.is_graph_output(tensor) ||
           std::any_of(readers.begin(), readers.end(), [&](ir::OpId reader) {
             return !std::binary_search(ops.begin(), ops.end(), reader);
           });
  };
  for (const ir::OpId id : ops) {
    ir::Op& op = graph.ops.emplace_back(whole.ops[id]);
    for (ir::TensorId& input : op.inputs) {
      if (adopt(input) && !graph.tensors[input].is_constant() &&
          !graph.tensors[input].is_variable) {
        graph.inputs.push_back(input);
      }
    }
    for (ir::TensorId& intermediate : op.intermediates) adopt(intermediate);
    for (ir::TensorId& output : op.outputs) {
      const bool is_output = leaves(output);
      adopt(output);
      if (is_output) graph.outputs.push_back(output);
    }
  }
  return segment;
}

}  // namespace

bool has_unknown_shapes(const ir::Graph& graph) {
  return std::any_of(graph.ops.begin(), graph.ops.end(),
                     [&](const ir::Op& op) { return !shapes_known(graph, op.outputs); });
}

std::vector<Segment> cut_into_segments(const ir::Graph& graph) {
  std::map<int, std::vector<ir::OpId>> stages;
  Stager stager(graph);
  for (ir::OpId id = 0; id < graph.ops.size(); ++id) {
    stages[stager.stage_of_next(graph.ops[id])].push_back(id);
  }
  const ir::Topology topology(graph);
  std::vector<Segment> segments;
  for (const auto& [stage, ops] : stages) {
    if (stage % 2 == 0) {
      segments.push_back(cut_out(topology, ops, Segment::Kind::kByShapes));
      continue;
    }
    for (const ir::OpId id : ops) {
      const bool control = ir::is_control(graph.ops[id].kind);
      segments.push_back(
          cut_out(topology, {id}, control ? Segment::Kind::kControl : Segment::Kind::kByValues));
    }
  }
  return segments;
}

}  // namespace triga::exec
