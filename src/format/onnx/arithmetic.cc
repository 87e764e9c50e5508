// Elementwise arithmetic, comparisons, logic and casts.

#include <cmath>
#include <limits>

#include "format/onnx/builder.h"
#include "format/onnx/fusion.h"
#include "format/onnx/quantization.h"
#include "ir/types.h"

namespace triga::format::onnx {
namespace {

template <OpKind kKind>
Results lower_unary(Builder& b) {
  return {apply(kKind, {b.input()})};
}

template <OpKind kKind>
Results lower_binary(Builder& b) {
  return {binary(kKind, b.input(0), b.input(1))};
}

template <OpKind kKind>
Results lower_variadic(Builder& b) {
  Value result = b.input();
  for (size_t i = 1; i < b.input_count(); ++i) result = binary(kKind, result, b.input(i));
  return {result};
}

Results lower_mean(Builder& b) {
  return {lower_variadic<OpKind::kAdd>(b)[0] / static_cast<double>(b.input_count())};
}

Results lower_add(Builder& b) {
  for (const size_t side : {0, 1}) {
    const Value x = b.stored(side);
    if (b.stored(1 - side).is_constant() && fuse_affine(x, {}, b.input(1 - side))) return {x};
  }
  return {b.input(0) + b.input(1)};
}

Results lower_mul(Builder& b) {
  for (const size_t side : {0, 1}) {
    const Value x = b.stored(side);
    if (const Value y = hybrid_product(x, b.stored(1 - side))) return {y};
    if (b.stored(1 - side).is_constant() && fuse_affine(x, b.input(1 - side), {})) return {x};
  }
  const Value gelu = product_as_gelu(b.input(0), b.input(1));
  return {gelu ? gelu : b.input(0) * b.input(1)};
}

Results lower_pow(Builder& b) {
  const Value x = b.input(0);
  const Value exponent = b.input(1);
  if (x.is_float() && exponent.rank() <= x.rank()) {
    const std::optional<double> power = number_in(exponent);
    if (power == 1.0) return {x};
    if (power == 2.0) return {apply(OpKind::kSquare, {x})};
    if (power == 3.0) return {x * x * x};
    if (power == 0.5) return {apply(OpKind::kSqrt, {x})};
  }
  const DataType type = x.is_float()          ? x.type()
                        : exponent.is_float() ? DataType::kFloat64
                                              : DataType::kInt64;
  return {binary(OpKind::kPow, cast(x, type), cast(exponent, type))};
}

Results lower_mod(Builder& b) {
  const Value x = b.input(0);
  const Value y = b.input(1);
  if (!b.options().flag("fmod")) return {binary(OpKind::kFloorMod, x, y)};
  if (!x.is_float()) return {x - x / y * y};
  const Value size = binary(OpKind::kFloorMod, apply(OpKind::kAbs, {x}), apply(OpKind::kAbs, {y}));
  return {where(binary(OpKind::kLess, x, 0.0), apply(OpKind::kNeg, {size}), size)};
}

Results lower_sign(Builder& b) {
  const Value x = b.input();
  const Value sign = apply(OpKind::kSign, {x});
  return {x.is_float() ? where(binary(OpKind::kEqual, x, x), sign, x) : sign};
}

Results lower_reciprocal(Builder& b) {
  const ir::Op* root = writer_of(b.input(), OpKind::kSqrt);
  return {root ? apply(OpKind::kRsqrt, {b.value(root->inputs[0])}) : 1 / b.input()};
}

// The IR lacks these functions, which networks seldom use. Their formulas lose digits near 0 or
// overflow early, so they are computed in float64.

Value root_of(Value x) { return apply(OpKind::kSqrt, {x}); }
Value exp_of(Value x) { return apply(OpKind::kExp, {x}); }
Value log_of(Value x) { return apply(OpKind::kLog, {x}); }
Value angle_of(Value y, Value x) { return apply(OpKind::kAtan2, {y, x}); }

Value tangent(Value x) { return apply(OpKind::kSin, {x}) / apply(OpKind::kCos, {x}); }
Value arcsine(Value x) { return angle_of(x, root_of(1 - x * x)); }
Value arccosine(Value x) { return angle_of(root_of(1 - x * x), x); }
Value arctangent(Value x) { return angle_of(x, x.builder().scalar(x.type(), 1)); }
Value hyperbolic_cosine(Value x) { return (exp_of(x) + exp_of(x * -1)) * 0.5; }
Value hyperbolic_sine(Value x) { return apply(OpKind::kTanh, {x}) * hyperbolic_cosine(x); }
Value area_cosine(Value x) { return log_of(x + root_of(x * x - 1)); }

/// Scaling by the step that 1 + x really took cancels its rounding.
Value log_of_one_plus(Value x) {
  const Value step = x + 1 - 1;
  return where(binary(OpKind::kEqual, step, x), log_of(x + 1),
               where(binary(OpKind::kEqual, step, 0.0), x, log_of(x + 1) * (x / step)));
}

Value exp_less_one(Value x) { return apply(OpKind::kTanh, {x * 0.5}) * (exp_of(x) + 1); }
Value area_tangent(Value x) { return (log_of_one_plus(x) - log_of_one_plus(x * -1)) * 0.5; }

Value area_sine(Value x) {
  const Value size = apply(OpKind::kAbs, {x});
  const Value inverse = 1 / size;
  return apply(OpKind::kSign, {x}) *
         where(binary(OpKind::kLess, size, HUGE_VAL),
               log_of_one_plus(size + size / (inverse + root_of(inverse * inverse + 1))), size);
}

template <Value (*kFunction)(Value)>
Results lower_in_float64(Builder& b) {
  return {kFunction(cast(b.input(), DataType::kFloat64))};
}

Results lower_is_nan(Builder& b) { return {binary(OpKind::kNotEqual, b.input(), b.input())}; }

Results lower_is_inf(Builder& b) {
  // Nothing equals NaN.
  const auto equals = [&](std::string_view option, double infinity) {
    return binary(OpKind::kEqual, b.input(), b.options().flag(option, true) ? infinity : NAN);
  };
  return {binary(OpKind::kLogicalOr, equals("detect_positive", HUGE_VAL),
                 equals("detect_negative", -HUGE_VAL))};
}

// Bits. All is done in int64, and cast back, which drops the high bits.

Value all_bits(Builder& b, size_t index) {
  require(ir::is_integer(b.input(index).type()), "input {} must hold integers", index);
  return cast(b.input(index), DataType::kInt64);
}

/// x + y is x ^ y plus twice x & y. Halving first keeps the top bit, and the lowest is a product.
Value common_bits(Value x, Value y) {
  const auto half = [](Value v) { return binary(OpKind::kRightShift, v, 1.0); };
  const Value carries = half(half(x) + half(y) - binary(OpKind::kBitwiseXor, half(x), half(y)));
  return carries * 2 + (x - half(x) * 2) * (y - half(y) * 2);
}

Results lower_bitwise_and(Builder& b) { return {common_bits(all_bits(b, 0), all_bits(b, 1))}; }
Results lower_bitwise_not(Builder& b) { return {-1 - all_bits(b, 0)}; }

Results lower_bitwise_or(Builder& b) {
  const Value x = all_bits(b, 0);
  const Value y = all_bits(b, 1);
  return {x + y - common_bits(x, y)};
}

Results lower_bit_shift(Builder& b) {
  const DataType type = b.input().type();
  const Value x = all_bits(b, 0);
  const Value given = all_bits(b, 1);
  const Value amount = clamp(given, 0, bits_of(type) - 1);
  const Value is_valid = binary(OpKind::kEqual, amount, given);
  const auto power_of_two = [&](Value exponent) {
    return binary(OpKind::kPow, b.integer(2), exponent);
  };
  if (b.options().choice("direction", {"LEFT", "RIGHT"}) == "LEFT") {
    return {where(is_valid, x * power_of_two(amount), 0.0)};
  }
  const Value shifted = binary(OpKind::kRightShift, x, amount);
  const Value sign = binary(OpKind::kRightShift, x, 63.0);
  if (type != DataType::kUInt64) return {where(is_valid, shifted, sign)};
  return {where(is_valid, shifted - sign * power_of_two(64 - amount), 0.0)};
}

Results lower_where(Builder& b) { return {where(b.input(0), b.input(1), b.input(2))}; }

Results lower_cast(Builder& b) {
  const DataType type = b.output_type();
  if (type == DataType::kFloat32) {
    if (const Value sums = integer_product_in_floats(b.stored())) return {sums};
  }
  return {cast(b.stored().type() == type ? b.stored() : b.input(), type)};
}

Results lower_bit_cast(Builder& b) {
  require(bits_of(b.stored().type()) == bits_of(b.output_type()), "{} and {} differ in width",
          name_of(b.stored().type()), name_of(b.output_type()));
  return {b.emit(OpKind::kBitcast, {b.stored()}, {}, b.output_type())};
}

}  // namespace

std::span<const Operator> arithmetic_operators() {
  using enum OpKind;
  static constexpr Operator kOperators[] = {
      {"Abs", lower_unary<kAbs>},
      {"Ceil", lower_unary<kCeil>},
      {"Cos", lower_unary<kCos>},
      {"Erf", lower_unary<kErf>},
      {"Exp", lower_unary<kExp>},
      {"Floor", lower_unary<kFloor>},
      {"Log", lower_unary<kLog>},
      {"Neg", lower_unary<kNeg>},
      {"Not", lower_unary<kLogicalNot>},
      {"Reciprocal", lower_reciprocal},
      {"Round", lower_unary<kRound>},
      {"Sign", lower_sign},
      {"Sin", lower_unary<kSin>},
      {"Sqrt", lower_unary<kSqrt>},

      {"Acos", lower_in_float64<arccosine>},
      {"Acosh", lower_in_float64<area_cosine>},
      {"Asin", lower_in_float64<arcsine>},
      {"Asinh", lower_in_float64<area_sine>},
      {"Atan", lower_in_float64<arctangent>},
      {"Atanh", lower_in_float64<area_tangent>},
      {"Cosh", lower_in_float64<hyperbolic_cosine>},
      {"Expm1", lower_in_float64<exp_less_one>},
      {"Log1p", lower_in_float64<log_of_one_plus>},
      {"Sinh", lower_in_float64<hyperbolic_sine>},
      {"Tan", lower_in_float64<tangent>},

      {"Add", lower_add},
      {"Div", lower_binary<kDiv>},
      {"Max", lower_variadic<kMaximum>},
      {"Mean", lower_mean},
      {"Min", lower_variadic<kMinimum>},
      {"Mod", lower_mod},
      {"Mul", lower_mul},
      {"Pow", lower_pow},
      {"Sub", lower_binary<kSub>},
      {"Sum", lower_variadic<kAdd>},

      {"And", lower_binary<kLogicalAnd>, "b"},
      {"Equal", lower_binary<kEqual>, "b"},
      {"Greater", lower_binary<kGreater>, "b"},
      {"GreaterOrEqual", lower_binary<kGreaterEqual>, "b"},
      {"IsInf", lower_is_inf, "b"},
      {"IsNaN", lower_is_nan, "b"},
      {"Less", lower_binary<kLess>, "b"},
      {"LessOrEqual", lower_binary<kLessEqual>, "b"},
      {"Or", lower_binary<kLogicalOr>, "b"},
      {"Where", lower_where, "1"},
      {"Xor", lower_binary<kNotEqual>, "b"},

      {"BitShift", lower_bit_shift},
      {"BitwiseAnd", lower_bitwise_and},
      {"BitwiseNot", lower_bitwise_not},
      {"BitwiseOr", lower_bitwise_or},
      {"BitwiseXor", lower_binary<kBitwiseXor>},

      {"BitCast", lower_bit_cast, "t"},
      {"Cast", lower_cast, "t"},
      {"CastLike", lower_cast, "1"},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
