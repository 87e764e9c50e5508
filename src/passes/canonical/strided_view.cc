#include "passes/canonical/strided_view.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "ir/parameters.h"
#include "passes/canonical/operators.h"

namespace triga::passes {
namespace {

int64_t dense_stride(const ir::Shape& shape, int axis) {
  return shape.elements(axis + 1, shape.rank());
}

std::optional<StridedView> slice_view(const ir::Shape& input, const ir::Slice& slice) {
  StridedView view;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (slice.step[axis] < 0) return {};
    view.start += slice.begin[axis] * dense_stride(input, axis);
    view.append(slice.count[axis], slice.step[axis] * dense_stride(input, axis));
  }
  return view;
}

StridedView part_view(const ir::Graph& graph, const ir::Op& op, const ir::Shape& input,
                      ir::TensorId part) {
  const int axis = ir::axis_of(graph, op);
  const int64_t outer = input.elements(0, axis);
  StridedView view;
  for (const ir::TensorId earlier : op.outputs) {
    if (earlier == part) break;
    view.start += graph.tensors[earlier].shape.elements() / outer;
  }
  view.append(outer, input.elements() / outer);
  view.append(graph.tensors[part].shape.elements() / outer, 1);
  return view;
}

std::optional<StridedView> repeat_view(const ir::Graph& graph, const ir::Op& op) {
  if (ir::fused_activation(op) != ir::Activation::kNone ||
      std::adjacent_find(op.inputs.begin(), op.inputs.end(), std::not_equal_to()) !=
          op.inputs.end()) {
    return {};
  }
  const ir::Shape& input = graph.input(op).shape;
  const int64_t inner = input.elements(ir::axis_of(graph, op), input.rank());
  StridedView view;
  view.append(input.elements() / inner, inner);
  view.append(std::ssize(op.inputs), 0);
  view.append(inner, 1);
  return view;
}

/// Appends axes that visit these offsets in turn, if there are such.
bool append_pattern(StridedView& view, std::vector<int64_t> offsets) {
  view.start += offsets[0];
  std::vector<StridedView::Axis> inner_first;
  while (offsets.size() > 1) {
    const int64_t stride = offsets[1] - offsets[0];
    size_t size = 2;
    while (size < offsets.size() && offsets[size] - offsets[size - 1] == stride) ++size;
    if (stride < 0 || offsets.size() % size != 0) return false;
    for (size_t i = 0; i < offsets.size(); ++i) {
      if (i % size != 0 && offsets[i] - offsets[i - 1] != stride) return false;
    }
    for (size_t i = 0; i < offsets.size() / size; ++i) offsets[i] = offsets[i * size];
    offsets.resize(offsets.size() / size);
    inner_first.push_back({static_cast<int64_t>(size), stride});
  }
  for (size_t i = inner_first.size(); i-- > 0;) {
    view.append(inner_first[i].size, inner_first[i].stride);
  }
  return true;
}

/// GATHER or GATHER_ND with constant indices, as exporters write a repeat of each head.
std::optional<StridedView> gather_view(const ir::Graph& graph, const ir::Op& op) {
  const ir::Shape& input = graph.input(op).shape;
  const ir::Tensor& indices = graph.input(op, 1);
  if (!indices.is_constant() || op.attributes.integer("batch_dims") != 0) return {};
  const bool is_nd = op.kind == ir::OpKind::kGatherNd;
  const int first = is_nd ? 0 : ir::axis_of(graph, op);
  const int count = is_nd ? indices.shape.back() : 1;
  const std::vector<int64_t> values = ir::integers_of(indices);
  std::vector<int64_t> offsets(values.size() / count);
  for (size_t i = 0; i < values.size(); ++i) {
    const int axis = first + static_cast<int>(i % count);
    if (values[i] < 0 || values[i] >= input[axis]) return {};
    offsets[i / count] += values[i] * dense_stride(input, axis);
  }
  StridedView view;
  view.append(input.elements(0, first), input.elements(first, input.rank()));
  if (!append_pattern(view, std::move(offsets))) return {};
  view.append(input.elements(first + count, input.rank()), 1);
  return view;
}

std::optional<StridedView> view_of(const ir::Graph& graph, const ir::Op& op, const ir::Shape& input,
                                   ir::TensorId tensor) {
  using enum ir::OpKind;
  const ir::Shape& output = graph.tensors[tensor].shape;
  StridedView view;
  switch (op.kind) {
    case kExpandDims:
    case kReshape:
    case kSqueeze: view.append(input.elements(), 1); return view;
    case kTranspose:
      for (const int64_t axis : order_of(graph, op)) {
        view.append(input[static_cast<int>(axis)], dense_stride(input, static_cast<int>(axis)));
      }
      return view;
    case kTile:
      for (int axis = 0; axis < input.rank(); ++axis) {
        view.append(output[axis] / input[axis], 0);
        view.append(input[axis], dense_stride(input, axis));
      }
      return view;
    case kBroadcastTo: return broadcast_view(input, output);
    case kSlice:
    case kStridedSlice: return slice_view(input, ir::slice_of(graph, op));
    case kSplit:
    case kSplitV:
    case kUnpack: return part_view(graph, op, input, tensor);
    case kConcatenation:
    case kPack: return repeat_view(graph, op);
    case kGather:
    case kGatherNd: return gather_view(graph, op);
    default: return {};
  }
}

}  // namespace

