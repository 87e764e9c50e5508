// Operators that make tensors from shapes and numbers.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "format/onnx/builder.h"

namespace triga::format::onnx {
namespace {

Results lower_constant(Builder& b) { return {b.add(*b.node().value)}; }

Results lower_constant_of_shape(Builder& b) {
  const Value value = b.node().value ? b.add(*b.node().value) : b.scalar(DataType::kFloat32, 0);
  return {broadcast_to(reshape(computable(value), {}), sizes_in(b.input()))};
}

Results lower_shape(Builder& b) {
  const Value x = b.stored();
  const auto bound = [&](std::string_view name, int64_t absent) {
    const AttributeMessage* found = b.options().find(name);
    const int64_t listed = found ? found->integer : absent;
    return static_cast<int>(std::clamp<int64_t>(listed + (listed < 0 ? x.rank() : 0), 0, x.rank()));
  };
  const int start = bound("start", 0);
  return {b.integers(x.dims(start, std::max(start, bound("end", x.rank()))))};
}

Results lower_size(Builder& b) { return {b.integer(b.stored().size())}; }

Results lower_range(Builder& b) {
  const Value start = b.input(0);
  const double step = real_in(b.input(2));
  const double count = std::ceil((real_in(b.input(1)) - real_in(start)) / step);
  require(step != 0 && count <= INT32_MAX, "delta {} does not reach the limit", step);
  const Value counts = cast(b.iota(count > 0 ? static_cast<int64_t>(count) : 0), start.type());
  return {counts * reshape(b.input(2), {}) + reshape(start, {})};
}

/// Column less row, for each element of the last two axes.
Value diagonals_of(Value x) {
  Builder& b = x.builder();
  return b.iota(x.dim(-1)) - unsqueeze(b.iota(x.dim(-2)), 1);
}

Results lower_eye_like(Builder& b) {
  require_rank(b.stored(), 2, "the input");
  return {binary(OpKind::kEqual, diagonals_of(b.stored()), b.integer(b.options().integer("k", 0)))};
}

Results lower_trilu(Builder& b) {
  const Value x = b.input();
  const Value kept =
      binary(b.options().flag("upper", true) ? OpKind::kGreaterEqual : OpKind::kLessEqual,
             diagonals_of(x), b.has(1) ? reshape(b.input(1), {}) : b.integer(0));
  return {where(kept, x, 0.0)};
}

/// A sum of cosines with alternating signs.
Results cosine_window(Builder& b, std::initializer_list<double> weights) {
  const Dims size = sizes_in(reshape(b.input(), {1}));
  std::vector<double> values(b.check_table(size));
  const auto period = static_cast<double>(size[0] - (b.options().flag("periodic", true) ? 0 : 1));
  for (size_t i = 0; i < values.size(); ++i) {
    for (int k = 0; const double weight : weights) {
      values[i] += (k % 2 ? -weight : weight) * std::cos(2 * std::numbers::pi * k * i / period);
      ++k;
    }
  }
  return {b.constant(DataType::kFloat64, size, values)};
}

Results lower_hann_window(Builder& b) { return cosine_window(b, {0.5, 0.5}); }
Results lower_blackman_window(Builder& b) { return cosine_window(b, {0.42, 0.5, 0.08}); }

Results lower_hamming_window(Builder& b) {
  if (b.options().has("alpha") || b.options().has("beta")) {
    fail(ErrorCode::kUnsupported, "alpha and beta are not supported");
  }
  return cosine_window(b, {25.0 / 46, 21.0 / 46});
}

Results lower_noise(Builder& b) {
  const Options& options = b.options();
  const double low = options.real("low", 0);
  return {b.input() * options.real("scale", options.real("high", 1) - low) +
          options.real("mean", low)};
}

}  // namespace

constinit const Operator kShapeNoise{"Random", lower_noise};

std::span<const Operator> generating_operators() {
  static constexpr Operator kOperators[] = {
      {"BlackmanWindow", lower_blackman_window, "g", "0"},
      {"Constant", lower_constant, "v"},
      {"ConstantOfShape", lower_constant_of_shape, "v", "0"},
      {"EyeLike", lower_eye_like, "t"},
      {"HammingWindow", lower_hamming_window, "g", "0"},
      {"HannWindow", lower_hann_window, "g", "0"},
      {"Range", lower_range, "0", "012"},
      {"Shape", lower_shape, "l"},
      {"Size", lower_size, "l"},
      {"Trilu", lower_trilu},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
