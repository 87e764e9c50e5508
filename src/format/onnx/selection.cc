// Operators whose inputs' values decide how much they give. Those inputs are constants by the time
// that they are lowered, so the choice is made here.

#include <algorithm>
#include <cmath>
#include <map>

#include "format/onnx/builder.h"

namespace triga::format::onnx {
namespace {

Dims true_positions(Value x) {
  const std::vector<double> values = reals_in(x);
  Dims positions;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (values[i] != 0) positions.push_back(i);
  }
  return positions;
}

Results lower_non_zero(Builder& b) {
  const Value x = b.stored().rank() == 0 ? reshape(b.stored(), {1}) : b.stored();
  const Dims positions = true_positions(x);
  Dims indices;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t stride = x.size(axis + 1, x.rank());
    const int64_t dim = x.dim(axis);
    for (const int64_t position : positions) indices.push_back(position / stride % dim);
  }
  return {b.integers(indices, Dims{x.rank(), std::ssize(positions)})};
}

Results lower_compress(Builder& b) {
  const Value x = b.options().has("axis") ? b.input() : reshape(b.input(), {b.stored().size()});
  return {gather(x, b.integers(true_positions(b.input(1))), b.options().integer("axis", 0))};
}

/// The positions of equal rows, in ascending order of the rows.
template <typename T>
std::vector<Dims> equal_rows(const std::vector<T>& values, int64_t count) {
  const int64_t width = count == 0 ? 0 : std::ssize(values) / count;
  std::map<std::vector<T>, Dims> groups;
  for (int64_t i = 0; i < count; ++i) {
    groups[{values.begin() + i * width, values.begin() + (i + 1) * width}].push_back(i);
  }
  std::vector<Dims> sorted;
  for (auto& entry : groups) sorted.push_back(std::move(entry.second));
  return sorted;
}

Results lower_unique(Builder& b) {
  const Value x = b.options().has("axis") ? b.input() : reshape(b.input(), {b.stored().size()});
  const int axis = x.axis(b.options().integer("axis", 0));
  const Value rows = move_axis(x, axis, 0);
  const std::vector<double> reals = reals_in(rows);
  if (x.type() == DataType::kUInt64 ||
      std::ranges::any_of(reals, [](double v) { return std::isnan(v); })) {
    fail(ErrorCode::kUnsupported, "NaN and uint64 are not supported");
  }
  std::vector<Dims> groups =
      x.is_float() ? equal_rows(reals, x.dim(axis)) : equal_rows(integers_in(rows), x.dim(axis));
  if (!b.options().flag("sorted", true)) std::ranges::sort(groups);
  Dims firsts;
  Dims counts;
  Dims inverse(x.dim(axis));
  for (const Dims& group : groups) {
    for (const int64_t position : group) inverse[position] = std::ssize(firsts);
    firsts.push_back(group.front());
    counts.push_back(std::ssize(group));
  }
  return {gather(x, b.integers(firsts), axis), b.integers(firsts), b.integers(inverse),
          b.integers(counts)};
}

/// In float32, which decides overlaps that lie on the threshold as other runtimes do.
struct Box {
  Box(const double* values, bool is_centered) {
    for (const int axis : {0, 1}) {
      const auto first = static_cast<float>(values[axis]);
      const auto second = static_cast<float>(values[axis + 2]);
      low[axis] = is_centered ? first - second / 2 : std::min(first, second);
      high[axis] = is_centered ? first + second / 2 : std::max(first, second);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  float overlap(const Box& other) const {
    float shared = 1;
    for (const int axis : {0, 1}) {
      shared *= std::max(
          std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0f);
    }
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }

  float low[2];
  float high[2];
};

Results lower_suppression(Builder& b) {
  require_rank(b.stored(1), 3, "the scores");
  const Dims dims = b.stored(1).dims();
  const int64_t count = dims[2];
  require(b.stored(0).dims() == Dims{dims[0], count, 4}, "boxes {} do not suit scores {}",
          b.stored(0).tensor().shape, b.stored(1).tensor().shape);
  const std::vector<double> corners = reals_in(b.stored(0));
  const std::vector<double> scores = reals_in(b.stored(1));
  const auto number = [&](size_t index, double absent) {
    return b.has(index) ? real_in(b.stored(index)) : absent;
  };
  const double most = number(2, 0);
  const double most_overlap = number(3, 0);
  const double least_score = number(4, -HUGE_VAL);
  const bool is_centered = b.options().flag("center_point_box");

  Dims chosen;
  for (int64_t list = 0; list * count < std::ssize(scores); ++list) {
    const int64_t image = list / dims[1];
    const double* score = &scores[list * count];
    Dims order = range(0, count);
    std::erase_if(order, [&](int64_t i) { return !(score[i] > least_score); });
    std::ranges::stable_sort(order, [&](int64_t i, int64_t j) { return score[i] > score[j]; });
    std::vector<Box> kept;
    for (size_t i = 0; i < order.size() && static_cast<double>(kept.size()) < most; ++i) {
      const Box box(&corners[4 * (image * count + order[i])], is_centered);
      const auto hides = [&](const Box& better) { return box.overlap(better) > most_overlap; };
      if (std::ranges::any_of(kept, hides)) continue;
      kept.push_back(box);
      chosen.insert(chosen.end(), {image, list % dims[1], order[i]});
    }
  }
  return {b.integers(chosen, Dims{std::ssize(chosen) / 3, 3})};
}

}  // namespace

std::span<const Operator> selection_operators() {
  static constexpr Operator kOperators[] = {
      {"Compress", lower_compress, "0", "1"},
      {"NonMaxSuppression", lower_suppression, "l", "01234"},
      {"NonZero", lower_non_zero, "l", "0"},
      {"Unique", lower_unique, "0l", "0"},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
