#include "format/onnx/read.h"

#include <algorithm>
#include <utility>

#include "format/onnx/order.h"
#include "format/onnx/reader.h"
#include "ir/rule.h"

namespace triga::format::onnx {
namespace {

/// Before this, operators broadcast and train by attributes that they have since lost.
constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 29;

/// Within a function, an attribute may take its value from the call, or be absent with the call's.
Options resolved_options(std::vector<AttributeMessage> attributes, const Options* call) {
  std::vector<AttributeMessage> resolved;
  for (AttributeMessage& attribute : attributes) {
    if (attribute.reference.empty()) {
      resolved.push_back(std::move(attribute));
    } else if (const AttributeMessage* given = call ? call->find(attribute.reference) : nullptr) {
      resolved.emplace_back(*given).name = attribute.name;
    }
  }
  return Options(std::move(resolved));
}

size_t decoded_size(const Options& options) {
  size_t bytes = 0;
  for (const AttributeMessage& attribute : options.all()) {
    bytes += 1 + attribute.integers.size() + attribute.reals.size() + attribute.texts.size() +
             attribute.graph.value_or("").size();
  }
  return bytes;
}

template <typename T>
ir::Tensor listed_constant(DataType type, std::span<const T> values, bool is_scalar) {
  return {.type = type,
          .shape = is_scalar ? ir::Shape() : ir::Shape{std::ssize(values)},
          .constant = ir::Constant(Bytes::copy_of(values))};
}

ReadTensor of_type(DataType type, std::string_view unsupported = {}) {
  return {{.type = type, .free_dims = UINT8_MAX}, unsupported};
}

std::optional<ReadTensor> named_type(const Options& options) {
  for (const std::string_view name : {"to", "dtype", "output_dtype", "output_datatype"}) {
    const int64_t code = options.integer(name, 0);
    if (code == 0) continue;
    const DataType type = type_from_code(code);
    return of_type(type, type == DataType::kOpaque ? name_of_code(code) : "");
  }
  return {};
}

/// See Operator::outputs.
ReadTensor output_type(char rule, const Scope& scope, const ir::Op& op, const ImportedNode& node) {
  using enum DataType;
  const auto input = [&](size_t index, std::optional<DataType> absent = {}) {
    ir::require(op.has_input(index) || absent, "input {} is required", index);
    return of_type(op.has_input(index) ? scope.graph.input(op, index).type : *absent);
  };
  const auto named_or = [&](const ReadTensor& otherwise) {
    return named_type(node.options).value_or(otherwise);
  };
  switch (rule) {
    case 'b': return of_type(kBool);
    case 'l': return of_type(kInt64);
    case 'i': return of_type(kInt32);
    case 'u': return of_type(kUInt8);
    case 'f': return of_type(kFloat32);
    case 't': return named_or(input(0));
    case 'g': return named_or(of_type(kFloat32));
    case 'v': return of_type(node.value ? node.value->type : kFloat32);
    case 'q': return op.has_input(2) ? input(2) : named_or(of_type(kUInt8));
    case 'd': return named_or(input(1));
    case 'm': return input(8, kFloat32);
    case 's': return input(op.has_input(3) ? 3 : 0);
    default: return input(rule - '0');
  }
}

std::string not_supported(std::string_view what) {
  return fmt::format("{} is not supported", what);
}

}  // namespace

Reader::Reader(const Bytes& file, const std::string& path, const Limits& limits)
    : file_(file),
      limits_(limits),
      tensors_(file, path, limits),
      model_(decode_model(encoded(file))),
      bytes_left_(ir::kMostGrowth * static_cast<int64_t>(file.size()) + ir::kGrowthAllowance) {}

Model Reader::read() {
  ir::require(model_.graph.has_value(), "the ONNX model has no graph");
  for (const Encoded message : model_.functions) {
    FunctionMessage function = decode_function(message);
    function.opsets.insert(model_.opsets.begin(), model_.opsets.end());
    const std::tuple key{function.domain, function.name, function.overload};
    functions_[key] = std::move(function);
  }
  module_.graphs.emplace_back();
  Scope scope(model_.opsets, nullptr, 0);
  read_graph(scope, *model_.graph, nullptr);
  module_.graphs[0] = std::move(scope.graph);
  return {std::move(module_), tensors_.data_files()};
}

void Reader::count(int64_t operators, int64_t tensors) {
  size_.operators += operators;
  size_.tensors += tensors;
  ir::check_size(size_, limits_);
}

int64_t Reader::add_graph(Scope& scope) {
  count(0, std::ssize(scope.graph.inputs));
  module_.graphs.push_back(std::move(scope.graph));
  return std::ssize(module_.graphs) - 1;
}

void Reader::read_graph(Scope& scope, Encoded message, const TensorIds* arguments) {
  const GraphMessage graph = decode_graph(message);
  if (graph.has_sparse_initializers) {
    fail(ErrorCode::kUnsupported, "sparse initializers are not supported");
  }
  scope.graph.name = graph.name;
  count(0, std::ssize(graph.initializers) + std::ssize(graph.inputs));
  for (const Encoded initializer : graph.initializers) {
    ReadTensor read = tensors_.read(initializer);
    const std::string_view name = read.name;
    scope.define(name, scope.add(std::move(read)));
  }
  size_t position = 0;
  for (const Encoded input : graph.inputs) {
    const ValueMessage value = decode_value(input);
    // Old files list their initializers as inputs too.
    if (scope.defines(value.name) && scope.graph.tensors[scope.find(value.name)].is_constant())
      continue;
    if (arguments == nullptr) {
      ReadTensor read = declared_tensor(value);
      with_context([&] { return fmt::format("input '{}'", value.name); },
                   [&] { ir::check_size(read.tensor, limits_); });
      scope.define(value.name, scope.add_input(std::move(read)));
    } else if (position++ < arguments->size()) {
      scope.define(value.name, (*arguments)[position - 1]);
    }
  }
  const size_t needed = arguments ? arguments->size() : 0;
  ir::require(position == needed, "graph '{}' has {} inputs, where {} are needed", graph.name,
              position, needed);
  for (const auto* list : {&graph.values, &graph.outputs}) {
    for (const Encoded entry : *list) {
      ValueMessage value = decode_value(entry);
      const std::string_view name = value.name;
      scope.declarations[name] = std::move(value);
    }
  }
  read_nodes(scope, graph.nodes);
  for (const Encoded output : graph.outputs) {
    const ValueMessage value = decode_value(output);
    const ir::TensorId id = scope.find(value.name);
    ir::require(id != ir::kNoTensor, "an output of graph '{}' has no name", graph.name);
    scope.graph.outputs.push_back(id);
    const DataType declared = type_from_code(value.type);
    ir::Tensor& tensor = scope.graph.tensors[id];
    if (arguments != nullptr || declared == DataType::kOpaque || !scope.unsupported[id].empty())
      continue;
    ir::require(tensor.type == declared || tensor.type == DataType::kOpaque,
                "output '{}' is declared as {}, but is {}", value.name, name_of(declared),
                name_of(tensor.type));
    tensor.type = declared;
  }
}

void Reader::read_nodes(Scope& scope, const std::vector<Encoded>& nodes) {
  if (scope.depth > limits_.nesting) {
    fail(ErrorCode::kLimitExceeded, "subgraphs nest deeper than the limit of {}", limits_.nesting);
  }
  count(std::ssize(nodes), 0);
  scope.graph.ops.reserve(scope.graph.ops.size() + nodes.size());
  for (const int index : running_order(nodes, limits_.nesting - scope.depth)) {
    bytes_left_ -= std::ssize(nodes[index]);
    if (bytes_left_ < 0) {
      fail(ErrorCode::kLimitExceeded, "the functions expand to over {} times the file's size",
           ir::kMostGrowth);
    }
    NodeMessage message = decode_node(nodes[index]);
    with_context([&, type = message.type] { return fmt::format("operator {} ({})", index, type); },
                 [&] { read_node(scope, std::move(message), index); });
  }
}

void Reader::read_node(Scope& scope, NodeMessage message, int origin) {
  count(0, std::ssize(message.outputs));
  const auto node = std::make_shared<ImportedNode>();
  node->type = message.domain.empty() ? std::string(message.type)
                                      : fmt::format("{}.{}", message.domain, message.type);
  node->options = resolved_options(std::move(message.attributes), scope.call);
  node->file = file_;
  if (scope.call != nullptr) bytes_left_ -= static_cast<int64_t>(decoded_size(node->options));
  Pending pending{node, {.kind = ir::OpKind::kImported, .origins = {origin}, .imported = node}};
  for (const std::string_view name : message.inputs) pending.op.inputs.push_back(scope.find(name));
  pending.outputs.resize(message.outputs.size(), of_type(DataType::kOpaque));

  const std::string obstacle = interpret(scope, message, pending);
  if (!obstacle.empty()) pending.op.attributes.set(ir::kObstacle, obstacle);
  ir::require(pending.outputs.size() >= message.outputs.size(), "it gives {} outputs, not {}",
              pending.outputs.size(), message.outputs.size());

  for (size_t position = 0; position < pending.outputs.size(); ++position) {
    const std::string_view name =
        position < message.outputs.size() ? message.outputs[position] : "";
    // A subgraph gives all of its results, wanted or not.
    if (name.empty() && pending.op.kind == ir::OpKind::kImported) continue;
    ir::Tensor tensor{.name = std::string(name), .free_dims = UINT8_MAX};
    if (const auto found = scope.declarations.find(name); found != scope.declarations.end()) {
      tensor = declared_tensor(found->second).tensor;
      // The shape is only what the file expects, and must not be trusted with an allocation.
      with_context([&] { return fmt::format("tensor '{}'", name); },
                   [&] { ir::check_size(tensor, limits_); });
    }
    tensor.type = pending.outputs[position].tensor.type;
    const ir::TensorId id = scope.add({std::move(tensor)});
    scope.define(name, id);
    pending.op.outputs.push_back(id);
    node->output_positions.push_back(static_cast<int>(position));
    if (node->type == "Constant" && obstacle.empty()) scope.values[id] = *node->value;
  }
  ir::require(!pending.op.outputs.empty() || !obstacle.empty(), "it has no output");
  scope.graph.ops.push_back(std::move(pending.op));
}

std::string Reader::interpret(Scope& scope, const NodeMessage& message, Pending& pending) {
  ImportedNode& node = *pending.node;
  const ir::Op& op = pending.op;
  node.definition = find_operator(node.type);
  const auto function = functions_.find({message.domain, message.type, message.overload});
  if (function != functions_.end() && (!node.definition || !message.domain.empty())) {
    node.definition = nullptr;
    read_call(scope, pending, function->second);
    return {};
  }

  using Special = void (Reader::*)(Scope&, Pending&);
  static const std::map<std::string_view, Special> kSpecial = {
      {"If", &Reader::read_if},
      {"Loop", &Reader::read_loop},
      {"Scan", &Reader::read_scan},
      {"RandomNormal", &Reader::read_random},
      {"RandomNormalLike", &Reader::read_random},
      {"RandomUniform", &Reader::read_random},
      {"RandomUniformLike", &Reader::read_random}};
  const auto special = kSpecial.find(node.type);
  if (!node.definition && special == kSpecial.end()) return not_supported("this operator");

  const auto opset = scope.opsets.find(message.domain);
  ir::require(opset != scope.opsets.end(), "the model imports no opset of the domain '{}'",
              message.domain);
  node.opset = opset->second;
  const bool is_unchanged = op.inputs.size() == 1 && node.options.all().empty();
  const int64_t oldest = node.type == "Scan" ? 9 : is_unchanged ? 1 : kOldestOpset;
  if (message.domain.empty() && (node.opset < oldest || node.opset > kNewestOpset)) {
    return not_supported(fmt::format("opset {}", node.opset));
  }
  if (special != kSpecial.end()) {
    (this->*special->second)(scope, pending);
    return {};
  }

  for (const char digit : node.definition->shape_operands) {
    if (op.has_input(digit - '0')) node.shape_operands.push_back(digit - '0');
  }
  node.reads_only_shape = node.type == "Shape" || node.type == "Size";
  if (node.definition->outputs == "v") {
    if (const std::string_view unsupported = read_value(node); !unsupported.empty())
      return not_supported(unsupported);
  }
  return type_outputs(scope, pending);
}

std::string_view Reader::read_value(ImportedNode& node) {
  using enum DataType;
  for (const AttributeMessage& attribute : node.options.all()) {
    if (attribute.name == "value" && attribute.tensor) {
      ReadTensor read = tensors_.read(*attribute.tensor);
      if (!read.unsupported.empty()) return read.unsupported;
      node.value = std::move(read.tensor);
    } else if (attribute.name == "value_float") {
      node.value = listed_constant<float>(kFloat32, {&attribute.real, 1}, true);
    } else if (attribute.name == "value_floats") {
      node.value = listed_constant<float>(kFloat32, attribute.reals, false);
    } else if (attribute.name == "value_int") {
      node.value = listed_constant<int64_t>(kInt64, {&attribute.integer, 1}, true);
    } else if (attribute.name == "value_ints") {
      node.value = listed_constant<int64_t>(kInt64, attribute.integers, false);
    } else {
      return "a string or sparse value";
    }
  }
  ir::require(node.value || node.type != "Constant", "it has no value");
  return {};
}

std::string Reader::type_outputs(const Scope& scope, Pending& pending) const {
  const std::string_view rules = pending.node->definition->outputs;
  std::string_view unsupported;
  for (const ir::TensorId id : pending.op.inputs) {
    if (id != ir::kNoTensor && !scope.unsupported[id].empty()) unsupported = scope.unsupported[id];
  }
  for (size_t i = 0; i < pending.outputs.size(); ++i) {
    pending.outputs[i] =
        output_type(rules[std::min(i, rules.size() - 1)], scope, pending.op, *pending.node);
    if (!pending.outputs[i].unsupported.empty()) unsupported = pending.outputs[i].unsupported;
  }
  return unsupported.empty() ? std::string() : not_supported(unsupported);
}

ir::TensorId Reader::add_internal_op(Scope& scope, const Operator& definition, TensorIds inputs,
                                     DataType type, const Options& options) {
  count(1, 1);
  const auto node = std::make_shared<ImportedNode>();
  node->type = definition.name;
  node->definition = &definition;
  node->opset = kNewestOpset;
  node->options = options;
  node->output_positions = {0};
  node->reads_only_shape = node->type == "Shape";
  node->file = file_;
  const ir::TensorId result = scope.add(of_type(type));
  scope.graph.ops.push_back({.kind = ir::OpKind::kImported,
                             .inputs = std::move(inputs),
                             .outputs = {result},
                             .origins = {static_cast<int>(scope.graph.ops.size())},
                             .imported = node});
  return result;
}

bool is_onnx(const Bytes& file) {
  // Writers put the fields in order, so a file starts with ir_version, a small positive number.
  const Encoded text = encoded(file);
  if (text.size() >= 2 && text[0] == '\x08' && text[1] != 0) return true;
  try {
    const ModelMessage model = decode_model(text);
    return model.graph && !model.opsets.empty();
  } catch (const Error&) {
    return false;
  }
}

Model read_model(const Bytes& file, const std::string& path, const Limits& limits) {
  return Reader(file, path, limits).read();
}

}  // namespace triga::format::onnx
