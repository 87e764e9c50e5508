#pragma once

#include "format/onnx/value.h"

// ONNX keeps scales in operands, and the IR in tensors. Every quantized operator is first written
// as dequantize, compute in floats, quantize, which holds whatever the scales are. Where they are
// constants, `quantize` then looks back and has the computation done in int8 instead.
namespace triga::format::onnx {

/// The operands that say what integers stand for. The zero point may be absent.
struct Scales {
  Value scale;
  Value zero_point;
  int64_t axis = 1;
  int64_t block_size = 0;
};

Value dequantize(Value x, const Scales& scales);
Value quantize(Value x, const Scales& scales, DataType type);

/// The same real values in int8, if they are in uint8.
Value as_signed(Value quantized);

/// If `sums` come from MatMulInteger or ConvInteger, the same in float32; else nothing.
Value integer_product_in_floats(Value sums);
/// If sums * scale is such a product of a dynamically quantized input, scaled back, the hybrid
/// operator that does all of it; else nothing.
Value hybrid_product(Value sums, Value scale);

}  // namespace triga::format::onnx
