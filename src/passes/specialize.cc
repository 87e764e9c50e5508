#include "passes/specialize.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "base/error.h"
#include "ir/rules.h"
#include "ir/validate.h"
#include "ir/volume.h"
#include "passes/edit.h"
#include "passes/fold.h"
#include "passes/lowering.h"
#include "passes/rewrites.h"
#include "reference/reference.h"

namespace triga::passes {
namespace {

/// One per tensor; nothing where it is not known.
using MaybeShapes = std::vector<std::optional<ir::Shape>>;

MaybeShapes shapes_of(const ir::Graph& graph, std::span<const ir::TensorId> ids) {
  MaybeShapes shapes;
  for (const ir::TensorId id : ids) {
    const ir::Tensor& tensor = graph.tensors[id];
    shapes.push_back(tensor.shape_known ? std::optional(tensor.shape) : std::nullopt);
  }
  return shapes;
}

void set_shapes(ir::Graph& graph, std::span<const ir::TensorId> ids, const MaybeShapes& shapes) {
  for (size_t i = 0; i < ids.size(); ++i) {
    ir::Tensor& tensor = graph.tensors[ids[i]];
    tensor.shape_known = shapes[i].has_value();
    tensor.shape = shapes[i].value_or(tensor.shape);
  }
}

MaybeShapes agreement(MaybeShapes shapes, const MaybeShapes& others) {
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (shapes[i] != others[i]) shapes[i].reset();
  }
  return shapes;
}

bool is_empty(const ir::Tensor& tensor) {
  return tensor.shape_known && tensor.shape.elements() == 0;
}

/// A tensor without elements has just one possible value.
void settle_if_empty(ir::Tensor& tensor) {
  if (is_empty(tensor) && !tensor.is_variable) {
    tensor.constant = ir::Constant(Bytes(AlignedBuffer(0)));
  }
}

/// Makes constants of an operator's results if all are empty, so that no backend meets it.
bool fold_empty(ir::Graph& graph, const ir::Op& op) {
  const auto gives_nothing = [&](ir::TensorId id) { return is_empty(graph.tensors[id]); };
  if (op.outputs.empty() || !std::all_of(op.outputs.begin(), op.outputs.end(), gives_nothing)) {
    return false;
  }
  for (const ir::TensorId id : op.outputs) settle_if_empty(graph.tensors[id]);
  return true;
}

class Specializer {
 public:
  Specializer(const ir::Module& module, const Limits& limits, bool prepared)
      : module_(module), limits_(limits), prepared_(prepared), work_left_(limits.operators) {}

  /// Infers and folds, and marks the operators that are folded. `bound` marks the tensors whose
  /// shapes were given.
  std::vector<bool> propagate(ir::Graph& graph, const std::vector<bool>& bound) {
    for (const ir::TensorId id : graph.inputs) settle_if_empty(graph.tensors[id]);
    Folder folder(graph, limits_);
    const bool lowers = has_imported_operators(graph);
    const auto settle = [&](const ir::Op& op) {
      const auto is_bound = [&](ir::TensorId id) { return id < std::ssize(bound) && bound[id]; };
      const MaybeShapes given =
          std::ranges::any_of(op.outputs, is_bound) ? shapes_of(graph, op.outputs) : MaybeShapes();
      const bool has_rule = infer(graph, op);
      for (size_t i = 0; i < op.outputs.size(); ++i) {
        ir::Tensor& output = graph.tensors[op.outputs[i]];
        if (is_bound(op.outputs[i]) && !output.shape_known)
          set_shapes(graph, {&op.outputs[i], 1}, {given[i]});
        if (!output.shape_known) continue;
        with_context([&] { return describe(op); }, [&] { ir::check_size(output, limits_); });
      }
      const bool runs =
          has_rule && ((prepared_ && !lowers) || reference::refusal(graph, op).empty());
      return runs && (fold_empty(graph, op) || folder.fold_shape_query(op) || folder.fold(op));
    };
    if (lowers) return lower_imported(module_, graph, limits_, settle);
    std::vector<bool> folded(graph.ops.size());
    for (size_t index = 0; index < folded.size(); ++index) folded[index] = settle(graph.ops[index]);
    return folded;
  }

