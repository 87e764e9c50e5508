#include <algorithm>
#include <cmath>
#include <functional>

#include "backend/cpu/arrays.h"
#include "backend/cpu/operator_kernel.h"

// ARG_MAX and ARG_MIN. Short or strided lines are searched many side by side, which needs no
// branch. Along a long dense one, a vector search skips to the next value that beats the best.
namespace triga::cpu {
namespace {

constexpr int kLinesAtOnce = 32;

/// The lines of [outer, size, inner] along `size`, in groups whose lines are equally far apart.
struct Lines {
  explicit Lines(const AxisSplit& split)
      : split(split),
        pitch(split.inner > 1 ? 1 : split.size),
        count(split.inner > 1 ? split.inner : split.outer),
        groups(split.inner > 1 ? split.outer : 1) {}

  AxisSplit split;
  /// In elements, from one line of a group to the next.
  int64_t pitch;
  /// The lines of a group.
  int64_t count;
  int64_t groups;
};

/// The first of equal extremes wins.
template <typename T, typename Beats>
void search(const Lines& lines, const void* input, int64_t first, int count, int32_t* places) {
  const T* from = static_cast<const T*>(input) + first;
  T best[kLinesAtOnce];
  T next[kLinesAtOnce] = {};
  int32_t found[kLinesAtOnce] = {};
  const auto read = [&](int place) {
    for (int i = 0; i < count; ++i) next[i] = from[place * lines.split.inner + i * lines.pitch];
  };
  read(0);
  std::copy_n(next, kLinesAtOnce, best);
  for (int place = 1; place < lines.split.size; ++place) {
    read(place);
    for (int i = 0; i < kLinesAtOnce; ++i) {
      const int32_t wins = -int32_t{Beats()(next[i], best[i])};
      found[i] = (found[i] & ~wins) | (place & wins);
      best[i] = Beats()(next[i], best[i]) ? next[i] : best[i];
    }
  }
  std::copy_n(found, count, places);
}

using Search = decltype(&search<float, std::less<>>);

template <typename Beats>
Search search_for(Scalar type) {
  switch (type) {
    case Scalar::kF32: return search<float, Beats>;
    case Scalar::kI32: return search<int32_t, Beats>;
    case Scalar::kI64: return search<int64_t, Beats>;
    case Scalar::kI16: return search<int16_t, Beats>;
    case Scalar::kI8: return search<int8_t, Beats>;
    default: return search<uint8_t, Beats>;
  }
}

class ArgExtremeKernel : public OperatorKernel {
 public:
  static constexpr const char* kAlgorithm = "arg_extreme";

  static bool accepts(const ir::Graph& graph, const ir::Op& op) {
    return (op.kind == ir::OpKind::kArgMax || op.kind == ir::OpKind::kArgMin) &&
           scalar_of(graph.input(op)) && scalar_of(graph.output(op));
  }

  ArgExtremeKernel(const Machine& machine, const ir::Graph& graph, const ir::Op& op)
      : arrays_(*machine.kernels.arrays),
        lines_(split_at(graph.input(op).shape, ir::integers_of(graph.input(op, 1)).front())),
        stored_(*scalar_of(graph.input(op))),
        index_type_(*scalar_of(graph.output(op))),
        wants_max_(op.kind == ir::OpKind::kArgMax),
        search_(wants_max_ ? search_for<std::greater<>>(stored_)
                           : search_for<std::less<>>(stored_)) {
    // The best of a line changes about log(size) times, and each change costs a call.
    constexpr int kLeastSkippedSize = 128;
    skips_ = lines_.split.inner == 1 && lines_.split.size >= kLeastSkippedSize;
  }

  void describe(backend::Offer& offer) const override {
    // Estimates, for each value: a scalar load and store and a share of a comparison; or a load.
    constexpr double kCyclesSideBySide = 1.5;
    constexpr double kCyclesSkipping = 0.5;
    set_cost(offer,
             static_cast<double>(tasks() * lines_.split.size) *
                 (skips_ ? kCyclesSkipping : kCyclesSideBySide * kLinesAtOnce),
             tasks());
  }

  void run(const backend::Launch& launch) const override {
    const int64_t blocks = tasks() / lines_.groups;
    launch.threads.run(tasks(), [&](size_t task, int /*thread*/) {
      const int64_t group = static_cast<int64_t>(task) / blocks;
      const int64_t line = static_cast<int64_t>(task) % blocks * lines_per_task();
      const auto count = static_cast<int>(std::min(lines_per_task(), lines_.count - line));
      const int64_t first = group * lines_.count * lines_.split.size + line * lines_.pitch;
      const std::byte* from = input(launch, 0);
      int32_t places[kLinesAtOnce];
      if (!skips_) {
        search_(lines_, from, first, count, places);
      } else if (stored_ == Scalar::kF32) {
        places[0] = skip_along<float>(from, first);
      } else {
        places[0] = stored_ == Scalar::kI64 ? skip_along<int64_t>(from, first)
                                            : skip_along<int32_t>(from, first);
      }
      auto* to =
          launch.outputs[0].as<std::byte>() + (group * lines_.count + line) * size_of(index_type_);
      arrays_.convert(places, Scalar::kI32, to, index_type_, count);
    });
  }

 private:
  int64_t lines_per_task() const { return skips_ ? 1 : kLinesAtOnce; }
  int64_t tasks() const { return lines_.groups * ceil_div(lines_.count, lines_per_task()); }

  /// NaN beats nothing, and nothing beats it.
  template <typename T>
  int32_t skip_along(const std::byte* from, int64_t start) const {
    const Scalar working = working_type(stored_);
    const auto size = static_cast<int>(lines_.split.size);
    ArrayBlock block;
    T best = 0;
    int32_t place = 0;
    for (int first = 0, count = 0; first < size && !std::isnan(best); first += count) {
      count = std::min(ArrayBlock::kElements, size - first);
      const auto* values = reinterpret_cast<const T*>(block.convert(
          arrays_, from + (start + first) * size_of(stored_), stored_, working, count));
      if (first == 0) best = values[0];
      for (int i = 0; !std::isnan(best); ++i) {
        i += arrays_.find_beyond(working, values + i, count - i, &best, wants_max_);
        if (i == count) break;
        if (std::isnan(values[i])) continue;
        best = values[i];
        place = first + i;
      }
    }
    return place;
  }

  const simd::ArrayKernels& arrays_;
  Lines lines_;
  Scalar stored_;
  Scalar index_type_;
  bool wants_max_;
  Search search_;
  bool skips_ = false;
};

}  // namespace

const Family kArgExtremes = family_of<ArgExtremeKernel>();

}  // namespace triga::cpu
