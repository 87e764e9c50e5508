#include "format/load.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "format/bundle.h"
#include "format/document.h"
#include "format/onnx/read.h"
#include "format/options.h"
#include "format/package.h"
#include "format/read_tensor.h"
#include "ir/validate.h"

namespace triga::format {
namespace {

std::vector<ir::TensorId> tensor_list(const Record& record, std::string_view field, size_t tensors,
                                      bool may_be_absent = false) {
  const std::vector<int64_t> indices = record.integers(field);
  std::vector<ir::TensorId> list;
  list.reserve(indices.size());
  with_context([&] { return field; },
               [&] {
                 for (const int64_t index : indices) {
                   const bool absent = may_be_absent && index == ir::kNoTensor;
                   list.push_back(absent ? ir::kNoTensor : checked_index(index, tensors, "tensor"));
                 }
               });
  return list;
}

/// RESHAPE reads its second input only if that is a vector, and old converters leave another there
/// that nothing writes.
void drop_unused_shape(const ir::Graph& graph, const std::vector<bool>& filled, ir::Op& op) {
  if (op.kind != ir::OpKind::kReshape || op.inputs.size() != 2 || !op.has_input(1)) return;
  const ir::Tensor& shape = graph.input(op, 1);
  if (shape.shape.rank() != 1 && !filled[op.inputs[1]]) op.inputs.pop_back();
}

/// An empty buffer is how a file says both "not constant" and "a constant without elements".
void settle_constants(ir::Graph& graph) {
  std::vector<bool> filled(graph.tensors.size());
  for (const ir::TensorId input : graph.inputs) {
    filled[input] = true;
    graph.tensors[input].constant = {};
  }
  for (const ir::Op& op : graph.ops) {
    for (const ir::TensorId output : op.outputs) filled[output] = true;
  }
  for (ir::Op& op : graph.ops) drop_unused_shape(graph, filled, op);
  for (size_t id = 0; id < filled.size(); ++id) {
    ir::Tensor& tensor = graph.tensors[id];
    if (!filled[id] && !tensor.is_variable && tensor.shape.elements() == 0) {
      tensor.constant = ir::Constant(Bytes(AlignedBuffer(0)));
    }
  }
}

class ModuleReader {
 public:
  ModuleReader(const Document& document, const Limits& limits)
      : document_(document), tensors_(document, limits) {}

  ir::Module read() {
    ir::Module module;
    for (const Record& subgraph : document_.model.children("subgraphs")) {
      ir::in_subgraph(static_cast<int>(module.graphs.size()),
                      [&] { module.graphs.push_back(graph(subgraph)); });
    }
    for (const Record& record : document_.model.children("signature_defs")) {
      with_context([&] { return fmt::format("signature '{}'", record.text("signature_key")); },
                   [&] { module.signatures.push_back(signature(record, module)); });
    }
    return module;
  }

 private:
  ir::Graph graph(const Record& record) {
    ir::Graph graph{.name = std::string(record.text("name"))};
    const std::span<const Record> tensors = record.children("tensors");
    graph.tensors.reserve(tensors.size());
    obstacles_.clear();
    for (const Record& tensor : tensors) {
      ReadTensor read = with_context(
          [&] { return fmt::format("tensor {} '{}'", graph.tensors.size(), tensor.text("name")); },
          [&] { return tensors_.read(tensor, tensors); });
      graph.tensors.push_back(std::move(read.tensor));
      obstacles_.push_back(std::move(read.obstacle));
    }
    graph.inputs = tensor_list(record, "inputs", tensors.size());
    graph.outputs = tensor_list(record, "outputs", tensors.size());
    graph.ops.reserve(record.children("operators").size());
    for (const Record& op : record.children("operators")) {
      graph.ops.push_back(operation(op, static_cast<int>(graph.ops.size())));
    }
    settle_constants(graph);
    return graph;
  }

