#include <algorithm>
#include <limits>

#include "backend/cpu/stages/lowering.h"
#include "ir/types.h"

// Padding costs no stage: it becomes a border of its reader's operand.
namespace triga::cpu {
namespace {

/// Whether a scalar is a constant that no finite value of its type is below.
bool is_lowest(const ir::Tensor& scalar) {
  if (!scalar.is_constant()) return false;
  if (scalar.type != DataType::kFloat32)
    return ir::integers_of(scalar).front() == ir::range_of(scalar.type).min;
  const Bytes value = scalar.constant.pin();
  return value.as<float>()[0] <= std::numeric_limits<float>::lowest();
}

}  // namespace

bool lower_pad(Builder& builder, const ir::Op& op) {
  const ir::Tensor& input = builder.graph.input(op);
  const std::optional<ValueId> value = builder.value(op.inputs[0]);
  if (!value || input.shape.rank() != 4 ||
      input.quantization != builder.graph.output(op).quantization) {
    return false;
  }
  const ir::Paddings padded_by = ir::paddings_of(builder.graph, op);
  const auto& [before, after] = padded_by;
  Operand padded{*value, before[1], before[2]};
  padded.has_border = before[1] > 0 || before[2] > 0 || after[1] > 0 || after[2] > 0;
  padded.has_extra_channels = after[3] > 0;
  if (before[0] > 0 || after[0] > 0 || before[3] > 0 || padded.is_plain()) return false;
  if (op.has_input(2)) {
    // PyTorch's maximum pools arrive with their padding as an operator.
    const ir::Op* pool = builder.sole_reader(op.outputs[0]);
    const auto reaches_image = [&](int axis, std::string_view size) {
      return std::max(padded_by.before[axis], padded_by.after[axis]) <
             pool->attributes.integer(size);
    };
    if (pool == nullptr || pool->kind != ir::OpKind::kMaxPool2D ||
        !is_lowest(builder.graph.input(op, 2)) || !reaches_image(1, "filter_height") ||
        !reaches_image(2, "filter_width")) {
      return false;
    }
    padded.has_lowest_border = true;
  }
  if (builder.mapping == GridMapping::kSequence) std::swap(padded.top, padded.left);
  builder.bind(op.outputs[0], padded);
  return true;
}

}  // namespace triga::cpu
