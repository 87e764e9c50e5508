#include "ir/operand_pattern.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

#include "ir/rule.h"
#include "ir/types.h"

namespace triga::ir {
namespace {

using Word = OperandPattern::Word;

/// One operand that is present, with the word that describes it.
struct Operand {
  const Tensor* tensor;
  Word word;
  std::string_view side;
  size_t index;
};

std::string label(const Operand& operand) {
  return fmt::format("{} {} ('{}')", operand.side, operand.index, operand.tensor->name);
}

void check_count(std::span<const Word> words, size_t count, std::string_view side) {
  size_t least = words.size();
  while (least > 0 && words[least - 1].is_optional) --least;
  const bool is_open = words.back().repeats;
  if (count >= least && (is_open || count <= words.size())) return;
  std::string expected = std::to_string(least);
  if (is_open) expected += " or more";
  if (least < words.size()) expected += fmt::format(" to {}", words.size());
  fail(ErrorCode::kInvalidModel, "takes {} {}{}, not {}", expected, side,
       expected == "1" ? "" : "s", count);
}

/// Calls `visit` with each operand that is present.
template <typename Visit>
void visit_side(const Graph& graph, std::span<const Word> words, std::span<const TensorId> tensors,
                std::string_view side, const Visit& visit) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Word word = words[std::min(i, words.size() - 1)];
    if (tensors[i] != kNoTensor) {
      visit(Operand{&graph.tensors[tensors[i]], word, side, i});
    } else {
      require(side == "input" && word.is_optional, "{} {} is required", side, i);
    }
  }
}

/// What the operand's type should be; empty if it is.
std::string_view expected_type(const Operand& operand, DataType shared) {
  using enum DataType;
  const DataType type = operand.tensor->type;
  const auto unless = [type](DataType wanted) { return type == wanted ? "" : name_of(wanted); };
  switch (operand.word.type) {
    case 'T': return unless(shared);
    case 'B': return unless(kBool);
    case 'F': return unless(kFloat32);
    case 'I': return type == kInt16 || type == kInt32 || type == kInt64 ? "" : "int32 or int64";
    default: return "";
  }
}

void check_groups(const Tensor& tensor) {
  const Quantization& quantization = tensor.quantization;
  const int64_t count = std::ssize(quantization.scales);
  require(std::ssize(quantization.zero_points) == count, "it has {} scales but {} zero points",
          count, quantization.zero_points.size());
  if (count == 1 || !tensor.shape_known) return;
  if (quantization.block_size != 0) {
    require(count * quantization.block_size == tensor.shape.elements(),
            "{} blocks of {} do not cover shape {}", count, quantization.block_size, tensor.shape);
    return;
  }
  require(quantization.axis >= 0 && quantization.axis < tensor.shape.rank(),
          "quantized axis {} is out of range for shape {}", quantization.axis, tensor.shape);
  require(tensor.shape[quantization.axis] == count, "it has {} scales for axis {} of shape {}",
          count, quantization.axis, tensor.shape);
}

void check_parameters(const Tensor& tensor, bool per_tensor) {
  const Quantization& quantization = tensor.quantization;
  require(!quantization.empty(), "it is {} but has no quantization parameters",
          name_of(tensor.type));
  require(!per_tensor || quantization.per_tensor(), "it must have one scale, not {}",
          quantization.scales.size());
  check_groups(tensor);
  for (const float scale : quantization.scales) {
    // Converters give weights that are all zero the scale 0, and may keep a block's sign in its
    // scale.
    const bool suits =
        scale > 0 || (scale == 0 && tensor.is_constant()) || quantization.block_size > 0;
    require(std::isfinite(scale) && suits, "a scale must be positive and finite, not {}", scale);
  }
  const Range<int64_t> range = range_of(tensor.type);
  for (const int32_t zero_point : quantization.zero_points) {
    require(zero_point >= range.min && zero_point <= range.max,
            "zero point {} is out of range for {}", zero_point, name_of(tensor.type));
  }
}

/// Integers that meet real numbers must say what they stand for.
void check_quantization_of(const Operand& operand, bool any_real) {
  const Tensor& tensor = *operand.tensor;
  if (!is_integer(tensor.type)) return;
  const int bits = bits_of(tensor.type);
  const bool is_marked = operand.word.may_have_scales;
  const bool is_needed = is_marked && bits <= 16 && any_real;
  // The parameters of a bias or an index often mean nothing, and no kernel reads them.
  const bool is_read = is_quantized(tensor) && (is_marked || bits <= 16);
  if (!is_needed && !is_read) return;
  with_context([&] { return label(operand); },
               [&] { check_parameters(tensor, operand.word.has_one_scale); });
}

}  // namespace

OperandPattern::OperandPattern(std::string_view text) {
  std::vector<Word>* side = &inputs_;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    if (word == "->") {
      side = &outputs_;
    } else {
      const auto has = [&](char mark) { return word.find(mark) != word.npos; };
      side->push_back({word.front(), has('?'), has('+'), has('q'), has('q') || has('w'), has('!')});
    }
  }
}

void OperandPattern::check(const Node& node) const {
  check_count(inputs_, node.op.inputs.size(), "input");
  check_count(outputs_, node.op.outputs.size(), "output");
  const auto for_each_operand = [&](const auto& visit) {
    visit_side(node.graph, inputs_, node.op.inputs, "input", visit);
    visit_side(node.graph, outputs_, node.op.outputs, "output", visit);
  };

  const Tensor* first_shared = nullptr;
  bool any_real = false;
  for_each_operand([&](const Operand& operand) {
    if (!first_shared && operand.word.type == 'T') first_shared = operand.tensor;
    const DataType type = operand.tensor->type;
    const std::string_view expected =
        expected_type(operand, first_shared ? first_shared->type : type);
    if (!expected.empty()) {
      fail(ErrorCode::kInvalidModel, "{} must be {}, not {}", label(operand), expected,
           name_of(type));
    }
    any_real |= operand.word.may_have_scales && (is_float(type) || is_quantized(*operand.tensor));
  });
  for_each_operand([&](const Operand& operand) { check_quantization_of(operand, any_real); });
}

std::vector<int> OperandPattern::shape_operands(const Op& op) const {
  std::vector<int> positions;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (op.has_input(i) && inputs_[i].decides_shapes) positions.push_back(static_cast<int>(i));
  }
  return positions;
}

}  // namespace triga::ir