 private:
  /// True if the operator's own rule gave the shapes.
  bool infer(ir::Graph& graph, const ir::Op& op) {
    if (op.kind == ir::OpKind::kIf) {
      set_shapes(graph, op.outputs, branch_shapes(graph, op));
    } else if (op.kind == ir::OpKind::kWhile) {
      set_shapes(graph, op.outputs, loop_shapes(graph, op));
    } else if (op.kind == ir::OpKind::kStablehloComposite) {
      set_shapes(graph, op.outputs, results(ir::callees_of(op)[0], shapes_of(graph, op.inputs)));
    } else if (!ir::is_control(op.kind) && ir::is_known(op) && !op.attributes.find(ir::kObstacle)) {
      ir::infer(graph, op);
      return true;
    } else if (!prepared_) {
      for (const ir::TensorId id : op.outputs) {
        graph.tensors[id].shape_known = graph.tensors[id].free_dims == 0;
      }
    }
    return false;
  }

  MaybeShapes branch_shapes(const ir::Graph& graph, const ir::Op& op) {
    const ir::Tensor& condition = graph.input(op);
    if (condition.shape_known && condition.shape.elements() != 1) {
      fail(ErrorCode::kInvalidModel, "{}: the condition must have one element, not shape {}",
           describe(op), to_string(condition.shape));
    }
    const std::vector<int64_t> branches = ir::callees_of(op);
    const MaybeShapes arguments = shapes_of(graph, std::span(op.inputs).subspan(1));
    return agreement(results(branches[0], arguments), results(branches[1], arguments));
  }

  /// A loop variable that changes its shape may change those of others, one iteration later.
  MaybeShapes loop_shapes(const ir::Graph& graph, const ir::Op& op) {
    MaybeShapes shapes = shapes_of(graph, op.inputs);
    for (;;) {
      MaybeShapes steady = agreement(shapes, results(ir::callees_of(op)[1], shapes));
      if (steady == shapes) return shapes;
      shapes = std::move(steady);
    }
  }

  /// The shapes that a subgraph gives for these arguments. Where it is invalid for them they are
  /// unknown, and the error waits for a run that enters it.
  MaybeShapes results(int64_t callee, const MaybeShapes& arguments) {
    std::string key = std::to_string(callee);
    for (const auto& shape : arguments) key += shape ? to_string(*shape) : "?";
    if (const auto found = results_.find(key); found != results_.end()) return found->second;

    const ir::Graph& source = module_.graphs[callee];
    MaybeShapes shapes(source.outputs.size());
    // Nested calls can multiply the distinct argument shapes without end.
    work_left_ -= std::ssize(source.ops) + std::ssize(source.tensors);
    if (work_left_ < 0) return shapes;
    try {
      ir::Graph graph = source;
      set_shapes(graph, graph.inputs, arguments);
      propagate(graph, std::vector<bool>(graph.tensors.size()));
      shapes = shapes_of(graph, graph.outputs);
    } catch (const Error&) {
      std::fill(shapes.begin(), shapes.end(), std::nullopt);
    }
    return results_[key] = shapes;
  }

