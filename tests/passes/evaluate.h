#pragma once

#include <gmock/gmock.h>

#include <map>
#include <string>
#include <vector>

#include "passes/prepare.h"
#include "passes/specialize.h"
#include "reference/reference.h"
#include "support/graph_builder.h"
#include "triga/error.h"

namespace triga::testing {

using enum ir::OpKind;
using ::testing::ElementsAre;

inline ir::Module prepared(ir::Module module) {
  passes::prepare(module);
  return module;
}

inline ir::Module prepared(const ir::Graph& graph) { return prepared(ir::Module{{graph}}); }

inline ir::Graph specialized(const ir::Module& module,
                             const std::vector<passes::Binding>& bindings = {}) {
  return passes::specialize(module, module.graphs[0], bindings);
}

/// "CONV_2D 1 0; RELU 2": each operator with its origins.
inline std::string outline(const ir::Graph& graph) {
  std::string text;
  for (const ir::Op& op : graph.ops) {
    text += (text.empty() ? "" : "; ") + std::string(name_of(op.kind));
    for (const int origin : op.origins) text += " " + std::to_string(origin);
  }
  return text;
}

/// An output of a graph with known shapes and no control flow, on seeded inputs.
inline std::vector<float> evaluate(const ir::Graph& graph, size_t output = 0) {
  std::mt19937 random(1);
  std::map<ir::TensorId, Bytes> values;
  for (const ir::TensorId id : graph.inputs) values[id] = random_values(graph.tensors[id], random);
  const auto address = [&](ir::TensorId id) -> void* {
    if (id == ir::kNoTensor) return nullptr;
    const ir::Tensor& tensor = graph.tensors[id];
    if (!values.contains(id)) {
      values[id] =
          tensor.is_constant() ? tensor.constant.pin() : Bytes(AlignedBuffer(tensor.byte_size()));
    }
    return const_cast<std::byte*>(values[id].data());
  };
  for (const ir::Op& op : graph.ops) {
    std::vector<void*> inputs(op.inputs.size());
    std::vector<void*> outputs(op.outputs.size());
    std::transform(op.inputs.begin(), op.inputs.end(), inputs.begin(), address);
    std::transform(op.outputs.begin(), op.outputs.end(), outputs.begin(), address);
    const reference::Routine routine = reference::bind(graph, op);
    const AlignedBuffer scratch(routine.scratch_bytes);
    routine.run({inputs, outputs, scratch.data()});
  }
  const auto* result = static_cast<const float*>(address(graph.outputs[output]));
  return {result, result + graph.tensors[graph.outputs[output]].shape.elements()};
}

}  // namespace triga::testing
