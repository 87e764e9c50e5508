#include <algorithm>
#include <vector>

#include "ir/stablehlo.h"
#include "reference/folding.h"
#include "reference/mover.h"

namespace triga::reference {
namespace {

/// Visits the slices of a gather or scatter.
class SliceStarts {
 public:
  using Start = std::array<int64_t, ir::kMaxRank>;

  /// `holder` is the shape of the tensor in which the slices lie together.
  SliceStarts(const Node& node, const ir::IndexedSlices& slices, const ir::Shape& holder)
      : type_(node.input(1).type), started_(slices.started), walk_({}) {
    if (!ir::is_integer(type_)) {
      fail(ErrorCode::kInvalidModel, "the indices must be integers, not {}", name_of(type_));
    }
    const Strides own = strides_of(holder);
    const Strides indices = strides_of(node.shape(1));
    std::vector<Walk::Axis> axes;
    axes.reserve(slices.batch.size());
    for (const ir::IndexedSlices::Axis axis : slices.batch) {
      axes.push_back({holder[axis.own], {own[axis.own], indices[axis.other]}});
    }
    walk_ = Walk(axes);
    if (slices.vector_axis < node.shape(1).rank()) vector_step_ = indices[slices.vector_axis];
  }

  /// Calls `body(offset, start)` with each slice's place in the holder and in the operand.
  template <typename Body>
  void each(const Operands& io, const Body& body) const {
    // Far enough to miss every tensor, and near enough to add a size to.
    constexpr int64_t kFar = int64_t{1} << 32;
    walk_.elements([&](const Walk::Offsets& at) {
      Start start{};
      for (int64_t i = 0; i < std::ssize(started_); ++i) {
        const int64_t index = load_integer(type_, io.inputs[1], at[1] + i * vector_step_);
        start[started_[i]] = std::clamp(index, -kFar, kFar);
      }
      body(at[0], start);
    });
  }

