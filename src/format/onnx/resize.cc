// A resize is a weighted sum of a few inputs along each axis in turn. Where the IR's two resizes
// would read the same inputs, they are used instead.

#include <algorithm>
#include <cmath>

#include "format/onnx/builder.h"
#include "ir/parameters.h"

namespace triga::format::onnx {
namespace {

struct ResizedAxis {
  int64_t input = 1;
  int64_t output = 1;
  double scale = 1;
  /// The region of interest, as shares of the input.
  double start = 0;
  double end = 1;
};

/// `count` inputs and weights for each output.
struct Taps {
  int64_t count = 1;
  Dims indices;
  std::vector<double> weights;
  /// By output, 1 where it lies within the input and else 0. Empty unless the node crops.
  std::vector<double> inside;
};

class Resampler {
 public:
  explicit Resampler(Builder& b)
      : b_(b),
        mode_(b.options().choice("mode", {"nearest", "linear", "cubic"})),
        transformation_(b.opset() < 11 ? "asymmetric"
                                       : b.options().choice(
                                             "coordinate_transformation_mode",
                                             {"half_pixel", "half_pixel_symmetric",
                                              "pytorch_half_pixel", "align_corners", "asymmetric",
                                              "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(b.options().choice(
            "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})) {}

  bool is_nearest() const { return mode_ == "nearest"; }
  bool crops() const { return transformation_ == "tf_crop_and_resize"; }

  Taps taps(const ResizedAxis& axis) const {
    require(axis.input > 0, "an empty axis cannot be resized");
    // Antialiasing stretches the filter over all the inputs that an output stands for.
    const double stretch = b_.options().flag("antialias") ? std::min(axis.scale, 1.0) : 1;
    const double reach = std::ceil((mode_ == "cubic" ? 2 : 1) / stretch);
    require(reach <= 1 << 24, "a scale of {} is too small", axis.scale);
    Taps taps{.count = is_nearest() ? 1 : 2 * static_cast<int64_t>(reach)};
    b_.check_table({axis.output, taps.count});
    const auto last = static_cast<double>(axis.input - 1);
    const bool excludes_outside = b_.options().flag("exclude_outside");
    for (int64_t i = 0; i < axis.output; ++i) {
      const double at = position(axis, static_cast<double>(i));
      require(std::isfinite(at), "the region of interest is not finite");
      if (crops()) taps.inside.push_back(at >= 0 && at <= last);
      double total = 0;
      for (int64_t k = 0; k < taps.count; ++k) {
        const double place = is_nearest() ? nearest(at, axis.scale)
                                          : std::floor(at) - reach + 1 + static_cast<double>(k);
        const double clamped = std::clamp(place, 0.0, last);
        taps.indices.push_back(static_cast<int64_t>(clamped));
        total += taps.weights.emplace_back(
            excludes_outside && place != clamped ? 0 : weight(std::abs(place - at) * stretch));
      }
      for (double& share : std::span(taps.weights).last(taps.count))
        share /= total == 0 ? 1 : total;
    }
    return taps;
  }

 private:
  double position(const ResizedAxis& axis, double index) const {
    const auto input = static_cast<double>(axis.input);
    const auto output = static_cast<double>(axis.output);
    const double share = output > 1 ? index / (output - 1) : 0;
    const double centered = (index + 0.5) / axis.scale - 0.5;
    if (transformation_ == "asymmetric") return index / axis.scale;
    if (transformation_ == "align_corners") return share * (input - 1);
    if (transformation_ == "tf_half_pixel_for_nn") return centered + 0.5;
    if (transformation_ == "pytorch_half_pixel") return output > 1 ? centered : 0;
    if (transformation_ == "half_pixel_symmetric")
      return centered + (input - output / axis.scale) / 2;
    if (crops())
      return (axis.start + (output > 1 ? share : 0.5) * (axis.end - axis.start)) * (input - 1);
    return centered;
  }

  double nearest(double at, double scale) const {
    // In float32, so that a position which a float32 scale just misses is still a tie.
    at = static_cast<float>(at);
    if (b_.opset() < 11) return scale < 1 ? std::ceil(at) : std::floor(at);
    if (rounding_ == "floor") return std::floor(at);
    if (rounding_ == "ceil") return std::ceil(at);
    return rounding_ == "round_prefer_ceil" ? std::floor(at + 0.5) : std::ceil(at - 0.5);
  }

  double weight(double x) const {
    if (is_nearest()) return 1;
    if (mode_ == "linear") return std::max(1 - x, 0.0);
    const double a = b_.options().real("cubic_coeff_a", -0.75);
    if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
  }

  Builder& b_;
  std::string_view mode_;
  std::string_view transformation_;
  std::string_view rounding_;
};

std::vector<ResizedAxis> resized_axes(Builder& b, Value x, bool crops) {
  const auto given = [&](size_t index) {
    return b.has(index) ? reals_in(b.stored(index)) : std::vector<double>();
  };
  const Dims axes = b.options().integers("axes", range(0, x.rank()));
  const std::vector<double> region = crops ? given(1) : std::vector<double>();
  const Dims sizes = b.has(3) ? sizes_in(b.input(3)) : Dims();
  std::vector<double> scales = given(b.opset() < 11 ? 1 : 2);
  if (const AttributeMessage* listed = b.options().find("scales"))
    scales.assign(listed->reals.begin(), listed->reals.end());
  require((sizes.empty() ? scales.size() : sizes.size()) == axes.size() &&
              (!crops || region.size() == 2 * axes.size()),
          "the scales or sizes, and the region, must suit {} axes", axes.size());
  const std::string_view policy =
      b.options().choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (!sizes.empty()) {
    scales.clear();
    for (size_t i = 0; i < axes.size(); ++i) {
      scales.push_back(static_cast<double>(sizes[i]) /
                       static_cast<double>(std::max<int64_t>(x.dim(axes[i]), 1)));
    }
    if (policy != "stretch")
      scales.assign(axes.size(),
                    policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales));
  }

  std::vector<ResizedAxis> all;
  for (const int64_t dim : x.dims()) all.push_back({dim, dim});
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& axis = all[x.axis(axes[i])];
    axis.scale = scales[i];
    const double exact = axis.scale * static_cast<double>(axis.input);
    require(exact >= 0 && exact <= INT32_MAX, "a scale cannot be {}", axis.scale);
    axis.output =
        sizes.empty() ? static_cast<int64_t>(static_cast<float>(exact)) : std::llround(exact);
    if (!crops) continue;
    axis.start = region[i];
    axis.end = region[axes.size() + i];
  }
  return all;
}

/// Whether `op`, in `graph`, reads along one axis of its image what `taps` do.
bool reads_alike(const ir::Graph& graph, const ir::Op& op, int axis, const Taps& taps) {
  // The IR places its samples in float32.
  constexpr double kTolerance = 1e-6;
  for (int i = 0; i < graph.output(op).shape[axis]; ++i) {
    double center = 0;
    for (int64_t k = i * taps.count; k < (i + 1) * taps.count; ++k)
      center += taps.weights[k] * static_cast<double>(taps.indices[k]);
    const ir::ResizeTap tap = ir::resize_tap(graph, op, axis, i);
    const double theirs = tap.lower + double{tap.fraction} * (tap.upper - tap.lower);
    if (std::abs(theirs - center) > kTolerance * (1 + center) ||
        (taps.count == 1 && theirs != center))
      return false;
  }
  return true;
}

/// Nothing unless one of the IR's operators resizes the image so.
Value resize_image(Value x, const std::vector<ResizedAxis>& axes, const Resampler& resampler) {
  const auto stays = [&](int axis) { return axes[axis].scale == 1; };
  if (x.rank() != 4 || !x.is_float() || resampler.crops() || !stays(0) || !stays(1)) return {};
  const Taps rows = resampler.taps(axes[2]);
  const Taps columns = resampler.taps(axes[3]);
  if (rows.count > 2 || columns.count > 2) return {};
  const ir::Graph graph{.tensors = {{.shape = {1, axes[2].input, axes[3].input, 1}},
                                    {.shape = {1, axes[2].output, axes[3].output, 1}}}};
  for (const char* option : {"", "half_pixel_centers", "align_corners"}) {
    ir::Op op{
        .kind = resampler.is_nearest() ? OpKind::kResizeNearestNeighbor : OpKind::kResizeBilinear,
        .inputs = {0},
        .outputs = {1}};
    if (*option) op.attributes.set(option, int64_t{1});
    if (!reads_alike(graph, op, 1, rows) || !reads_alike(graph, op, 2, columns)) continue;
    const Value size = x.builder().integers({axes[2].output, axes[3].output});
    return move_axis(apply(op.kind, {move_axis(x, 1, -1), size}, op.attributes), -1, 1);
  }
  return {};
}

Value resize_axis(Value x, int axis, const Taps& taps) {
  Builder& b = x.builder();
  if (taps.count == 1) return gather(x, b.integers(taps.indices), axis);
  const Dims table = {std::ssize(taps.indices) / taps.count, taps.count};
  const Value weights = reshape(b.constant(x.type(), table, taps.weights),
                                joined(table, Dims(x.rank() - 1 - axis, 1)));
  return reduce(OpKind::kSum, gather(x, b.integers(taps.indices, table), axis) * weights,
                {axis + 1}, false);
}

Results lower_resize(Builder& b) {
  Value x = b.input();
  const Resampler resampler(b);
  const std::vector<ResizedAxis> axes = resized_axes(b, x, resampler.crops());
  Dims dims;
  for (const ResizedAxis& axis : axes) dims.push_back(axis.output);
  if (b.check_table(dims) == 0) return {b.filled(x.type(), dims, 0)};
  if (const Value image = resize_image(x, axes, resampler)) return {image};
  if (!x.is_float() && !resampler.is_nearest()) x = cast(x, DataType::kFloat64);
  Value inside;
  for (int at = 0; at < x.rank(); ++at) {
    const ResizedAxis& axis = axes[at];
    if (axis.scale == 1 && axis.start == 0 && axis.end == 1) continue;
    const Taps taps = resampler.taps(axis);
    x = resize_axis(x, at, taps);
    if (taps.inside.empty()) continue;
    const Value flags =
        along(b.constant(DataType::kBool, {axis.output}, taps.inside), at, x.rank());
    inside = inside ? binary(OpKind::kLogicalAnd, inside, flags) : flags;
  }
  return {inside ? where(inside, x, b.options().real("extrapolation_value", 0)) : x};
}

}  // namespace

std::span<const Operator> resize_operators() {
  static constexpr Operator kOperators[] = {
      {"Resize", lower_resize, "0", "123"},
      {"Upsample", lower_resize, "0", "1"},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
