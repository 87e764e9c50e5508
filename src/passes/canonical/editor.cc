#include "passes/canonical/editor.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ir/rules.h"
#include "passes/edit.h"

namespace triga::passes {
namespace {

bool can_be_edited(const ir::Graph& graph, const ir::Op& op) {
  const auto is_settled = [&](ir::TensorId id) {
    if (id == ir::kNoTensor) return true;
    const ir::Tensor& tensor = graph.tensors[id];
    return tensor.shape_known && tensor.shape.elements() > 0 && !tensor.is_variable;
  };
  return !ir::is_control(op.kind) && op.kind != ir::OpKind::kCustom && op.has_input(0) &&
         !op.outputs.empty() && std::all_of(op.inputs.begin(), op.inputs.end(), is_settled) &&
         std::all_of(op.outputs.begin(), op.outputs.end(), is_settled);
}

/// Appends the shorter list to the longer, so that a long run of merges is not quadratic.
void merge_origins(std::vector<int>& heir, std::vector<int> others) {
  const size_t first = others.size() > heir.size() && !heir.empty() ? others.size() : 0;
  if (first > 0) heir.swap(others);
  heir.insert(heir.end(), others.begin(), others.end());
  if (first > 0) std::swap(heir[0], heir[first]);
}

}  // namespace

std::vector<int64_t> dims_of(const ir::Shape& shape) { return {shape.begin(), shape.end()}; }

Editor::Editor(ir::Graph& graph, const std::vector<bool>& pinned, const Limits& limits)
    : graph_(graph), folder_(graph, limits), nodes_(1), links_(graph.tensors.size()) {
  ir::OpId last = 0;
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    last = insert_after(last, std::move(graph.ops[index]));
    nodes_[last].is_added = false;
    if (!pinned.empty() && pinned[index]) nodes_[last].is_editable = false;
  }
  graph.ops.clear();
  for (const ir::TensorId id : graph.outputs) {
    links_[id].is_output = true;
    ++links_[id].uses;
  }
}

void Editor::finish() {
  for (const ir::OpId id : order()) graph_.ops.push_back(std::move(nodes_[id].op));
  sweep(graph_, std::vector<bool>(graph_.ops.size()));
}

std::vector<ir::OpId> Editor::order() const {
  std::vector<ir::OpId> ids;
  for (ir::OpId id = nodes_[0].next; id != ir::kNoOp; id = nodes_[id].next) {
    if (!nodes_[id].is_removed) ids.push_back(id);
  }
  return ids;
}

ir::OpId Editor::writer(ir::TensorId id) const {
  return is_editable(links_[id].writer) ? links_[id].writer : ir::kNoOp;
}

const ir::Op* Editor::written_by(ir::TensorId id, ir::OpKind kind) const {
  const ir::OpId found = writer(id);
  return found != ir::kNoOp && op(found).kind == kind ? &op(found) : nullptr;
}

std::vector<ir::OpId> Editor::readers(ir::TensorId id) {
  std::vector<ir::OpId>& found = links_[id].readers;
  std::sort(found.begin(), found.end());
  found.erase(std::unique(found.begin(), found.end()), found.end());
  std::erase_if(found, [&](ir::OpId reader) {
    const std::vector<ir::TensorId>& inputs = op(reader).inputs;
    return std::find(inputs.begin(), inputs.end(), id) == inputs.end();
  });
  return found;
}

ir::OpId Editor::sole_reader(ir::TensorId id) {
  if (uses(id) != 1 || is_output(id)) return ir::kNoOp;
  const ir::OpId reader = readers(id).front();
  return is_editable(reader) ? reader : ir::kNoOp;
}

ir::TensorId Editor::add_tensor(ir::Tensor tensor) {
  links_.emplace_back();
  return graph_.add(std::move(tensor));
}

ir::TensorId Editor::add_like(ir::TensorId like) {
  return add_tensor({.name = fmt::format("rewritten {}", links_.size()),
                     .type = tensor(like).type,
                     .quantization = tensor(like).quantization});
}

ir::TensorId Editor::add_integers(std::span<const int64_t> values, std::optional<ir::Shape> shape) {
  const std::vector<int32_t> narrow(values.begin(), values.end());
  return add_tensor({.type = DataType::kInt32,
                     .shape = shape.value_or(ir::Shape{std::ssize(values)}),
                     .constant = ir::Constant(Bytes::copy_of<int32_t>(narrow))});
}

ir::TensorId Editor::add_floats(std::span<const float> values) {
  return add_tensor(
      {.shape = {std::ssize(values)}, .constant = ir::Constant(Bytes::copy_of<float>(values))});
}

void Editor::add_use(ir::OpId reader, ir::TensorId input) {
  if (input == ir::kNoTensor) return;
  links_[input].readers.push_back(reader);
  ++links_[input].uses;
}

ir::OpId Editor::insert_after(ir::OpId previous, ir::Op op) {
  const auto id = static_cast<ir::OpId>(nodes_.size());
  for (const ir::TensorId input : op.inputs) add_use(id, input);
  for (const ir::TensorId output : op.outputs) links_[output].writer = id;
  const bool is_editable = can_be_edited(graph_, op);
  const ir::OpId next = std::exchange(nodes_[previous].next, id);
  if (next != ir::kNoOp) nodes_[next].previous = id;
  nodes_.push_back({.op = std::move(op),
                    .previous = previous,
                    .is_editable = is_editable,
                    .is_added = true,
                    .next = next});
  return id;
}

