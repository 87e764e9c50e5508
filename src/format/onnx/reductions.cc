#include <cfloat>

#include "format/onnx/builder.h"

namespace triga::format::onnx {
namespace {

/// No axes stand for all of them, unless the node says that they stand for none.
Value reduce_as_asked(Builder& b, OpKind kind, Value x, bool keeps_dims) {
  Dims axes = b.list(1, "axes");
  if (axes.empty() && !b.options().flag("noop_with_empty_axes")) axes = range(0, x.rank());
  return reduce(kind, x, axes, keeps_dims);
}

Value reduce_as_asked(Builder& b, OpKind kind, Value x) {
  return reduce_as_asked(b, kind, x, b.options().flag("keepdims", true));
}

Value real_input(Builder& b) {
  return b.stored().is_float() ? b.input() : cast(b.input(), DataType::kFloat64);
}

template <OpKind kKind>
Results lower_reduction(Builder& b) {
  return {reduce_as_asked(b, kKind, b.input())};
}

Results lower_l1(Builder& b) {
  return {reduce_as_asked(b, OpKind::kSum, apply(OpKind::kAbs, {b.input()}))};
}

Results lower_l2(Builder& b) {
  const Value x = real_input(b);
  return {apply(OpKind::kSqrt, {reduce_as_asked(b, OpKind::kSum, x * x)})};
}

Results lower_sum_square(Builder& b) {
  return {reduce_as_asked(b, OpKind::kSum, b.input() * b.input())};
}

Results lower_log_sum(Builder& b) {
  return {apply(OpKind::kLog, {reduce_as_asked(b, OpKind::kSum, real_input(b))})};
}

Results lower_log_sum_exp(Builder& b) {
  const Value x = real_input(b);
  // Finite, so that an infinite input is not taken from itself.
  const double largest = x.type() == DataType::kFloat32 ? FLT_MAX : DBL_MAX;
  const Value shift = clamp(reduce_as_asked(b, OpKind::kReduceMax, x, true), -largest, largest);
  const Value sum = reduce_as_asked(b, OpKind::kSum, apply(OpKind::kExp, {x - shift}));
  return {apply(OpKind::kLog, {sum}) + reshape(shift, sum.dims())};
}

template <OpKind kKind>
Results lower_arg_extreme(Builder& b) {
  Value x = b.input();
  const int axis = x.axis(b.options().integer("axis", 0));
  const int64_t last = x.dim(axis) - 1;
  const bool takes_last = b.options().flag("select_last_index");
  if (takes_last) x = slice(x, axis, last, last + 1, -1);
  Value index = b.emit(kKind, {x, b.integer(axis)}, {}, DataType::kInt64);
  if (takes_last) index = static_cast<double>(last) - index;
  return {b.options().flag("keepdims", true) ? unsqueeze(index, axis) : index};
}

Results lower_cumulative_sum(Builder& b) {
  return {apply(OpKind::kCumsum, {b.input(0), b.input(1)},
                {{"exclusive", b.options().integer("exclusive", 0)},
                 {"reverse", b.options().integer("reverse", 0)}})};
}

/// Each step doubles the number of factors in every product.
Results lower_cumulative_product(Builder& b) {
  Value x = b.input();
  const int axis = x.axis(sizes_in(reshape(b.input(1), {1}))[0]);
  const int64_t length = x.dim(axis);
  const bool reverses = b.options().flag("reverse");
  const auto shifted = [&](int64_t distance) {
    Dims before(x.rank());
    Dims after(x.rank());
    (reverses ? after : before)[axis] = distance;
    return slice(pad(x, before, after, b.scalar(x.type(), 1)), axis, reverses ? distance : 0,
                 length);
  };
  if (b.options().flag("exclusive")) x = shifted(1);
  for (int64_t distance = 1; distance < length; distance *= 2) x = x * shifted(distance);
  return {x};
}

Results lower_top_k(Builder& b) {
  const int axis = b.stored().axis(b.options().integer("axis", -1));
  const Value k = b.has(1) ? b.input(1) : b.integer(b.options().integer("k"));
  // Its own inverse, and for integers the complement, which cannot overflow.
  const auto ordered = [&](Value x) {
    if (b.options().flag("largest", true)) return x;
    if (x.is_float()) return apply(OpKind::kNeg, {x});
    return cast(-1 - cast(x, DataType::kInt64), x.type());
  };
  const Value x = ordered(move_axis(b.input(), axis, -1));
  const std::vector<Value> best =
      b.emit_several(OpKind::kTopkV2, {x, k}, {}, {x.type(), DataType::kInt32});
  return {move_axis(ordered(best[0]), -1, axis), move_axis(best[1], -1, axis)};
}

}  // namespace

std::span<const Operator> reduction_operators() {
  using enum OpKind;
  static constexpr Operator kOperators[] = {
      {"ArgMax", lower_arg_extreme<kArgMax>, "l"},
      {"ArgMin", lower_arg_extreme<kArgMin>, "l"},
      {"CumProd", lower_cumulative_product, "0", "1"},
      {"CumSum", lower_cumulative_sum, "0", "1"},
      {"ReduceL1", lower_l1, "0", "1"},
      {"ReduceL2", lower_l2, "0", "1"},
      {"ReduceLogSum", lower_log_sum, "0", "1"},
      {"ReduceLogSumExp", lower_log_sum_exp, "0", "1"},
      {"ReduceMax", lower_reduction<kReduceMax>, "0", "1"},
      {"ReduceMean", lower_reduction<kMean>, "0", "1"},
      {"ReduceMin", lower_reduction<kReduceMin>, "0", "1"},
      {"ReduceProd", lower_reduction<kReduceProd>, "0", "1"},
      {"ReduceSum", lower_reduction<kSum>, "0", "1"},
      {"ReduceSumSquare", lower_sum_square, "0", "1"},
      {"TopK", lower_top_k, "0l", "1"},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