 private:
  DataType type_;
  std::vector<int> started_;
  Walk walk_;
  int64_t vector_step_ = 0;
};

/// A slice that would leave the operand is moved back into it.
Routine bind_stablehlo_gather(const Node& node) {
  const ir::IndexedSlices slices = ir::indexed_slices_of(node.graph, node.op);
  const ir::Shape& output = node.output().shape;
  const Strides from = strides_of(node.shape());
  const Strides to = strides_of(output);
  std::vector<Walk::Axis> window;
  ir::Shape last_start = node.shape();
  for (int axis = 0; axis < last_start.rank(); ++axis) {
    last_start[axis] -= static_cast<int>(node.op.attributes.integers("slice_sizes")[axis]);
  }
  window.reserve(slices.window.size());
  for (const auto [own, other] : slices.window) {
    window.push_back(StridedCopy::axis(output[own], from[other], to[own]));
  }
  return {[=, starts = SliceStarts(node, slices, output),
           copy = StridedCopy(node.input().type, window)](const Operands& io) {
    starts.each(io, [&](int64_t offset, const SliceStarts::Start& start) {
      int64_t first = 0;
      for (int axis = 0; axis < last_start.rank(); ++axis) {
        first += std::clamp<int64_t>(start[axis], 0, last_start[axis]) * from[axis];
      }
      copy(io.inputs[0], io.outputs[0], first, offset);
    });
  }};
}

/// An axis of a scatter's operand, and how a slice of the updates runs along it.
struct ScatterAxis {
  int64_t size = 1;
  int64_t step = 1;
  int64_t slice_size = 1;
  int64_t slice_step = 1;
};

/// Calls `body(from, to, count)` for each run of a slice that lies within the operand.
template <typename Body>
void for_runs_within(std::span<const ScatterAxis> axes, const int64_t* start, int64_t from,
                     int64_t to, const Body& body) {
  if (axes.empty()) return body(Run{from}, Run{to}, 1);
  const ScatterAxis& axis = axes.front();
  const int64_t first = std::max<int64_t>(-*start, 0);
  const int64_t last = std::min(axis.slice_size, axis.size - *start);
  for (int64_t i = first; i < last; ++i) {
    const Run source{from + i * axis.slice_step, axis.slice_step};
    const Run target{to + (*start + i) * axis.step};
    if (axes.size() == 1) return body(source, target, last - first);
    for_runs_within(axes.subspan(1), start + 1, source.first, target.first, body);
  }
}

Folding folding_of(ir::Combiner combiner) {
  switch (combiner) {
    case ir::Combiner::kMultiply: return Folding::kProduct;
    case ir::Combiner::kMaximum: return Folding::kMax;
    case ir::Combiner::kMinimum: return Folding::kMin;
    default: return Folding::kSum;
  }
}

/// Updates that fall outside the operand are dropped.
template <typename W>
Routine bind_stablehlo_scatter(const Node& node) {
  const ir::IndexedSlices slices = ir::indexed_slices_of(node.graph, node.op);
  const auto combiner = static_cast<ir::Combiner>(node.integer(ir::kCombiner));
  const ir::Shape& updates = node.shape(2);
  std::vector<ScatterAxis> axes(node.shape().rank());
  for (int axis = 0; axis < node.shape().rank(); ++axis) {
    axes[axis] = {node.shape()[axis], strides_of(node.shape())[axis]};
  }
  for (const auto [own, other] : slices.window) {
    axes[other].slice_size = updates[own];
    axes[other].slice_step = strides_of(updates)[own];
  }
  return {[=, starts = SliceStarts(node, slices, updates), count = node.shape().elements(),
           mover = Mover(node.input().type), elements = Elements<W>(node.output()),
           fold = Fold<W>(folding_of(combiner), node.input().type)](const Operands& io) {
    void* const output = io.outputs[0];
    const auto update = [&](Run from, Run to, int64_t length) {
      if (combiner == ir::Combiner::kReplace) {
        return mover.move(io.inputs[2], from, output, to, length);
      }
      elements.each(io.inputs[2], from.first, from.step, length, [&](W value) {
        elements.put(fold.step(elements.at(output, to.first), value), output, to.first);
        ++to.first;
      });
    };
    mover.move(io.inputs[0], {}, output, {}, count);
    if (combiner == ir::Combiner::kKeep) return;
    starts.each(io, [&](int64_t offset, const SliceStarts::Start& start) {
      for_runs_within(axes, start.data(), offset, 0, update);
    });
  }};
}

/// Negative padding crops.
Routine bind_stablehlo_pad(const Node& node) {
  const Strides from = strides_of(node.shape());
  const Strides to = strides_of(node.output().shape);
  std::vector<Walk::Axis> kept;
  int64_t from_first = 0;
  int64_t to_first = 0;
  for (const ir::PaddedAxis& axis : ir::padded_axes_of(node.graph, node.op)) {
    const auto i = static_cast<int>(kept.size());
    const auto inputs_before = [&](int64_t output) {
      return std::min<int64_t>(ceil_div(std::max<int64_t>(output - axis.low, 0), axis.step),
                               node.shape()[i]);
    };
    const int64_t first = inputs_before(0);
    const int64_t count = inputs_before(axis.output) - first;
    kept.push_back(StridedCopy::axis(count, from[i], count > 1 ? axis.step * to[i] : 0));
    if (count == 0) continue;
    from_first += first * from[i];
    to_first += (axis.low + first * axis.step) * to[i];
  }
  return {[copy = StridedCopy(node.input().type, kept, from_first, to_first),
           mover = Mover(node.input().type),
           count = node.output().shape.elements()](const Operands& io) {
    mover.fill(io.inputs[1], io.outputs[0], count);
    copy(io.inputs[0], io.outputs[0]);
  }};
}

}  // namespace

std::span<const Kernel> stablehlo_kernels() {
  using enum ir::OpKind;
  static constexpr Kernel kKernels[] = {
      {kStablehloGather, kAnyType, bind_stablehlo_gather},
      {kStablehloPad, kAnyType, bind_stablehlo_pad},
      {kStablehloScatter, kReals, bind_stablehlo_scatter<double>},
      {kStablehloScatter, kIntegers | kBools | plain(DataType::kUInt64),
       bind_stablehlo_scatter<int64_t>},
  };
  return kKernels;
}

}  // namespace triga::reference
