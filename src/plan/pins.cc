#include "plan/pins.h"

#include <map>
#include <set>
#include <string>
#include <utility>

#include "base/error.h"
#include "ir/imported.h"

namespace triga::plan {
namespace {

using PinKey = std::pair<Pin::By, std::string>;

/// What an operator answers to, strongest first.
std::vector<PinKey> pin_keys(const ir::Graph& graph, const ir::Op& op) {
  std::vector<PinKey> keys;
  keys.reserve(op.origins.size() + 2);
  for (const int origin : op.origins) keys.emplace_back(Pin::By::kIndex, std::to_string(origin));
  if (!op.outputs.empty()) keys.emplace_back(Pin::By::kName, graph.output(op).name);
  if (op.imported) keys.emplace_back(Pin::By::kType, op.imported->type);
  keys.emplace_back(Pin::By::kType, type_name(op));
  if (op.kind == ir::OpKind::kCustom) keys.emplace_back(Pin::By::kType, ir::name_of(op.kind));
  return keys;
}

}  // namespace

std::string_view type_name(const ir::Op& op) {
  return op.kind == ir::OpKind::kCustom ? op.attributes.text("custom_code") : ir::name_of(op.kind);
}

std::vector<const Pin*> resolve_pins(const ir::Graph& graph, std::span<const Pin> pins) {
  std::vector<const Pin*> resolved(graph.ops.size());
  if (pins.empty()) return resolved;
  std::map<PinKey, const Pin*> by_key;
  for (const Pin& pin : pins) by_key.try_emplace({pin.by, pin.key}, &pin);
  for (ir::OpId id = 0; id < graph.ops.size(); ++id) {
    for (const PinKey& key : pin_keys(graph, graph.ops[id])) {
      const auto found = by_key.find(key);
      if (found == by_key.end()) continue;
      resolved[id] = found->second;
      break;
    }
  }
  return resolved;
}

void check_pins(const ir::Module& module, std::span<const Pin> pins) {
  if (pins.empty()) return;
  // One set of rules serves many models, so a builtin type need not occur in this one.
  std::set<PinKey> known = {
#define TRIGA_OP(enumerator, code, name) {Pin::By::kType, name},
#include "ir/op_kinds.def"
#undef TRIGA_OP
  };
  for (const ir::Graph& graph : module.graphs) {
    for (const ir::Op& op : graph.ops) {
      for (PinKey& key : pin_keys(graph, op)) known.insert(std::move(key));
    }
    // What a folded operator wrote is now a constant.
    for (const ir::Tensor& tensor : graph.tensors) {
      if (tensor.is_constant()) known.emplace(Pin::By::kName, tensor.name);
    }
  }
  for (const Pin& pin : pins) {
    if (known.contains({pin.by, pin.key})) continue;
    constexpr std::string_view kWhat[] = {"type", "name", "index"};
    fail(ErrorCode::kInvalidArgument, "cannot pin {} to {}: no operator has that {}", pin.key,
         pin.backend, kWhat[static_cast<int>(pin.by)]);
  }
}

}  // namespace triga::plan
