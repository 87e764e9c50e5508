// ONNX has channels first and the IR has them last, so each convolution lies between two
// transposes. The canonical rewrites cancel those of neighbours.

#include <algorithm>

#include "format/onnx/builder.h"
#include "format/onnx/layers.h"
#include "format/onnx/window.h"

namespace triga::format::onnx {
namespace {

Window window_for(const Options& options, Value x, Value weights) {
  require_min_rank(weights, 3, "the weights");
  if (weights.rank() > 5) fail(ErrorCode::kUnsupported, "over 3 spatial axes are not supported");
  return {options, x, weights.dims(2, weights.rank())};
}

int64_t groups_of(const Options& options, Value x, Value weights) {
  const int64_t groups = ir::require_step(options.integer("group", 1), "group");
  require(x.dim(1) % groups == 0 && weights.dim(0) % groups == 0,
          "input {} and weights {} do not divide into {} groups", x.tensor().shape,
          weights.tensor().shape, groups);
  return groups;
}

/// For the operators of the IR that have no groups. `one` takes channels-last images.
Value by_groups(Value image, Value weights, Value bias, int64_t groups,
                FunctionRef<Value(Value image, Value weights, Value bias)> one) {
  std::vector<Value> parts;
  for (int64_t group = 0; group < groups; ++group) {
    const auto share = [&](Value x, int axis) {
      return x ? slice(x, axis, group * (x.dim(axis) / groups), x.dim(axis) / groups) : x;
    };
    parts.push_back(one(share(image, -1), share(weights, 0), share(bias, 0)));
  }
  return concat(parts, -1);
}

Results lower_convolution(Builder& b) {
  return {convolution(b.options(), b.input(0), b.input(1), b.optional(2))};
}

/// Sets `output` and `before`, which is what the full result loses at its start.
void spread(Window& window, const Options& options) {
  const std::string_view mode =
      options.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const Dims extra = options.integers("output_padding", Dims(window.rank()));
  const Dims asked = options.integers("output_shape");
  require(extra.size() == window.kernel.size() && (asked.empty() || asked.size() >= extra.size()),
          "output_padding and output_shape must suit {} axes", window.rank());
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t full =
        (window.input[axis] - 1) * window.strides[axis] + window.extent(axis) + extra[axis];
    int64_t size = full - window.before[axis] - window.after[axis];
    if (!asked.empty() || mode.starts_with("SAME")) {
      size = asked.empty() ? std::min(window.input[axis] * window.strides[axis], full)
                           : asked[asked.size() - extra.size() + axis];
      window.before[axis] =
          (std::max<int64_t>(full - size, 0) + (mode == "SAME_UPPER" ? 0 : 1)) / 2;
    }
    require(size > 0, "the pads leave an output of {}", size);
    window.output.push_back(size);
  }
}

Results lower_transposed_convolution(Builder& b) {
  const Value x = b.input(0);
  Value weights = b.input(1);
  Window window = window_for(b.options(), x, weights);
  const int64_t groups = groups_of(b.options(), x, weights);
  spread(window, b.options());
  bool is_same = true;
  Dims full;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    is_same &= window.output[axis] == window.input[axis] * stride &&
               window.before[axis] == std::max<int64_t>(window.extent(axis) - stride, 0) / 2;
    full.push_back(std::max((window.input[axis] - 1) * stride + window.extent(axis),
                            window.before[axis] + window.output[axis]));
  }
  if (window.is_dilated()) {
    weights = apply(OpKind::kDilate, {weights, b.integers(joined({1, 1}, window.dilations)),
                                      b.scalar(weights.type(), 0)});
    window.dilations.assign(window.rank(), 1);
  }
  const Dims sizes = window.for_image(is_same ? window.output : full, 1);
  const auto one = [&](Value image, Value part, Value bias) {
    const bool is_flat = window.rank() < 3;
    const Value filter = arrange_weights(part, 1, is_flat ? 0 : 3, [&](Value w) {
      return is_flat ? window.to_image(move_axis(w, 0, 1)) : transpose(w, {2, 3, 4, 1, 0});
    });
    const Value shape = b.integers(joined(joined({x.dim(0)}, sizes), {part.dim(1)}));
    return b.emit(is_flat ? OpKind::kTransposeConv : OpKind::kConv3DTranspose,
                  {shape, filter, image, bias}, window.attributes(is_same), x.type());
  };
  Value y = window.from_image(by_groups(window.to_image(x), weights, b.optional(2), groups, one));
  for (int axis = 0; axis < window.rank() && !is_same; ++axis) {
    y = slice(y, 2 + axis, window.before[axis], window.output[axis]);
  }
  return {y};
}

Results lower_causal_convolution(Builder& b) {
  const Value x = b.input(0);
  const Value weights = b.input(1);
  require_rank(x, 3, "the input");
  const int64_t dilation = ir::require_step(b.options().integer("dilation", 1), "dilation");
  const int64_t history = (weights.dim(-1) - 1) * dilation;
  const Value all = b.has(3) ? concat({b.input(3), x}, 2) : pad(x, {0, 0, history}, {0, 0, 0});
  const Options options(
      {{.name = "group", .integer = x.dim(1)}, {.name = "dilations", .integers = {dilation}}});
  Value y = x.size() == 0 ? x : convolution(options, all, weights, b.optional(2));
  if (b.options().choice("activation", {"none", "silu", "swish"}) != "none")
    y = activate("Swish", y);
  return {y, slice(all, 2, x.dim(2), history)};
}

}  // namespace

Value convolution(const Options& options, Value x, Value weights, Value bias) {
  Window window = window_for(options, x, weights);
  window.slide(options);
  const int64_t groups = groups_of(options, x, weights);
  require(weights.dim(1) * groups == x.dim(1), "weights {} do not suit input {} in {} groups",
          weights.tensor().shape, x.tensor().shape, groups);
  const bool is_same = window.pads_same();
  const Value image = is_same ? window.to_image(x) : window.padded(window.to_image(x));
  ir::Attributes attributes = window.attributes(is_same);
  if (window.rank() == 3) {
    return window.from_image(
        by_groups(image, weights, bias, groups, [&](Value part, Value w, Value shift) {
          return apply(OpKind::kConv3D, {part, transpose(w, {2, 3, 4, 1, 0}), shift}, attributes);
        }));
  }
  const bool is_depthwise = groups > 1 && groups == x.dim(1);
  const Value filter = arrange_weights(weights, 0, is_depthwise ? 3 : 0, [&](Value w) {
    return window.to_image(is_depthwise ? reshape(w, joined({1, w.dim(0)}, window.kernel)) : w);
  });
  if (is_depthwise) attributes.set("depth_multiplier", weights.dim(0) / groups);
  return window.from_image(apply(is_depthwise ? OpKind::kDepthwiseConv2D : OpKind::kConv2D,
                                 {image, filter, bias}, std::move(attributes)));
}

std::span<const Operator> convolution_operators() {
  static constexpr Operator kOperators[] = {
      {"CausalConvWithState", lower_causal_convolution},
      {"Conv", lower_convolution},
      {"ConvTranspose", lower_transposed_convolution},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
