#include "ir/validate.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <queue>
#include <utility>

#include "ir/stablehlo.h"
#include "ir/topology.h"

namespace triga::ir {
namespace {

std::string tensor_label(const Graph& graph, TensorId id) {
  return fmt::format("tensor {} '{}'", id, graph.tensors[id].name);
}

/// Each tensor's writer, having checked that everything that is read has exactly one source.
std::vector<OpId> checked_writers(const Graph& graph) {
  std::vector<bool> is_input(graph.tensors.size());
  for (const TensorId id : graph.inputs) {
    if (is_input[id]) {
      fail(ErrorCode::kInvalidModel, "{} is listed twice as an input", tensor_label(graph, id));
    }
    is_input[id] = true;
  }
  const auto is_given = [&](TensorId id) {
    return is_input[id] || graph.tensors[id].is_constant() || graph.tensors[id].is_variable;
  };

  std::vector<OpId> writers(graph.tensors.size(), kNoOp);
  for (OpId index = 0; index < std::ssize(graph.ops); ++index) {
    const Op& op = graph.ops[index];
    for (const TensorId id : op.outputs) {
      if (writers[id] != kNoOp) {
        fail(ErrorCode::kInvalidModel, "{} is written twice: by {} and {}", tensor_label(graph, id),
             describe(graph.ops[writers[id]]), describe(op));
      }
      writers[id] = index;
    }
    for (const TensorId id : op.inputs) {
      if (id != kNoTensor && writers[id] == index) {
        fail(ErrorCode::kInvalidModel, "{} both reads and writes {}", describe(op),
             tensor_label(graph, id));
      }
    }
    for (const TensorId id : op.outputs) {
      if (is_given(id)) {
        fail(ErrorCode::kInvalidModel, "{} writes {}, which is an input, constant or variable",
             describe(op), tensor_label(graph, id));
      }
    }
  }

  for (const Op& op : graph.ops) {
    for (const TensorId id : op.inputs) {
      if (id != kNoTensor && writers[id] == kNoOp && !is_given(id)) {
        fail(ErrorCode::kInvalidModel, "{} reads {}, which nothing writes", describe(op),
             tensor_label(graph, id));
      }
    }
  }
  for (const TensorId id : graph.outputs) {
    if (writers[id] == kNoOp && !is_given(id)) {
      fail(ErrorCode::kInvalidModel, "output {} is never written", tensor_label(graph, id));
    }
  }
  return writers;
}

bool is_in_order(const Graph& graph, const std::vector<OpId>& writers) {
  for (OpId index = 0; index < std::ssize(graph.ops); ++index) {
    for (const TensorId id : graph.ops[index].inputs) {
      if (id != kNoTensor && writers[id] > index) return false;
    }
  }
  return true;
}

/// Always takes the earliest operator that is ready, so that those on shared state keep their order
/// wherever they can.
void sort_operators(Graph& graph, const std::vector<OpId>& writers) {
  std::vector<int> waiting(graph.ops.size());
  std::vector<std::vector<OpId>> readers(graph.ops.size());
  std::priority_queue<OpId, std::vector<OpId>, std::greater<>> ready;
  for (OpId index = 0; index < std::ssize(graph.ops); ++index) {
    for (const TensorId id : graph.ops[index].inputs) {
      if (id == kNoTensor || writers[id] == kNoOp) continue;
      readers[writers[id]].push_back(index);
      ++waiting[index];
    }
    if (waiting[index] == 0) ready.push(index);
  }
  std::vector<Op> sorted;
  while (!ready.empty()) {
    const OpId index = ready.top();
    ready.pop();
    sorted.push_back(std::move(graph.ops[index]));
    for (const OpId reader : readers[index]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  for (OpId index = 0; index < std::ssize(graph.ops); ++index) {
    if (waiting[index] > 0) {
      fail(ErrorCode::kInvalidModel, "{} depends on a cycle", describe(graph.ops[index]));
    }
  }
  graph.ops = std::move(sorted);
}

/// Checks each control operator against the subgraphs that it calls.
class ControlCheck {
 public:
  ControlCheck(const Module& module, const Graph& graph, const Op& op)
      : module_(module), graph_(graph), op_(op), callees_(callees_of(op)) {}

  void run() const {
    for (const int64_t index : callees_) {
      if (index < 0 || index >= std::ssize(module_.graphs)) {
        fail(ErrorCode::kInvalidModel, "subgraph index {} is out of range: there are {}", index,
             module_.graphs.size());
      }
    }
    const size_t inputs = op_.inputs.size();
    switch (op_.kind) {
      case OpKind::kIf:
        counts(std::max<size_t>(inputs, 1), op_.outputs.size());
        type(graph_.input(op_), DataType::kBool, "the condition");
        for (const int64_t branch : callees_) call(branch, std::span(op_.inputs).subspan(1));
        break;
      case OpKind::kWhile: return loop();
      case OpKind::kCallOnce: counts(0, 0); [[fallthrough]];
      case OpKind::kStablehloComposite:
        counts(inputs, op_.outputs.size());
        return call(callees_[0], op_.inputs);
      case OpKind::kVarHandle:
        counts(0, 1);
        return type(graph_.output(op_), DataType::kResource, "the handle");
      case OpKind::kReadVariable:
        counts(1, 1);
        return type(graph_.input(op_), DataType::kResource, "the handle");
      case OpKind::kAssignVariable:
        counts(2, 0);
        return type(graph_.input(op_), DataType::kResource, "the handle");
      default: break;
    }
  }

 private:
  void counts(size_t inputs, size_t outputs) const {
    if (op_.inputs.size() != inputs || op_.outputs.size() != outputs) {
      fail(ErrorCode::kInvalidModel, "needs {} inputs and {} outputs, but has {} and {}", inputs,
           outputs, op_.inputs.size(), op_.outputs.size());
    }
    for (size_t i = 0; i < inputs; ++i) {
      if (!op_.has_input(i)) fail(ErrorCode::kInvalidModel, "input {} is required", i);
    }
  }

  static void type(const Tensor& tensor, DataType expected, std::string_view role) {
    if (tensor.type != expected) {
      fail(ErrorCode::kInvalidModel, "{} must be {}, not {}", role, name_of(expected),
           name_of(tensor.type));
    }
  }

  /// Shapes are left alone: a subgraph takes those of its arguments.
  void match(std::span<const TensorId> ours, int64_t callee, bool outputs) const {
    const Graph& other = module_.graphs[callee];
    const std::vector<TensorId>& theirs = outputs ? other.outputs : other.inputs;
    const std::string_view role = outputs ? "output" : "input";
    if (ours.size() != theirs.size()) {
      fail(ErrorCode::kInvalidModel, "subgraph {} has {} {}s, where {} are needed", callee,
           theirs.size(), role, ours.size());
    }
    for (size_t i = 0; i < ours.size(); ++i) {
      const DataType needed = graph_.tensors[ours[i]].type;
      const DataType found = other.tensors[theirs[i]].type;
      if (found != needed && found != DataType::kOpaque && needed != DataType::kOpaque) {
        fail(ErrorCode::kInvalidModel, "{} {} of subgraph {} is {}, where {} is needed", role, i,
             callee, name_of(found), name_of(needed));
      }
    }
  }

  void call(int64_t callee, std::span<const TensorId> arguments) const {
    match(arguments, callee, false);
    match(op_.outputs, callee, true);
  }

  void loop() const {
    counts(op_.inputs.size(), op_.inputs.size());
    match(op_.inputs, callees_[0], false);
    call(callees_[1], op_.inputs);
    match(op_.inputs, callees_[1], true);
    const Graph& condition = module_.graphs[callees_[0]];
    if (condition.outputs.size() != 1) {
      fail(ErrorCode::kInvalidModel, "the condition must have 1 output, not {}",
           condition.outputs.size());
    }
    type(condition.tensors[condition.outputs[0]], DataType::kBool, "the condition");
  }

  const Module& module_;
  const Graph& graph_;
  const Op& op_;
  std::vector<int64_t> callees_;
};

std::vector<int> callees_of_graph(const Graph& graph) {
  std::vector<int> all;
  for (const Op& op : graph.ops) {
    for (const int64_t callee : callees_of(op)) all.push_back(static_cast<int>(callee));
  }
  return all;
}

void check_nesting(const Module& module, const Limits& limits) {
  std::vector<int> all(module.graphs.size());
  for (size_t index = 0; index < all.size(); ++index) all[index] = static_cast<int>(index);
  std::vector<int> depths(all.size());
  for (const int index : callees_first(module, all)) {
    for (const int callee : callees_of_graph(module.graphs[index])) {
      depths[index] = std::max(depths[index], depths[callee] + 1);
    }
    if (depths[index] > limits.nesting) {
      fail(ErrorCode::kLimitExceeded, "subgraphs nest deeper than the limit of {}", limits.nesting);
    }
  }
}

void check_ports(const Module& module, const Signature& signature) {
  const Graph& graph = module.graphs[signature.graph];
  const auto check = [&](const auto& ports, std::vector<TensorId> listed, std::string_view role) {
    std::sort(listed.begin(), listed.end());
    for (const Signature::Port& port : ports) {
      if (!std::binary_search(listed.begin(), listed.end(), port.tensor)) {
        fail(ErrorCode::kInvalidModel, "signature '{}': '{}' is not an {} of its subgraph",
             signature.key, port.name, role);
      }
    }
  };
  check(signature.inputs, graph.inputs, "input");
  check(signature.outputs, graph.outputs, "output");
}

}  // namespace

std::vector<std::string_view> subgraph_attributes(OpKind kind) {
  switch (kind) {
    case OpKind::kIf: return {"then_subgraph_index", "else_subgraph_index"};
    case OpKind::kWhile:
    case OpKind::kStablehloWhile: return {"cond_subgraph_index", "body_subgraph_index"};
    case OpKind::kCallOnce: return {"init_subgraph_index"};
    case OpKind::kCall: return {"subgraph"};
    case OpKind::kStablehloComposite: return {"decomposition_subgraph_index"};
    case OpKind::kStablehloReduce:
    case OpKind::kStablehloReduceWindow: return {"body_subgraph_index"};
    case OpKind::kStablehloSort: return {"comparator_subgraph_index"};
    case OpKind::kStablehloScatter: return {"update_computation_subgraph_index"};
    case OpKind::kStablehloCase: return {"branch_subgraph_indices"};
    case OpKind::kStablehloCustomCall: return {"called_computations"};
    default: return {};
  }
}

std::vector<int64_t> callees_of(const Op& op) {
  const bool listed = op.kind == OpKind::kStablehloCase || op.kind == OpKind::kStablehloCustomCall;
  std::vector<int64_t> callees;
  if (op.kind == OpKind::kStablehloScatter && op.attributes.find(kCombiner)) return callees;
  for (const std::string_view name : subgraph_attributes(op.kind)) {
    const std::span<const int64_t> list = op.attributes.integers(name);
    if (listed) return {list.begin(), list.end()};
    callees.push_back(op.attributes.integer(name));
  }
  return callees;
}

std::vector<int> callees_first(const Module& module, const std::vector<int>& roots) {
  enum class Mark : uint8_t { kNew, kOpen, kDone };
  struct Visit {
    int graph;
    bool leaving;
  };
  std::vector<Mark> marks(module.graphs.size());
  std::vector<int> order;
  std::vector<Visit> stack;  // Not recursive, since the depth is yet to be checked.
  for (auto root = roots.rbegin(); root != roots.rend(); ++root) stack.push_back({*root, false});
  while (!stack.empty()) {
    const Visit visit = stack.back();
    stack.pop_back();
    if (visit.leaving) {
      marks[visit.graph] = Mark::kDone;
      order.push_back(visit.graph);
    } else if (marks[visit.graph] == Mark::kOpen) {
      fail(ErrorCode::kInvalidModel, "subgraph {} calls itself, which is recursion", visit.graph);
    } else if (marks[visit.graph] == Mark::kNew) {
      marks[visit.graph] = Mark::kOpen;
      stack.push_back({visit.graph, true});
      const std::vector<int> callees = callees_of_graph(module.graphs[visit.graph]);
      for (auto at = callees.rbegin(); at != callees.rend(); ++at) stack.push_back({*at, false});
    }
  }
  return order;
}

void check_size(const Tensor& tensor, const Limits& limits) {
  // Zero dimensions count as one: kernels loop over, and multiply, the others all the same.
  int64_t extent = 1;
  for (const int dim : tensor.shape) {
    if (dim < 0) {
      fail(ErrorCode::kInvalidModel, "shape {} has a negative dimension", to_string(tensor.shape));
    }
    extent *= std::max(dim, 1);
    if (extent > std::numeric_limits<int32_t>::max()) {
      fail(ErrorCode::kLimitExceeded, "shape {} overflows the limit of 2^31 - 1 elements",
           to_string(tensor.shape));
    }
  }
  const auto bytes = static_cast<uint64_t>(extent * bits_of(tensor.type) / 8);
  if (bytes > limits.memory_bytes) {
    fail(ErrorCode::kLimitExceeded, "{} needs {} bytes, above the memory limit of {}",
         describe(tensor), bytes, limits.memory_bytes);
  }
}

void check_size(const GraphSize& size, const Limits& limits) {
  if (size.operators > limits.operators) {
    fail(ErrorCode::kLimitExceeded, "{} operators are above the limit of {}", size.operators,
         limits.operators);
  }
  if (size.tensors > limits.tensors) {
    fail(ErrorCode::kLimitExceeded, "{} tensors are above the limit of {}", size.tensors,
         limits.tensors);
  }
}

void validate(Module& module, const Limits& limits) {
  for (int index = 0; index < std::ssize(module.graphs); ++index) {
    in_subgraph(index, [&] {
      Graph& graph = module.graphs[index];
      const std::vector<OpId> writers = checked_writers(graph);
      if (!is_in_order(graph, writers)) sort_operators(graph, writers);
      for (const Op& op : graph.ops) {
        with_context([&] { return describe(op); }, [&] { ControlCheck(module, graph, op).run(); });
      }
    });
  }
  check_nesting(module, limits);
  for (const Signature& signature : module.signatures) check_ports(module, signature);
}

}  // namespace triga::ir
