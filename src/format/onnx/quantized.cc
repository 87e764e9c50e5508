// The operators that ONNX Runtime's quantizers write.

#include <algorithm>
#include <cmath>

#include "base/math.h"
#include "format/onnx/builder.h"
#include "format/onnx/layers.h"
#include "format/onnx/quantization.h"

namespace triga::format::onnx {
namespace {

/// The scale at `index` and the zero point after it.
Scales scales_at(Builder& b, size_t index, int64_t axis = 1) {
  return {b.input(index), b.optional(index + 1), axis};
}

/// The input at `index`, dequantized by the two after it.
Value real_operand(Builder& b, size_t index, int64_t axis = 1) {
  return dequantize(b.stored(index), scales_at(b, index + 1, axis));
}

Results quantized_result(Builder& b, Value y, size_t scale_index) {
  return {quantize(y, scales_at(b, scale_index), b.output_type())};
}

Scales own_scales(Builder& b) {
  return {b.input(1), b.optional(2), b.options().integer("axis", 1),
          b.options().integer("block_size", 0)};
}

Results lower_quantize(Builder& b) { return {quantize(b.input(), own_scales(b), b.output_type())}; }
Results lower_dequantize(Builder& b) { return {dequantize(b.stored(), own_scales(b))}; }

Results lower_dynamic_quantize(Builder& b) {
  const Value x = b.input();
  const auto extreme = [&](OpKind reduction, OpKind with_zero) {
    return binary(with_zero, reduce(reduction, x, range(0, x.rank()), false), 0.0);
  };
  const Value least = extreme(OpKind::kReduceMin, OpKind::kMinimum);
  const Value span = extreme(OpKind::kReduceMax, OpKind::kMaximum) - least;
  const Value scale = where(binary(OpKind::kNotEqual, span, 0.0), span / 255, 1.0);
  const Value zero_point =
      cast(apply(OpKind::kRound, {clamp(0 - least / scale, 0, 255)}), DataType::kUInt8);
  return {quantize(x, {scale, zero_point}, DataType::kUInt8), scale, zero_point};
}

/// An int32 bias counts steps of the product of the two operands' scales.
Value real_bias(Builder& b, size_t index, size_t left_scale, size_t right_scale) {
  if (!b.has(index)) return {};
  const auto flat = [&](size_t at) { return reshape(b.input(at), {b.stored(at).size()}); };
  return cast(b.input(index), DataType::kFloat32) * (flat(left_scale) * flat(right_scale));
}

Results lower_linear_convolution(Builder& b) {
  return quantized_result(
      b, convolution(b.options(), real_operand(b, 0), real_operand(b, 3, 0), real_bias(b, 8, 1, 4)),
      6);
}

Results lower_linear_matmul(Builder& b) {
  return quantized_result(b, matmul(real_operand(b, 0, -2), real_operand(b, 3, -1)), 6);
}

Results lower_linear_gemm(Builder& b) {
  const Value bias = real_bias(b, 6, 1, 4);
  const Value y =
      gemm(b.options(), real_operand(b, 0), real_operand(b, 3, b.options().flag("transB") ? 0 : 1),
           bias ? bias * b.options().real("alpha", 1) : bias);
  return b.has(7) ? quantized_result(b, y, 7) : Results{y};
}

template <OpKind kKind>
Results lower_linear_binary(Builder& b) {
  return quantized_result(b, binary(kKind, real_operand(b, 0), real_operand(b, 3)), 6);
}

Results lower_linear_sigmoid(Builder& b) {
  return quantized_result(b, activate("Sigmoid", real_operand(b, 0)), 3);
}

Results lower_linear_leaky_relu(Builder& b) {
  return quantized_result(
      b, activate("LeakyRelu", real_operand(b, 0), b.options().real("alpha", 0.01)), 3);
}

Results lower_linear_softmax(Builder& b) {
  const Options options({{.name = "axis", .integer = b.options().integer("axis", -1)}});
  return quantized_result(
      b,
      along_softmax_axis(real_operand(b, 0), b.options().integer("opset"), options,
                         [](Value x, int axis) { return softmax(x, axis); }),
      3);
}

Results lower_linear_pool(Builder& b) {
  const int channels = b.options().flag("channels_last") ? -1 : 1;
  const Value x = move_axis(real_operand(b, 0), channels, 1);
  const Value y = b.options().has("kernel_shape") ? average_pool(b.options(), x)
                                                  : global_pool(OpKind::kMean, x);
  return quantized_result(b, move_axis(y, 1, channels), 3);
}

Results lower_linear_concat(Builder& b) {
  std::vector<Value> parts;
  for (size_t i = 2; i < b.input_count(); i += 3) parts.push_back(real_operand(b, i));
  return quantized_result(b, concat(parts, b.options().integer("axis")), 0);
}

Results lower_linear_where(Builder& b) {
  return quantized_result(b, where(b.input(0), real_operand(b, 1), real_operand(b, 4)), 7);
}

/// A MatMulInteger or ConvInteger, which may be an earlier node than the builder's.
class IntegerProduct {
 public:
  IntegerProduct(Builder& b, const ir::Op& op) : b_(b), op_(op) {}

