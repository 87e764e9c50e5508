#include "format/onnx/builder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/types.h"
#include "ir/validate.h"

namespace triga::format::onnx {
namespace {

/// Nothing unless all are constants, and one is large.
std::vector<ir::Tensor> large_constants(const std::vector<Value>& values) {
  const auto is_constant = [](Value value) { return !value || value.is_constant(); };
  const auto is_large = [](Value value) {
    return value && value.tensor().byte_size() > kSmallConstant;
  };
  std::vector<ir::Tensor> tensors;
  if (!std::ranges::all_of(values, is_constant) || std::ranges::none_of(values, is_large)) {
    return tensors;
  }
  for (const Value value : values) tensors.push_back(value ? value.tensor() : ir::Tensor());
  return tensors;
}

std::vector<ir::TensorId> ids_of(const std::vector<Value>& values) {
  std::vector<ir::TensorId> ids(values.size());
  std::ranges::transform(values, ids.begin(), &Value::id);
  return ids;
}

}  // namespace

Builder::Builder(ir::Emitter& emitter, const ir::Op& op, const ImportedNode& node)
    : emitter_(emitter), op_(op), node_(node) {}

Value Builder::stored(size_t index) {
  require(has(index), "input {} is required", index);
  return value(op_.inputs[index]);
}

Dims Builder::list(size_t index, std::string_view attribute) {
  if (has(index)) return integers_in(input(index));
  const AttributeMessage* found = options().find(attribute);
  return found ? found->integers : Dims();
}

int Builder::output_count() const { return node_.output_positions.back() + 1; }

bool Builder::wants(int position) const {
  return std::ranges::binary_search(node_.output_positions, position);
}

Value Builder::add(ir::Tensor tensor) {
  // So that plans, traces and pins speak of the file's tensors.
  tensor.name = emitter_.graph().output(op_).name;
  return value(emitter_.graph().add(std::move(tensor)));
}

Value Builder::constant(DataType type, const Dims& shape, std::span<const double> values) {
  const auto make = [&]<typename T>(DataType held, const std::vector<T>& elements) {
    return cast(add({.type = held,
                     .shape = ir::Shape(shape),
                     .constant = ir::Constant(Bytes::copy_of<T>(elements))}),
                type);
  };
  if (type == DataType::kFloat32)
    return make(type, std::vector<float>(values.begin(), values.end()));
  return make(DataType::kFloat64, std::vector<double>(values.begin(), values.end()));
}

Value Builder::integers(const Dims& values, const std::optional<Dims>& shape) {
  return value(
      emitter_.graph().add({.type = DataType::kInt64,
                            .shape = shape ? ir::Shape(*shape) : ir::Shape{std::ssize(values)},
                            .constant = ir::Constant(Bytes::copy_of<int64_t>(values))}));
}

Value Builder::iota(int64_t count) {
  Dims values(check_table({count}));
  std::iota(values.begin(), values.end(), 0);
  return integers(values);
}

Value Builder::filled(DataType type, const Dims& shape, double value) {
  return broadcast_to(scalar(type, value), shape);
}

int64_t Builder::check_table(const Dims& shape) const {
  const ir::Tensor table{.type = DataType::kInt64, .shape = ir::Shape(shape)};
  ir::check_size(table, emitter_.limits());
  return table.shape.elements();
}

Value Builder::emit(OpKind kind, const std::vector<Value>& inputs, ir::Attributes attributes,
                    DataType type, ir::Quantization quantization, const ir::Op* like) {
  const auto add_operator = [&](ir::Tensor output) {
    const Value result = add(std::move(output));
    emitter_.emit({.kind = kind,
                   .inputs = ids_of(inputs),
                   .outputs = {result.id()},
                   .attributes = std::move(attributes),
                   .origins = like ? like->origins : std::vector<int>(),
                   .imported = like ? like->imported : nullptr});
    return result;
  };
  const auto make = [&] { return add_operator({.type = type, .quantization = quantization}); };
  std::vector<ir::Tensor> sources = large_constants(inputs);
  if (sources.empty()) return make();
  DerivedConstants::Recipe recipe{kind, attributes, std::move(sources), type, quantization};
  return remembered(std::move(recipe), make, add_operator);
}

std::vector<Value> Builder::emit_several(OpKind kind, const std::vector<Value>& inputs,
                                         ir::Attributes attributes,
                                         const std::vector<DataType>& types) {
  std::vector<Value> outputs;
  for (const DataType type : types) outputs.push_back(add({.type = type}));
  emitter_.emit({.kind = kind,
                 .inputs = ids_of(inputs),
                 .outputs = ids_of(outputs),
                 .attributes = std::move(attributes)});
  return outputs;
}

Value Builder::derive(const std::vector<Value>& sources, const ir::Quantization& key,
                      FunctionRef<ir::Tensor()> make) {
  std::vector<ir::Tensor> tensors = large_constants(sources);
  if (tensors.empty()) return add(make());
  return remembered(
      {OpKind::kImported, {}, std::move(tensors), DataType::kOpaque, key},
      [&] { return add(make()); }, [&](ir::Tensor tensor) { return add(std::move(tensor)); });
}

Value Builder::remembered(DerivedConstants::Recipe recipe, FunctionRef<Value()> make,
                          FunctionRef<Value(ir::Tensor)> recall) {
  const size_t position = derived_++;
  if (std::optional<ir::Tensor> known = node_.derived.find(recipe))
    return recall(std::move(*known));
  const Value result = make();
  if (result.is_constant()) node_.derived.store(position, std::move(recipe), result.tensor());
  return result;
}

const ir::Op* source_of(Value value, std::string_view type) {
  const ir::Op* source = value.builder().emitter().source(value.id());
  return source && source->imported->type == type ? source : nullptr;
}

const ir::Op* writer_of(Value value, OpKind kind) {
  const ir::Op* writer = value.builder().emitter().writer(value.id());
  return writer && writer->kind == kind ? writer : nullptr;
}

}  // namespace triga::format::onnx
