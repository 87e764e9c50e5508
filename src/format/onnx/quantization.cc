#include "format/onnx/quantization.h"

#include <algorithm>
#include <cmath>

#include "format/onnx/builder.h"
#include "ir/types.h"

namespace triga::format::onnx {
namespace {

/// What uint8 values are above the int8 ones that stand for the same.
constexpr int32_t kSignedOffset = 128;

/// Chains of operators that only move data are short, and a bound keeps the time linear.
constexpr int kMostMovesBack = 8;

bool is_byte(DataType type) { return type == DataType::kInt8 || type == DataType::kUInt8; }

ir::Quantization with_offset(const ir::Quantization& quantization, int32_t offset) {
  std::vector<int32_t> zero_points = quantization.zero_points;
  for (int32_t& zero_point : zero_points) zero_point += offset;
  return {quantization.scales, std::move(zero_points), quantization.axis};
}

/// Empty unless the IR can say the same of `x`, which is stored in `type`.
ir::Quantization constant_quantization(Value x, const Scales& scales, DataType type) {
  const auto& [scale, zero_point, axis, block_size] = scales;
  if (!is_byte(type) || block_size != 0 || !scale.is_constant() || scale.size() == 0 ||
      (zero_point && (!zero_point.is_constant() || zero_point.size() != scale.size() ||
                      zero_point.type() != type)) ||
      (scale.size() > 1 && (!x.is_constant() || x.dim(axis) != scale.size()))) {
    return {};
  }
  const std::vector<double> reals = reals_in(scale);
  const std::vector<float> floats(reals.begin(), reals.end());
  if (!std::ranges::all_of(floats, [](float value) { return std::isnormal(value) && value > 0; }))
    return {};
  const Dims zeros = zero_point ? integers_in(zero_point) : Dims(floats.size());
  return {floats, std::vector<int32_t>(zeros.begin(), zeros.end()),
          scale.size() > 1 ? x.axis(axis) : 0};
}

/// A scale or zero point in float32, shaped to broadcast over `x`.
Value spread_over(Value x, Value parameter, const Scales& scales) {
  parameter = cast(parameter, DataType::kFloat32);
  if (parameter.size() == 1) return reshape(parameter, {});
  if (scales.block_size == 0) return along(parameter, x.axis(scales.axis), x.rank());
  const int64_t block = ir::require_step(scales.block_size, "block_size");
  return slice(repeat(parameter, scales.axis, block), scales.axis, 0, x.dim(scales.axis));
}

Value requantized(Value x, DataType type, const ir::Quantization& quantization) {
  if (x.type() == type && x.tensor().quantization == quantization) return x;
  return x.builder().emit(OpKind::kQuantize, {x}, {}, type, quantization);
}

/// Whether the operator gives the same, to the rounding, before or after quantizing its first
/// input.
bool only_moves(const ir::Op& op) {
  using enum OpKind;
  return op.kind == kTranspose || op.kind == kReshape || op.kind == kSlice ||
         op.kind == kStridedSlice || op.kind == kPad || op.kind == kPadv2 ||
         op.kind == kMaxPool2D || op.kind == kResizeNearestNeighbor;
}

bool has_integer_kernel(const ir::Op& op) {
  using enum OpKind;
  constexpr OpKind kKinds[] = {kAdd,       kSub,  kMul,   kLogistic, kTanh,       kHardSwish,
                               kLeakyRelu, kRelu, kRelu6, kMean,     kBatchMatmul};
  return std::ranges::find(kKinds, op.kind) != std::end(kKinds);
}

/// `op` once more, in int8, with other leading inputs.
Value reissue(const ir::Op& op, std::vector<Value> inputs, const ir::Quantization& quantization) {
  Builder& b = inputs.front().builder();
  for (size_t i = inputs.size(); i < op.inputs.size(); ++i) inputs.push_back(b.value(op.inputs[i]));
  if (op.kind == OpKind::kPadv2) inputs[2] = requantized(inputs[2], DataType::kInt8, quantization);
  return b.emit(op.kind, inputs, op.attributes, DataType::kInt8, quantization, &op);
}

/// The int8 tensor that `x` was dequantized from, moved as `x` was since; else nothing.
Value stored_form(Value x, int moves = 0) {
  Builder& b = x.builder();
  const ir::Op* op = b.emitter().writer(x.id());
  if (!op || moves > kMostMovesBack || (op->kind != OpKind::kDequantize && !only_moves(*op)))
    return {};
  const Value input = b.value(op->inputs[0]);
  if (op->kind == OpKind::kDequantize) return is_byte(input.type()) ? as_signed(input) : Value();
  const Value stored = stored_form(input, moves + 1);
  if (!stored || !stored.tensor().quantization.per_tensor()) return {};
  return reissue(*op, {stored}, ir::Quantization(stored.tensor().quantization));
}

Value stored_activation(Value x) {
  const Value stored = stored_form(x);
  return stored && stored.tensor().quantization.per_tensor() ? stored : Value();
}

/// In steps of the products' scale. Nothing if it does not fit.
Value integer_bias(Value bias, Value x, Value weights) {
  if (!bias.is_constant()) return {};
  std::vector<double> steps = reals_in(bias);
  for (size_t channel = 0; channel < steps.size(); ++channel) {
    const double scale =
        double{x.tensor().quantization.scale()} * weights.tensor().quantization.scale(channel);
    steps[channel] = std::round(steps[channel] / scale);
    // Half of the range is left for the sums.
    if (!(std::abs(steps[channel]) < 1 << 30)) return {};
  }
  return bias.builder().constant(DataType::kInt32, bias.dims(), steps);
}

Value integer_layer(Builder& b, const ir::Op& op, const ir::Quantization& quantization) {
  const Value weights = stored_form(b.value(op.inputs[1]));
  if (!weights || !weights.is_constant()) return {};
  const ir::Quantization scales = weights.tensor().quantization;
  const bool suits =
      scales.per_tensor() || scales.axis == (op.kind == OpKind::kDepthwiseConv2D ? 3 : 0);
  // The integer kernels take int8 weights to be symmetric.
  if (!suits || std::ranges::count(scales.zero_points, 0) != std::ssize(scales.zero_points))
    return {};
  const Value x = stored_activation(b.value(op.inputs[0]));
  if (!x) return {};
  if (!op.has_input(2)) return reissue(op, {x, weights}, quantization);
  const Value bias = integer_bias(b.value(op.inputs[2]), x, weights);
  return bias ? reissue(op, {x, weights, bias}, quantization) : Value();
}

Value integer_result(Value x, const ir::Quantization& quantization, int moves) {
  using enum OpKind;
  Builder& b = x.builder();
  const ir::Op* op = b.emitter().writer(x.id());
  // Another reader needs the floats anyway.
  if (!op || moves > kMostMovesBack || b.emitter().uses(x.id()) > 1) return {};
  if (op->kind == kConv2D || op->kind == kDepthwiseConv2D || op->kind == kFullyConnected) {
    return integer_layer(b, *op, quantization);
  }
  if (only_moves(*op)) {
    const Value input = integer_result(b.value(op->inputs[0]), quantization, moves + 1);
    return input ? reissue(*op, {input}, quantization) : Value();
  }
  if (!has_integer_kernel(*op) && op->kind != kConcatenation) return {};
  std::vector<Value> inputs;
  for (const ir::TensorId id : op->inputs) {
    if (!b.value(id).is_float()) break;
    const Value stored = stored_activation(b.value(id));
    if (!stored) return {};
    inputs.push_back(op->kind == kConcatenation ? requantized(stored, DataType::kInt8, quantization)
                                                : stored);
  }
  return reissue(*op, inputs, quantization);
}

/// The int8 tensor that stands for `x`, computed from the quantized tensors that `x` comes from;
/// nothing if there is no such way.
Value in_integers(Value x, const ir::Quantization& quantization) {
  if (const Value stored = stored_activation(x))
    return requantized(stored, DataType::kInt8, quantization);
  return integer_result(x, quantization, 0);
}

/// `x` in steps of the scale, rounded with ties to even.
Value rounded_steps(Value x, Value scale) { return apply(OpKind::kRound, {x / scale}); }

}  // namespace

Value as_signed(Value quantized) {
  if (quantized.type() == DataType::kInt8) return quantized;
  Builder& b = quantized.builder();
  const ir::Quantization quantization =
      with_offset(quantized.tensor().quantization, -kSignedOffset);
  if (const ir::Op* op = writer_of(quantized, OpKind::kQuantize)) {
    const Value source = b.value(op->inputs[0]);
    if (source.type() == DataType::kInt8 && source.tensor().quantization == quantization)
      return source;
  }
  if (!quantized.is_constant()) return requantized(quantized, DataType::kInt8, quantization);
  return b.derive({quantized}, quantization, [&] {
    ir::Tensor tensor{
        .type = DataType::kInt8, .shape = quantized.tensor().shape, .quantization = quantization};
    tensor.constant = ir::Constant::deferred([source = quantized.tensor().constant] {
      const Bytes stored = source.pin();
      AlignedBuffer buffer(stored.size());
      std::ranges::transform(stored.as<std::byte>(), buffer.data(),
                             [](std::byte value) { return value ^ std::byte{kSignedOffset}; });
      return Bytes(std::move(buffer));
    });
    return tensor;
  });
}

Value dequantize(Value x, const Scales& scales) {
  const ir::Quantization quantization = constant_quantization(x, scales, x.type());
  if (!quantization.empty()) {
    Value stored = with_quantization(x, quantization);
    if (!stored.is_constant() && writer_of(stored, OpKind::kQuantize)) stored = as_signed(stored);
    return x.builder().emit(OpKind::kDequantize, {stored}, {}, DataType::kFloat32);
  }
  Value centered = cast(computable(x), DataType::kFloat32);
  if (scales.zero_point) centered = centered - spread_over(x, scales.zero_point, scales);
  return centered * spread_over(x, scales.scale, scales);
}

Value quantize(Value x, const Scales& scales, DataType type) {
  require(ir::is_integer(type) && bits_of(type) <= 16, "nothing is quantized to {}", name_of(type));
  x = cast(x, DataType::kFloat32);
  const Value scale = spread_over(x, scales.scale, scales);
  const ir::Quantization quantization =
      x.is_constant() ? ir::Quantization() : constant_quantization(x, scales, type);
  if (quantization.empty()) {
    Value steps = rounded_steps(x, scale);
    if (scales.zero_point) steps = steps + spread_over(x, scales.zero_point, scales);
    const ir::Range<int64_t> limits = ir::range_of(type);
    return cast(clamp(steps, static_cast<double>(limits.min), static_cast<double>(limits.max)),
                type);
  }
  // All that lies between two of these is computed in int8, so the steps to and from uint8 go
  // unused.
  const ir::Quantization in_int8 =
      with_offset(quantization, type == DataType::kUInt8 ? -kSignedOffset : 0);
  Value stored = in_integers(x, in_int8);
  // QUANTIZE rounds ties away from zero, so it is given none.
  if (!stored) stored = requantized(rounded_steps(x, scale) * scale, DataType::kInt8, in_int8);
  return requantized(stored, type, quantization);
}

}  // namespace triga::format::onnx
