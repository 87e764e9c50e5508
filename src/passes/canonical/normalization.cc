#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "ir/parameters.h"
#include "passes/canonical/operators.h"
#include "passes/canonical/polynomial.h"
#include "passes/canonical/steps.h"

// A normalization is recognised by algebra, since no two exporters order its steps alike. Each
// tensor that follows from x is written as a polynomial in x, the means of x and of its square over
// the last axis, and one inverse root, with a coefficient for each channel. The last tensor that
// comes out as gain * (x - mean) * root + offset, or as the same without the mean, is the result.
namespace triga::passes {
namespace {

enum Symbol { kX, kMeanOfX, kMeanOfSquares, kInverseRoot };

/// Equal but for the rounding of the coefficients, such as that of 1 / channels * channels.
bool is_close(float a, float b) { return std::abs(a - b) <= 0x1p-21F * std::abs(b); }

/// The mean over the channels.
std::optional<Polynomial> mean_of(const Polynomial& a) {
  Polynomial mean;
  for (const auto& [given, coefficient] : a) {
    Powers powers = given;
    const int exponent = std::exchange(powers[kX], 0);
    if (coefficient.size() > 1 || exponent < 0 || exponent > 2) return {};
    if (exponent > 0) ++powers[exponent == 1 ? kMeanOfX : kMeanOfSquares];
    mean = mean + term(coefficient[0], powers);
  }
  return mean;
}

/// Whether the operator is a MEAN or SUM over the last axis, and no other that is longer than 1.
bool sums_channels(const ir::Graph& graph, const ir::Op& op) {
  if (op.kind != ir::OpKind::kMean && op.kind != ir::OpKind::kSum) return false;
  const ir::Shape& shape = graph.input(op).shape;
  return shape.back() > 1 && ir::reduced_axes(graph, op) >> (shape.rank() - 1) == 1 &&
         graph.output(op).shape.elements() * shape.back() == shape.elements();
}

class NormalizationMatcher {
 public:
  NormalizationMatcher(Editor& editor, ir::TensorId x)
      : editor_(editor), x_(x), shape_(editor.shape(x)), expansion_(editor, x) {}

  void fuse(ir::OpId first_mean) {
    expansion_.grow([&](const ir::Op& op) { return evaluate(op); });
    for (const ir::TensorId result : expansion_.results()) {
      if (replace(result, first_mean)) return;
    }
  }

 private:
  /// What the inverse root is of: the variance or the mean of squares, plus epsilon.
  struct Root {
    bool is_centred = false;
    float epsilon = 0;
  };

  bool is_full(const ir::Shape& shape) const {
    return shape.elements() == shape_.elements() && shape.back() == shape_.back();
  }
  bool is_per_row(const ir::Shape& shape) const {
    return shape.elements() * shape_.back() == shape_.elements();
  }

  std::optional<Polynomial> operand(const ir::Op& op, size_t index) const {
    const ir::Tensor& tensor = editor_.graph().input(op, index);
    const bool gives_full = is_full(editor_.graph().output(op).shape);
    if (const Polynomial* known = expansion_.find(op.inputs[index])) {
      if (gives_full && !is_full(tensor.shape) && tensor.shape.back() != 1) return {};
      return *known;
    }
    if (!tensor.is_constant() || tensor.type != DataType::kFloat32) return {};
    if (const std::optional<float> number = uniform_value(editor_, op.inputs[index])) {
      return term(*number);
    }
    if (!gives_full || tensor.shape.elements() != tensor.shape.back()) return {};
    const Bytes bytes = tensor.constant.pin();
    return Polynomial{{{}, {bytes.as<float>().begin(), bytes.as<float>().end()}}};
  }

  /// Where `a` is factor * (variance + epsilon), or the same with the mean of squares.
  static std::optional<Root> root_of(const Polynomial& a) {
    const float factor = number_in(a, power_of(kMeanOfSquares));
    const float centring = number_in(a, power_of(kMeanOfX, 2));
    const Root root{centring != 0, number_in(a, {}) / factor};
    const size_t terms = 1 + (root.is_centred ? 1 : 0) + (root.epsilon != 0 ? 1 : 0);
    if (!(factor > 0) || !(root.epsilon >= 0) || a.size() != terms ||
        (root.is_centred && !is_close(-centring, factor))) {
      return {};
    }
    return root;
  }

  /// `a` to the power of 1/2 or -1/2.
  std::optional<Polynomial> take_root(const Polynomial& a, bool inverts) {
    const std::optional<Root> root = root_of(a);
    if (!root || root_) return {};
    root_ = root;
    const float factor = std::sqrt(number_in(a, power_of(kMeanOfSquares)));
    return term(inverts ? 1 / factor : factor, power_of(kInverseRoot, inverts ? 1 : -1));
  }

