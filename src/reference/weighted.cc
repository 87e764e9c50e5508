#include "reference/weighted.h"

#include <algorithm>
#include <cmath>

#include "ir/types.h"

namespace triga::reference {

InputRounding input_rounding(const Node& node, const ir::Tensor& weights, bool asymmetric) {
  const bool is_hybrid = ir::is_quantized(weights) && bits_of(weights.type) <= 8 &&
                         weights.quantization.block_size == 0;
  if (!is_hybrid || node.flag(kUnroundedInput)) return InputRounding::kNone;
  return asymmetric ? InputRounding::kAsymmetric : InputRounding::kSymmetric;
}

void round_input(InputRounding rounding, std::span<double> values) {
  if (rounding == InputRounding::kNone) return;
  double least = 0;
  double most = 0;
  for (const double value : values) {
    least = std::min(least, value);
    most = std::max(most, value);
  }
  const bool is_symmetric = rounding == InputRounding::kSymmetric;
  const double scale = is_symmetric ? std::max(-least, most) / 127 : (most - least) / 255;
  const auto inverse = static_cast<float>(1 / scale);
  if (!std::isnormal(inverse)) return;
  const auto zero = static_cast<float>(is_symmetric ? 0 : std::round(-128 - least / scale));
  for (double& value : values) {
    const float stored = std::round(zero + static_cast<float>(value) * inverse);
    value = (std::clamp(stored, -128.0f, 127.0f) - zero) * scale;
  }
}

Weighted::Weighted(const Node& node, const Form& form, Scratch& scratch)
    : form_(form),
      output_type_(node.output().type),
      bias_(scratch.take(form.channels)),
      input_(node.input(form.input), As::kCentered),
      weights_(node.input(1), As::kCentered),
      writer_(node.output(), fused_activation(node.op)) {
  const ir::Tensor& input = node.input(form.input);
  const ir::Tensor& weights = node.input(1);
  if (node.has(form.bias)) bias_type_ = node.input(form.bias).type;
  if (!ir::is_integer(input.type)) {
    weights_ = Reader::of_hybrid_weights(weights);
    rounding_ = input_rounding(node, weights, form.asymmetric);
    return;
  }
  stage_.emplace(node.output(), fused_activation(node.op));
  is_wide_ = input.type == DataType::kInt16 && bias_type_ != DataType::kInt32;
  if (!ir::is_quantized(node.output())) {
    // A plain int32 output takes the sums as they are.
    multipliers_.emplace_back(1);
    return;
  }
  for (const float scale : weights.quantization.scales) {
    multipliers_.emplace_back(scale_of(input) * scale / scale_of(node.output()));
  }
}

void Weighted::start(const Operands& io) const {
  const std::span<double> bias = bias_.in(io);
  if (bias_type_ == DataType::kOpaque) {
    std::fill(bias.begin(), bias.end(), 0);
  } else {
    load(bias_type_, io.inputs[form_.bias], 0, bias);
  }
}

void Weighted::read_input(const Operands& io, int64_t first, std::span<double> to,
                          int64_t step) const {
  input_.read(io.inputs[form_.input], first, to, step);
  round_input(rounding_, to);
}

void Weighted::read_weights(const Operands& io, int64_t first, std::span<double> to,
                            int64_t step) const {
  weights_.read(io.inputs[1], first, to, step);
}

void Weighted::multiply(const Operands& io, std::span<const double> rows, int64_t row_count,
                        WeightLayout layout, int count, std::span<double> column,
                        double* sums) const {
  const int64_t depth = std::ssize(column);
  for (int c = 0; c < count; ++c) {
    read_weights(io, layout.first + c * layout.channel_step, column, layout.depth_step);
    for (int64_t r = 0; r < row_count; ++r) {
      sums[r * form_.channels + c] = dot(rows.data() + r * depth, column.data(), depth);
    }
  }
}

void Weighted::finish(const Operands& io, std::span<double> sums, int64_t first) const {
  const std::span<const double> bias = bias_.in(io);
  for (size_t position = 0; position < sums.size(); position += bias.size()) {
    for (size_t c = 0; c < bias.size(); ++c) {
      double& sum = sums[position + c];
      sum += bias[c];
      if (!stage_) continue;
      const Multiplier& rescale = multipliers_[multipliers_.size() == 1 ? 0 : c];
      const auto whole = saturate<int64_t>(sum);
      sum = static_cast<double>((*stage_)(is_wide_ ? rescale.wide(whole) : rescale(whole)));
    }
  }
  if (stage_) {
    store(output_type_, sums, io.outputs[0], first);
  } else {
    writer_.write(sums, io.outputs[0], first);
  }
}

}  // namespace triga::reference
