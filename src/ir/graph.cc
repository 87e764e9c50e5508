#include "ir/graph.h"

#include "ir/imported.h"

#include <fmt/core.h>

#include <utility>

namespace triga::ir {

std::string_view name_of(OpKind kind) {
  switch (kind) {
#define TRIGA_OP(enumerator, code, name) \
  case OpKind::enumerator:               \
    return name;
#include "ir/op_kinds.def"
#undef TRIGA_OP
  }
  return {};
}

std::string_view name_of(Precision precision) {
  constexpr std::string_view kNames[] = {"default", "exact", "bfloat16",
                                         "float16", "int16", "int8"};
  return kNames[static_cast<int>(precision)];
}

TensorId Graph::add(Tensor tensor) {
  tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(tensors.size()) - 1;
}

std::string describe(const Op& op) {
  std::string name(op.kind == OpKind::kCustom ? op.attributes.text("custom_code")
                                              : name_of(op.kind));
  if (op.imported) name = op.imported->type;
  if (name.empty()) name = fmt::format("code {}", static_cast<int>(op.kind));
  if (op.origins.empty()) return name;
  return fmt::format("operator {} ({})", op.origins.front(), name);
}

}  // namespace triga::ir
