#include "ir/rules.h"

#include <algorithm>
#include <unordered_map>

#include "ir/custom_op.h"
#include "ir/imported.h"
#include "ir/operand_pattern.h"
#include "ir/parameters.h"
#include "ir/rule.h"

namespace triga::ir {
namespace {

struct ParsedRule {
  OperandPattern operands;
  const Rule* rule;
};

const ParsedRule* find_rule(const Op& op) {
  static const auto rules = [] {
    std::unordered_map<OpKind, std::vector<ParsedRule>> all;
    for (const auto family :
         {detection_rules(), elementwise_rules(), generating_rules(), indexing_rules(),
          joining_rules(), normalization_rules(), product_rules(), recurrent_rules(),
          reduction_rules(), reshaping_rules(), slicing_rules(), stablehlo_rules(),
          window_rules()}) {
      for (const Rule& rule : family)
        all[rule.kind].push_back({OperandPattern(rule.operands), &rule});
    }
    return all;
  }();
  const auto forms = rules.find(op.kind);
  if (forms == rules.end()) return nullptr;
  for (const ParsedRule& form : forms->second) {
    if (!form.rule->applies || form.rule->applies(op)) return &form;
  }
  return nullptr;
}

bool can_infer_shapes(const Node& node) {
  const auto is_unknown = [&](TensorId id) {
    return id != kNoTensor && !node.graph.tensors[id].shape_known;
  };
  const std::vector<int> operands = shape_operands(node.op);
  return std::none_of(node.op.inputs.begin(), node.op.inputs.end(), is_unknown) &&
         std::all_of(operands.begin(), operands.end(),
                     [&](int index) { return node.input(index).is_constant(); });
}

/// Empty dimensions count as 1, so that strides and partial products cannot overflow either.
void check_output_size(const Shape& shape) {
  constexpr int64_t kMaxElements = int64_t{1} << 48;
  int64_t elements = 1;
  for (const int dim : shape) {
    require(dim >= 0, "output shape {} has a negative dimension", shape);
    require(dim <= kMaxElements / elements, "output shape {} has too many elements", shape);
    elements *= std::max(dim, 1);
  }
}

void infer_outputs(Graph& graph, const Op& op) {
  const Node node{graph, op};
  const ParsedRule* form = find_rule(op);
  if (!form && !op.custom) fail(ErrorCode::kUnsupported, "the operator is not supported");
  if (form) form->operands.check(node);
  const int64_t activation = node.integer("fused_activation_function");
  require(activation >= 0 && activation <= static_cast<int>(Activation::kSignBit),
          "fused activation {} is unknown", activation);

  if (!can_infer_shapes(node)) {
    for (const TensorId id : op.outputs) graph.tensors[id].shape_known = false;
    return;
  }
  const Shapes shapes = form ? form->rule->infer(node) : op.custom->output_shapes(graph, op);
  require(shapes.size() == op.outputs.size(), "gives {} outputs, not {}", shapes.size(),
          op.outputs.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    check_output_size(shapes[i]);
    Tensor& output = graph.tensors[op.outputs[i]];
    output.shape = shapes[i];
    output.shape_known = true;
  }
  // The scales of a per-channel output must fit the shape that it has now.
  const auto has_scales = [&](TensorId id) { return !graph.tensors[id].quantization.empty(); };
  if (form && std::ranges::any_of(op.outputs, has_scales)) form->operands.check(node);
}

}  // namespace

bool is_known(const Op& op) {
  if (op.kind == OpKind::kCustom) return op.custom != nullptr;
  if (op.kind == OpKind::kImported) return op.imported != nullptr;
  return is_control(op.kind) || find_rule(op) != nullptr;
}

bool is_control(OpKind kind) {
  using enum OpKind;
  return kind == kIf || kind == kWhile || kind == kCallOnce || kind == kVarHandle ||
         kind == kReadVariable || kind == kAssignVariable;
}

std::vector<int> shape_operands(const Op& op) {
  if (op.kind == OpKind::kImported) return op.imported->shape_operands;
  const ParsedRule* form = find_rule(op);
  return form ? form->operands.shape_operands(op) : std::vector<int>();
}

void infer(Graph& graph, const Op& op) {
  if (is_control(op.kind)) return;
  if (op.kind == OpKind::kImported) {
    // Only its lowering has shapes.
    for (const TensorId id : op.outputs) graph.tensors[id].shape_known = false;
    return;
  }
  with_context([&] { return describe(op); }, [&] { infer_outputs(graph, op); });
}

}  // namespace triga::ir
