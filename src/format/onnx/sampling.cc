// Sampling an image at computed positions.

#include "format/onnx/builder.h"

namespace triga::format::onnx {
namespace {

/// One input for each point of the grid, and its share of the result.
struct Sample {
  Value index;
  Value weight;
};

class GridAxis {
 public:
  GridAxis(const Options& options, int64_t size)
      : mode_(options.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})),
        padding_(options.choice("padding_mode", {"zeros", "border", "reflection"})),
        last_(static_cast<double>(size - 1)),
        margin_(options.flag("align_corners") ? 0 : 0.5) {}

  /// `grid` runs from -1 to 1 over the axis.
  std::vector<Sample> samples(Value grid) const {
    const Value at = (grid + 1) * (last_ / 2 + margin_) - margin_;
    if (mode_ == "nearest")
      return {sample(apply(OpKind::kRound, {at}), grid.builder().scalar(grid.type(), 1))};
    const Value lower = apply(OpKind::kFloor, {at});
    const Value t = at - lower;
    if (mode_.ends_with("linear")) return {sample(lower, 1 - t), sample(lower + 1, t)};
    constexpr double kA = -0.75;
    const auto near = [](Value x) { return (x * (kA + 2) - (kA + 3)) * x * x + 1; };
    const auto far = [](Value x) { return (((x - 5) * x + 8) * x - 4) * kA; };
    return {sample(lower - 1, far(t + 1)), sample(lower, near(t)), sample(lower + 1, near(1 - t)),
            sample(lower + 2, far(2 - t))};
  }

 private:
  Sample sample(Value place, Value weight) const {
    const double span = last_ + 2 * margin_;
    if (padding_ == "reflection" && span > 0) {
      const Value phase = binary(OpKind::kFloorMod, place + margin_, 2 * span);
      place = span - margin_ - apply(OpKind::kAbs, {phase - span});
    }
    const Value inside = clamp(place, 0, last_);
    if (padding_ == "zeros") weight = where(binary(OpKind::kEqual, inside, place), weight, 0.0);
    return {cast(inside, DataType::kInt64), weight};
  }

  std::string_view mode_;
  std::string_view padding_;
  double last_;
  /// How far beyond the first and last elements the grid's range reaches.
  double margin_;
};

Results lower_grid_sample(Builder& b) {
  const Value x = b.input(0);
  const Value grid = b.input(1);
  require_min_rank(x, 3, "the input");
  const int axes = x.rank() - 2;
  require(grid.rank() == x.rank() && grid.dim(-1) == axes && grid.dim(0) == x.dim(0),
          "grid {} does not suit input {}", grid.tensor().shape, x.tensor().shape);
  if (!x.is_float()) fail(ErrorCode::kUnsupported, "{} is not supported", name_of(x.type()));
  const int64_t batch = x.dim(0);
  const Value points = reshape(grid, {batch, grid.size(1, axes + 1), axes});
  // Indices count pixels over the whole batch. The grid lists the innermost axis first.
  std::vector<Sample> corners = {{reshape(b.iota(batch), {batch, 1, 1})}};
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t size = x.dim(2 + axis);
    std::vector<Sample> more;
    for (const Sample& next :
         GridAxis(b.options(), size).samples(slice(points, 2, axes - 1 - axis, 1))) {
      for (const Sample& corner : corners) {
        more.push_back({corner.index * b.integer(size) + next.index,
                        corner.weight ? corner.weight * next.weight : next.weight});
      }
    }
    corners = std::move(more);
  }
  const Value pixels = reshape(move_axis(x, 1, -1), {batch * x.size(2, x.rank()), x.dim(1)});
  Value sum;
  for (const Sample& corner : corners) {
    const Value term =
        gather(pixels, reshape(corner.index, points.dims(0, 2)), 0) * cast(corner.weight, x.type());
    sum = sum ? sum + term : term;
  }
  return {move_axis(reshape(sum, joined(grid.dims(0, axes + 1), {x.dim(1)})), -1, 1)};
}

Results lower_affine_grid(Builder& b) {
  const Value theta = b.input(0);
  const Dims sizes = sizes_in(b.input(1));
  require(sizes.size() == 4 || sizes.size() == 5, "size must have 4 or 5 values, not {}",
          sizes.size());
  const Dims space(sizes.begin() + 2, sizes.end());
  const auto axes = static_cast<int>(space.size());
  const int64_t points = b.check_table(space);
  const bool aligns = b.options().flag("align_corners");
  std::vector<Value> columns;
  for (int axis = axes - 1; axis >= 0; --axis) {
    const auto size = static_cast<double>(space[axis]);
    const Value index = cast(b.iota(space[axis]), theta.type());
    const Value place =
        aligns ? index * (size > 1 ? 2 / (size - 1) : 0) - 1 : (index + 0.5) * (2 / size) - 1;
    columns.push_back(reshape(broadcast_to(along(place, axis, axes), space), {points, 1}));
  }
  columns.push_back(b.filled(theta.type(), {points, 1}, 1));
  const Value grid =
      apply(OpKind::kBatchMatmul, {concat(columns, 1), theta}, {{"adj_y", int64_t{1}}});
  return {reshape(grid, joined(joined({sizes[0]}, space), {axes}))};
}

}  // namespace

std::span<const Operator> sampling_operators() {
  static constexpr Operator kOperators[] = {
      {"AffineGrid", lower_affine_grid, "0", "1"},
      {"GridSample", lower_grid_sample},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