  const ir::Module& module_;
  const Limits& limits_;
  bool prepared_;
  int64_t work_left_;
  std::map<std::string, MaybeShapes> results_;
};

/// Drops the operators whose outputs are all constants now. One that has others too gets a spare
/// tensor to write instead.
void detach_bound_values(ir::Graph& graph) {
  const auto is_constant = [&](ir::TensorId id) { return graph.tensors[id].is_constant(); };
  std::vector<bool> removed(graph.ops.size());
  for (size_t index = 0; index < removed.size(); ++index) {
    std::vector<ir::TensorId>& outputs = graph.ops[index].outputs;
    removed[index] = !outputs.empty() && std::all_of(outputs.begin(), outputs.end(), is_constant);
    for (ir::TensorId& id : outputs) {
      if (removed[index] || !is_constant(id)) continue;
      id = graph.add(graph.tensors[id]);
      graph.tensors[id].constant = {};
    }
  }
  remove_operators(graph, removed);
}

/// Marks the tensors that are bound.
std::vector<bool> apply_bindings(ir::Graph& graph, std::span<const Binding> bindings,
                                 const Limits& limits) {
  std::vector<bool> bound(graph.tensors.size());
  bool has_values = false;
  for (const Binding& binding : bindings) {
    ir::Tensor& tensor = graph.tensors[binding.tensor];
    tensor.shape = binding.shape;
    tensor.shape_known = true;
    with_context([&] { return fmt::format("tensor '{}'", tensor.name); },
                 [&] { ir::check_size(tensor, limits); });
    if (binding.value) tensor.constant = binding.value;
    has_values |= static_cast<bool>(binding.value);
    bound[binding.tensor] = true;
  }
  if (has_values) detach_bound_values(graph);
  bound.resize(graph.tensors.size());
  return bound;
}

bool is_transposed(const ir::Op& op) {
  return op.kind == ir::OpKind::kTransposeConv || op.kind == ir::OpKind::kConv3DTranspose;
}

/// The inputs of the transposed convolutions, with the shapes that they have now.
std::map<ir::TensorId, ir::Shape> transposed_inputs(const ir::Graph& graph) {
  std::map<ir::TensorId, ir::Shape> shapes;
  for (const ir::Op& op : graph.ops) {
    if (is_transposed(op) && graph.input(op, 2).shape_known) {
      shapes[op.inputs[2]] = graph.input(op, 2).shape;
    }
  }
  return shapes;
}

/// A transposed convolution is told its output's size, and crops or pads whatever it is given. A
/// file may rely on that, but after a resize it means that the answer is wrong.
void check_resized_transposes(const ir::Graph& graph,
                              const std::map<ir::TensorId, ir::Shape>& declared) {
  for (const ir::Op& op : graph.ops) {
    if (!is_transposed(op) || !graph.output(op).shape_known) continue;
    const ir::Shape& input = graph.input(op, 2).shape;
    const auto found = declared.find(op.inputs[2]);
    if (found != declared.end() && std::equal(input.begin() + 1, input.end(),
                                              found->second.begin() + 1, found->second.end())) {
      continue;
    }
    if (!ir::input_suits_output(graph, op)) {
      fail(ErrorCode::kInvalidModel, "{}: an input of shape {} does not give the output shape {}",
           describe(op), to_string(input), to_string(graph.output(op).shape));
    }
  }
}

}  // namespace

ir::Graph specialize(const ir::Module& module, ir::Graph graph, std::span<const Binding> bindings,
                     const Limits& limits) {
  refuse_if_blocked(graph);
  const std::map<ir::TensorId, ir::Shape> declared = transposed_inputs(graph);
  const std::vector<bool> bound = apply_bindings(graph, bindings, limits);
  std::vector<bool> folded = Specializer(module, limits, true).propagate(graph, bound);
  check_resized_transposes(graph, declared);
  sweep(graph, std::move(folded));
  bypass_identities(graph);
  return graph;
}

MaybeShapes infer_shapes(const ir::Module& module, int subgraph, std::span<const Binding> bindings,
                         const Limits& limits) {
  ir::Graph graph = module.graphs[subgraph];
  std::vector<ir::TensorId> all(graph.tensors.size());
  std::iota(all.begin(), all.end(), 0);
  Specializer(module, limits, false).propagate(graph, apply_bindings(graph, bindings, limits));
  return shapes_of(graph, all);
}

}  // namespace triga::passes
