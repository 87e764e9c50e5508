#include <set>

#include "format/onnx/messages.h"
#include "format/onnx/read.h"
#include "format/onnx/tensors.h"

namespace triga::format::onnx {

Metadata read_metadata(const Bytes& file) {
  const ModelMessage model = decode_model(encoded(file));
  const GraphMessage graph = decode_graph(model.graph.value_or(""));
  Metadata result{.name = std::string(graph.name),
                  .description = std::string(model.description),
                  .author = std::string(model.producer)};
  for (const auto& [key, value] : model.metadata) result.properties.emplace(key, value);

  std::set<std::string_view> weights;
  for (const Encoded tensor : graph.initializers) weights.insert(name_and_place(tensor).first);
  const auto add = [](std::vector<TensorMetadata>& side, const ValueMessage& value) {
    TensorMetadata& tensor = side.emplace_back();
    tensor.name = value.name;
    if (!value.shape) return;
    for (const ValueMessage::Dimension& dimension : *value.shape)
      tensor.dimension_names.emplace_back(dimension.name);
  };
  for (const Encoded input : graph.inputs) {
    const ValueMessage value = decode_value(input);
    if (!weights.contains(value.name)) add(result.inputs, value);
  }
  for (const Encoded output : graph.outputs) add(result.outputs, decode_value(output));
  return result;
}

}  // namespace triga::format::onnx
