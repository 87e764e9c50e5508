#include "api/expectation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "ir/attention.h"
#include "ir/types.h"
#include "ir/work.h"
#include "reference/error_bounds.h"
#include "reference/integer_lstm.h"
#include "reference/values.h"

namespace triga::api {
namespace {

using Tensors = Expectation::Tensors;

/// How far a float may be off, as shares of its own size and of the tensor's largest: a sum that
/// cancels keeps the rounding of its terms.
struct FloatError {
  double of_value;
  double of_largest;
};
constexpr FloatError kSingleError{1e-3, 1e-4};
constexpr FloatError kHalfError{4e-3, 1e-3};

/// The spacing of floats at 1.
constexpr double kSingleEpsilon = 0x1p-23;
constexpr double kHalfEpsilon = 0x1p-10;
constexpr double kBFloat16Epsilon = 0x1p-7;
constexpr double kLongestHalfSum = 32;

/// What a narrower arithmetic may add to a product's result, as a share of the largest sum of the
/// terms' magnitudes: a few units of its rounding, and for int16 room for Winograd's growth.
double narrow_share(Precision precision) {
  switch (precision) {
    case Precision::kInt8: return 0x1p-6;
    case Precision::kBFloat16:
    case Precision::kFloat16: return 0x1p-7;
    case Precision::kInt16: return 0x1p-8;
    default: return 0;
  }
}

/// Half a step of an input that is scaled by its range, as a share of its largest value. A row of
/// int16 is scaled by its length, which is some times that.
double step_share(Precision precision) {
  return precision == Precision::kInt8 ? 1.0 / 254 : precision == Precision::kInt16 ? 0x1p-13 : 0;
}

/// The type of a tensor's numbers, of which a complex element has two.
DataType part_type(DataType type) {
  if (type == DataType::kComplex64) return DataType::kFloat32;
  return type == DataType::kComplex128 ? DataType::kFloat64 : type;
}

bool holds_floats(const ir::Tensor& tensor) { return ir::is_float(part_type(tensor.type)); }

bool holds_reals(const ir::Tensor& tensor) {
  return holds_floats(tensor) || (ir::is_quantized(tensor) && bits_of(tensor.type) <= 16);
}

int parts_of(const ir::Tensor& tensor) { return part_type(tensor.type) == tensor.type ? 1 : 2; }

std::vector<double> stored_numbers(const ir::Tensor& tensor, const Bytes& bytes) {
  std::vector<double> numbers(tensor.shape.elements() * parts_of(tensor));
  reference::load(part_type(tensor.type), bytes.data(), 0, numbers);
  return numbers;
}

double largest_finite(const std::vector<double>& numbers) {
  double largest = 0;
  for (const double number : numbers) {
    if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
  }
  return largest;
}

/// The addresses of an operator's inputs. Its constants join `tensors`.
std::vector<void*> addresses_of(const ir::Graph& graph, const ir::Op& op, Tensors& tensors) {
  std::vector<void*> addresses(op.inputs.size());
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (!op.has_input(i)) continue;
    const ir::Tensor& tensor = graph.input(op, i);
    Bytes& bytes = tensors[op.inputs[i]];
    if (tensor.is_constant()) bytes = tensor.constant.pin();
    if (tensor.is_variable) bytes = Bytes::copy_of(bytes.data(), bytes.size());
    addresses[i] = const_cast<std::byte*>(bytes.data());
  }
  return addresses;
}

/// Adds the operator's outputs to `tensors`, and replaces the variables there.
void run_routine(const reference::Routine& routine, const ir::Graph& graph, const ir::Op& op,
                 Tensors& tensors) {
  const std::vector<void*> inputs = addresses_of(graph, op, tensors);
  std::vector<void*> outputs;
  for (const ir::TensorId id : op.outputs) {
    AlignedBuffer buffer(graph.tensors[id].byte_size());
    outputs.push_back(buffer.data());
    tensors[id] = Bytes(std::move(buffer));
  }
  const AlignedBuffer scratch(routine.scratch_bytes);
  routine.run({inputs, outputs, scratch.data()});
}

/// Moves each number up or down by its margin.
Bytes perturbed(const ir::Tensor& tensor, const Bytes& bytes, const std::vector<double>& margins,
                std::minstd_rand& random) {
  std::vector<double> numbers = stored_numbers(tensor, bytes);
  std::bernoulli_distribution goes_up;
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (std::isfinite(margins[i])) numbers[i] += goes_up(random) ? margins[i] : -margins[i];
  }
  AlignedBuffer buffer(bytes.size());
  reference::store(part_type(tensor.type), numbers, buffer.data(), 0);
  return Bytes(std::move(buffer));
}

/// Moves the queries, keys and values of an attention as far as its narrower arithmetic may.
void round_operands(const ir::Graph& graph, const ir::Op& op, Tensors& tensors,
                    std::minstd_rand& random) {
  for (const ir::TensorId id : std::span(op.inputs).first(ir::Attention::kFirstMask)) {
    const ir::Tensor& tensor = graph.tensors[id];
    if (tensor.is_constant()) continue;
    std::vector<double> margins = stored_numbers(tensor, tensors[id]);
    const double step = step_share(op.precision) * largest_finite(margins);
    for (double& margin : margins) margin = step + narrow_share(op.precision) * std::abs(margin);
    tensors[id] = perturbed(tensor, tensors[id], margins, random);
  }
}