void Editor::remove(ir::OpId id, ir::OpId heir) {
  Node& node = nodes_[id];
  std::vector<int> origins = std::move(node.op.origins);
  if (node.is_added && !origins.empty()) {
    origins.front() = origins.back();
    origins.pop_back();
  }
  merge_origins(nodes_[heir].op.origins, std::move(origins));
  for (const ir::TensorId output : node.op.outputs) links_[output].writer = ir::kNoOp;
  node.op = {};
  node.is_editable = false;
  node.is_removed = true;
}

void Editor::release(std::vector<ir::TensorId> inputs, ir::OpId heir) {
  while (!inputs.empty()) {
    const ir::TensorId input = inputs.back();
    inputs.pop_back();
    if (input == ir::kNoTensor || --links_[input].uses > 0) continue;
    const ir::OpId id = writer(input);
    const auto is_used = [&](ir::TensorId output) { return uses(output) > 0; };
    if (id == ir::kNoOp || std::any_of(op(id).outputs.begin(), op(id).outputs.end(), is_used)) {
      continue;
    }
    inputs.insert(inputs.end(), op(id).inputs.begin(), op(id).inputs.end());
    remove(id, heir);
  }
}

ir::TensorId Editor::add_before(ir::OpId reader, ir::OpKind kind, std::vector<ir::TensorId> inputs,
                                ir::Attributes attributes) {
  const ir::TensorId output = add_like(inputs[0]);
  ir::Op added{.kind = kind,
               .inputs = std::move(inputs),
               .outputs = {output},
               .attributes = std::move(attributes)};
  if (!op(reader).origins.empty()) added.origins = {op(reader).origins[0]};
  ir::infer(graph_, added);
  if (!folder_.fold(added)) insert_after(nodes_[reader].previous, std::move(added));
  return output;
}

ir::TensorId Editor::reshape_before(ir::OpId reader, ir::TensorId input, const ir::Shape& shape) {
  if (tensor(input).shape == shape) return input;
  return add_before(reader, ir::OpKind::kReshape, {input, add_integers(dims_of(shape))});
}

void Editor::credit(ir::OpId id, ir::OpId other) {
  std::vector<int>& origins = nodes_[id].op.origins;
  if (id == other || origins.empty()) return;
  if (!std::exchange(nodes_[id].is_added, false)) origins.push_back(origins[0]);
  origins[0] = op(other).origins[0];
}

void Editor::replace(ir::OpId id, ir::OpKind kind, std::vector<ir::TensorId> inputs,
                     ir::Attributes attributes) {
  ir::Op& changed = nodes_[id].op;
  for (const ir::TensorId input : inputs) add_use(id, input);
  changed.kind = kind;
  changed.attributes = std::move(attributes);
  release(std::exchange(changed.inputs, std::move(inputs)), id);
  ir::infer(graph_, changed);
}

void Editor::replace_input(ir::OpId id, size_t index, ir::TensorId input) {
  add_use(id, input);
  release({std::exchange(nodes_[id].op.inputs[index], input)}, id);
}

void Editor::replace_by_reshape(ir::OpId id, ir::TensorId input) {
  const ir::TensorId output = op(id).outputs[0];
  if (shape(output) != shape(input) || is_output(output) || uses(output) == 0) {
    replace(id, ir::OpKind::kReshape, {input, add_integers(dims_of(shape(output)))});
    const ir::OpId before = writer(input);
    if (shape(output) != shape(input) || uses(input) != 1 || before == ir::kNoOp) return;
    // An output of the graph keeps its id, so the input's writer takes it over.
    remove(id, before);
    std::vector<ir::TensorId>& outputs = nodes_[before].op.outputs;
    std::replace(outputs.begin(), outputs.end(), input, output);
    links_[output].writer = before;
    links_[input] = {};
    return;
  }
  for (const ir::OpId reader : readers(output)) {
    for (size_t index = 0; index < op(reader).inputs.size(); ++index) {
      if (op(reader).inputs[index] == output) replace_input(reader, index, input);
    }
  }
}

void Editor::rearrange(ir::OpId id, std::vector<ir::TensorId> inputs, ir::Attributes attributes,
                       ir::OpKind restore, FunctionRef<ir::TensorId(size_t index)> operand) {
  const std::vector<ir::TensorId> former = op(id).outputs;
  for (ir::TensorId& output : nodes_[id].op.outputs) {
    output = add_like(output);
    links_[output].writer = id;
  }
  replace(id, op(id).kind, std::move(inputs), std::move(attributes));
  for (size_t index = 0; index < former.size(); ++index) {
    if (uses(former[index]) == 0) continue;
    ir::Op added{.kind = restore,
                 .inputs = {op(id).outputs[index], operand(index)},
                 .outputs = {former[index]}};
    if (!op(id).origins.empty()) added.origins = {op(id).origins[0]};
    insert_after(id, std::move(added));
  }
}

void Editor::rearrange(ir::OpId id, std::vector<ir::TensorId> inputs, ir::Attributes attributes,
                       ir::OpKind restore) {
  const ir::TensorId dims = add_integers(dims_of(shape(op(id).outputs[0])));
  rearrange(id, std::move(inputs), std::move(attributes), restore, [&](size_t) { return dims; });
}

}  // namespace triga::passes
