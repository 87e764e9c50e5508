#include <algorithm>
#include <cmath>

#include "base/math.h"
#include "format/onnx/builder.h"
#include "format/onnx/layers.h"
#include "format/onnx/window.h"
#include "ir/types.h"

namespace triga::format::onnx {
namespace {

// The values of REDUCE_WINDOW's reduce_function.
constexpr int64_t kWindowSum = 1;
constexpr int64_t kWindowMaximum = 4;

Window pool_window(const Options& options, Value x) {
  Window window(options, x, options.integers("kernel_shape"));
  window.slide(options);
  return window;
}

bool suits_image_pool(const Window& window, Value x) {
  return window.rank() <= 2 && !window.is_dilated() && x.is_float();
}

Value image_pool(OpKind kind, const Window& window, Value x, bool is_same, Value fill) {
  ir::Attributes attributes = window.attributes(is_same);
  const Dims sizes = window.for_image(window.kernel, 1);
  attributes.set("filter_height", sizes[0]);
  attributes.set("filter_width", sizes[1]);
  const Value image = is_same ? window.to_image(x) : window.padded(window.to_image(x), fill);
  return window.from_image(apply(kind, {image}, std::move(attributes)));
}

/// For any rank, dilation and type. `start` is also what the padding holds.
Value general_pool(int64_t function, const Window& window, Value x, Value start) {
  Builder& b = x.builder();
  const auto all_axes = [&](const Dims& values) { return b.integers(joined({1, 1}, values)); };
  return apply(OpKind::kReduceWindow,
               {pad(x, joined({0, 0}, window.before), joined({0, 0}, window.after), start), start,
                all_axes(window.kernel), all_axes(window.strides), all_axes(window.dilations)},
               {{"reduce_function", function}});
}

Value lowest_like(Value x) {
  return x.builder().scalar(
      x.type(), x.is_float() ? -HUGE_VAL : static_cast<double>(ir::range_of(x.type()).min));
}

/// The index of each window's first maximum, over the whole tensor.
Value maximum_indices(const Window& window, Value x, bool is_column_major) {
  Builder& b = x.builder();
  const int rank = window.rank();
  const int64_t area = x.size(2, x.rank());
  // Tables by window and tap. A tap in the padding reads one more element, which is the lowest.
  const Dims table = joined(window.output, window.kernel);
  const int64_t windows = b.check_table(window.output);
  Dims reads(b.check_table({windows, b.check_table(window.kernel)}));
  Dims reported(reads.size());
  for (int64_t at = 0; at < std::ssize(reads); ++at) {
    Dims index(table.size());
    for (int64_t axis = 2 * rank - 1, rest = at; axis >= 0; rest /= table[axis--])
      index[axis] = rest % table[axis];
    bool is_inside = true;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t place = index[axis] * window.strides[axis] +
                            index[rank + axis] * window.dilations[axis] - window.before[axis];
      is_inside &= place >= 0 && place < window.input[axis];
      if (!is_inside) break;
      reads[at] += place * x.size(3 + axis, x.rank());
      reported[at] += place * x.size(2, 2 + axis);
    }
    if (!is_inside) reads[at] = area;
  }
  const int64_t planes = x.size(0, 2);
  const int64_t taps = std::ssize(reads) / windows;
  const Value rows = pad(reshape(x, {planes, area}), {0, 0}, {0, 1}, lowest_like(x));
  const Value best = b.emit(OpKind::kArgMax,
                            {gather(rows, b.integers(reads, Dims{windows, taps}), 1), b.integer(2)},
                            {}, DataType::kInt64);
  const Value within = gather(b.integers(is_column_major ? reported : reads),
                              best + b.iota(windows) * b.integer(taps), 0);
  return reshape(within + unsqueeze(b.iota(planes), 1) * b.integer(area),
                 joined(x.dims(0, 2), window.output));
}

Results lower_max_pool(Builder& b) {
  const Window window = pool_window(b.options(), b.stored());
  if (ir::is_quantized(b.stored().tensor()) && window.rank() <= 2 && !window.is_dilated() &&
      !b.wants(1)) {
    const Value fill = with_quantization(lowest_like(b.stored()), b.stored().tensor().quantization);
    return {image_pool(OpKind::kMaxPool2D, window, b.stored(), window.pads_same(), fill)};
  }
  const Value x = b.input();
  return {suits_image_pool(window, x)
              ? image_pool(OpKind::kMaxPool2D, window, x, window.pads_same(), lowest_like(x))
              : general_pool(kWindowMaximum, window, x, lowest_like(x)),
          b.wants(1) ? maximum_indices(window, x, b.options().flag("storage_order")) : Value()};
}

Results lower_average_pool(Builder& b) { return {average_pool(b.options(), b.input())}; }

Results lower_lp_pool(Builder& b) {
  const Value x = b.input();
  const double p = ir::require_step(b.options().integer("p", 2), "p");
  const Value powers = binary(OpKind::kPow, apply(OpKind::kAbs, {x}), p);
  const Value sums =
      b.options().has("kernel_shape")
          ? general_pool(kWindowSum, pool_window(b.options(), x), powers, b.scalar(x.type(), 0))
          : global_pool(OpKind::kSum, powers);
  return {binary(OpKind::kPow, sums, 1 / p)};
}

template <OpKind kKind>
Results lower_global_pool(Builder& b) {
  return {global_pool(kKind, b.input())};
}

Results lower_max_unpool(Builder& b) {
  const Value x = b.input();
  const Window window(b.options(), x, b.options().integers("kernel_shape"));
  Dims dims = x.dims(0, 2);
  for (int axis = 0; axis < window.rank(); ++axis) {
    dims.push_back((window.input[axis] - 1) * window.strides[axis] + window.kernel[axis] -
                   window.before[axis] - window.after[axis]);
  }
  if (b.has(2)) dims = sizes_in(b.input(2));
  const Value indices = reshape(b.input(1), {x.size()});
  const int64_t size = b.check_table(dims);
  // The gather checks the indices.
  return {reshape(replace_rows(b.filled(x.type(), {size}, 0), gather(b.iota(size), indices, 0),
                               reshape(x, {x.size()})),
                  dims)};
}

}  // namespace