  std::optional<Polynomial> evaluate(const ir::Op& op) {
    using enum ir::OpKind;
    const ir::Graph& graph = editor_.graph();
    const ir::Shape& result = graph.output(op).shape;
    if (!is_plain_float(graph, op) || (!is_full(result) && !is_per_row(result))) return {};
    std::optional<Polynomial> a = operand(op, 0);
    if (!a) return {};
    if (is_reshape(op.kind)) return a;
    if (sums_channels(graph, op) && is_full(graph.input(op).shape)) {
      return mean_of(*a * term(op.kind == kSum ? static_cast<float>(shape_.back()) : 1));
    }
    switch (op.kind) {
      case kBroadcastTo: return a;
      case kSqrt: return take_root(*a, false);
      case kRsqrt: return take_root(*a, true);
      // A variance is not negative, but for its rounding.
      case kRelu: return root_of(*a) ? a : std::nullopt;
      default: break;
    }
    const bool is_binary = is_elementwise(op.kind) && op.inputs.size() == 2;
    const std::optional<Polynomial> b = is_binary ? operand(op, 1) : std::nullopt;
    if (b && op.kind == kMaximum && (a->empty() || b->empty()) && root_of(*a + *b)) return *a + *b;
    if (b && op.kind == kPow && (*b == term(0.5) || *b == term(-0.5))) {
      return take_root(*a, *b == term(-0.5));
    }
    return arithmetic(op.kind, *a, b ? &*b : nullptr);
  }

  bool replace(ir::TensorId result, ir::OpId first_mean) {
    // RMS_NORM reads an epsilon of 0 as its default.
    if (!root_ || (!root_->is_centred && root_->epsilon == 0)) return false;
    Polynomial rest = *expansion_.find(result);
    const auto take = [&](const Powers& powers) {
      const auto taken = rest.extract(powers);
      return taken.empty() ? Coefficient() : taken.mapped();
    };
    const Coefficient gain = take({1, 0, 0, 1});
    const Coefficient of_mean = root_->is_centred ? take({0, 1, 0, 1}) : Coefficient();
    const Coefficient offset = take({});
    const auto cancels = [](float a, float b) { return is_close(-a, b); };
    const auto is_finite = [](float value) { return std::isfinite(value); };
    if (gain.empty() || !rest.empty() || !std::all_of(gain.begin(), gain.end(), is_finite) ||
        (root_->is_centred &&
         !std::equal(of_mean.begin(), of_mean.end(), gain.begin(), gain.end(), cancels)) ||
        !expansion_.is_sole_result(result)) {
      return false;
    }
    const ir::OpId id = editor_.writer(result);
    // A reshape at the end stays, and can then move on.
    if (is_reshape(editor_.op(id).kind)) return false;
    editor_.credit(id, first_mean);
    std::vector<ir::TensorId> inputs = {editor_.reshape_before(id, x_, editor_.shape(result)),
                                        editor_.add_floats(gain)};
    if (!offset.empty()) inputs.push_back(editor_.add_floats(offset));
    editor_.replace(id, root_->is_centred ? ir::OpKind::kLayerNorm : ir::OpKind::kRmsNorm,
                    std::move(inputs), {{"epsilon", double{root_->epsilon}}});
    return true;
  }

  Editor& editor_;
  ir::TensorId x_;
  ir::Shape shape_;
  Expansion expansion_;
  std::optional<Root> root_;
};

/// What `tensor` is the square of; else itself.
ir::TensorId before_square(const Editor& editor, ir::TensorId tensor) {
  using enum ir::OpKind;
  if (editor.writer(tensor) == ir::kNoOp) return tensor;
  const ir::Op& op = editor.op(editor.writer(tensor));
  const bool squares = op.kind == kSquare || (op.kind == kMul && op.inputs[0] == op.inputs[1]) ||
                       (op.kind == kPow && uniform_value(editor, op.inputs[1]) == 2.0F);
  return squares && editor.shape(op.inputs[0]) == editor.shape(tensor) ? op.inputs[0] : tensor;
}

}  // namespace

void fuse_normalization(Editor& editor, ir::OpId id) {
  const ir::Op& op = editor.op(id);
  if (!sums_channels(editor.graph(), op) || !is_plain_float(editor.graph(), op)) return;
  ir::TensorId x = before_square(editor, op.inputs[0]);
  // The statistics may be taken of x in another shape than the one that they are applied to.
  const ir::Op* reshape = reshape_behind(editor, x);
  if (reshape != nullptr && editor.shape(reshape->inputs[0]).back() == editor.shape(x).back()) {
    x = reshape->inputs[0];
  }
  if (!editor.tensor(x).is_constant()) NormalizationMatcher(editor, x).fuse(id);
}

}  // namespace triga::passes
