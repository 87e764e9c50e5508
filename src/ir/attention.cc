#include "ir/attention.h"

#include <algorithm>
#include <span>
#include <utility>

#include "ir/rule.h"

// "sizes" lists the outer axes and then keys, depth and width. "strides" has one row of
// Attention::kOperands values for each of them, and "start" is one such row.
namespace triga::ir {
namespace {

constexpr size_t kInnerAxes = 3;

void require_within(const Node& node, std::span<const Attention::Axis> axes,
                    const Attention& attention, int operand) {
  const bool is_output = operand == Attention::kOutput;
  if (!is_output && !node.has(operand)) return;
  const Shape& shape = is_output ? attention.output : node.shape(operand);
  auto last = static_cast<double>(attention.start[operand]);
  for (const Attention::Axis& axis : axes) {
    last += static_cast<double>(axis.size - 1) * static_cast<double>(axis.strides[operand]);
  }
  require(last < static_cast<double>(shape.elements()), "the strides leave an operand of shape {}",
          shape);
}

void read_masks(const Node& node, Attention& attention) {
  const std::span<const double> numbers = node.op.attributes.reals("mask_numbers");
  const std::span<const int64_t> keeps = node.op.attributes.integers("mask_keeps");
  const size_t count = node.op.inputs.size() - Attention::kFirstMask;
  require(numbers.size() == count && keeps.size() == count, "{} masks are not all described",
          count);
  bool wants_pair = false;
  for (size_t i = 0; i < count; ++i) {
    require(node.has(Attention::kFirstMask + i), "mask {} is left out", i);
    const DataType type = node.input(Attention::kFirstMask + i).type;
    const bool is_compared = type == DataType::kInt32;
    require(type == DataType::kFloat32 || type == DataType::kBool || is_compared,
            "a mask must be float32, bool or int32, not {}", name_of(type));
    require(wants_pair ? is_compared : !is_compared || i + 1 < count,
            "int32 masks must come in pairs");
    wants_pair = is_compared && !wants_pair;
    attention.masks.push_back({static_cast<float>(numbers[i]), keeps[i] != 0});
  }
}

}  // namespace

int64_t Attention::queries() const {
  int64_t count = 1;
  for (const Axis& axis : outer) count *= axis.size;
  return count;
}

Attention attention_of(const Graph& graph, const Op& op) {
  const Node node{graph, op};
  const std::span<const int64_t> sizes = op.attributes.integers("sizes");
  const std::span<const int64_t> strides = op.attributes.integers("strides");
  const std::span<const int64_t> start = op.attributes.integers("start");
  require(sizes.size() >= kInnerAxes && strides.size() == sizes.size() * Attention::kOperands &&
              start.size() == Attention::kOperands,
          "{} sizes, {} strides and {} starts do not agree", sizes.size(), strides.size(),
          start.size());
  for (const auto offsets : {strides, start}) {
    require(*std::min_element(offsets.begin(), offsets.end()) >= 0,
            "a stride or start must not be negative");
  }

  Attention attention{.scale = node.real("scale", 1),
                      .cap = node.real("cap"),
                      .zeroes_hidden_rows = node.flag("zeroes_hidden_rows"),
                      .output = Shape(op.attributes.integers("output_shape"))};
  std::copy(start.begin(), start.end(), attention.start.begin());
  read_masks(node, attention);
  std::vector<Attention::Axis> axes(sizes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    require(sizes[i] > 0 && sizes[i] <= INT32_MAX, "an axis cannot have size {}", sizes[i]);
    axes[i].size = sizes[i];
    std::copy_n(&strides[i * Attention::kOperands], Attention::kOperands, axes[i].strides.begin());
  }
  for (int operand = 0; operand < Attention::kOperands; ++operand) {
    require_within(node, axes, attention, operand);
  }
  for (Attention::Axis* inner : {&attention.width, &attention.depth, &attention.keys}) {
    *inner = axes.back();
    axes.pop_back();
  }
  attention.outer = std::move(axes);
  require(attention.queries() * attention.width.size == attention.output.elements(),
          "the axes do not fill an output of shape {}", attention.output);
  return attention;
}

Attributes attributes_of(const Attention& attention) {
  std::vector<Attention::Axis> axes = attention.outer;
  axes.insert(axes.end(), {attention.keys, attention.depth, attention.width});
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  for (const Attention::Axis& axis : axes) {
    sizes.push_back(axis.size);
    strides.insert(strides.end(), axis.strides.begin(), axis.strides.end());
  }
  std::vector<double> numbers;
  std::vector<int64_t> keeps;
  for (const Attention::Mask& mask : attention.masks) {
    numbers.push_back(mask.number);
    keeps.push_back(mask.keeps ? 1 : 0);
  }
  return {{"sizes", std::move(sizes)},
          {"strides", std::move(strides)},
          {"start", std::vector<int64_t>(attention.start.begin(), attention.start.end())},
          {"scale", double{attention.scale}},
          {"cap", double{attention.cap}},
          {"mask_numbers", std::move(numbers)},
          {"mask_keeps", std::move(keeps)},
          {"zeroes_hidden_rows", int64_t{attention.zeroes_hidden_rows}},
          {"output_shape", std::vector<int64_t>(attention.output.begin(), attention.output.end())}};
}

}  // namespace triga::ir
