#include "reference/cell_parts.h"

#include <algorithm>

#include "ir/types.h"

namespace triga::reference {

Parameter::Parameter(const Node& node, size_t input, Scratch& scratch, double integer_scale)
    : input_(input) {
  if (!node.has(input)) return;
  const ir::Tensor& tensor = node.input(input);
  is_matrix_ = tensor.shape.rank() == 2;
  values_ = scratch.take(tensor.shape.elements());
  if (!ir::is_integer(node.input().type)) {
    reader_ = Reader::of_hybrid_weights(tensor);
    rounding_ = input_rounding(node, tensor, node.flag("asymmetric_quantize_inputs"));
    if (rounding_ != InputRounding::kNone) rounded_ = scratch.take(tensor.shape.back());
  } else if (integer_scale > 0) {
    reader_.emplace(tensor, As::kStored);
    factor_ = integer_scale;
  } else {
    reader_.emplace(tensor);
  }
}

void Parameter::unpack(const Operands& io) const {
  if (!reader_) return;
  reader_->read(io.inputs[input_], 0, values_.in(io));
  if (factor_ == 1) return;
  for (double& value : values_.in(io)) value *= factor_;
}

void Parameter::add_to(const Operands& io, std::span<double> sums) const {
  for (size_t i = 0; i < values_.count; ++i) sums[i] += values(io)[i];
}

void Parameter::add_product(const Operands& io, std::span<const double> x,
                            std::span<double> sums) const {
  const std::span<const double> weights = values(io);
  if (weights.empty() || x.empty()) return;
  if (!is_matrix_) {
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += weights[i] * x[i];
    return;
  }
  if (rounding_ != InputRounding::kNone) {
    std::copy(x.begin(), x.end(), rounded_.in(io).begin());
    round_input(rounding_, rounded_.in(io));
    x = rounded_.in(io);
  }
  for (size_t i = 0; i < sums.size(); ++i)
    sums[i] += dot(&weights[i * x.size()], x.data(), std::ssize(x));
}

InputVectors::InputVectors(const Node& node, size_t input, int64_t width, Scratch& scratch)
    : input_(input) {
  if (!node.has(input)) return;
  reader_.emplace(node.input(input));
  writer_.emplace(node.input(input));
  slot_ = scratch.take(width);
}

std::span<double> InputVectors::read(const Operands& io, int64_t vector) const {
  if (reader_) reader_->read(io.inputs[input_], vector * slot_.count, slot_.in(io));
  return slot_.in(io);
}

void InputVectors::write(const Operands& io, int64_t vector, std::span<double> values) const {
  writer_->write(values, io.inputs[input_], vector * slot_.count);
}

double scale_or_one(const Node& node, size_t input) {
  if (!node.has(input) || node.input(input).quantization.empty()) return 1;
  return node.input(input).quantization.scales.front();
}

}  // namespace triga::reference
