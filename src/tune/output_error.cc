#include "tune/output_error.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "ir/types.h"
#include "reference/values.h"

namespace triga::tune {
namespace {

/// Sums of squares over one output.
struct Squares {
  /// Of its errors, for each sample.
  std::vector<double> errors;
  /// Of its values in all samples.
  double values = 0;

  double share(double more = 0) const {
    const double total = std::accumulate(errors.begin(), errors.end(), more);
    return total == 0 ? 0 : values == 0 ? HUGE_VAL : total / values;
  }
};

Squares squares_of(const ir::Graph& graph, size_t output, std::span<const Tensors> found,
                   std::span<const Tensors> expected) {
  const ir::Tensor& tensor = graph.tensors[graph.outputs[output]];
  Squares squares;
  for (size_t sample = 0; sample < found.size(); ++sample) {
    const std::vector<double> got = numbers_of(tensor, found[sample][output]);
    const std::vector<double> wanted = numbers_of(tensor, expected[sample][output]);
    double& errors = squares.errors.emplace_back();
    for (size_t i = 0; i < got.size(); ++i) {
      if (!std::isfinite(wanted[i])) continue;
      squares.values += wanted[i] * wanted[i];
      errors += std::isnan(got[i]) ? HUGE_VAL : (got[i] - wanted[i]) * (got[i] - wanted[i]);
    }
  }
  return squares;
}

}  // namespace

std::vector<double> numbers_of(const ir::Tensor& tensor, const Bytes& bytes) {
  if (!ir::is_float(tensor.type) && !ir::is_integer(tensor.type) && tensor.type != DataType::kBool)
    return {};
  std::vector<double> numbers(tensor.shape.elements());
  reference::load(tensor.type, bytes.data(), 0, numbers);
  if (ir::is_quantized(tensor)) {
    for (double& number : numbers) number -= tensor.quantization.zero_point();
  }
  return numbers;
}

std::vector<double> squared_errors(const ir::Graph& graph, std::span<const Tensors> found,
                                   std::span<const Tensors> expected) {
  std::vector<double> shares(graph.outputs.size());
  for (size_t output = 0; output < shares.size(); ++output)
    shares[output] = squares_of(graph, output, found, expected).share();
  return shares;
}

std::vector<double> extrapolated_errors(const ir::Graph& graph, std::span<const Tensors> found,
                                        std::span<const Tensors> expected) {
  // A smaller error is float32's own rounding, and says nothing of the spread.
  constexpr double kLeastError = 1e-7;
  std::vector<double> shares(graph.outputs.size());
  for (size_t output = 0; output < shares.size(); ++output) {
    Squares squares = squares_of(graph, output, found, expected);
    std::ranges::sort(squares.errors, std::greater());
    const double worst = squares.errors.front();
    const double quartile =
        std::max(squares.errors[found.size() / 4], kLeastError * kLeastError * squares.values);
    shares[output] =
        squares.share(worst > quartile && std::isfinite(worst) ? worst * worst / quartile : worst);
  }
  return shares;
}

std::optional<int> count_changed_classes(const ir::Graph& graph, std::span<const Tensors> found,
                                         std::span<const Tensors> expected) {
  if (graph.outputs.size() != 1) return {};
  const ir::Tensor& scores = graph.tensors[graph.outputs[0]];
  if (scores.shape.elements() < 2 || scores.shape.elements() != scores.shape.back()) return {};
  const auto best_class = [&](const Tensors& answer) {
    const std::vector<double> numbers = numbers_of(scores, answer[0]);
    return std::max_element(numbers.begin(), numbers.end()) - numbers.begin();
  };
  int changed = 0;
  for (size_t sample = 0; sample < found.size(); ++sample)
    changed += best_class(found[sample]) != best_class(expected[sample]) ? 1 : 0;
  return changed;
}

}  // namespace triga::tune