std::optional<std::string> outliers(const ir::Tensor& tensor, const std::vector<double>& got,
                                    const std::vector<double>& wanted,
                                    const std::vector<double>& margins) {
  size_t count = 0;
  size_t worst = 0;
  double worst_error = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    const double difference = std::abs(got[i] - wanted[i]);
    if (std::isfinite(difference) && difference <= margins[i]) continue;
    const double error = std::isnan(difference) ? HUGE_VAL : difference;
    if (count++ == 0 || error > worst_error) {
      worst = i;
      worst_error = error;
    }
  }
  if (count == 0) return std::nullopt;
  const auto real = [&](double stored) {
    const ir::Quantization& quantization = tensor.quantization;
    if (holds_floats(tensor) || !quantization.per_tensor()) return static_cast<float>(stored);
    return static_cast<float>(stored - quantization.zero_point()) * quantization.scale();
  };
  return fmt::format("{} of {} values differ; element {} is {}, where the reference has {}", count,
                     got.size(), worst / parts_of(tensor), real(got[worst]), real(wanted[worst]));
}

}  // namespace

Expectation::Expectation(const ir::Graph& graph, const backend::Offer& offer, Tensors given,
                         bool half_precision)
    : graph_(graph),
      offer_(offer),
      given_(std::move(given)),
      wanted_(given_),
      half_precision_(half_precision) {
  for (const ir::OpId id : offer.ops) {
    run_routine(reference::bind_unrounded(graph, graph.ops[id]), graph, graph.ops[id], wanted_);
  }
}

/// Each term of a sum is rounded, and so is each partial sum, whose errors add up like a random
/// walk. A float16 kernel moves its sum to float32 after a few terms. A hybrid product may also
/// round its input.
Expectation::Margins Expectation::product_margins(const ir::Op& op) const {
  Tensors operands = wanted_;
  std::vector<void*> inputs = addresses_of(graph_, op, operands);
  const Margins results = stored_numbers(graph_.output(op), wanted_.at(op.outputs[0]));
  Margins margins(results.size());
  if (reference::is_hybrid(graph_, op)) {
    const std::vector<float> bounds = reference::input_rounding_bounds(graph_, op, inputs);
    margins.assign(bounds.begin(), bounds.end());
    if (!half_precision_) return margins;
  }
  const double epsilon = half_precision_ ? kHalfEpsilon : kSingleEpsilon;
  double depth = ir::work_of(graph_, op).macs / static_cast<double>(results.size());
  if (half_precision_) depth = std::min(depth, kLongestHalfSum);
  const std::vector<float> terms = reference::term_magnitudes(graph_, op, inputs);
  const double narrowing =
      offer_.is_narrow ? narrow_share(op.precision) * largest_finite({terms.begin(), terms.end()})
                       : 0;
  for (size_t i = 0; i < margins.size(); ++i) {
    margins[i] += narrowing + epsilon * (terms[i] + std::sqrt(depth) * std::abs(results[i]));
  }
  if (!offer_.is_narrow || step_share(op.precision) == 0 || op.kind == ir::OpKind::kTransposeConv ||
      graph_.input(op).type != DataType::kFloat32)
    return margins;
  // One large input makes the steps of all the others coarse.
  const double largest =
      largest_finite(stored_numbers(graph_.input(op), operands.at(op.inputs[0])));
  std::vector<float> steps(graph_.input(op).shape.elements(),
                           static_cast<float>(step_share(op.precision) * largest));
  inputs[0] = steps.data();
  const std::vector<float> moves = reference::term_magnitudes(graph_, op, inputs);
  for (size_t i = 0; i < margins.size(); ++i) margins[i] += moves[i];
  return margins;
}

/// What a fused kernel's own rounding does to a tensor inside it.
Expectation::Margins Expectation::inner_margins(const ir::Op& op, ir::TensorId id) const {
  constexpr double kRoundingsPerOperator = 4;
  const ir::Tensor& tensor = graph_.tensors[id];
  Margins margins = stored_numbers(tensor, wanted_.at(id));
  if (!holds_floats(tensor)) return Margins(margins.size(), 1);
  if (reference::is_float_product(graph_, op)) return product_margins(op);
  double epsilon = half_precision_ ? kHalfEpsilon : kRoundingsPerOperator * kSingleEpsilon;
  // A vendor keeps all of a region's tensors narrow.
  if (offer_.is_narrow && offer_.is_region) epsilon = narrow_share(op.precision);
  for (double& margin : margins) margin = epsilon * std::abs(margin);
  return margins;
}

