#include "format/onnx/scope.h"

#include "ir/rule.h"

namespace triga::format::onnx {

ir::TensorId Scope::add(ReadTensor read) {
  unsupported.push_back(read.unsupported);
  return graph.add(std::move(read.tensor));
}

ir::TensorId Scope::add_input(ReadTensor read) {
  return graph.inputs.emplace_back(add(std::move(read)));
}

ReadTensor Scope::like(ir::TensorId id) const {
  const ir::Tensor& tensor = graph.tensors[id];
  return {{.name = tensor.name, .type = tensor.type, .free_dims = UINT8_MAX}, unsupported[id]};
}

ir::TensorId Scope::add_integer(int64_t value) {
  return add(
      {{.type = DataType::kInt64, .constant = ir::Constant(Bytes::copy_of(&value, sizeof value))}});
}

void Scope::define(std::string_view name, ir::TensorId id) {
  if (name.empty()) return;
  ir::require(names_.emplace(name, id).second, "'{}' is given a value twice", name);
}

ir::TensorId Scope::find(std::string_view name) {
  if (name.empty()) return ir::kNoTensor;
  if (const auto found = names_.find(name); found != names_.end()) return found->second;
  ir::require(parent_ != nullptr, "'{}' is read, but nothing before it gives it a value", name);
  return capture(parent_->find(name));
}

ir::TensorId Scope::capture(ir::TensorId outer) {
  if (outer == ir::kNoTensor) return outer;
  const auto value = parent_->values.find(outer);
  const ir::Tensor& tensor =
      value == parent_->values.end() ? parent_->graph.tensors[outer] : value->second;
  const auto [entry, is_new] = (tensor.is_constant() ? shared_ : captures_).try_emplace(outer);
  if (is_new) {
    entry->second = add(tensor.is_constant() ? ReadTensor{tensor, parent_->unsupported[outer]}
                                             : parent_->like(outer));
  }
  return entry->second;
}

}  // namespace triga::format::onnx