void StridedView::append(int64_t size, int64_t stride) {
  if (size == 1) return;
  if (!axes.empty() && axes.back().stride == size * stride) {
    axes.back() = {axes.back().size * size, stride};
  } else {
    axes.push_back({size, stride});
  }
}

StridedView StridedView::inverse() const {
  // For each axis: its stride in the source, its size, and its stride in the view.
  std::vector<std::pair<int64_t, Axis>> placed;
  int64_t stride = 1;
  for (size_t i = axes.size(); i-- > 0; stride *= axes[i].size) {
    placed.push_back({axes[i].stride, {axes[i].size, stride}});
  }
  std::sort(placed.begin(), placed.end(),
            [](const auto& a, const auto& b) { return a.first > b.first; });
  StridedView result;
  for (const auto& entry : placed) result.append(entry.second.size, entry.second.stride);
  return result;
}

StridedView broadcast_view(const ir::Shape& operand, const ir::Shape& result) {
  const ir::Shape shape = with_rank(operand, result.rank());
  StridedView view;
  for (int axis = 0; axis < result.rank(); ++axis) {
    view.append(result[axis], shape[axis] == 1 ? 0 : dense_stride(shape, axis));
  }
  return view;
}

std::optional<StridedView> view_behind(const Editor& editor, ir::TensorId tensor) {
  const ir::OpId id = editor.writer(tensor);
  if (id == ir::kNoOp) return {};
  const ir::Op& op = editor.op(id);
  const ir::TensorId source = op.inputs[op.kind == ir::OpKind::kSplit ? 1 : 0];
  const ir::Tensor& input = editor.tensor(source);
  if (!can_be_moved(input) || input.type != editor.tensor(tensor).type ||
      input.quantization != editor.tensor(tensor).quantization) {
    return {};
  }
  std::optional<StridedView> view = view_of(editor.graph(), op, input.shape, tensor);
  if (view) view->source = source;
  return view;
}

bool IndexSpace::split_at(int operand, int64_t boundary) {
  for (size_t i = 0; i < axes.size(); ++i) {
    Axis outer = axes[i];
    const int64_t stride = outer.strides[operand];
    if (stride >= boundary || (outer.size - 1) * stride < boundary) continue;
    const int64_t inner = boundary / stride;
    if (boundary % stride != 0 || outer.size % inner != 0) return false;
    outer.size /= inner;
    for (int64_t& each : outer.strides) each *= inner;
    axes[i].size = inner;
    axes.insert(axes.begin() + static_cast<ptrdiff_t>(i), outer);
  }
  return true;
}

// An offset is a number whose digits are the indices along the view's axes. If each of our axes
// counts within one digit, and their sum never carries, each digit can take the view's stride.
bool IndexSpace::follow(int operand, const StridedView& view) {
  IndexSpace split = *this;
  int64_t unit = 1;
  for (size_t digit = view.axes.size(); digit-- > 1;) {
    unit *= view.axes[digit].size;
    if (!split.split_at(operand, unit)) return false;
  }
  IndexSpace result = split;
  result.start[operand] = view.start;
  for (Axis& axis : result.axes) axis.strides[operand] = 0;
  unit = 1;
  for (size_t digit = view.axes.size(); digit-- > 0; unit *= view.axes[digit].size) {
    const auto [size, stride] = view.axes[digit];
    int64_t reach = start[operand] / unit % size;
    result.start[operand] += reach * stride;
    for (size_t i = 0; i < split.axes.size(); ++i) {
      const int64_t step = split.axes[i].strides[operand];
      if (split.axes[i].size == 1 || step < unit || step >= unit * size) continue;
      if (step % unit != 0) return false;
      reach += (split.axes[i].size - 1) * (step / unit);
      result.axes[i].strides[operand] = step / unit * stride;
    }
    if (reach >= size) return false;
  }
  *this = std::move(result);
  return true;
}

void IndexSpace::copy(int from, int to) {
  start[to] = start[from];
  for (Axis& axis : axes) axis.strides[to] = axis.strides[from];
}

std::vector<IndexSpace::Axis> IndexSpace::merged(int role) const {
  std::vector<Axis> result;
  for (const Axis& axis : axes) {
    if (axis.role != role || axis.size == 1) continue;
    const auto continues = [&](int64_t outer, int64_t inner) { return outer == inner * axis.size; };
    if (!result.empty() && std::equal(result.back().strides.begin(), result.back().strides.end(),
                                      axis.strides.begin(), continues)) {
      result.back() = {role, result.back().size * axis.size, axis.strides};
    } else {
      result.push_back(axis);
    }
  }
  return result;
}

}  // namespace triga::passes
