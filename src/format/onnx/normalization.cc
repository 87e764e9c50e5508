// Normalizations are written out, in the form that the canonical rewrites make one operator of.

#include "format/onnx/builder.h"
#include "format/onnx/fusion.h"

namespace triga::format::onnx {
namespace {

struct Normalized {
  Value values;
  Value mean;
  Value inverse_deviation;
};

Normalized normalize(Value x, const Dims& axes, double epsilon, bool centers = true) {
  const Value mean = centers ? reduce(OpKind::kMean, x, axes) : Value();
  const Value centered = centers ? x - mean : x;
  const Value variance = reduce(OpKind::kMean, centered * centered, axes);
  const Value inverse = apply(OpKind::kRsqrt, {variance + epsilon});
  return {centered * inverse, mean, inverse};
}

double epsilon_of(Builder& b) { return b.options().real("epsilon", 1e-5); }

Value scale_and_shift(Value x, Value scale, Value shift) {
  x = x * cast(scale, x.type());
  return shift ? x + cast(shift, x.type()) : x;
}

Value per_channel_input(Builder& b, size_t index) {
  const Value x = b.stored();
  require(b.stored(index).size() == (x.rank() > 1 ? x.dim(1) : 1),
          "input {} must have a value for each channel of {}", index, x.tensor().shape);
  return along(b.input(index), 1, x.rank());
}

Results lower_batch_norm(Builder& b) {
  if (b.options().flag("training_mode") || !b.options().flag("spatial", true)) {
    fail(ErrorCode::kUnsupported, "training_mode, and spatial = 0, are not supported");
  }
  const DataType type =
      b.stored().type() == DataType::kFloat64 ? DataType::kFloat64 : DataType::kFloat32;
  const auto operand = [&](size_t index) { return cast(per_channel_input(b, index), type); };
  const Value scale = operand(1) * apply(OpKind::kRsqrt, {operand(4) + epsilon_of(b)});
  const Value shift = operand(2) - operand(3) * scale;
  return {fuse_affine(b.stored(), scale, shift) ? b.stored() : b.input() * scale + shift};
}

Results lower_instance_norm(Builder& b) {
  const Value x = b.input();
  require_min_rank(x, 3, "the input");
  return {scale_and_shift(normalize(x, range(2, x.rank()), epsilon_of(b)).values,
                          per_channel_input(b, 1), per_channel_input(b, 2))};
}

Results lower_group_norm(Builder& b) {
  const Value x = b.input();
  const int64_t groups = ir::require_step(b.options().integer("num_groups"), "num_groups");
  require(x.dim(1) % groups == 0, "{} channels do not divide into {} groups", x.dim(1), groups);
  const Value rows = reshape(x, {x.dim(0), groups, x.size(1, x.rank()) / groups});
  // Opset 18 has one scale for each group.
  const auto operand = [&](size_t index) {
    const Value given = b.input(index);
    return along(repeat(given, 0, given.size() == groups ? x.dim(1) / groups : 1), 1, x.rank());
  };
  return {scale_and_shift(reshape(normalize(rows, {2}, epsilon_of(b)).values, x.dims()), operand(1),
                          operand(2))};
}

template <bool kCenters>
Results lower_layer_norm(Builder& b) {
  const Value x = b.input();
  const Normalized y = normalize(x, range(x.axis(b.options().integer("axis", -1)), x.rank()),
                                 epsilon_of(b), kCenters);
  const Value result = scale_and_shift(y.values, b.input(1), b.optional(2));
  return kCenters ? Results{result, y.mean, y.inverse_deviation}
                  : Results{result, y.inverse_deviation};
}

template <bool kCenters>
Results lower_skip_layer_norm(Builder& b) {
  const size_t bias = kCenters ? 4 : 3;
  const bool adds = b.has(bias) && !fuse_affine(b.stored(), {}, b.input(bias));
  const Value sum = (adds ? b.input(0) + b.input(bias) : b.input(0)) + b.input(1);
  const Normalized y = normalize(sum, {-1}, b.options().real("epsilon", 1e-12), kCenters);
  return {scale_and_shift(y.values, b.input(2), kCenters ? b.optional(3) : Value()), y.mean,
          y.inverse_deviation, sum};
}

Results lower_mean_variance_norm(Builder& b) {
  const Dims axes = b.options().integers("axes", {0, 2, 3});
  const Value centered = b.input() - reduce(OpKind::kMean, b.input(), axes);
  const Value deviation = apply(OpKind::kSqrt, {reduce(OpKind::kMean, centered * centered, axes)});
  return {centered / (deviation + b.options().real("epsilon", 1e-9))};
}

Results lower_lp_norm(Builder& b) {
  const Value x = b.input();
  const int64_t p = b.options().integer("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2, not {}", p);
  const Value sum = reduce(OpKind::kSum, p == 1 ? apply(OpKind::kAbs, {x}) : x * x,
                           {b.options().integer("axis", -1)});
  const Value norm = p == 1 ? sum : apply(OpKind::kSqrt, {sum});
  return {x / where(binary(OpKind::kNotEqual, norm, 0.0), norm, 1.0)};
}

Results lower_local_response_norm(Builder& b) {
  const Value x = b.input();
  const int64_t size = ir::require_step(b.options().integer("size"), "size");
  if (size % 2 == 0) fail(ErrorCode::kUnsupported, "an even size is not supported");
  const Value image = x.rank() == 4 ? x : reshape(x, {x.dim(0), x.dim(1), 1, x.size(2, x.rank())});
  const Value y = apply(OpKind::kLocalResponseNormalization, {move_axis(image, 1, -1)},
                        {{"radius", size / 2},
                         {"bias", b.options().real("bias", 1)},
                         {"alpha", b.options().real("alpha", 1e-4) / static_cast<double>(size)},
                         {"beta", b.options().real("beta", 0.75)}});
  return {reshape(move_axis(y, -1, 1), x.dims())};
}

}  // namespace

std::span<const Operator> normalization_operators() {
  static constexpr Operator kOperators[] = {
      {"BatchNormalization", lower_batch_norm},
      {"GroupNormalization", lower_group_norm},
      {"InstanceNormalization", lower_instance_norm},
      {"LRN", lower_local_response_norm},
      {"LayerNormalization", lower_layer_norm<true>, "0f"},
      {"LpNormalization", lower_lp_norm},
      {"MeanVarianceNormalization", lower_mean_variance_norm},
      {"RMSNormalization", lower_layer_norm<false>, "1"},
      {"SimplifiedLayerNormalization", lower_layer_norm<false>, "1f"},
      {"com.microsoft.SkipLayerNormalization", lower_skip_layer_norm<true>, "0ff0"},
      {"com.microsoft.SkipSimplifiedLayerNormalization", lower_skip_layer_norm<false>, "0ff0"},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
