#include "format/onnx/fusion.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "format/onnx/builder.h"

namespace triga::format::onnx {
namespace {

constexpr std::string_view kFusedActivation = "fused_activation_function";

/// The operator that computes a tensor, behind those that only move it.
struct Producer {
  ir::Op* op = nullptr;
  /// The distance between neighbours in its own output, for those that were `stride` apart.
  int64_t stride = 0;
};

/// Follows one axis, given by its size and stride, back through a TRANSPOSE. 0 if it is lost.
int64_t stride_before(Value input, Value output, const Dims& order, int64_t size, int64_t stride) {
  for (int axis = 0; axis < output.rank(); ++axis) {
    if (output.dim(axis) == size && output.size(axis + 1, output.rank()) == stride) {
      return input.size(input.axis(order[axis]) + 1, input.rank());
    }
  }
  return 0;
}

/// Null unless the node that is being lowered is the only reader all the way.
Producer sole_producer(Value x, int64_t size = 1, int64_t stride = 0) {
  // A convolution ends in at most a reshape and a transposition, and the model may add as many.
  constexpr int kMostMoves = 4;
  Builder& builder = x.builder();
  ir::Emitter& emitter = builder.emitter();
  if (emitter.uses(x.id()) > 1 || x.is_constant()) return {};
  x = unrounded(x);
  for (int moves = 0; moves <= kMostMoves && x.type() == DataType::kFloat32; ++moves) {
    ir::Op* op = emitter.writer(x.id());
    if (op == nullptr || emitter.uses(x.id()) > 1) break;
    if (op->kind != OpKind::kTranspose && op->kind != OpKind::kReshape) {
      return {ir::fused_activation(*op) == ir::Activation::kNone ? op : nullptr, stride};
    }
    const Value input = builder.value(op->inputs[0]);
    if (op->kind == OpKind::kTranspose) {
      stride = stride_before(input, x, integers_in(builder.value(op->inputs[1])), size, stride);
    }
    x = input;
  }
  return {};
}

bool has_weights(const ir::Op& op) {
  return op.kind == OpKind::kConv2D || op.kind == OpKind::kDepthwiseConv2D ||
         op.kind == OpKind::kTransposeConv || op.kind == OpKind::kFullyConnected;
}

/// The stride in `x` of the one axis along which `factor` varies; 0 if there are several.
int64_t varying_stride(Value x, Value factor) {
  for (int axis = -factor.rank(); axis < 0; ++axis) {
    if (factor.dim(axis) == factor.size() && x.dim(axis) == factor.size()) {
      return x.size(x.axis(axis) + 1, x.rank());
    }
  }
  return 0;
}

/// Computed only while a kernel packs them. `run` weights in a row share a factor.
Value scaled_weights(Value weights, Value factors, int64_t run) {
  return weights.builder().derive({weights, factors}, {}, [&] {
    ir::Tensor tensor = weights.tensor();
    tensor.constant =
        ir::Constant::deferred([source = tensor.constant, scales = factors.tensor().constant, run] {
          const Bytes stored = source.pin();
          const Bytes scale_bytes = scales.pin();
          const std::span<const float> from = stored.as<float>();
          AlignedBuffer buffer(stored.size());
          for (size_t at = 0; at < from.size();) {
            for (const float scale : scale_bytes.as<float>()) {
              for (const size_t end = at + run; at < end; ++at)
                buffer.as<float>()[at] = from[at] * scale;
            }
          }
          return Bytes(std::move(buffer));
        });
    return tensor;
  });
}

bool is_about(Value x, double wanted) {
  // Wide enough for the square root of 2 in float16.
  constexpr double kTolerance = 1.2e-4;
  const std::optional<double> number = number_in(x);
  return number && x.is_float() && std::abs(*number - wanted) <= kTolerance * wanted;
}

/// The other operand, if `x` is this operator on something and the number.
Value operand_beside(Value x, OpKind kind, double number) {
  const ir::Op* op = x ? writer_of(x, kind) : nullptr;
  if (!op || ir::fused_activation(*op) != ir::Activation::kNone) return {};
  const Value left = x.builder().value(op->inputs[0]);
  const Value right = x.builder().value(op->inputs[1]);
  if (is_about(right, number) && left.rank() == x.rank()) return left;
  return kind != OpKind::kDiv && is_about(left, number) && right.rank() == x.rank() ? right
                                                                                    : Value();
}

/// Whether `term` is 1 + erf(x / sqrt(2)).
bool is_erf_term(Value term, Value x) {
  const Value erf = operand_beside(term, OpKind::kAdd, 1);
  const ir::Op* op = erf ? writer_of(erf, OpKind::kErf) : nullptr;
  if (!op || term.dims() != x.dims()) return false;
  const Value argument = x.builder().value(op->inputs[0]);
  return operand_beside(argument, OpKind::kDiv, std::numbers::sqrt2).id() == x.id() ||
         operand_beside(argument, OpKind::kMul, std::numbers::sqrt2 / 2).id() == x.id();
}

}  // namespace

bool fuse_activation(Value x, ir::Activation activation) {
  ir::Op* op = sole_producer(x).op;
  if (!op || (!has_weights(*op) && op->kind != OpKind::kAdd)) return false;
  op->attributes.set(kFusedActivation, static_cast<int64_t>(activation));
  return true;
}

bool fuse_affine(Value x, Value scale, Value shift) {
  Builder& builder = x.builder();
  ir::Op* op = sole_producer(x).op;
  if (!op || !has_weights(*op) || x.size() == 0) return false;
  const int64_t channels = builder.value(op->outputs[0]).dim(-1);
  for (const Value factor : {scale, shift}) {
    if (!factor) continue;
    if (!factor.is_constant() || factor.type() != DataType::kFloat32 || factor.rank() > x.rank()) {
      return false;
    }
    if (factor.size() == 1) continue;
    const int64_t stride = varying_stride(x, factor);
    if (factor.size() != channels || sole_producer(x, channels, stride).stride != 1) return false;
  }
  const size_t bias_index = op->kind == OpKind::kTransposeConv ? 3 : 2;
  Value weights = builder.value(op->inputs[1]);
  Value bias = builder.value(op->has_input(bias_index) ? op->inputs[bias_index] : ir::kNoTensor);
  const auto per_channel = [&](Value factor) {
    return broadcast_to(reshape(factor, {factor.size()}), {channels});
  };
  if (scale) {
    // Quantized weights stay as they are, for a QuantizeLinear to find.
    if (!weights.is_constant() || weights.type() != DataType::kFloat32 ||
        writer_of(weights, OpKind::kDequantize) ||
        !std::ranges::all_of(reals_in(scale), [](double value) { return std::isfinite(value); })) {
      return false;
    }
    scale = per_channel(scale);
    if (!scale.is_constant()) return false;
    weights = scaled_weights(weights, scale,
                             op->kind == OpKind::kDepthwiseConv2D ? 1 : weights.size() / channels);
    if (bias) bias = bias * scale;
  }
  if (shift) bias = bias ? bias + per_channel(shift) : per_channel(shift);
  // Only a constant may be made after the operator that reads it.
  if (bias && !bias.is_constant()) return false;
  op->inputs.resize(bias_index + 1, ir::kNoTensor);
  op->inputs[1] = weights.id();
  op->inputs[bias_index] = bias.id();
  return true;
}

Value product_as_gelu(Value a, Value b) {
  const auto gelu = [](Value x, Value term) {
    return x && term && is_erf_term(term, x) ? apply(OpKind::kGelu, {x}) : Value();
  };
  for (const auto& [first, second] : {std::pair(a, b), std::pair(b, a)}) {
    // The half is with x, with the other factor, or apart.
    if (const Value y = gelu(operand_beside(first, OpKind::kMul, 0.5), second)) return y;
    if (const Value y = gelu(first, operand_beside(second, OpKind::kMul, 0.5))) return y;
    const ir::Op* product = writer_of(first, OpKind::kMul);
    if (!product || !is_about(second, 0.5) || second.rank() > first.rank()) continue;
    const Value left = a.builder().value(product->inputs[0]);
    const Value right = a.builder().value(product->inputs[1]);
    if (const Value y = gelu(left, right)) return y;
    if (const Value y = gelu(right, left)) return y;
  }
  return {};
}

}  // namespace triga::format::onnx
