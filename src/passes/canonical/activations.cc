#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "ir/parameters.h"
#include "passes/canonical/operators.h"
#include "passes/canonical/polynomial.h"
#include "passes/canonical/steps.h"

// GELU in both its forms and hard-swish are x times a gate that rises from 0 to 1. Each tensor that
// follows from x is written as a polynomial in x and that gate.
namespace triga::passes {
namespace {

/// From the gate's function back to x. The tanh form of GELU takes up to 5.
constexpr int kMostStepsToX = 8;
/// Exporters round these functions' constants to as few as 6 digits.
constexpr float kConstantTolerance = 4e-6F;

constexpr int kGate = 1;

bool nearly_equal(const Polynomial& given, const Polynomial& wanted) {
  return given.size() == wanted.size() &&
         std::all_of(wanted.begin(), wanted.end(), [&](const auto& entry) {
           const float number = entry.second[0];
           return std::abs(number_in(given, entry.first) - number) <= kConstantTolerance * number;
         });
}

/// The function that the operator applies last.
ir::OpKind last_function(const ir::Op& op) {
  const bool is_clamped = ir::fused_activation(op) == ir::Activation::kRelu6;
  return is_clamped && is_elementwise(op.kind) ? ir::OpKind::kRelu6 : op.kind;
}

/// One way to write a gate: `function(argument)` is `slope * gate + offset`.
struct GateSpelling {
  ir::OpKind function;
  /// The coefficients of 1, x and x^3.
  float argument[3];
  float slope;
  float offset;
  ir::OpKind activation;
  bool approximate = false;
};

const GateSpelling* gate_spelling(ir::OpKind function) {
  using enum ir::OpKind;
  constexpr float kLinear = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  constexpr float kCubic = kLinear * 0.044715F;
  static constexpr GateSpelling kSpellings[] = {
      {kErf, {0, 1 / std::numbers::sqrt2_v<float>, 0}, 2, -1, kGelu},
      {kTanh, {0, kLinear, kCubic}, 2, -1, kGelu, true},
      {kLogistic, {0, 2 * kLinear, 2 * kCubic}, 1, 0, kGelu, true},
      {kRelu6, {3, 1, 0}, 6, 0, kHardSwish},
      {kRelu0To1, {0.5F, 1.0F / 6, 0}, 1, 0, kHardSwish},
  };
  const auto found = std::ranges::find(kSpellings, function, &GateSpelling::function);
  return found == std::end(kSpellings) ? nullptr : found;
}

class ActivationMatcher {
 public:
  ActivationMatcher(Editor& editor, ir::TensorId x, ir::OpId gate, const GateSpelling& spelling)
      : editor_(editor), x_(x), gate_(gate), spelling_(spelling), expansion_(editor, x) {}

  bool fuse() {
    expansion_.grow([&](const ir::Op& op) { return evaluate(op); });
    for (const ir::TensorId result : expansion_.results()) {
      if (!nearly_equal(*expansion_.find(result), term(1, {1, 1})) ||
          !expansion_.is_sole_result(result)) {
        continue;
      }
      const ir::OpId id = editor_.writer(result);
      ir::Attributes attributes;
      if (spelling_.approximate) attributes.set("approximate", int64_t{1});
      editor_.credit(id, gate_);
      editor_.replace(id, spelling_.activation, {x_}, attributes);
      return true;
    }
    return false;
  }

 private:
  std::optional<Polynomial> operand(const ir::Op& op, size_t index) const {
    if (!op.has_input(index)) return {};
    if (const Polynomial* known = expansion_.find(op.inputs[index])) return *known;
    const std::optional<float> number = uniform_value(editor_, op.inputs[index]);
    return number ? std::optional(term(*number)) : std::nullopt;
  }

  std::optional<Polynomial> evaluate(const ir::Op& op) const {
    const bool is_gate = &op == &editor_.op(gate_);
    if (!is_elementwise(op.kind) || editor_.shape(op.outputs[0]) != editor_.shape(x_) ||
        !(is_gate || is_plain_float(editor_.graph(), op))) {
      return {};
    }
    std::optional<Polynomial> value = operand(op, 0);
    if (value && op.kind != spelling_.function) {
      const std::optional<Polynomial> other = operand(op, 1);
      value = arithmetic(op.kind, *value, other ? &*other : nullptr);
    } else if (!is_gate) {
      return {};
    }
    if (!value || !is_gate) return value;
    const auto [constant, linear, cubic] = spelling_.argument;
    if (!nearly_equal(*value, term(constant) + term(linear, {1}) + term(cubic, {3}))) return {};
    return term(spelling_.slope, power_of(kGate)) + term(spelling_.offset);
  }

  Editor& editor_;
  ir::TensorId x_;
  ir::OpId gate_;
  const GateSpelling& spelling_;
  Expansion expansion_;
};

}  // namespace

void fuse_activation(Editor& editor, ir::OpId id) {
  const GateSpelling* spelling = gate_spelling(last_function(editor.op(id)));
  if (spelling == nullptr || editor.tensor(editor.op(id).outputs[0]).type != DataType::kFloat32) {
    return;
  }
  ir::OpId step_op = id;
  for (int step = 0; step < kMostStepsToX && step_op != ir::kNoOp; ++step) {
    const ir::Op& op = editor.op(step_op);
    if (!is_elementwise(op.kind)) return;
    const ir::TensorId x = op.inputs[editor.tensor(op.inputs[0]).is_constant() && op.has_input(1)];
    if (editor.tensor(x).type != DataType::kFloat32) return;
    // Both the gate and the product read x.
    if (editor.uses(x) > 1 && ActivationMatcher(editor, x, id, *spelling).fuse()) return;
    step_op = editor.writer(x);
  }
}

}  // namespace triga::passes
