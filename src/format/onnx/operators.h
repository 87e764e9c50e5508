#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace triga::format::onnx {

class Builder;
class Value;

/// By position among a node's outputs. Those that the node leaves out may be missing.
using Results = std::vector<Value>;

/// How one type of node is lowered, in every opset.
struct Operator {
  /// With its domain in front, unless that is the standard's: "com.microsoft.Gelu".
  std::string_view name;
  Results (*lower)(Builder&);
  /// The type of each output, of which the last repeats:
  ///
  ///   0 to 9  that input's       b  bool     l  int64    i  int32    u  uint8    f  float32
  ///   t  what an attribute names, or else the first input's
  ///   g  what an attribute names, or else float32
  ///   v  that of the node's value
  ///   q  the last zero point's, or what an attribute names, or else uint8
  ///   d  what an attribute names, or else the scale's
  ///   m  the output zero point's of QGemm, or else float32
  ///   s  the past state's of LinearAttention, or else the first input's
  std::string_view outputs = "0";
  /// The inputs whose values must be known to lower it, as digits.
  std::string_view shape_operands;
};

/// Null if there is none.
const Operator* find_operator(std::string_view name);

std::span<const Operator> activation_operators();
std::span<const Operator> arithmetic_operators();
std::span<const Operator> attention_operators();
std::span<const Operator> convolution_operators();
std::span<const Operator> generating_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> movement_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> pooling_operators();
std::span<const Operator> product_operators();
std::span<const Operator> quantized_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> sampling_operators();
std::span<const Operator> selection_operators();

// The steps that control flow and random numbers are made of, which no file can name.

/// (list, element): the list, which starts as shape [0], with one more element.
extern const Operator kAppend;
/// (sequence, axis): its length.
extern const Operator kScanLength;
/// (sequence, axis, is_reversed, step): the element for that step.
extern const Operator kScanRead;
/// (sequence, axis, is_reversed, step, list, element): the list, which starts as shape [0] and then
/// is as long as the sequence, with the element of that step.
extern const Operator kScanWrite;
/// (list, axis): the list with its first axis moved there.
extern const Operator kScanFinish;
/// (noise): standard noise, with the distribution and type that the node's attributes ask for.
extern const Operator kShapeNoise;

}  // namespace triga::format::onnx
