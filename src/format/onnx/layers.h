#pragma once

#include <optional>
#include <string_view>

#include "base/function_ref.h"
#include "format/onnx/value.h"

// The lowerings that other lowerings are made of.
namespace triga::format::onnx {

/// An activation by its operator's name, with that operator's defaults.
Value activate(std::string_view name, Value x, std::optional<double> alpha = {},
               std::optional<double> beta = {});
Value softmax(Value x, int64_t axis, ir::OpKind kind = ir::OpKind::kSoftmax);
/// As Softmax and its kin have it: before opset 13, over all the axes from `axis` on.
Value along_softmax_axis(Value x, int64_t opset, const Options& options,
                         FunctionRef<Value(Value, int axis)> function);

/// NumPy's matmul. `b` may be quantized weights.
Value matmul(Value a, Value b);
/// x times the transposed weights, which may be quantized, plus an optional bias.
Value fully_connected(Value x, Value weights, Value bias = {});
Value gemm(const Options& options, Value a, Value b, Value c);
/// Conv, on channels-first tensors. The weights may be quantized, and the bias absent.
Value convolution(const Options& options, Value x, Value weights, Value bias);
Value average_pool(const Options& options, Value x);
Value global_pool(ir::OpKind reduction, Value x);

/// Moves weights about by `arrange`, which takes the axis `from` to `to`. Weights that are
/// quantized or dequantized are moved as they are stored, so that an integer kernel can still take
/// them.
Value arrange_weights(Value weights, int from, int to, FunctionRef<Value(Value)> arrange);
/// The axis of such weights that has a scale for each index; else 0.
int quantized_axis_of(Value weights);

/// Indices with the negative ones counted from the end of a dimension.
Value wrap_indices(Value indices, int64_t dim);
Value gather_elements(Value x, Value indices, int64_t axis);
/// `rows` with each row of `updates` put at its index. The last of equal indices wins.
Value replace_rows(Value rows, Value indices, Value updates);

}  // namespace triga::format::onnx
