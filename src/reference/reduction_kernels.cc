#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>
#include <vector>

#include "reference/folding.h"
#include "reference/kernel.h"
#include "reference/walk.h"

namespace triga::reference {
namespace {

/// The walk over the reduced axes of the input, or over the others.
Walk axes_walk(const Node& node, bool reduced) {
  const uint32_t axes = ir::reduced_axes(node.graph, node.op);
  const Strides strides = strides_of(node.shape());
  std::vector<Walk::Axis> chosen;
  for (int axis = 0; axis < node.shape().rank(); ++axis) {
    if ((axes >> axis & 1) == reduced) chosen.push_back({node.shape()[axis], {strides[axis]}});
  }
  return Walk(chosen);
}

Folding folding_of(ir::OpKind kind) {
  switch (kind) {
    case ir::OpKind::kReduceAny:
    case ir::OpKind::kReduceMax: return Folding::kMax;
    case ir::OpKind::kReduceAll:
    case ir::OpKind::kReduceMin: return Folding::kMin;
    case ir::OpKind::kReduceProd: return Folding::kProduct;
    default: return Folding::kSum;
  }
}

/// Folds into `result` all that `walk` visits from `start`.
template <typename W>
W fold_over(const Walk& walk, const Walk::Offsets& start, const Elements<W>& elements,
            const void* data, const Fold<W>& fold, W result) {
  const auto fold_row = [&](const Walk::Offsets& at) {
    elements.each(data, at[0], walk.row().steps[0], walk.row().size,
                  [&](W value) { result = fold.step(result, value); });
  };
  walk.rows(fold_row, start);
  return result;
}

template <typename W>
Routine bind_reduce(const Node& node) {
  const int64_t count = node.shape().elements() / node.output().shape.elements();
  // The mean of no real numbers is NaN, and of no integers 0.
  const int64_t least_count = std::is_same_v<W, double> ? 0 : 1;
  const W divisor = node.op.kind == ir::OpKind::kMean ? std::max(count, least_count) : 1;
  return {[divisor, fold = Fold<W>(folding_of(node.op.kind), node.input().type),
           kept = axes_walk(node, false), reduced = axes_walk(node, true),
           input = Elements<W>(node.input()),
           output = Elements<W>(node.output())](const Operands& io) {
    int64_t written = 0;
    kept.elements([&](const Walk::Offsets& start) {
      const W result = fold_over(reduced, start, input, io.inputs[0], fold, fold.start);
      output.put(result / divisor, io.outputs[0], written++);
    });
  }};
}

AroundAxis around_operand_axis(const Node& node) {
  const int64_t axis = node.values(1).front();
  return {node.shape(), static_cast<int>(axis < 0 ? axis + node.shape().rank() : axis)};
}

/// The first of equal extremes wins.
template <typename W>
Routine bind_arg_extreme(const Node& node) {
  return {[a = around_operand_axis(node), input = Elements<W>(node.input()),
           wants_max = node.op.kind == ir::OpKind::kArgMax,
           type = node.output().type](const Operands& io) {
    for (int64_t line = 0; line < a.outer * a.inner; ++line) {
      W best = 0;
      int64_t best_index = 0;
      int64_t index = 0;
      const int64_t first = line / a.inner * a.size * a.inner + line % a.inner;
      input.each(io.inputs[0], first, a.inner, a.size, [&](W value) {
        if (index == 0 || (wants_max ? value > best : value < best)) {
          best = value;
          best_index = index;
        }
        ++index;
      });
      store_integer(type, best_index, io.outputs[0], line);
    }
  }};
}

template <typename W>
Routine bind_cumsum(const Node& node) {
  return {[a = around_operand_axis(node), elements = Elements<W>(node.input()),
           add = Fold<W>(Folding::kSum, node.input().type).step, exclusive = node.flag("exclusive"),
           reverse = node.flag("reverse")](const Operands& io) {
    const int64_t step = reverse ? -a.inner : a.inner;
    for (int64_t line = 0; line < a.outer * a.inner; ++line) {
      int64_t at =
          (line / a.inner * a.size + (reverse ? a.size - 1 : 0)) * a.inner + line % a.inner;
      W sum = 0;
      elements.each(io.inputs[0], at, step, a.size, [&](W value) {
        const W before = std::exchange(sum, add(sum, value));
        elements.put(exclusive ? before : sum, io.outputs[0], at);
        at += step;
      });
    }
  }};
}

template <typename W>
Routine bind_reduce_window(const Node& node) {
  using enum Folding;
  constexpr Folding kByFunction[] = {kSum, kProduct, kMin, kMax, kMin, kMax};
  const Strides strides = strides_of(node.shape());
  const std::vector<int64_t> sizes = node.values(2);
  const std::vector<int64_t> steps = node.values(3);
  const std::vector<int64_t> dilations = node.values(4);
  std::vector<Walk::Axis> origins;
  std::vector<Walk::Axis> window;
  for (int axis = 0; axis < node.shape().rank(); ++axis) {
    // A step that is never taken may be too long to multiply.
    const auto stride = [&](int64_t step) {
      return std::min<int64_t>(step, node.shape()[axis]) * strides[axis];
    };
    origins.push_back({node.output().shape[axis], {stride(steps[axis])}});
    window.push_back({sizes[axis], {stride(dilations[axis])}});
  }
  return {[origins = Walk(origins), window = Walk(window), elements = Elements<W>(node.input()),
           fold = Fold<W>(kByFunction[node.integer("reduce_function") - 1], node.input().type)](
              const Operands& io) {
    const W initial = elements.at(io.inputs[1], 0);
    int64_t written = 0;
    origins.elements([&](const Walk::Offsets& start) {
      elements.put(fold_over(window, start, elements, io.inputs[0], fold, initial), io.outputs[0],
                   written++);
    });
  }};
}

/// Largest first, with NaN above all; equal values keep their order.
template <typename W>
Routine bind_top_k(const Node& node) {
  using Entry = std::pair<W, int64_t>;
  const int64_t length = node.shape().back();
  const int64_t k = node.output().shape.back();
  Scratch scratch;
  const Slot<Entry> slot = scratch.take<Entry>(length);
  const auto precedes = [](const Entry& a, const Entry& b) {
    if (std::isnan(a.first) != std::isnan(b.first)) return std::isnan(a.first);
    return a.first > b.first || (!(a.first < b.first) && a.second < b.second);
  };
  const auto run = [=, rows = node.shape().elements() / length,
                    elements = Elements<W>(node.input()),
                    index_type = node.output(1).type](const Operands& io) {
    const std::span<Entry> entries = slot.in(io);
    for (int64_t row = 0; row < rows; ++row) {
      int64_t count = 0;
      elements.each(io.inputs[0], row * length, 1, length, [&](W value) {
        entries[count] = {value, count};
        ++count;
      });
      std::partial_sort(entries.begin(), entries.begin() + k, entries.end(), precedes);
      for (int64_t i = 0; i < k; ++i) {
        elements.put(entries[i].first, io.outputs[0], row * k + i);
        store_integer(index_type, entries[i].second, io.outputs[1], row * k + i);
      }
    }
  };
  return {run, scratch.bytes()};
}

}  // namespace

std::span<const Kernel> reduction_kernels() {
  using enum ir::OpKind;
  static constexpr Kernel kKernels[] = {
      {kArgMax, kFloats, bind_arg_extreme<double>},
      {kArgMax, kIntegers | kQuantized | kBools, bind_arg_extreme<int64_t>},
      {kArgMin, kFloats, bind_arg_extreme<double>},
      {kArgMin, kIntegers | kQuantized | kBools, bind_arg_extreme<int64_t>},
      {kCumsum, kFloats, bind_cumsum<double>},
      {kCumsum, kIntegers, bind_cumsum<int64_t>},
      {kMean, kReals, bind_reduce<double>},
      {kMean, kIntegers, bind_reduce<int64_t>},
      {kReduceAll, kBools, bind_reduce<int64_t>},
      {kReduceAny, kBools, bind_reduce<int64_t>},
      {kReduceMax, kReals, bind_reduce<double>},
      {kReduceMax, kIntegers | kBools, bind_reduce<int64_t>},
      {kReduceMin, kReals, bind_reduce<double>},
      {kReduceMin, kIntegers | kBools, bind_reduce<int64_t>},
      {kReduceProd, kReals, bind_reduce<double>},
      {kReduceProd, kIntegers | kBools, bind_reduce<int64_t>},
      {kReduceWindow, kFloats, bind_reduce_window<double>},
      {kReduceWindow, kIntegers | kQuantized | kBools, bind_reduce_window<int64_t>},
      {kSum, kReals, bind_reduce<double>},
      {kSum, kIntegers | kBools, bind_reduce<int64_t>},
      {kTopkV2, kFloats, bind_top_k<double>},
      {kTopkV2, kIntegers | kQuantized, bind_top_k<int64_t>},
  };
  return kKernels;
}

}  // namespace triga::reference