/// How far the roundings inside the kernel move a result, found by making them in the reference.
/// A worst-case bound would grow by the weights' 1-norm at each layer, and soon admit any answer.
double Expectation::sensitivity(ir::TensorId id) const {
  // The largest move among this many values is a fair guess at the largest of any run.
  constexpr size_t kSamples = 2048;
  constexpr size_t kMostTrials = 16;
  // A recurrent hybrid operator rounds its input and its state at each step. Moving the input by
  // half a step changes which way they all fall.
  constexpr double kHalfStep = 1.0 / 254;

  std::map<ir::TensorId, Margins> inner;
  for (const ir::OpId index : std::span(offer_.ops).first(offer_.ops.size() - 1)) {
    for (const ir::TensorId made : graph_.ops[index].outputs) {
      if (holds_reals(graph_.tensors[made])) inner[made] = inner_margins(graph_.ops[index], made);
    }
  }
  const std::vector<double> wanted = stored_numbers(graph_.tensors[id], wanted_.at(id));
  std::minstd_rand random;
  double farthest = 0;
  for (size_t trial = 0; trial < kMostTrials && trial * wanted.size() < kSamples; ++trial) {
    Tensors tensors = given_;
    for (const ir::OpId index : offer_.ops) {
      const ir::Op& op = graph_.ops[index];
      if (reference::is_hybrid(graph_, op) && !reference::is_float_product(graph_, op)) {
        Bytes& input = tensors[op.inputs[0]];
        if (!graph_.input(op).is_constant()) {
          const std::vector<double> numbers = stored_numbers(graph_.input(op), input);
          input = perturbed(graph_.input(op), input,
                            Margins(numbers.size(), kHalfStep * largest_finite(numbers)), random);
        }
        run_routine(reference::bind(graph_, op), graph_, op, tensors);
      } else {
        if (offer_.is_narrow && op.kind == ir::OpKind::kScaledDotProductAttention)
          round_operands(graph_, op, tensors, random);
        run_routine(reference::bind_unrounded(graph_, op), graph_, op, tensors);
      }
      for (const ir::TensorId made : op.outputs) {
        if (!inner.contains(made)) continue;
        tensors[made] = perturbed(graph_.tensors[made], tensors[made], inner[made], random);
      }
    }
    const std::vector<double> moved = stored_numbers(graph_.tensors[id], tensors.at(id));
    for (size_t i = 0; i < moved.size(); ++i) {
      const double move = std::abs(moved[i] - wanted[i]);
      if (std::isfinite(move)) farthest = std::max(farthest, move);
    }
  }
  // A float kernel's errors may be correlated, while a quantized one's are mostly zero.
  return holds_floats(graph_.tensors[id]) ? 2 * farthest : farthest;
}

const ir::Op& Expectation::writer_of(ir::TensorId id) const {
  for (const ir::OpId index : offer_.ops) {
    const std::vector<ir::TensorId>& outputs = graph_.ops[index].outputs;
    if (std::find(outputs.begin(), outputs.end(), id) != outputs.end()) return graph_.ops[index];
  }
  return graph_.ops[offer_.ops.back()];
}

std::optional<std::string> Expectation::fault_in(ir::TensorId id, const Bytes& value) const {
  const ir::Tensor& tensor = graph_.tensors[id];
  const std::byte* const begin = value.data();
  const std::byte* const first =
      std::mismatch(begin, begin + value.size(), wanted_.at(id).data()).first;
  if (first == begin + value.size()) return std::nullopt;
  if (!holds_reals(tensor)) {
    return fmt::format("element {} differs from the reference",
                       (first - begin) * 8 / bits_of(tensor.type));
  }

  const ir::Op& last = writer_of(id);
  const std::vector<double> got = stored_numbers(tensor, value);
  const std::vector<double> wanted = stored_numbers(tensor, wanted_.at(id));
  // An integer LSTM is defined to the bit, and a step of error in its state grows from run to run.
  Margins margins(wanted.size(), reference::integer_lstm_of(graph_, last) ? 0 : 1);
  if (holds_floats(tensor)) {
    // An activation or a residual may be computed in the float16 of the product before it.
    const bool is_half =
        half_precision_ || (offer_.is_narrow && std::ranges::any_of(offer_.ops, [&](ir::OpId op) {
                              return graph_.ops[op].precision == Precision::kFloat16;
                            }));
    FloatError error = is_half || bits_of(tensor.type) == 16 ? kHalfError : kSingleError;
    if (tensor.type == DataType::kBFloat16) error.of_value = 2 * kBFloat16Epsilon;
    const double floor = error.of_largest * largest_finite(wanted);
    for (size_t i = 0; i < margins.size(); ++i) {
      margins[i] = floor + error.of_value * std::abs(wanted[i]);
    }
  }
  // The wider margins take more runs of the reference, so each is found only when it is needed.
  if (!outliers(tensor, got, wanted, margins)) return std::nullopt;
  if (reference::is_float_product(graph_, last)) {
    const Margins own = product_margins(last);
    for (size_t i = 0; i < margins.size(); ++i) margins[i] += own[i];
    if (!outliers(tensor, got, wanted, margins)) return std::nullopt;
  }
  const double inherited = sensitivity(id);
  for (double& margin : margins) margin += inherited;
  return outliers(tensor, got, wanted, margins);
}

}  // namespace triga::api
