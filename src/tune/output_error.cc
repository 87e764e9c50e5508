#include "tune/output_error.h"

#include <algorithm>
#include <cmath>

#include "ir/types.h"
#include "reference/values.h"

namespace triga::tune {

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
  std::vector<double> shares;
  for (size_t output = 0; output < graph.outputs.size(); ++output) {
    const ir::Tensor& tensor = graph.tensors[graph.outputs[output]];
    double squares = 0;
    double errors = 0;
    for (size_t sample = 0; sample < found.size(); ++sample) {
      const std::vector<double> got = numbers_of(tensor, found[sample][output]);
      const std::vector<double> wanted = numbers_of(tensor, expected[sample][output]);
      for (size_t i = 0; i < got.size(); ++i) {
        if (!std::isfinite(wanted[i])) continue;
        squares += wanted[i] * wanted[i];
        errors += std::isnan(got[i]) ? HUGE_VAL : (got[i] - wanted[i]) * (got[i] - wanted[i]);
      }
    }
    shares.push_back(errors == 0 ? 0 : squares == 0 ? HUGE_VAL : errors / squares);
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