  Value operand(size_t index) const {
    return b_.value(op_.has_input(index) ? op_.inputs[index] : ir::kNoTensor);
  }
  bool is_convolution() const { return op_.imported->type == "ConvInteger"; }
  /// The axis of the weights along which the output's channels lie.
  int channel_axis() const { return is_convolution() ? 0 : -1; }

  Value of(Value x, Value weights) const {
    if (!is_convolution()) return matmul(x, weights);
    return convolution(static_cast<const ImportedNode&>(*op_.imported).options, x, weights, {});
  }

  Value sums(DataType type) const {
    require(op_.has_input(0) && op_.has_input(1), "it takes two operands");
    const auto centered = [&](size_t index, int axis) {
      const Value zero_point = operand(index + 2);
      if (zero_point && zero_point.rank() > 1)
        return cast(computable(operand(index)), type) - cast(zero_point, type);
      return cast(dequantize(operand(index), {b_.filled(DataType::kFloat32,
                                                        {zero_point ? zero_point.size() : 1}, 1),
                                              zero_point, axis}),
                  type);
    };
    return of(centered(0, is_convolution() ? 1 : -2), centered(1, channel_axis()));
  }

 private:
  Builder& b_;
  const ir::Op& op_;
};

const ir::Op* integer_product_behind(Value sums) {
  const ir::Op* op = source_of(sums, "MatMulInteger");
  return op ? op : source_of(sums, "ConvInteger");
}

/// Float32 holds 24 bits, which is the sum of only 258 of the largest products.
Results lower_integer_product(Builder& b) {
  return {IntegerProduct(b, b.op()).sums(DataType::kFloat64)};
}

/// The weights of a hybrid operator; nothing unless they are symmetric constants.
Value symmetric_weights(const IntegerProduct& product, Value scale) {
  const Value weights = product.operand(1);
  if (!weights.is_constant() || !scale.is_constant() || weights.rank() < 2) return {};
  const Value zero_point = product.operand(3);
  if (zero_point && zero_point.rank() > 1) return {};
  const int64_t channels = weights.dim(product.channel_axis());
  if (scale.size() != 1 && scale.size() != channels) return {};
  const Value real =
      dequantize(weights, {reshape(scale, {scale.size()}), zero_point, product.channel_axis()});
  const ir::Op* op = writer_of(real, OpKind::kDequantize);
  if (!op) return {};
  const Value stored = as_signed(scale.builder().value(op->inputs[0]));
  const SharedArray<int32_t>& zeros = stored.tensor().quantization.zero_points;
  return std::ranges::count(zeros, 0) == std::ssize(zeros) ? stored : Value();
}

/// DynamicQuantizeLinear rounds a whole tensor with one scale. A hybrid convolution does that for
/// each image, where a fully connected layer would for each row.
Value hybrid_matmul(Value x, Value weights) {
  const int64_t columns = weights.dim(1);
  const Value filter = arrange_weights(weights, 1, 0, [&](Value w) {
    return reshape(transpose(w, {1, 0}), {columns, 1, 1, w.dim(0)});
  });
  const Value y =
      apply(OpKind::kConv2D, {reshape(x, {1, x.size(0, x.rank() - 1), 1, x.dim(-1)}), filter},
            {{"padding", int64_t{1}},
             {"stride_h", int64_t{1}},
             {"stride_w", int64_t{1}},
             {"asymmetric_quantize_inputs", int64_t{1}}});
  return reshape(y, joined(x.dims(0, x.rank() - 1), {columns}));
}

/// Weights of 2, 4 or 8 bits, as [columns, depth] with a scale for each block.
Value blockwise_weights(Builder& b, int64_t columns, int64_t depth, int64_t block, int bits) {
  const Value packed = b.stored(1);
  const Value scales = b.stored(2);
  const Value zero_points = b.has(3) ? b.stored(3) : Value();
  const int64_t blocks = depth / block;
  const int64_t zero_bytes = ceil_div(blocks * bits, 8);
  if (!packed.is_constant() || !scales.is_constant() || b.has(4) ||
      (zero_points && (!zero_points.is_constant() || zero_points.type() != DataType::kUInt8))) {
    fail(ErrorCode::kUnsupported,
         "g_idx, float zero points and computed weights are not supported");
  }
  require(packed.type() == DataType::kUInt8 && packed.size() == columns * depth * bits / 8 &&
              scales.size() == columns * blocks &&
              (!zero_points || zero_points.size() == columns * zero_bytes),
          "the weights, scales and zero points do not suit K, N and block_size");
  return b.derive({packed, scales, zero_points}, {}, [&] {
    // Flipping each value's top bit makes it signed, and takes `middle` from it.
    const int middle = 1 << (bits - 1);
    const auto top_bits = static_cast<std::byte>(0xff / (2 * middle - 1) * middle);
    std::vector<int32_t> zeros(columns * blocks);
    const Dims stored = zero_points ? integers_in(zero_points) : Dims();
    for (int64_t i = 0; i < std::ssize(zeros) && zero_points; ++i) {
      const int64_t bit = i % blocks * bits;
      zeros[i] = static_cast<int32_t>(stored[i / blocks * zero_bytes + bit / 8] >> bit % 8 &
                                      (2 * middle - 1)) -
                 middle;
    }
    const std::vector<double> reals = reals_in(scales);
    ir::Tensor tensor{.type = bits == 2   ? DataType::kInt2
                              : bits == 4 ? DataType::kInt4
                                          : DataType::kInt8,
                      .shape = {columns, depth},
                      .quantization = {std::vector<float>(reals.begin(), reals.end()),
                                       std::move(zeros), 0, static_cast<int>(block)}};
    tensor.constant = ir::Constant::deferred([source = packed.tensor().constant, top_bits] {
      const Bytes bytes = source.pin();
      AlignedBuffer buffer(bytes.size());
      std::ranges::transform(bytes.as<std::byte>(), buffer.data(),
                             [&](std::byte value) { return value ^ top_bits; });
      return Bytes(std::move(buffer));
    });
    return tensor;
  });
}

Results lower_matmul_n_bits(Builder& b) {
  const Options& options = b.options();
  const int64_t bits = options.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    fail(ErrorCode::kUnsupported, "{} bits are not supported", bits);
  const int64_t block = ir::require_step(options.integer("block_size"), "block_size");
  const int64_t depth = ir::require_step(options.integer("K"), "K");
  require(block % 8 == 0 && b.stored().dim(-1) == depth,
          "K = {} and block_size = {} do not suit input {}", depth, block,
          b.stored().tensor().shape);
  const int64_t whole_depth = ceil_div(depth, block) * block;
  const Value weights = blockwise_weights(b, ir::require_step(options.integer("N"), "N"),
                                          whole_depth, block, static_cast<int>(bits));
  const Value x = b.input();
  Dims missing(x.rank());
  missing.back() = whole_depth - depth;
  return {fully_connected(pad(x, Dims(x.rank()), missing), weights, b.optional(5))};
}

}  // namespace

Value integer_product_in_floats(Value sums) {
  const ir::Op* op = integer_product_behind(sums);
  return op ? IntegerProduct(sums.builder(), *op).sums(DataType::kFloat32) : Value();
}

Value hybrid_product(Value sums, Value scale) {
  Builder& b = sums.builder();
  const ir::Op* widening = source_of(sums, "Cast");
  const ir::Op* op = widening ? integer_product_behind(b.value(widening->inputs[0])) : nullptr;
  const ir::Op* scaling = source_of(scale, "Mul");
  if (!op || !scaling || sums.type() != DataType::kFloat32 || sums.size() == 0) return {};
  const IntegerProduct product(b, *op);
  const ir::Op* rounding = source_of(product.operand(0), "DynamicQuantizeLinear");
  if (!rounding || rounding->outputs.size() != 3 || rounding->outputs[0] != op->inputs[0] ||
      rounding->outputs[2] != product.operand(2).id()) {
    return {};
  }
  const size_t side = scaling->inputs[0] == rounding->outputs[1] ? 0 : 1;
  if (scaling->inputs[side] != rounding->outputs[1] || scale.rank() > sums.rank()) return {};
  const Value factor = b.value(scaling->inputs[1 - side]);
  // A factor for each channel must lie along the channels of the result.
  const int channels = (product.is_convolution() ? 1 : sums.rank() - 1) - sums.rank();
  if (factor.size() != 1 && (factor.rank() < -channels || factor.dim(channels) != factor.size()))
    return {};
  const Value weights = symmetric_weights(product, factor);
  if (!weights) return {};
  const Value x = computable(b.value(rounding->inputs[0]));
  if (!product.is_convolution()) return weights.rank() == 2 ? hybrid_matmul(x, weights) : Value();
  if (weights.rank() > 4) return {};
  const Value y = product.of(x, weights);
  // Behind the transposition and reshape that end it.
  ir::Op* layer = b.emitter().writer(y.id());
  while (layer->kind == OpKind::kTranspose || layer->kind == OpKind::kReshape)
    layer = b.emitter().writer(layer->inputs[0]);
  layer->attributes.set("asymmetric_quantize_inputs", int64_t{1});
  return y;
}

std::span<const Operator> quantized_operators() {
  static constexpr Operator kOperators[] = {
      {"ConvInteger", lower_integer_product, "i"},
      {"DequantizeLinear", lower_dequantize, "d"},
      {"DynamicQuantizeLinear", lower_dynamic_quantize, "ufu"},
      {"MatMulInteger", lower_integer_product, "i"},
      {"QLinearConv", lower_linear_convolution, "7"},
      {"QLinearMatMul", lower_linear_matmul, "7"},
      {"QuantizeLinear", lower_quantize, "q"},
      {"com.microsoft.DequantizeLinear", lower_dequantize, "d"},
      {"com.microsoft.MatMulNBits", lower_matmul_n_bits},
      {"com.microsoft.QGemm", lower_linear_gemm, "m"},
      {"com.microsoft.QLinearAdd", lower_linear_binary<OpKind::kAdd>},
      {"com.microsoft.QLinearAveragePool", lower_linear_pool},
      {"com.microsoft.QLinearConcat", lower_linear_concat, "1"},
      {"com.microsoft.QLinearGlobalAveragePool", lower_linear_pool},
      {"com.microsoft.QLinearLeakyRelu", lower_linear_leaky_relu},
      {"com.microsoft.QLinearMul", lower_linear_binary<OpKind::kMul>},
      {"com.microsoft.QLinearSigmoid", lower_linear_sigmoid},
      {"com.microsoft.QLinearSoftmax", lower_linear_softmax},
      {"com.microsoft.QLinearWhere", lower_linear_where, "1"},
      {"com.microsoft.QuantizeLinear", lower_quantize, "q"},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