Value global_pool(OpKind reduction, Value x) {
  require_min_rank(x, 2, "the input");
  return move_axis(reduce(reduction, move_axis(x, 1, -1), range(1, x.rank() - 1)), -1, 1);
}

Value average_pool(const Options& options, Value x) {
  Builder& b = x.builder();
  const Window window = pool_window(options, x);
  const bool counts_pads = options.flag("count_include_pad");
  const bool suits = suits_image_pool(window, x);
  if (suits && !counts_pads && window.pads_same())
    return image_pool(OpKind::kAveragePool2D, window, x, true, {});
  Value y = suits ? image_pool(OpKind::kAveragePool2D, window, x, false, {})
                  : general_pool(kWindowSum, window, x, b.scalar(x.type(), 0)) /
                        static_cast<double>(b.check_table(window.kernel));
  // That has counted every tap. Along each axis, a factor discounts those that should not count.
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t first = counts_pads ? 0 : window.before[axis];
    const int64_t end = window.before[axis] + window.input[axis] +
                        (counts_pads ? window.after[axis] - window.overhang[axis] : 0);
    std::vector<double> factors(b.check_table({window.output[axis]}));
    for (int64_t i = 0; i < std::ssize(factors); ++i) {
      const auto taps_before = [&](int64_t place) {
        const int64_t distance = std::max<int64_t>(place - i * window.strides[axis], 0);
        return std::min(ceil_div(distance, window.dilations[axis]), window.kernel[axis]);
      };
      factors[i] = static_cast<double>(window.kernel[axis]) /
                   static_cast<double>(std::max<int64_t>(taps_before(end) - taps_before(first), 1));
    }
    if (std::ranges::count(factors, 1) == std::ssize(factors)) continue;
    y = y * along(b.constant(x.type(), {std::ssize(factors)}, factors), 2 + axis, x.rank());
  }
  return y;
}

std::span<const Operator> pooling_operators() {
  static constexpr Operator kOperators[] = {
      {"AveragePool", lower_average_pool},
      {"GlobalAveragePool", lower_global_pool<OpKind::kMean>},
      {"GlobalLpPool", lower_lp_pool},
      {"GlobalMaxPool", lower_global_pool<OpKind::kReduceMax>},
      {"LpPool", lower_lp_pool},
      {"MaxPool", lower_max_pool, "0l"},
      {"MaxUnpool", lower_max_unpool, "0", "2"},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
