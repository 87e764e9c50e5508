#include <cfloat>
#include <cmath>

#include "format/onnx/builder.h"
#include "format/onnx/fusion.h"
#include "format/onnx/layers.h"

namespace triga::format::onnx {
namespace {

Value logistic(Value x) { return apply(OpKind::kLogistic, {x}); }

Value rectified(Value x) {
  return x.is_float() ? apply(OpKind::kRelu, {x}) : binary(OpKind::kMaximum, x, 0.0);
}

Value exponential_unit(Value x, double alpha) {
  if (alpha == 1) return apply(OpKind::kElu, {x});
  return rectified(x) + apply(OpKind::kElu, {binary(OpKind::kMinimum, x, 0.0)}) * alpha;
}

/// In a form that cannot overflow.
Value softplus(Value x) {
  const Value tail = apply(OpKind::kExp, {apply(OpKind::kAbs, {x}) * -1});
  // Below this, log(1 + t) has lost more digits than the series t - t^2 / 2 leaves out.
  constexpr double kSeriesLimit = 4e-3;
  return rectified(x) + where(binary(OpKind::kLess, tail, kSeriesLimit), tail * (1 - tail * 0.5),
                              apply(OpKind::kLog, {tail + 1}));
}

Results lower_activation(Builder& b) {
  const auto option = [&](std::string_view name) {
    return b.options().has(name) ? std::optional(b.options().real(name, 0)) : std::nullopt;
  };
  const std::string_view type = b.node().type;
  return {activate(type, b.input(), option("alpha"), option(type == "Selu" ? "gamma" : "beta"))};
}

Results lower_relu(Builder& b) {
  return {fuse_activation(b.stored(), ir::Activation::kRelu) ? b.stored() : rectified(b.input())};
}

Results lower_clip(Builder& b) {
  const auto bound = [&](size_t index, std::string_view name) {
    if (!b.options().has(name)) return b.has(index) ? reshape(b.input(index), {}) : Value();
    return b.scalar(computable(b.stored()).type(), b.options().real(name, 0));
  };
  const Value least = bound(1, "min");
  const Value most = bound(2, "max");
  if (b.stored().is_float() && number_in(least) == 0.0) {
    if (!most || number_in(most) >= FLT_MAX) return lower_relu(b);
    if (number_in(most) == 6.0) {
      if (fuse_activation(b.stored(), ir::Activation::kRelu6)) return {b.stored()};
      return {apply(OpKind::kRelu6, {b.input()})};
    }
  }
  Value x = b.input();
  // In this order of operands, NaN stays NaN.
  if (least) x = binary(OpKind::kMaximum, least, x);
  return {most ? binary(OpKind::kMinimum, most, x) : x};
}

Results lower_prelu(Builder& b) {
  const Value x = b.input(0);
  if (x.is_float()) return {apply(OpKind::kPrelu, {x, b.input(1)})};
  return {where(binary(OpKind::kLess, x, 0.0), x * b.input(1), x)};
}

Results lower_shrink(Builder& b) {
  const Value x = b.input().is_float() ? b.input() : cast(b.input(), DataType::kFloat64);
  const double bias = b.options().real("bias", 0);
  const double limit = b.options().real("lambd", 0.5);
  return {where(binary(OpKind::kLess, x, -limit), x + bias,
                where(binary(OpKind::kGreater, x, limit), x - bias, 0.0))};
}

Value gelu(Value x, bool approximates) {
  return apply(OpKind::kGelu, {x}, {{"approximate", int64_t{approximates}}});
}

Results lower_gelu(Builder& b) {
  const Value y = gelu(b.input(), b.options().choice("approximate", {"none", "tanh"}) == "tanh");
  return {b.node().type == "GeGLU" ? y * b.input(1) : y};
}

template <bool kApproximates>
Results lower_biased_gelu(Builder& b) {
  const bool adds = b.has(1) && !fuse_affine(b.stored(), {}, b.input(1));
  return {gelu(adds ? b.input(0) + b.input(1) : b.input(), kApproximates)};
}

Results lower_quick_gelu(Builder& b) {
  return {activate("Swish", b.input(), b.options().real("alpha", 1.702))};
}

Results lower_swiglu(Builder& b) {
  return {activate("Swish", b.input(), b.options().real("alpha", 1)) * b.input(1)};
}

template <OpKind kKind>
Results lower_softmax(Builder& b) {
  return {along_softmax_axis(b.input(), b.opset(), b.options(),
                             [](Value x, int axis) { return softmax(x, axis, kKind); })};
}

Results lower_hardmax(Builder& b) {
  return {along_softmax_axis(b.input(), b.opset(), b.options(), [&](Value x, int axis) {
    const Value best = b.emit(OpKind::kArgMax, {x, b.integer(axis)}, {}, DataType::kInt64);
    return binary(OpKind::kEqual, unsqueeze(best, axis),
                  along(b.iota(x.dim(axis)), axis, x.rank()));
  })};
}

Results lower_dropout(Builder& b) {
  if (b.has(2) && real_in(b.input(2)) != 0) {
    fail(ErrorCode::kUnsupported, "training_mode is not supported");
  }
  return {b.stored(), b.wants(1) ? b.filled(DataType::kBool, b.stored().dims(), 1) : Value()};
}

}  // namespace

Value activate(std::string_view name, Value x, std::optional<double> alpha,
               std::optional<double> beta) {
  using enum OpKind;
  const auto tanh = [](Value v) { return apply(kTanh, {v}); };
  if (name == "Relu") return rectified(x);
  if (name == "Sigmoid") return logistic(x);
  if (name == "Tanh") return tanh(x);
  if (name == "Affine") return x * alpha.value_or(1) + beta.value_or(0);
  if (name == "Celu") return apply(kElu, {x / alpha.value_or(1)}) * alpha.value_or(1);
  if (name == "Elu") return exponential_unit(x, alpha.value_or(1));
  if (name == "HardSigmoid") return clamp(x * alpha.value_or(0.2) + beta.value_or(0.5), 0, 1);
  if (name == "HardSwish") return apply(kHardSwish, {x});
  if (name == "LeakyRelu") return apply(kLeakyRelu, {x}, {{"alpha", alpha.value_or(0.01)}});
  if (name == "Mish") return x * tanh(softplus(x));
  if (name == "ScaledTanh") return tanh(x * beta.value_or(1)) * alpha.value_or(1);
  if (name == "Selu") {
    return exponential_unit(x, alpha.value_or(1.6732632423543772)) *
           beta.value_or(1.0507009873554805);
  }
  if (name == "Softplus") return softplus(x);
  if (name == "Softsign") return x / (apply(kAbs, {x}) + 1);
  if (name == "Swish") return x * logistic(x * alpha.value_or(1));
  if (name == "ThresholdedRelu") return where(binary(kGreater, x, alpha.value_or(1)), x, 0.0);
  fail(ErrorCode::kUnsupported, "the activation '{}' is not supported", name);
}

Value softmax(Value x, int64_t axis, OpKind kind) {
  const int at = x.axis(axis);
  return move_axis(apply(kind, {move_axis(x, at, -1)}, {{"beta", 1.0}}), -1, at);
}

Value along_softmax_axis(Value x, int64_t opset, const Options& options,
                         FunctionRef<Value(Value, int axis)> function) {
  const int axis = x.axis(options.integer("axis", opset < 13 ? 1 : -1));
  if (opset >= 13) return function(x, axis);
  return reshape(function(reshape(x, joined(x.dims(0, axis), {x.size(axis, x.rank())})), axis),
                 x.dims());
}

std::span<const Operator> activation_operators() {
  static constexpr Operator kOperators[] = {
      {"Celu", lower_activation},
      {"Clip", lower_clip},
      {"Dropout", lower_dropout, "0b", "2"},
      {"Elu", lower_activation},
      {"GeGLU", lower_gelu},
      {"Gelu", lower_gelu},
      {"HardSigmoid", lower_activation},
      {"HardSwish", lower_activation},
      {"Hardmax", lower_hardmax},
      {"LeakyRelu", lower_activation},
      {"LogSoftmax", lower_softmax<OpKind::kLogSoftmax>},
      {"Mish", lower_activation},
      {"PRelu", lower_prelu},
      {"Relu", lower_relu},
      {"Selu", lower_activation},
      {"Shrink", lower_shrink},
      {"Sigmoid", lower_activation},
      {"Softmax", lower_softmax<OpKind::kSoftmax>},
      {"Softplus", lower_activation},
      {"Softsign", lower_activation},
      {"SwiGLU", lower_swiglu},
      {"Swish", lower_activation},
      {"Tanh", lower_activation},
      {"ThresholdedRelu", lower_activation},
      {"com.microsoft.BiasGelu", lower_biased_gelu<false>},
      {"com.microsoft.FastGelu", lower_biased_gelu<true>},
      {"com.microsoft.Gelu", lower_gelu},
      {"com.microsoft.QuickGelu", lower_quick_gelu},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
