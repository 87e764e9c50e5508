#include "format/write.h"

#include <algorithm>
#include <map>
#include <utility>

#include "format/tensor_type.h"

namespace triga::format {
namespace {

template <typename Values>
std::vector<int64_t> wide(const Values& values) {
  return {values.begin(), values.end()};
}

class ModelWriter {
 public:
  explicit ModelWriter(Dialect dialect) : dialect_(dialect), model_(table("Model")) {}

  Record write(const ir::Module& module) {
    model_.set("version", 3).edit("buffers").push_back(table("Buffer"));
    for (const ir::Graph& graph : module.graphs) {
      Record record = subgraph(graph);
      model_.edit("subgraphs").push_back(std::move(record));
    }
    for (const ir::Signature& entry : module.signatures) {
      model_.edit("signature_defs").push_back(signature(entry));
    }
    return std::move(model_);
  }

 private:
  Record table(std::string_view name) const { return {dialect_, name}; }

  int64_t add_buffer(const Bytes& data) {
    std::vector<Record>& buffers = model_.edit("buffers");
    buffers.push_back(table("Buffer").set("data", data));
    return std::ssize(buffers) - 1;
  }

  /// Blockwise scales become a tensor, appended to `extras`, whose first has the index `base`.
  Record quantization(const ir::Quantization& source, std::vector<Record>& extras, int64_t base) {
    Record record = table("QuantizationParameters");
    if (source.block_size == 0) {
      return record.set("scale", Bytes::copy_of<float>(source.scales))
          .set_integers("zero_point", wide(source.zero_points))
          .set("quantized_dimension", source.axis);
    }
    const auto extra = [&](DataType type, Bytes values) {
      const ir::Tensor holder{.type = type,
                              .shape = {std::ssize(source.scales)},
                              .constant = ir::Constant(std::move(values))};
      extras.push_back(tensor(holder, extras, base));
      return base + std::ssize(extras) - 1;
    };
    const auto& zeros = source.zero_points;
    const bool symmetric = std::count(zeros.begin(), zeros.end(), 0) == std::ssize(zeros);
    Record details = table("BlockwiseQuantization");
    details.set("block_size", source.block_size)
        .set("scales", extra(DataType::kFloat32, Bytes::copy_of<float>(source.scales)))
        .set("zero_points",
             symmetric ? -1 : extra(DataType::kInt32, Bytes::copy_of<int32_t>(zeros)));
    return record.set_child("details", std::move(details));
  }

  Record tensor(const ir::Tensor& source, std::vector<Record>& extras, int64_t base) {
    Record record = table("Tensor");
    std::vector<int64_t> shape = wide(source.shape);
    record.set_text("name", source.name)
        .set("type", tensor_type_of(source.type, dialect_))
        .set_integers("shape", shape);
    if (source.is_variable) record.set("is_variable", 1);
    if (source.is_constant()) record.set("buffer", add_buffer(source.constant.pin()));
    if (!source.quantization.empty()) {
      record.set_child("quantization", quantization(source.quantization, extras, base));
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (source.free_dims >> axis & 1) shape[axis] = -1;
    }
    if (source.free_dims != 0) record.set_integers("shape_signature", shape);
    return record;
  }

  int64_t opcode(const ir::Op& op) {
    const int code = static_cast<int>(op.kind);
    const bool is_custom = op.kind == ir::OpKind::kCustom;
    const std::string name(is_custom ? op.attributes.text("custom_code") : "");
    const auto [entry, is_new] = opcodes_.try_emplace({code, name}, opcodes_.size());
    if (is_new) {
      Record record = table("OperatorCode");
      record.set("deprecated_builtin_code", std::min(code, 127)).set("builtin_code", code);
      if (is_custom) record.set_text("custom_code", name);
      // LiteRT looks a kernel up by its version, and has one from version 1 on for all others.
      if (op.kind == ir::OpKind::kBroadcastTo) record.set("version", 2);
      model_.edit("operator_codes").push_back(std::move(record));
    }
    return entry->second;
  }

  Record options(const TableType& type, const ir::Attributes& attributes) const {
    Record record(type);
    for (const Field& field : type.fields) {
      const std::string_view name = field.name;
      if (!attributes.find(name)) continue;
      if (field.form == Field::Form::kString) {
        record.set_text(name, attributes.text(name));
      } else if (field.form == Field::Form::kScalars && field.scalar.is_real) {
        const std::vector<float> reals(attributes.reals(name).begin(),
                                       attributes.reals(name).end());
        record.set(name, Bytes::copy_of<float>(reals));
      } else if (field.form == Field::Form::kScalars) {
        record.set_integers(name, attributes.integers(name));
      } else if (field.scalar.is_real) {
        record.set(name, double{attributes.real(name)});
      } else if (field.enumeration && field.enumeration->name == "TensorType") {
        const auto data_type = static_cast<DataType>(attributes.integer(name));
        record.set(name, tensor_type_of(data_type, dialect_));
      } else {
        record.set(name, attributes.integer(name));
      }
    }
    return record;
  }

  Record operation(const ir::Op& op) {
    Record record = table("Operator");
    record.set("opcode_index", opcode(op))
        .set_integers("inputs", wide(op.inputs))
        .set_integers("outputs", wide(op.outputs));
    if (!op.intermediates.empty()) record.set_integers("intermediates", wide(op.intermediates));
    if (op.kind == ir::OpKind::kCustom) {
      return record.set_text("custom_options", op.attributes.text("custom_options"));
    }
    const TableType* type = options_type(name_of(op.kind));
    if (!type) return record;
    const bool in_first =
        record.type().field("builtin_options").enumeration->find(*type) != nullptr;
    return record.set_child(in_first ? "builtin_options" : "builtin_options_2",
                            options(*type, op.attributes));
  }

  Record subgraph(const ir::Graph& graph) {
    std::vector<Record> tensors;
    std::vector<Record> extras;
    std::vector<Record> operators;
    tensors.reserve(graph.tensors.size());
    operators.reserve(graph.ops.size());
    for (const ir::Tensor& source : graph.tensors) {
      tensors.push_back(tensor(source, extras, std::ssize(graph.tensors)));
    }
    tensors.insert(tensors.end(), extras.begin(), extras.end());
    for (const ir::Op& op : graph.ops) operators.push_back(operation(op));
    Record record = table("SubGraph");
    record.set_text("name", graph.name)
        .set("tensors", std::move(tensors))
        .set("operators", std::move(operators))
        .set_integers("inputs", wide(graph.inputs))
        .set_integers("outputs", wide(graph.outputs));
    return record;
  }

  Record signature(const ir::Signature& source) const {
    Record record = table("SignatureDef");
    record.set_text("signature_key", source.key).set("subgraph_index", source.graph);
    const auto add = [&](std::string_view field, const std::vector<ir::Signature::Port>& ports) {
      std::vector<Record>& maps = record.edit(field);
      for (const ir::Signature::Port& port : ports) {
        maps.push_back(
            table("TensorMap").set_text("name", port.name).set("tensor_index", port.tensor));
      }
    };
    add("inputs", source.inputs);
    add("outputs", source.outputs);
    return record;
  }

  Dialect dialect_;
  Record model_;
  std::map<std::pair<int, std::string>, int64_t> opcodes_;
};

}  // namespace

Record record_of(const ir::Module& module, Dialect dialect) {
  return ModelWriter(dialect).write(module);
}

}  // namespace triga::format
