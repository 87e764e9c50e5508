#include "passes/fold.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/half.h"
#include "ir/imported.h"
#include "ir/rules.h"
#include "permute/permute.h"
#include "reference/reference.h"

namespace triga::passes {
namespace {

/// Pinning a deferred constant pins all those behind it, recursively, so chains stay short.
constexpr int kLongestDeferredChain = 8;
/// A result this small costs less than the means to compute it later.
constexpr size_t kSmallConstant = 256;
/// A FILL or TILE may make a constant this much larger than its operands. Beyond that, the tensor
/// is better off in the arena, where its memory is used again.
constexpr size_t kLargestGrowth = 4 << 20;

/// Runs an operator whose inputs are constants.
std::vector<Bytes> results_of(const ir::Graph& graph, const ir::Op& op) {
  std::vector<Bytes> pins;
  std::vector<void*> inputs;
  for (const ir::TensorId id : op.inputs) {
    pins.push_back(id == ir::kNoTensor ? Bytes() : graph.tensors[id].constant.pin());
    inputs.push_back(const_cast<std::byte*>(pins.back().data()));
  }
  std::vector<Bytes> results;
  std::vector<void*> outputs;
  for (const ir::TensorId id : op.outputs) {
    AlignedBuffer buffer(graph.tensors[id].byte_size());
    outputs.push_back(buffer.data());
    results.emplace_back(std::move(buffer));
  }
  if (std::all_of(results.begin(), results.end(),
                  [](const Bytes& bytes) { return bytes.empty(); })) {
    return results;
  }
  const reference::Routine routine = reference::bind(graph, op);
  const AlignedBuffer scratch =
      routine.scratch_bytes > 0 ? AlignedBuffer(routine.scratch_bytes) : AlignedBuffer();
  routine.run({inputs, outputs, scratch.data()});
  return results;
}

/// A graph of just `op` and its tensors.
ir::Graph isolated(const ir::Graph& graph, ir::Op op) {
  ir::Graph alone;
  for (auto* operands : {&op.inputs, &op.outputs}) {
    for (ir::TensorId& id : *operands) {
      if (id != ir::kNoTensor) id = alone.add(graph.tensors[id]);
    }
  }
  op.intermediates.clear();
  alone.ops.push_back(std::move(op));
  return alone;
}

/// Most float16 models spend their load time here: this is float_from_half without its branches.
Bytes widened_halves(const Bytes& stored) {
  using Halves = uint16_t __attribute__((vector_size(8)));
  using Words = int32_t __attribute__((vector_size(16)));
  using Reals = float __attribute__((vector_size(16)));
  constexpr size_t kLanes = 4;
  constexpr int32_t kExponentShift = (127 - 15) << 23;

  const std::span<const uint16_t> halves = stored.as<uint16_t>();
  AlignedBuffer buffer(halves.size() * sizeof(float));
  float* const out = buffer.as<float>();
  size_t i = 0;
  for (; i + kLanes <= halves.size(); i += kLanes) {
    Halves packed;
    std::memcpy(&packed, &halves[i], sizeof packed);
    const Words bits = __builtin_convertvector(packed, Words);
    const Words magnitude = bits & 0x7fff;
    const Words normal =
        (magnitude << 13) + kExponentShift + ((magnitude > 0x7bff) & kExponentShift);
    const auto subnormal =
        std::bit_cast<Words>(__builtin_convertvector(magnitude, Reals) * 0x1p-24f);
    const Words result = ((bits > 0x7fff) & INT32_MIN) | (magnitude < 0x400 ? subnormal : normal);
    std::memcpy(out + i, &result, sizeof result);
  }
  for (; i < halves.size(); ++i) out[i] = float_from_half(halves[i]);
  return Bytes(std::move(buffer));
}

/// An ONNX model spends its load time here, since it stores most weights in another order.
ir::Constant transposed(const ir::Graph& graph, const ir::Op& op) {
  const ir::Tensor& input = graph.input(op);
  std::vector<int> order;
  for (const int64_t axis : integers_of(graph.input(op, 1))) {
    order.push_back(static_cast<int>(axis < 0 ? axis + input.shape.rank() : axis));
  }
  return ir::Constant::deferred([input, order] {
    AlignedBuffer buffer(input.byte_size());
    permute::transpose(input, order).run(input.constant.pin().data(), buffer.data());
    return Bytes(std::move(buffer));
  });
}

/// Null unless the operator only unpacks its first input, and so cannot fail on its data.
ir::Constant unpacked(const ir::Graph& graph, const ir::Op& op) {
  using enum ir::OpKind;
  const ir::Tensor& input = graph.input(op);
  const ir::Constant source = input.constant;
  switch (op.kind) {
    case kDensify:
    case kExpandDims:
    case kReshape:
    case kSqueeze:
      // A new identity, because packed weights are found by identity and depend on the shape.
      return ir::Constant::deferred([source] { return source.pin(); }, source.density());
    case kCast:
    case kDequantize:
      if (input.type == DataType::kFloat16 && graph.output(op).type == DataType::kFloat32) {
        return ir::Constant::deferred([source] { return widened_halves(source.pin()); },
                                      source.density());
      }
      [[fallthrough]];
    case kTranspose:
      if (op.kind == kTranspose && bits_of(input.type) >= 8) return transposed(graph, op);
      return ir::Constant::deferred(
          [alone = isolated(graph, op)] { return results_of(alone, alone.ops[0])[0]; });
    default: return {};
  }
}

template <typename T>
Bytes integer_bytes(std::span<const int> values) {
  const std::vector<T> converted(values.begin(), values.end());
  return Bytes::copy_of<T>(converted);
}

}  // namespace

Folder::Folder(ir::Graph& graph, const Limits& limits)
    : graph_(graph), limits_(limits), depths_(graph.tensors.size()) {}

bool Folder::can_fold(const ir::Op& op) const {
  const auto is_constant = [&](ir::TensorId id) {
    return id == ir::kNoTensor || graph_.tensors[id].is_constant();
  };
  const auto has_shape = [&](ir::TensorId id) { return graph_.tensors[id].shape_known; };
  return !ir::is_control(op.kind) && op.kind != ir::OpKind::kCustom && !op.inputs.empty() &&
         std::all_of(op.inputs.begin(), op.inputs.end(), is_constant) &&
         std::all_of(op.outputs.begin(), op.outputs.end(), has_shape);
}

bool Folder::defer(const ir::Op& op) {
  if (!op.has_input(0) || op.outputs.size() != 1) return false;
  depths_.resize(graph_.tensors.size());
  const int depth = depths_[op.inputs[0]] + 1;
  if (depth > kLongestDeferredChain || graph_.output(op).byte_size() <= kSmallConstant)
    return false;
  const ir::Constant value = unpacked(graph_, op);
  if (!value) return false;
  graph_.tensors[op.outputs[0]].constant = value;
  depths_[op.outputs[0]] = depth;
  return true;
}

bool Folder::evaluate(const ir::Op& op) {
  uint64_t read = 0;
  uint64_t written = 0;
  for (const ir::TensorId id : op.inputs) {
    if (id != ir::kNoTensor) read += graph_.tensors[id].byte_size();
  }
  for (const ir::TensorId id : op.outputs) written += graph_.tensors[id].byte_size();
  if (written > read + kLargestGrowth) return false;
  if ((folded_bytes_ += written) > limits_.memory_bytes) {
    fail(ErrorCode::kLimitExceeded, "{}: computed constants pass the memory limit of {} bytes",
         describe(op), limits_.memory_bytes);
  }
  try {
    std::vector<Bytes> results = results_of(graph_, op);
    for (size_t i = 0; i < results.size(); ++i) {
      graph_.tensors[op.outputs[i]].constant = ir::Constant(std::move(results[i]));
    }
    return true;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kRuntime) return false;
    fail(error.code(), "{}: {}", describe(op), error.what());
  }
}

bool Folder::fold(const ir::Op& op) {
  if (op.kind != ir::OpKind::kImported) return can_fold(op) && (defer(op) || evaluate(op));
  const ir::Tensor* const value = op.imported->constant();
  if (value == nullptr) return false;
  ir::Tensor& output = graph_.tensors[op.outputs[0]];
  output.shape = value->shape;
  output.shape_known = true;
  output.constant = value->constant;
  return true;
}

bool Folder::fold_shape_query(const ir::Op& op) {
  if (op.kind != ir::OpKind::kShape && op.kind != ir::OpKind::kRank) return false;
  if (!graph_.input(op).shape_known) return false;
  const ir::Shape& shape = graph_.input(op).shape;
  const int rank = shape.rank();
  const std::span<const int> values =
      op.kind == ir::OpKind::kShape ? std::span(shape.begin(), shape.end()) : std::span(&rank, 1);
  ir::Tensor& output = graph_.tensors[op.outputs[0]];
  if (output.type != DataType::kInt32 && output.type != DataType::kInt64) return false;
  output.constant = ir::Constant(output.type == DataType::kInt32 ? integer_bytes<int32_t>(values)
                                                                 : integer_bytes<int64_t>(values));
  return true;
}

}  // namespace triga::passes
