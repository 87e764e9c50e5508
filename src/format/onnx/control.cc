// The nodes that have graphs of their own.

#include <algorithm>
#include <bit>

#include "format/onnx/reader.h"
#include "ir/rule.h"

namespace triga::format::onnx {
namespace {

Encoded graph_attribute(const Options& options, std::string_view name) {
  const AttributeMessage* found = options.find(name);
  ir::require(found && found->graph, "the graph {} is required", name);
  return *found->graph;
}

DataType type_in(const Scope& scope, ir::TensorId id) { return scope.graph.tensors[id].type; }

/// The result of an operator that is not supported has no type, but a condition needs its own.
ir::TensorId as_condition(Scope& scope, ir::TensorId id) {
  if (type_in(scope, id) == DataType::kOpaque && !scope.graph.tensors[id].is_constant() &&
      scope.unsupported[id].empty()) {
    scope.graph.tensors[id].type = DataType::kBool;
  }
  return id;
}

ir::TensorId add_constant(Scope& scope, DataType type, const ir::Shape& shape, const Bytes& value) {
  return scope.add({{.type = type, .shape = shape, .constant = ir::Constant(value)}});
}

ir::TensorId add_true(Scope& scope) {
  const bool yes = true;
  return add_constant(scope, DataType::kBool, {}, Bytes::copy_of(&yes, 1));
}

/// The operands from `first` on, none of which may be left out, as tensors of `wrapper`.
TensorIds captured_inputs(Scope& wrapper, const ir::Op& op, size_t first) {
  TensorIds ids;
  for (size_t i = first; i < op.inputs.size(); ++i) {
    ir::require(op.has_input(i), "input {} is required", i);
    ids.push_back(wrapper.capture(op.inputs[i]));
  }
  return ids;
}

int64_t listed_or_zero(const Options& options, std::string_view name, size_t index) {
  const AttributeMessage* list = options.find(name);
  return list && index < list->integers.size() ? list->integers[index] : 0;
}

}  // namespace

/// What a WHILE carries: the step, the condition, the most steps, and then the model's own values.
struct Reader::Iteration {
  enum : size_t { kStep, kCondition, kLimit, kOwn };

  /// `first` is a tensor of the wrapper. Gives the body's input for it.
  ir::TensorId carry(const Scope& wrapper, Scope& body, ir::TensorId first) {
    firsts.push_back(first);
    return nexts.emplace_back(body.add_input(wrapper.like(first)));
  }

  /// Carries a list that starts empty.
  ir::TensorId carry_list(Scope& wrapper, Scope& body, DataType type) {
    return carry(wrapper, body, add_constant(wrapper, type, {0}, Bytes(AlignedBuffer(0))));
  }