  ir::Op operation(const Record& record, int index) const {
    const std::span<const Record> codes = document_.model.children("operator_codes");
    const Record& code = codes[with_context(
        [&] { return fmt::format("operator {}", index); },
        [&] { return checked_index(record.integer("opcode_index"), codes.size(), "opcode"); })];
    ir::Op op{.kind = kind_of(code, document_.dialect), .origins = {index}};
    with_context([&] { return describe(op); },
                 [&] {
                   op.inputs = tensor_list(record, "inputs", obstacles_.size(), true);
                   op.outputs = tensor_list(record, "outputs", obstacles_.size());
                   op.intermediates = tensor_list(record, "intermediates", obstacles_.size());
                   if (op.kind != ir::OpKind::kCustom) return read_builtin_options(record, op);
                   read_custom_options(code.text("custom_code"),
                                       document_.custom_options_of(record), op);
                 });
    for (const auto* operands : {&op.outputs, &op.inputs}) {
      for (const ir::TensorId id : *operands) {
        if (id != ir::kNoTensor && !obstacles_[id].empty()) {
          op.attributes.set(ir::kObstacle, obstacles_[id]);
        }
      }
    }
    return op;
  }

  static ir::Signature signature(const Record& record, const ir::Module& module) {
    ir::Signature signature{
        .key = std::string(record.text("signature_key")),
        .graph = checked_index(record.integer("subgraph_index"), module.graphs.size(), "subgraph")};
    const size_t tensors = module.graphs[signature.graph].tensors.size();
    const auto ports = [&](std::string_view field) {
      std::vector<ir::Signature::Port> list;
      for (const Record& port : record.children(field)) {
        list.push_back({std::string(port.text("name")),
                        checked_index(port.integer("tensor_index"), tensors, "tensor")});
      }
      return list;
    };
    signature.inputs = ports("inputs");
    signature.outputs = ports("outputs");
    return signature;
  }

  const Document& document_;
  TensorReader tensors_;
  /// One per tensor of the subgraph being read.
  std::vector<std::string> obstacles_;
};

}  // namespace

ir::OpKind kind_of(const Record& operator_code, Dialect dialect) {
  // Old files have only the narrow field. Circle's own codes are negative, so that the larger of
  // the two would be the absent field's zero.
  const int64_t narrow = operator_code.integer("deprecated_builtin_code");
  const int64_t wide = operator_code.integer("builtin_code");
  const bool circle_only = dialect == Dialect::kCircle && (narrow < 0 || (narrow == 0 && wide < 0));
  const int64_t code = circle_only ? (narrow < 0 ? narrow : wide) : std::max(narrow, wide);
  if ((code < 0 && !circle_only) || code >= static_cast<int>(ir::OpKind::kDetectionPostProcess)) {
    fail(ErrorCode::kInvalidModel, "{} is not an operator code of {}", code, name_of(dialect));
  }
  return static_cast<ir::OpKind>(code);
}

ir::Module read_module(const Document& document, const Limits& limits) {
  const std::span<const Record> subgraphs = document.model.children("subgraphs");
  if (subgraphs.empty()) fail(ErrorCode::kInvalidModel, "the model has no subgraphs");
  ir::GraphSize size;
  for (const Record& subgraph : subgraphs) {
    size.operators += std::ssize(subgraph.children("operators"));
    size.tensors += std::ssize(subgraph.children("tensors"));
  }
  ir::check_size(size, limits);
  return ModuleReader(document, limits).read();
}

LoadedModel load_bytes(Bytes file, const Limits& limits, const std::string& path) {
  file = unbundle(file);
  if (dialect_of(file) == Dialect::kOnnx) {
    onnx::Model model = onnx::read_model(file, path, limits);
    return {std::move(model.module), Dialect::kOnnx, file, path, model.data_files};
  }
  const Document document = decode(std::move(file));
  return {read_module(document, limits), document.dialect, document.file};
}

LoadedModel load_file(const std::string& path, const Limits& limits) {
  const std::string model_path = single_model_path(path);
  Bytes file = read_path(model_path);
  return with_context(
      [&]() -> const auto& { return model_path; },
      [&] { return load_bytes(std::move(file), limits, model_path); });
}

}  // namespace triga::format
