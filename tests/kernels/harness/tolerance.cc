#include "kernels/harness/tolerance.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "ir/attention.h"
#include "ir/parameters.h"
#include "ir/types.h"
#include "ir/work.h"
#include "reference/error_bounds.h"

namespace triga::testing {
namespace {

using enum ir::OpKind;

/// In epsilons: what a polynomial for exp, tanh or erf may be off by.
constexpr double kApproximation = 32;
/// F(4x4, 3x3) loses about four bits to a direct sum, and F(6x6, 3x3) about six.
constexpr double kWinogradGrowth = 32;

bool is_among(ir::OpKind kind, std::initializer_list<ir::OpKind> kinds) {
  return std::find(kinds.begin(), kinds.end(), kind) != kinds.end();
}

bool only_selects(ir::OpKind kind) {
  return is_among(kind, {kAbs,
                         kBatchToSpaceNd,
                         kBroadcastTo,
                         kConcatenation,
                         kDepthToSpace,
                         kExpandDims,
                         kGather,
                         kMaxPool2D,
                         kMaxPoolWithArgmax,
                         kMaxUnpool,
                         kMaximum,
                         kMinimum,
                         kMirrorPad,
                         kNeg,
                         kPack,
                         kPad,
                         kPadv2,
                         kReduceMax,
                         kReduceMin,
                         kRelu,
                         kRelu6,
                         kReluN1To1,
                         kReshape,
                         kReverseV2,
                         kSelect,
                         kSelectV2,
                         kSlice,
                         kSpaceToBatchNd,
                         kSplit,
                         kSpaceToDepth,
                         kSplitV,
                         kSqueeze,
                         kTile,
                         kStridedSlice,
                         kTranspose,
                         kUnpack,
                         kEmbeddingLookup,
                         kResizeNearestNeighbor});
}

/// Sizes up one operator's operands.
class Operands {
 public:
  Operands(const ir::Graph& graph, const ir::Op& op, const Values& values)
      : graph_(graph), op_(op), values_(values) {}

  double input(size_t index) const { return op_.has_input(index) ? peak(op_.inputs[index]) : 0; }
  double output() const { return peak(op_.outputs[0]); }

  /// The terms behind one result.
  double depth() const {
    const ir::Work work = ir::work_of(graph_, op_);
    const auto results = static_cast<double>(graph_.output(op_).shape.elements());
    return std::max(std::max(work.macs, work.elements) / std::max(results, 1.0), 1.0);
  }

 private:
  double peak(ir::TensorId id) const {
    double largest = 0;
    for (const double value : real_values(graph_.tensors[id], values_[id])) {
      if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
    }
    return largest;
  }

