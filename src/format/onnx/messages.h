#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "base/bytes.h"

// The messages of onnx.proto, decoded one level at a time: a nested message stays a view of the
// file's bytes until it is needed. So decoding never recurses, and touches no weights.
namespace triga::format::onnx {

/// The bytes of an encoded message.
using Encoded = std::string_view;
inline Encoded encoded(const Bytes& file) {
  return {reinterpret_cast<const char*>(file.data()), file.size()};
}

/// Versions by domain; the standard's own is "".
using Opsets = std::map<std::string_view, int64_t>;

struct AttributeMessage {
  std::string_view name;
  /// In a function's body, the attribute of the call that gives the value.
  std::string_view reference;
  int64_t integer = 0;
  float real = 0;
  std::string_view text;
  std::optional<Encoded> tensor;
  std::optional<Encoded> graph;
  std::vector<int64_t> integers;
  std::vector<float> reals;
  std::vector<std::string_view> texts;
};

struct NodeMessage {
  std::string_view domain;
  std::string_view type;
  std::string_view overload;
  /// An empty name leaves an operand out.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeMessage> attributes;
};

struct ValueMessage {
  struct Dimension {
    /// Negative if it is free.
    int64_t size = -1;
    std::string_view name;
  };

  std::string_view name;
  /// False for a sequence, a map, an optional or a sparse tensor.
  bool is_tensor = true;
  /// 0 if it is not stated.
  int64_t type = 0;
  std::optional<std::vector<Dimension>> shape;
};

struct GraphMessage {
  std::string_view name;
  std::vector<Encoded> nodes;
  std::vector<Encoded> initializers;
  std::vector<Encoded> inputs;
  std::vector<Encoded> outputs;
  std::vector<Encoded> values;
  bool has_sparse_initializers = false;
};

struct FunctionMessage {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeMessage> defaults;
  std::vector<Encoded> nodes;
  Opsets opsets;
};

struct ModelMessage {
  std::string_view producer;
  std::string_view description;
  std::optional<Encoded> graph;
  Opsets opsets;
  std::vector<Encoded> functions;
  std::map<std::string_view, std::string_view> metadata;
};

ModelMessage decode_model(Encoded message);
GraphMessage decode_graph(Encoded message);
FunctionMessage decode_function(Encoded message);
NodeMessage decode_node(Encoded message);
ValueMessage decode_value(Encoded message);
/// A key and its value.
std::pair<std::string_view, std::string_view> decode_entry(Encoded message);

}  // namespace triga::format::onnx