  TensorIds firsts;
  /// The body's tensors for the next step.
  TensorIds nexts;
};

void Reader::wrap(Scope& wrapper, const TensorIds& results, Pending& pending) {
  pending.op.kind = ir::OpKind::kStablehloComposite;
  pending.op.inputs.clear();
  for (const auto& [outer, inner] : wrapper.captures()) {
    pending.op.inputs.push_back(outer);
    wrapper.graph.inputs.push_back(inner);
  }
  pending.outputs.clear();
  for (const ir::TensorId id : results) pending.outputs.push_back(wrapper.like(id));
  wrapper.graph.outputs = results;
  pending.op.attributes.set("decomposition_subgraph_index", add_graph(wrapper));
}

void Reader::read_if(Scope& scope, Pending& pending) {
  ir::Op& op = pending.op;
  ir::require(op.inputs.size() == 1 && op.has_input(0), "it takes one input, the condition");
  as_condition(scope, op.inputs[0]);
  Scope taken(&scope);
  Scope other(&scope);
  const TensorIds none;
  read_graph(taken, graph_attribute(pending.node->options, "then_branch"), &none);
  read_graph(other, graph_attribute(pending.node->options, "else_branch"), &none);
  // Both take all that either reads.
  for (const auto& capture : taken.captures()) other.capture(capture.first);
  for (const auto& [outer, inner] : other.captures()) {
    op.inputs.push_back(outer);
    other.graph.inputs.push_back(inner);
    taken.graph.inputs.push_back(taken.capture(outer));
  }
  pending.outputs.clear();
  for (const ir::TensorId id : taken.graph.outputs) pending.outputs.push_back(taken.like(id));
  op.kind = ir::OpKind::kIf;
  op.attributes.set("then_subgraph_index", add_graph(taken));
  op.attributes.set("else_subgraph_index", add_graph(other));
}

TensorIds Reader::add_while(Scope& wrapper, Scope& body, const Iteration& iteration) {
  ir::Op loop{.kind = ir::OpKind::kWhile,
              .inputs = iteration.firsts,
              .origins = {static_cast<int>(wrapper.graph.ops.size())}};
  body.graph.outputs = iteration.nexts;
  body.graph.outputs[Iteration::kStep] =
      add_internal_op(body, *find_operator("Add"),
                      {body.graph.inputs[Iteration::kStep], body.add_integer(1)}, DataType::kInt64);
  for (const auto& [outer, inner] : body.captures()) {
    loop.inputs.push_back(outer);
    body.graph.inputs.push_back(inner);
    body.graph.outputs.push_back(inner);
  }

  Scope test(&wrapper);
  for (const ir::TensorId id : loop.inputs) {
    test.add_input(wrapper.like(id));
    loop.outputs.push_back(wrapper.add(wrapper.like(id)));
  }
  const TensorIds& state = test.graph.inputs;
  const ir::TensorId has_steps =
      add_internal_op(test, *find_operator("Less"),
                      {state[Iteration::kStep], state[Iteration::kLimit]}, DataType::kBool);
  test.graph.outputs = {add_internal_op(
      test, *find_operator("And"), {has_steps, state[Iteration::kCondition]}, DataType::kBool)};
  loop.attributes.set("cond_subgraph_index", add_graph(test));
  loop.attributes.set("body_subgraph_index", add_graph(body));
  TensorIds lasts(loop.outputs.begin() + Iteration::kOwn,
                  loop.outputs.begin() + std::ssize(iteration.firsts));
  wrapper.graph.ops.push_back(std::move(loop));
  return lasts;
}

void Reader::read_loop(Scope& scope, Pending& pending) {
  const ir::Op& op = pending.op;
  Scope wrapper(&scope);
  Scope body(&wrapper);
  Iteration iteration;
  const auto carry = [&](ir::TensorId first) { return iteration.carry(wrapper, body, first); };
  TensorIds arguments = {carry(wrapper.add_integer(0)),
                         carry(op.has_input(1) ? wrapper.capture(as_condition(scope, op.inputs[1]))
                                               : add_true(wrapper))};
  carry(op.has_input(0) ? wrapper.capture(op.inputs[0]) : wrapper.add_integer(INT64_MAX));
  const TensorIds firsts = captured_inputs(wrapper, op, 2);
  for (const ir::TensorId id : firsts) arguments.push_back(carry(id));
  read_graph(body, graph_attribute(pending.node->options, "body"), &arguments);

  const TensorIds results = body.graph.outputs;
  ir::require(results.size() > firsts.size(), "the body gives {} outputs for {} carried values",
              results.size(), firsts.size());
  iteration.nexts[Iteration::kCondition] = results[0];
  std::copy_n(results.begin() + 1, firsts.size(), iteration.nexts.begin() + Iteration::kOwn);
  for (size_t i = 1 + firsts.size(); i < results.size(); ++i) {
    const DataType type = type_in(body, results[i]);
    const ir::TensorId list = iteration.carry_list(wrapper, body, type);
    iteration.nexts.back() = add_internal_op(body, kAppend, {list, results[i]}, type);
  }
  wrap(wrapper, add_while(wrapper, body, iteration), pending);
}

void Reader::read_scan(Scope& scope, Pending& pending) {
  const Options& options = pending.node->options;
  Scope wrapper(&scope);
  Scope body(&wrapper);
  const TensorIds inputs = captured_inputs(wrapper, pending.op, 0);
  const int64_t scanned = options.integer("num_scan_inputs");
  ir::require(scanned >= 1 && scanned <= std::ssize(inputs), "num_scan_inputs cannot be {}",
              scanned);
  const size_t states = inputs.size() - scanned;
  const auto input_axis = [&](size_t i) { return listed_or_zero(options, "scan_input_axes", i); };

  Iteration iteration;
  const auto carry = [&](ir::TensorId first) { return iteration.carry(wrapper, body, first); };
  const ir::TensorId step = carry(wrapper.add_integer(0));
  carry(add_true(wrapper));
  carry(add_internal_op(wrapper, kScanLength, {inputs[states], wrapper.add_integer(input_axis(0))},
                        DataType::kInt64));
  const auto at_step = [&](size_t sequence, int64_t is_reversed) {
    return TensorIds{body.capture(inputs[states + sequence]),
                     body.add_integer(input_axis(sequence)), body.add_integer(is_reversed), step};
  };
  TensorIds arguments;
  for (size_t i = 0; i < states; ++i) arguments.push_back(carry(inputs[i]));
  for (size_t i = 0; i < scanned; ++i) {
    arguments.push_back(add_internal_op(
        body, kScanRead, at_step(i, listed_or_zero(options, "scan_input_directions", i)),
        type_in(wrapper, inputs[states + i])));
  }
  read_graph(body, graph_attribute(options, "body"), &arguments);

  const TensorIds results = body.graph.outputs;
  ir::require(results.size() >= states, "the body gives {} outputs for {} states", results.size(),
              states);
  std::copy_n(results.begin(), states, iteration.nexts.begin() + Iteration::kOwn);
  for (size_t i = states; i < results.size(); ++i) {
    const DataType type = type_in(body, results[i]);
    TensorIds operands = at_step(0, listed_or_zero(options, "scan_output_directions", i - states));
    operands.insert(operands.end(), {iteration.carry_list(wrapper, body, type), results[i]});
    iteration.nexts.back() = add_internal_op(body, kScanWrite, std::move(operands), type);
  }
  TensorIds lasts = add_while(wrapper, body, iteration);
  for (size_t i = states; i < lasts.size(); ++i) {
    const int64_t axis = listed_or_zero(options, "scan_output_axes", i - states);
    if (axis == 0) continue;
    lasts[i] = add_internal_op(wrapper, kScanFinish, {lasts[i], wrapper.add_integer(axis)},
                               type_in(wrapper, lasts[i]));
  }
  wrap(wrapper, lasts, pending);
}

void Reader::read_call(Scope& scope, Pending& pending, const FunctionMessage& function) {
  ir::Op& op = pending.op;
  ir::require(op.inputs.size() <= function.inputs.size(), "the function takes {} inputs, not {}",
              function.inputs.size(), op.inputs.size());
  // The first of equal names counts, so the call's attributes hide the defaults.
  std::vector<AttributeMessage> attributes = pending.node->options.all();
  attributes.insert(attributes.end(), function.defaults.begin(), function.defaults.end());
  const Options options(std::move(attributes));
  count(0,
        std::ssize(function.inputs) + std::ssize(function.outputs) + std::ssize(function.defaults));

  Scope body(function.opsets, &options, scope.depth + 1);
  body.graph.name = function.name;
  for (size_t i = 0; i < function.inputs.size(); ++i) {
    body.define(function.inputs[i],
                op.has_input(i) ? body.add_input(scope.like(op.inputs[i])) : ir::kNoTensor);
  }
  read_nodes(body, function.nodes);
  pending.outputs.clear();
  for (const std::string_view name : function.outputs) {
    const ir::TensorId id = body.find(name);
    ir::require(id != ir::kNoTensor, "the function's output '{}' has no value", name);
    body.graph.outputs.push_back(id);
    pending.outputs.push_back(body.like(id));
  }
  std::erase(op.inputs, ir::kNoTensor);
  op.kind = ir::OpKind::kStablehloComposite;
  op.attributes.set("decomposition_subgraph_index", add_graph(body));
}

void Reader::read_random(Scope& scope, Pending& pending) {
  const ImportedNode& node = *pending.node;
  const Options& options = node.options;
  Scope wrapper(&scope);
  DataType type = DataType::kFloat32;
  ir::TensorId shape = ir::kNoTensor;
  if (node.type.ends_with("Like")) {
    ir::require(pending.op.has_input(0), "input 0 is required");
    const ir::TensorId like = wrapper.capture(pending.op.inputs[0]);
    type = type_in(wrapper, like);
    shape = add_internal_op(wrapper, *find_operator("Shape"), {like}, DataType::kInt64);
  } else {
    const Dims dims = options.integers("shape");
    shape =
        add_constant(wrapper, DataType::kInt64, {std::ssize(dims)}, Bytes::copy_of<int64_t>(dims));
  }
  if (options.has("dtype")) type = type_from_code(options.integer("dtype"));

  ir::Op draw{.kind = node.type.starts_with("RandomNormal") ? ir::OpKind::kRandomStandardNormal
                                                            : ir::OpKind::kRandomUniform,
              .inputs = {shape},
              .outputs = {wrapper.add({{.free_dims = UINT8_MAX}})},
              .origins = {static_cast<int>(wrapper.graph.ops.size())}};
  if (const AttributeMessage* seed = options.find("seed")) {
    // Two zeros would ask for a seed of the session's choice.
    draw.attributes = {{"seed", int64_t{std::bit_cast<uint32_t>(seed->real)}},
                       {"seed2", int64_t{1}}};
  }
  const ir::TensorId noise = draw.outputs[0];
  wrapper.graph.ops.push_back(std::move(draw));
  wrap(wrapper, {add_internal_op(wrapper, kShapeNoise, {noise}, type, options)}, pending);
}

}  // namespace triga::format::onnx
