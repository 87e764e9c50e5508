#include "format/onnx/excerpt.h"

#include <algorithm>
#include <climits>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "format/onnx/messages.h"
#include "format/onnx/order.h"
#include "format/onnx/tensors.h"
#include "format/onnx/wire.h"

namespace triga::format::onnx {
namespace {

using protozero::pbf_writer;

void add_bytes(pbf_writer& message, uint32_t field, std::string_view bytes) {
  message.add_bytes(field, bytes.data(), bytes.size());
}

std::string value_info(const ir::Tensor& tensor) {
  std::string shape;
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
    std::string dimension;
    if ((tensor.free_dims >> axis & 1) == 0)
      pbf_writer(dimension).add_int64(kFirstField, tensor.shape[axis]);
    pbf_writer(shape).add_message(kFirstField, dimension);
  }
  std::string tensor_type, type, info;
  pbf_writer(tensor_type).add_int64(kFirstField, code_of_type(tensor.type));
  const bool has_rank = tensor.shape.rank() > 0 || tensor.free_dims == 0;
  if (has_rank) pbf_writer(tensor_type).add_message(kSecondField, shape);
  pbf_writer(type).add_message(kFirstField, tensor_type);
  pbf_writer(info).add_string(kFirstField, tensor.name);
  pbf_writer(info).add_message(kSecondField, type);
  return info;
}

std::string raw_tensor(const ir::Tensor& tensor) {
  std::string message;
  pbf_writer fields(message);
  for (const int dim : tensor.shape) fields.add_int64(tensor_field::kDims, dim);
  fields.add_int64(tensor_field::kType, code_of_type(tensor.type));
  fields.add_string(tensor_field::kName, tensor.name);
  add_bytes(fields, tensor_field::kRaw, encoded(tensor.constant.pin()));
  return message;
}

/// The file's own entry keeps the names of free dimensions.
void add_ports(pbf_writer& fields, uint32_t field, const ir::Graph& graph,
               std::span<const ir::TensorId> ids, const std::vector<Encoded>& declared) {
  std::map<std::string_view, Encoded> by_name;
  for (const Encoded entry : declared) by_name[decode_value(entry).name] = entry;
  for (const ir::TensorId id : ids) {
    const ir::Tensor& tensor = graph.tensors[id];
    const auto own = by_name.find(tensor.name);
    const bool stays = own != by_name.end() && tensor.free_dims != 0;
    add_bytes(fields, field, stays ? std::string(own->second) : value_info(tensor));
  }
}

/// `model` with another graph.
std::string with_graph(Encoded model, const std::string& graph) {
  // From this version on, weights need not be listed among the inputs.
  constexpr int64_t kLeastIrVersion = 4;
  std::string file;
  pbf_writer fields(file);
  for_each_field(model, [&](Field& field) {
    if (field.number() == model_field::kIrVersion) {
      fields.add_int64(field.number(), std::max(field.integer(), kLeastIrVersion));
    } else if (field.number() == model_field::kOpset || field.number() == model_field::kFunction) {
      add_bytes(fields, field.number(), field.bytes());
    }
  });
  add_bytes(fields, model_field::kGraph, graph);
  return file;
}

}  // namespace

WrittenExcerpt write_excerpt(const Bytes& file, const ir::Graph& graph, const std::string& name,
                             std::span<const int> nodes, std::span<const ir::TensorId> inputs,
                             std::span<const ir::TensorId> outputs) {
  const GraphMessage whole = decode_graph(decode_model(encoded(file)).graph.value_or(""));
  std::set<std::string_view> wanted;
  for (const int node : nodes) {
    for (const std::string_view read :
         names_read_by(decode_node(whole.nodes[node]), Limits().nesting))
      wanted.insert(read);
  }
  for (const ir::TensorId id : outputs) wanted.insert(graph.tensors[id].name);
  for (const ir::TensorId id : inputs) wanted.erase(graph.tensors[id].name);

  // A Constant that only a branch reads is no operand of any operator.
  const std::set<int> given(nodes.begin(), nodes.end());
  std::string message;
  pbf_writer fields(message);
  for (int index = 0; index < std::ssize(whole.nodes); ++index) {
    const NodeMessage node = decode_node(whole.nodes[index]);
    if (node.type == "Constant" && !given.contains(index) && node.outputs.size() == 1 &&
        wanted.contains(node.outputs[0])) {
      add_bytes(fields, graph_field::kNode, whole.nodes[index]);
    }
  }
  for (const int node : nodes) add_bytes(fields, graph_field::kNode, whole.nodes[node]);
  fields.add_string(graph_field::kName, name);

  WrittenExcerpt written;
  std::map<std::string_view, const ir::Tensor*> constants;
  for (const ir::Tensor& tensor : graph.tensors) {
    if (tensor.is_constant()) constants[tensor.name] = &tensor;
  }
  for (const Encoded initializer : whole.initializers) {
    const auto [own_name, is_external] = name_and_place(initializer);
    if (!wanted.contains(own_name)) continue;
    const ir::Tensor& tensor = *constants.at(own_name);
    written.weight_bytes += tensor.byte_size();
    if (written.weight_bytes > INT_MAX)
      fail(ErrorCode::kLimitExceeded, "its weights pass 2 GiB, the most that one file holds");
    add_bytes(fields, graph_field::kInitializer,
              is_external ? raw_tensor(tensor) : std::string(initializer));
  }
  add_ports(fields, graph_field::kInput, graph, inputs, whole.inputs);
  add_ports(fields, graph_field::kOutput, graph, outputs, whole.outputs);
  written.file = with_graph(encoded(file), message);
  return written;
}

}  // namespace triga::format::onnx