  const ir::Graph& graph_;
  const ir::Op& op_;
  const Values& values_;
};

/// Rounding errors of a sum add up like a random walk, in steps the size of its partial sums.
double sum_error(double depth, double magnitude) { return (8 + 2 * std::sqrt(depth)) * magnitude; }

/// About eight deviations of a narrow product's error, as a share of the size of its sums.
double narrow_error(Precision precision, double depth) {
  switch (precision) {
    case Precision::kInt8: return 0x1p-6;
    case Precision::kBFloat16: return 0x1p-7;
    // Its partial sums are rounded too.
    case Precision::kFloat16: return 0x1p-9 + 0x1p-11 * std::sqrt(depth);
    // A step is a fixed share of a row's length as a vector.
    case Precision::kInt16: return 0x1p-14 * std::sqrt(depth);
    default: return 0;
  }
}

Tolerance product_tolerance(const ir::Graph& graph, const ir::Op& op, const Operands& operands,
                            Arithmetic arithmetic) {
  const double x = operands.input(op.kind == kTransposeConv ? 2 : 0), w = operands.input(1);
  const double depth = operands.depth();
  const double magnitude = std::max(operands.output(), std::sqrt(depth) * x * w);
  const double growth = arithmetic.winograd ? kWinogradGrowth : 1;
  // With quantized weights, each value of the input may move by half a step of 8 bits, x / 254.
  // At worst the moves add up. On random operands they add up like a random walk, and are held to
  // about eight times its deviation, which is the tighter bound for a long sum.
  const double terms = op.kind == kTransposeConv ? graph.input(op, 1).shape.elements(1, 4) : depth;
  const double moves = std::min(terms, 2 * std::sqrt(terms));
  const double hybrid = reference::is_hybrid(graph, op) ? moves * w * x / 254 : 0;
  const double narrow = arithmetic.is_narrow ? narrow_error(op.precision, depth) * magnitude : 0;
  return {growth * arithmetic.epsilon * sum_error(depth, magnitude) + std::sqrt(growth) * narrow +
          hybrid};
}

bool is_recurrent(ir::OpKind kind) {
  return kind == kLstm || kind == kUnidirectionalSequenceLstm || kind == kRnn ||
         kind == kUnidirectionalSequenceRnn || kind == kBidirectionalSequenceRnn || kind == kGru;
}

/// The gates squash each step's sums, so that the errors of the steps at worst add up.
Tolerance recurrent_tolerance(const ir::Graph& graph, const ir::Op& op, const Operands& operands,
                              Arithmetic arithmetic) {
  const ir::Tensor& input = graph.input(op);
  const double depth = input.shape.back() + graph.output(op).shape.back();
  const double steps = static_cast<double>(input.shape.elements(0, input.shape.rank() - 1));
  const double term = operands.input(0) * operands.input(1);
  const double hybrid = reference::is_hybrid(graph, op) ? 2 * std::sqrt(depth) * term / 127 : 0;
  return {steps * arithmetic.epsilon *
              (sum_error(depth, std::sqrt(depth) * term) + kApproximation) +
          hybrid};
}

/// The error of each new feature is weighted, and adds to that of the sum over the history.
Tolerance svdf_tolerance(const ir::Graph& graph, const ir::Op& op, const Operands& operands,
                         Arithmetic arithmetic) {
  const double depth = graph.input(op).shape.back();
  const double feature = std::sqrt(depth) * operands.input(0) * operands.input(1);
  const double hybrid = ir::is_quantized(graph.input(op, 1)) ? feature / 127 : 0;
  const double feature_error = arithmetic.epsilon * sum_error(depth, feature) + hybrid;
  const auto rank = static_cast<double>(op.attributes.integer("rank"));
  const double span = rank * graph.input(op, 2).shape.back();
  return {rank * operands.input(2) * feature_error +
          arithmetic.epsilon * sum_error(span, std::max(operands.output(), feature))};
}

/// A score's error is the relative error of its weight, and the weights add up to 1.
Tolerance attention_tolerance(const ir::Graph& graph, const ir::Op& op, const Operands& operands,
                              Arithmetic arithmetic) {
  const ir::Attention attention = ir::attention_of(graph, op);
  const auto depth = static_cast<double>(attention.depth.size);
  const double score = std::sqrt(depth) * operands.input(0) * operands.input(1) * attention.scale;
  const double weight = sum_error(depth, score) * std::max(attention.cap, 1.0F) + kApproximation;
  const auto keys = static_cast<double>(attention.keys.size);
  // Of a row's typical score, which is a third of `score`, and then of the sum of the values.
  const double narrow =
      arithmetic.is_narrow
          ? narrow_error(op.precision, depth) * score / 3 * std::max(attention.cap, 1.0F) +
                narrow_error(op.precision, std::min<double>(keys, 96))
          : 0;
  return {operands.input(2) * (arithmetic.epsilon * (weight + sum_error(keys, 1)) + narrow)};
}

Tolerance float_tolerance(const ir::Graph& graph, const ir::Op& op, const Operands& operands,
                          Arithmetic arithmetic) {
  const double epsilon = arithmetic.epsilon;
  if (only_selects(op.kind)) return {0, epsilon > 0x1p-23 ? epsilon : 0};
  if (is_among(op.kind,
               {kConv2D, kDepthwiseConv2D, kTransposeConv, kFullyConnected, kBatchMatmul})) {
    return product_tolerance(graph, op, operands, arithmetic);
  }
  if (is_among(op.kind, {kSum, kMean, kAveragePool2D, kL2Pool2D, kAddN})) {
    return {epsilon * sum_error(operands.depth(), std::max(operands.input(0), operands.output()))};
  }
  if (is_recurrent(op.kind)) return recurrent_tolerance(graph, op, operands, arithmetic);
  if (op.kind == kScaledDotProductAttention) {
    return attention_tolerance(graph, op, operands, arithmetic);
  }
  if (op.kind == kSvdf) return svdf_tolerance(graph, op, operands, arithmetic);
  if (op.kind == kRfft2d)
    return {epsilon * sum_error(graph.output(op).shape.back(), operands.output())};
  if (is_among(op.kind, {kAdd, kSub})) {
    return {2 * epsilon * (operands.input(0) + operands.input(1))};
  }
  if (is_among(op.kind, {kMul, kDiv, kSquare, kPrelu, kLeakyRelu, kDequantize, kSqrt})) {
    return {0, 4 * epsilon};
  }
  if (op.kind == kResizeBilinear) {
    // A source position is a float as large as the image.
    const ir::Shape& image = graph.input(op).shape;
    return {epsilon * (8 + 2 * (image[1] + image[2])) * operands.input(0)};
  }
  if (op.kind == kSoftmax) {
    const double exponent = 2 * operands.input(0) * std::abs(op.attributes.real("beta"));
    return {epsilon, epsilon * sum_error(graph.input(op).shape.back(), 1) +
                         epsilon * (2 * kApproximation + 2 * exponent)};
  }
  // The rest round an argument, and then approximate a function of it.
  const double error = epsilon * (kApproximation + 2 * operands.input(0));
  return {error, error};
}

Tolerance own_tolerance(const ir::Graph& graph, const ir::Op& op, const Values& values,
                        Arithmetic arithmetic) {
  const ir::Tensor& output = graph.output(op);
  if (ir::is_quantized(output)) {
    // An integer LSTM is defined to the bit.
    if (is_recurrent(op.kind)) return {};
    const bool rescales = std::any_of(op.inputs.begin(), op.inputs.end(), [&](ir::TensorId id) {
      return id != ir::kNoTensor && ir::is_quantized(graph.tensors[id]) &&
             graph.tensors[id].quantization != output.quantization;
    });
    if (only_selects(op.kind) && !rescales) return {};
    // Truncating instead of rounding stays within a step, but is off by a half on average. So may
    // an average of two be, half of whose results are ties that can go either way, and a
    // norm that is clamped to [-1, 1] in floats, since 1 is then 127.5 steps.
    const bool has_ties =
        op.kind == kAveragePool2D ||
        (op.kind == kInstanceNorm && ir::fused_activation(op) == ir::Activation::kReluN1To1);
    return {1, 0, has_ties ? HUGE_VAL : 0.35};
  }
  if (ir::is_integer(output.type) || output.type == DataType::kBool) return {};
  Tolerance tolerance = float_tolerance(graph, op, Operands(graph, op, values), arithmetic);
  if (ir::fused_activation(op) == ir::Activation::kTanh) {
    tolerance.absolute += kApproximation * arithmetic.epsilon;
  }
  return tolerance;
}

Bytes shifted(const ir::Tensor& tensor, const Bytes& bytes, Tolerance tolerance,
              std::mt19937& random) {
  std::vector<double> values = stored_values(tensor, bytes);
  for (double& value : values) {
    value += (random() % 2 ? 1 : -1) * (tolerance.absolute + tolerance.relative * std::abs(value));
  }
  return store(tensor.type, values);
}

}  // namespace

Tolerance tolerance_of(const ir::Graph& graph, const Values& values, std::span<const ir::OpId> ops,
                       Arithmetic arithmetic) {
  std::vector<Tolerance> own;
  for (const ir::OpId op : ops)
    own.push_back(own_tolerance(graph, graph.ops[op], values, arithmetic));
  if (ops.size() == 1) return own.back();

  const ir::TensorId last = graph.ops[ops.back()].outputs[0];
  const std::vector<double> expected = stored_values(graph.tensors[last], values[last]);
  std::mt19937 random;
  double spread = 0;
  // A small result needs more trials to show how far it can move.
  for (int trial = 0; trial < (expected.size() < 500 ? 6 : 1); ++trial) {
    Values noisy = values;
    for (size_t i = 0; i < ops.size(); ++i) {
      const ir::Op& op = graph.ops[ops[i]];
      evaluate(graph, op, noisy);
      if (i + 1 == ops.size()) break;
      for (const ir::TensorId id : op.outputs) {
        noisy[id] = shifted(graph.tensors[id], noisy[id], own[i], random);
      }
    }
    const std::vector<double> moved = stored_values(graph.tensors[last], noisy[last]);
    for (size_t i = 0; i < moved.size(); ++i) {
      spread = std::max(spread, std::abs(moved[i] - expected[i]));
    }
  }
  // A float kernel's errors may be correlated, while a quantized one's are mostly zero.
  const double margin = ir::is_quantized(graph.tensors[last]) ? 1 : 4;
  return {own.back().absolute + margin * spread, own.back().relative};
}

}  // namespace triga::testing
