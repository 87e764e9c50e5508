#include "ir/operand_pattern.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

#include "ir/rule.h"
#include "ir/types.h"

namespace triga::ir {
namespace {

/// One operand that is present, with the word that describes it.
struct Operand {
  const Tensor* tensor;
  std::string_view word;
  std::string_view side;
  size_t index;
};

bool has_mark(std::string_view word, char mark) { return word.find(mark) != word.npos; }

std::string label(const Operand& operand) {
  return fmt::format("{} {} ('{}')", operand.side, operand.index, operand.tensor->name);
}

void check_count(std::span<const std::string_view> words, size_t count, std::string_view side) {
  size_t least = words.size();
  while (least > 0 && has_mark(words[least - 1], '?')) --least;
  const bool is_open = has_mark(words.back(), '+');
  if (count >= least && (is_open || count <= words.size())) return;
  std::string expected = std::to_string(least);
  if (is_open) expected += " or more";
  if (least < words.size()) expected += fmt::format(" to {}", words.size());
  fail(ErrorCode::kInvalidModel, "takes {} {}{}, not {}", expected, side,
       expected == "1" ? "" : "s", count);
}

void collect(const Graph& graph, std::span<const std::string_view> words,
             std::span<const TensorId> tensors, std::string_view side,
             std::vector<Operand>& operands) {
  check_count(words, tensors.size(), side);
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::string_view word = words[std::min(i, words.size() - 1)];
    if (tensors[i] != kNoTensor) {
      operands.push_back({&graph.tensors[tensors[i]], word, side, i});
    } else {
      require(side == "input" && has_mark(word, '?'), "{} {} is required", side, i);
    }
  }
}

/// What the operand's type should be; empty if it is.
std::string_view expected_type(const Operand& operand, DataType shared) {
  using enum DataType;
  const DataType type = operand.tensor->type;
  const auto unless = [type](DataType wanted) { return type == wanted ? "" : name_of(wanted); };
  switch (operand.word.front()) {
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

bool may_have_scales(const Operand& operand) {
  return has_mark(operand.word, 'q') || has_mark(operand.word, 'w');
}

/// Integers that meet real numbers must say what they stand for.
void check_quantization_of(const Operand& operand, bool any_real) {
  const Tensor& tensor = *operand.tensor;
  if (!is_integer(tensor.type)) return;
  const int bits = bits_of(tensor.type);
  const bool is_marked = may_have_scales(operand);
  const bool is_needed = is_marked && bits <= 16 && any_real;
  // The parameters of a bias or an index often mean nothing, and no kernel reads them.
  const bool is_read = is_quantized(tensor) && (is_marked || bits <= 16);
  if (!is_needed && !is_read) return;
  with_context([&] { return label(operand); },
               [&] { check_parameters(tensor, has_mark(operand.word, 'q')); });
}

}  // namespace

OperandPattern::OperandPattern(std::string_view text) {
  Words* side = &inputs_;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    if (word == "->") {
      side = &outputs_;
    } else {
      side->push_back(word);
    }
  }
}

void OperandPattern::check(const Node& node) const {
  std::vector<Operand> operands;
  collect(node.graph, inputs_, node.op.inputs, "input", operands);
  collect(node.graph, outputs_, node.op.outputs, "output", operands);

  const Tensor* first_shared = nullptr;
  bool any_real = false;
  for (const Operand& operand : operands) {
    if (!first_shared && operand.word.front() == 'T') first_shared = operand.tensor;
    const DataType type = operand.tensor->type;
    const std::string_view expected =
        expected_type(operand, first_shared ? first_shared->type : type);
    if (!expected.empty()) {
      fail(ErrorCode::kInvalidModel, "{} must be {}, not {}", label(operand), expected,
           name_of(type));
    }
    any_real |= may_have_scales(operand) && (is_float(type) || is_quantized(*operand.tensor));
  }
  for (const Operand& operand : operands) check_quantization_of(operand, any_real);
}

std::vector<int> OperandPattern::shape_operands(const Op& op) const {
  std::vector<int> positions;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (op.has_input(i) && has_mark(inputs_[i], '!')) positions.push_back(static_cast<int>(i));
  }
  return positions;
}

}  // namespace triga::ir
