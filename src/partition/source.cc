#include "partition/source.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "format/bundle.h"
#include "format/join.h"
#include "format/load.h"
#include "format/package.h"
#include "ir/topology.h"
#include "ir/validate.h"
#include "partition/dependencies.h"
#include "partition/spelling.h"

namespace triga::partition {
namespace {

Source read_document(const std::string& path, const Limits& limits) {
  if (const std::optional<format::Assembly> assembly = format::read_assembly(path)) {
    format::Document document = format::join_parts(*assembly, limits);
    const std::string first = std::filesystem::path(assembly->parts[0].path).filename();
    const std::string stem = first.substr(0, first.find('.'));
    return {fmt::format("{}.{}", stem, name_of(document.dialect)), std::move(document)};
  }
  const std::filesystem::path file = format::single_model_path(path);
  const Bytes bytes = format::read_path(file);
  return with_context([&] { return file.string(); },
                      [&]() -> Source {
                        if (format::dialect_of(bytes) != format::Dialect::kOnnx)
                          return {file.filename(), format::decode(bytes)};
                        return {file.filename(), std::nullopt, bytes,
                                format::load_bytes(bytes, limits, file).module};
                      });
}

int subgraph_of(const ir::Module& module, std::string_view key) {
  if (key.empty()) return 0;
  std::vector<std::string_view> keys;
  for (const ir::Signature& signature : module.signatures) {
    if (signature.key == key) return signature.graph;
    keys.push_back(signature.key);
  }
  fail(ErrorCode::kInvalidArgument, "there is no signature '{}'{}", key, suggestion(key, keys));
}

std::vector<ir::TensorId> find_tensors(const Source& source,
                                       const std::vector<std::string>& names) {
  std::vector<ir::TensorId> ids;
  for (const std::string& name : names) {
    const ir::TensorId id = find_tensor(source, name);
    if (std::find(ids.begin(), ids.end(), id) == ids.end()) ids.push_back(id);
  }
  return ids;
}

/// The operators that lead to `outputs` without passing a tensor that `is_cut`, with those that
/// share their state.
std::vector<bool> needed_operators(const Source& source, const std::vector<ir::TensorId>& outputs,
                                   const std::vector<bool>& is_cut) {
  const ir::Graph& graph = source.graph();
  const ir::Topology topology(graph);
  const Dependencies dependencies = find_dependencies(source, Followers::kUnpacking);
  std::vector<std::vector<ir::OpId>> partners(graph.ops.size());
  for (const sched::Arc& tie : dependencies.ties) {
    partners[tie.from].push_back(tie.to);
    partners[tie.to].push_back(tie.from);
  }

  std::vector<bool> needed = dependencies.initializes;
  std::vector<ir::OpId> open;
  const auto need = [&](ir::OpId op) {
    if (op == ir::kNoOp || needed[op]) return;
    needed[op] = true;
    open.push_back(op);
  };
  const auto need_tensor = [&](ir::TensorId id) {
    if (id != ir::kNoTensor && !is_cut[id]) need(topology.producer(id));
  };
  std::for_each(outputs.begin(), outputs.end(), need_tensor);
  while (!open.empty()) {
    const ir::OpId op = open.back();
    open.pop_back();
    std::for_each(graph.ops[op].inputs.begin(), graph.ops[op].inputs.end(), need_tensor);
    std::for_each(partners[op].begin(), partners[op].end(), need);
  }
  return needed;
}

/// ONNX files seldom say which dimensions inside are free, so all are if any input's is.
void declare_onnx_shapes(ir::Graph& graph, const std::vector<std::optional<ir::Shape>>& shapes,
                         bool freeze) {
  const auto is_fixed = [&](ir::TensorId id) { return graph.tensors[id].free_dims == 0; };
  const bool are_fixed = freeze || std::all_of(graph.inputs.begin(), graph.inputs.end(), is_fixed);
  for (size_t id = 0; id < shapes.size(); ++id) {
    ir::Tensor& tensor = graph.tensors[id];
    const bool is_declared = tensor.shape.rank() > 0 || tensor.free_dims == 0;
    if (!shapes[id] || (is_declared && !are_fixed)) continue;
    tensor.shape = *shapes[id];
    tensor.free_dims = are_fixed ? 0 : (1 << tensor.shape.rank()) - 1;
  }
}

}  // namespace

Source open_source(const std::string& path, std::string_view signature, const Limits& limits) {
  Source source = read_document(path, limits);
  with_context([&] { return std::string_view(path); },
               [&] {
                 if (source.document) source.module = format::read_module(*source.document, limits);
                 ir::validate(source.module, limits);
                 source.subgraph = subgraph_of(source.module, signature);
               });
  return source;
}

ir::TensorId find_tensor(const Source& source, std::string_view name) {
  std::vector<std::string_view> names;
  for (const ir::Tensor& tensor : source.graph().tensors) {
    if (tensor.name == name) return static_cast<ir::TensorId>(names.size());
    names.push_back(tensor.name);
  }
  for (const ir::Signature& signature : source.module.signatures) {
    for (const auto* ports : {&signature.inputs, &signature.outputs}) {
      for (const ir::Signature::Port& port : *ports) {
        if (signature.graph == source.subgraph && port.name == name) return port.tensor;
      }
    }
  }
  fail(ErrorCode::kInvalidArgument, "there is no tensor '{}'{}", name, suggestion(name, names));
}

void extract(Source& source, const std::vector<std::string>& from,
             const std::vector<std::string>& to, Warnings& warnings) {
  ir::Graph& graph = source.graph();
  std::vector<ir::TensorId> inputs = find_tensors(source, from);
  if (!to.empty()) graph.outputs = find_tensors(source, to);
  std::vector<bool> is_cut(graph.tensors.size());
  for (const ir::TensorId id : inputs) is_cut[id] = true;

  const std::vector<bool> needed = needed_operators(source, graph.outputs, is_cut);
  std::vector<bool> is_read(graph.tensors.size());
  for (const ir::TensorId id : graph.outputs) is_read[id] = true;
  std::vector<ir::Op> ops;
  for (size_t index = 0; index < needed.size(); ++index) {
    if (!needed[index]) continue;
    const ir::Op& op = ops.emplace_back(std::move(graph.ops[index]));
    for (const ir::TensorId id : op.inputs) {
      if (id != ir::kNoTensor) is_read[id] = true;
    }
    for (const ir::TensorId id : op.outputs) {
      if (!is_cut[id]) continue;
      fail(ErrorCode::kInvalidArgument, "cannot start from '{}': {} writes it and is still needed",
           graph.tensors[id].name, describe(op));
    }
  }
  graph.ops = std::move(ops);

  for (const ir::TensorId id : inputs) {
    if (is_read[id] && !graph.tensors[id].is_constant()) continue;
    fail(ErrorCode::kInvalidArgument, "cannot start from '{}': {}", graph.tensors[id].name,
         is_read[id] ? "it is a constant" : "the outputs do not depend on it");
  }
  for (const ir::TensorId id : graph.inputs) {
    if (!is_read[id] || is_cut[id]) continue;
    inputs.push_back(id);
    if (from.empty()) continue;
    warnings.push_back(fmt::format("the outputs also depend on the model's input '{}', which stays",
                                   graph.tensors[id].name));
  }
  graph.inputs = std::move(inputs);
}

void declare_shapes(Source& source, const std::vector<std::optional<ir::Shape>>& shapes,
                    bool freeze) {
  if (!source.document) return declare_onnx_shapes(source.graph(), shapes, freeze);
  std::vector<format::Record>& records =
      source.document->model.edit("subgraphs")[source.subgraph].edit("tensors");
  for (size_t id = 0; id < shapes.size(); ++id) {
    ir::Tensor& tensor = source.graph().tensors[id];
    const bool has_plain_shape =
        tensor.type != DataType::kOpaque && tensor.type != DataType::kResource;
    if (!shapes[id] || !has_plain_shape) continue;
    if (freeze || shapes[id]->rank() != tensor.shape.rank()) {
      records[id].clear("shape_signature");
      tensor.free_dims = 0;
    }
    if (*shapes[id] == tensor.shape) continue;
    tensor.shape = *shapes[id];
    records[id].set_integers("shape",
                             std::vector<int64_t>(tensor.shape.begin(), tensor.shape.end()));
  }
}

}  // namespace triga::partition
