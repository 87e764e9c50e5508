#include "format/onnx/messages.h"

#include "format/onnx/wire.h"

namespace triga::format::onnx {
namespace {

std::string_view plain_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

void add_opset(Encoded message, Opsets& opsets) {
  std::string_view domain;
  int64_t version = 0;
  for_each_field(message, [&](Field& field) {
    if (field.number() == kFirstField) domain = field.bytes();
    if (field.number() == kSecondField) version = field.integer();
  });
  opsets[plain_domain(domain)] = version;
}

AttributeMessage decode_attribute(Encoded message) {
  AttributeMessage attribute;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case attribute_field::kName: attribute.name = field.bytes(); break;
      case attribute_field::kReference: attribute.reference = field.bytes(); break;
      case attribute_field::kFloat: attribute.real = field.real(); break;
      case attribute_field::kInteger: attribute.integer = field.integer(); break;
      case attribute_field::kText: attribute.text = field.bytes(); break;
      case attribute_field::kTensor: attribute.tensor = field.bytes(); break;
      case attribute_field::kGraph: attribute.graph = field.bytes(); break;
      case attribute_field::kFloats: field.add_floats(attribute.reals); break;
      case attribute_field::kIntegers: field.add_integers(attribute.integers); break;
      case attribute_field::kTexts: attribute.texts.push_back(field.bytes()); break;
      default: break;
    }
  });
  return attribute;
}

std::vector<ValueMessage::Dimension> decode_shape(Encoded message) {
  std::vector<ValueMessage::Dimension> shape;
  for_each_field(message, [&](Field& entry) {
    if (entry.number() != kFirstField) return;
    ValueMessage::Dimension& dimension = shape.emplace_back();
    for_each_field(entry.bytes(), [&](Field& field) {
      if (field.number() == kFirstField) dimension.size = field.integer();
      if (field.number() == kSecondField) dimension.name = field.bytes();
    });
  });
  return shape;
}

void decode_type(Encoded message, ValueMessage& value) {
  constexpr uint32_t kDenotation = 6;
  for_each_field(message, [&](Field& kind) {
    if (kind.number() == kDenotation) return;
    value.is_tensor = kind.number() == kFirstField;
    if (!value.is_tensor) return;
    for_each_field(kind.bytes(), [&](Field& field) {
      if (field.number() == kFirstField) value.type = field.integer();
      if (field.number() == kSecondField) value.shape = decode_shape(field.bytes());
    });
  });
}

}  // namespace

ModelMessage decode_model(Encoded message) {
  ModelMessage model;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case model_field::kProducer: model.producer = field.bytes(); break;
      case model_field::kDescription: model.description = field.bytes(); break;
      case model_field::kGraph: model.graph = field.bytes(); break;
      case model_field::kOpset: add_opset(field.bytes(), model.opsets); break;
      case model_field::kFunction: model.functions.push_back(field.bytes()); break;
      case model_field::kMetadata: model.metadata.insert(decode_entry(field.bytes())); break;
      default: break;
    }
  });
  return model;
}

GraphMessage decode_graph(Encoded message) {
  GraphMessage graph;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case graph_field::kName: graph.name = field.bytes(); break;
      case graph_field::kNode: graph.nodes.push_back(field.bytes()); break;
      case graph_field::kInitializer: graph.initializers.push_back(field.bytes()); break;
      case graph_field::kInput: graph.inputs.push_back(field.bytes()); break;
      case graph_field::kOutput: graph.outputs.push_back(field.bytes()); break;
      case graph_field::kValueInfo: graph.values.push_back(field.bytes()); break;
      case graph_field::kSparseInitializer: graph.has_sparse_initializers = true; break;
      default: break;
    }
  });
  return graph;
}

FunctionMessage decode_function(Encoded message) {
  FunctionMessage function;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case function_field::kDomain: function.domain = plain_domain(field.bytes()); break;
      case function_field::kName: function.name = field.bytes(); break;
      case function_field::kOverload: function.overload = field.bytes(); break;
      case function_field::kInput: function.inputs.push_back(field.bytes()); break;
      case function_field::kOutput: function.outputs.push_back(field.bytes()); break;
      case function_field::kNode: function.nodes.push_back(field.bytes()); break;
      case function_field::kOpset: add_opset(field.bytes(), function.opsets); break;
      case function_field::kDefault:
        function.defaults.push_back(decode_attribute(field.bytes()));
        break;
      default: break;
    }
  });
  return function;
}

NodeMessage decode_node(Encoded message) {
  NodeMessage node;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case node_field::kDomain: node.domain = plain_domain(field.bytes()); break;
      case node_field::kType: node.type = field.bytes(); break;
      case node_field::kOverload: node.overload = field.bytes(); break;
      case node_field::kInput: node.inputs.push_back(field.bytes()); break;
      case node_field::kOutput: node.outputs.push_back(field.bytes()); break;
      case node_field::kAttribute:
        node.attributes.push_back(decode_attribute(field.bytes()));
        break;
      default: break;
    }
  });
  return node;
}

ValueMessage decode_value(Encoded message) {
  ValueMessage value;
  for_each_field(message, [&](Field& field) {
    if (field.number() == kFirstField) value.name = field.bytes();
    if (field.number() == kSecondField) decode_type(field.bytes(), value);
  });
  return value;
}

std::pair<std::string_view, std::string_view> decode_entry(Encoded message) {
  std::pair<std::string_view, std::string_view> entry;
  for_each_field(message, [&](Field& field) {
    if (field.number() == kFirstField) entry.first = field.bytes();
    if (field.number() == kSecondField) entry.second = field.bytes();
  });
  return entry;
}

}  // namespace triga::format::onnx
