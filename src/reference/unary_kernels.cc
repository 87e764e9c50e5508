#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "reference/fixed_point.h"
#include "reference/int16_curves.h"
#include "reference/mapping.h"
#include "reference/wrapping.h"

namespace triga::reference {
namespace {

template <double (*kFunction)(double)>
Routine real_unary(const Node& node) {
  return map_reals(node, [](double x) { return kFunction(x); });
}

/// For the functions that LiteRT interpolates in int16.
template <double (*kFunction)(double)>
Routine curved_unary(const Node& node) {
  if (node.input().type != DataType::kInt16 || zero_point_of(node.output()) != 0)
    return real_unary<kFunction>(node);
  return map_stored(node, Curve(kFunction, int16_span(node.input()), int16_span(node.output())));
}

template <double (*kFunction)(double)>
Routine squashing_unary(const Node& node) {
  if (!is_unit_int16(node.output())) return real_unary<kFunction>(node);
  return map_stored(node,
                    [squash = Squash(scale_of(node.input()), node.op.kind == ir::OpKind::kTanh),
                     zero = zero_point_of(node.input())](int64_t x) { return squash(x - zero); });
}

template <int64_t (*kFunction)(int64_t)>
Routine integer_unary(const Node& node) {
  return map_stored(node, [](int64_t x) { return kFunction(x); });
}

namespace real {

double abs(double x) { return std::abs(x); }
double ceil(double x) { return std::ceil(x); }
double cos(double x) { return std::cos(x); }
double elu(double x) { return x < 0 ? std::expm1(x) : x; }
double erf(double x) { return std::erf(x); }
double exp(double x) { return std::exp(x); }
double floor(double x) { return std::floor(x); }
double hard_swish(double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }
double log(double x) { return std::log(x); }
double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double negate(double x) { return -x; }
double rsqrt(double x) { return 1 / std::sqrt(x); }
double sign(double x) { return (x > 0) - (x < 0); }
double sin(double x) { return std::sin(x); }
double sqrt(double x) { return std::sqrt(x); }
double square(double x) { return x * x; }
double tanh(double x) { return std::tanh(x); }

/// Ties go to even, whatever the thread's rounding mode.
double round(double x) {
  return std::isfinite(x) ? std::copysign(x - std::remainder(x, 1.0), x) : x;
}

double gelu(double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }

double tanh_gelu(double x) {
  const double sqrt_2_over_pi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x / 2 * (1 + std::tanh(sqrt_2_over_pi * (x + 0.044715 * x * x * x)));
}

}  // namespace real

int64_t integer_abs(int64_t x) { return x < 0 ? wrapping_negate(x) : x; }
int64_t integer_sign(int64_t x) { return (x > 0) - (x < 0); }
int64_t integer_square(int64_t x) { return wrapping_multiply(x, x); }
int64_t logical_not(int64_t x) { return x == 0; }

Routine bind_gelu(const Node& node) {
  return node.flag("approximate") ? curved_unary<real::tanh_gelu>(node)
                                  : curved_unary<real::gelu>(node);
}

ir::Range<float> relu_range(ir::OpKind kind) {
  switch (kind) {
    case ir::OpKind::kRelu0To1: return {0, 1};
    case ir::OpKind::kRelu6: return clamp_of(ir::Activation::kRelu6);
    case ir::OpKind::kReluN1To1: return clamp_of(ir::Activation::kReluN1To1);
    default: return clamp_of(ir::Activation::kRelu);
  }
}

Routine real_relu(const Node& node) {
  return map_reals(node, [range = relu_range(node.op.kind)](double x) {
    return std::clamp<double>(x, range.min, range.max);
  });
}

Routine quantized_relu(const Node& node) {
  const ir::Range<float> range = relu_range(node.op.kind);
  const auto steps = [scale = node.output().quantization.scale()](float real) {
    return int64_t{saturate<int32_t>(std::round(real / scale))};
  };
  return map_stored(node, [zero = zero_point_of(node.input()),
                           rescale = Multiplier(scale_of(node.input()) / scale_of(node.output())),
                           least = steps(range.min), most = steps(range.max),
                           finish = OutputStage(node.output())](int64_t x) {
    return finish(std::clamp(rescale(x - zero), least, most));
  });
}

Routine real_leaky_relu(const Node& node) {
  return map_reals(node, [alpha = node.real("alpha")](double x) { return x > 0 ? x : x * alpha; });
}

Routine quantized_leaky_relu(const Node& node) {
  const double ratio = scale_of(node.input()) / scale_of(node.output());
  return map_stored(node, [zero = zero_point_of(node.input()), above = Multiplier(ratio),
                           below = Multiplier(ratio * node.real("alpha")),
                           finish = OutputStage(node.output())](int64_t x) {
    return finish(x >= zero ? above(x - zero) : below(x - zero));
  });
}

/// Rounds to a grid from about `min` to about `max`, nudged so that it holds 0.
Routine bind_fake_quant(const Node& node) {
  const float least = node.flag("narrow_range") ? 1 : 0;
  const auto most = static_cast<float>((1 << node.integer("num_bits")) - 1);
  const float scale = (node.real("max") - node.real("min")) / (most - least);
  const float zero = std::round(std::clamp(least - node.real("min") / scale, least, most));
  return map_reals(node,
                   [scale, min = (least - zero) * scale, max = (most - zero) * scale](double x) {
                     const float clamped = std::clamp(static_cast<float>(x), min, max);
                     return std::round((clamped - min) * (1 / scale)) * scale + min;
                   });
}

Routine bind_bucketize(const Node& node) {
  const auto boundaries = node.op.attributes.reals("boundaries");
  return map_reals(node, [edges = std::vector(boundaries.begin(), boundaries.end())](double x) {
    return static_cast<double>(std::upper_bound(edges.begin(), edges.end(), x) - edges.begin());
  });
}

}  // namespace

std::span<const Kernel> unary_kernels() {
  using enum ir::OpKind;
  static constexpr Kernel kKernels[] = {
      {kAbs, kReals, real_unary<real::abs>},
      {kAbs, kIntegers, integer_unary<integer_abs>},
      {kBucketize, kFloats | kIntegers, bind_bucketize},
      {kCeil, kReals, real_unary<real::ceil>},
      {kCos, kReals, real_unary<real::cos>},
      {kElu, kReals, real_unary<real::elu>},
      {kErf, kReals, real_unary<real::erf>},
      {kExp, kReals, curved_unary<real::exp>},
      {kFakeQuant, kFloat32s, bind_fake_quant},
      {kFloor, kReals, real_unary<real::floor>},
      {kGelu, kReals, bind_gelu},
      {kHardSwish, kReals, real_unary<real::hard_swish>},
      {kLeakyRelu, kFloats, real_leaky_relu},
      {kLeakyRelu, kQuantized, quantized_leaky_relu},
      {kLog, kReals, curved_unary<real::log>},
      {kLogicalNot, kBools, integer_unary<logical_not>},
      {kLogistic, kReals, squashing_unary<real::logistic>},
      {kNeg, kReals, real_unary<real::negate>},
      {kNeg, kIntegers, integer_unary<wrapping_negate>},
      {kRelu, kFloats | (kIntegers & ~plain(DataType::kInt64)), real_relu},
      {kRelu, kQuantized, quantized_relu},
      {kRelu0To1, kFloats, real_relu},
      {kRelu0To1, kQuantized, quantized_relu},
      {kRelu6, kFloats, real_relu},
      {kRelu6, kQuantized, quantized_relu},
      {kReluN1To1, kFloats, real_relu},
      {kReluN1To1, kQuantized, quantized_relu},
      {kRound, kReals, real_unary<real::round>},
      {kRsqrt, kReals, curved_unary<real::rsqrt>},
      {kSign, kReals, real_unary<real::sign>},
      {kSign, kIntegers, integer_unary<integer_sign>},
      {kSin, kReals, real_unary<real::sin>},
      {kSqrt, kReals, real_unary<real::sqrt>},
      {kSquare, kReals, real_unary<real::square>},
      {kSquare, kIntegers, integer_unary<integer_square>},
      {kTanh, kReals, squashing_unary<real::tanh>},
  };
  return kKernels;
}

}  // namespace triga::reference
