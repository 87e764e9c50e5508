#include "format/onnx/operators.h"

#include <unordered_map>

namespace triga::format::onnx {

const Operator* find_operator(std::string_view name) {
  static const auto operators = [] {
    std::unordered_map<std::string_view, const Operator*> all;
    for (const auto family :
         {activation_operators(), arithmetic_operators(), attention_operators(),
          convolution_operators(), generating_operators(), indexing_operators(),
          movement_operators(), normalization_operators(), pooling_operators(), product_operators(),
          quantized_operators(), recurrent_operators(), reduction_operators(), resize_operators(),
          sampling_operators(), selection_operators()}) {
      for (const Operator& entry : family) all[entry.name] = &entry;
    }
    return all;
  }();
  const auto found = operators.find(name);
  return found == operators.end() ? nullptr : found->second;
}

}  // namespace triga::format::onnx
