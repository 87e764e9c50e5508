#include <algorithm>

#include "backend/gpu/operators.h"
#include "backend/gpu/walk.h"
#include "base/error.h"

namespace triga::gpu {

std::optional<Logic> logic_of(ir::OpKind kind) {
  using enum ir::OpKind;
  switch (kind) {
    case kCast: return kLogicCast;
    case kSelectV2: return kLogicSelect;
    case kLogicalAnd: return kLogicAnd;
    case kLogicalOr: return kLogicOr;
    case kLogicalNot: return kLogicNot;
    case kEqual: return kLogicEqual;
    case kNotEqual: return kLogicNotEqual;
    case kLess: return kLogicLess;
    case kLessEqual: return kLogicLessEqual;
    case kGreater: return kLogicGreater;
    case kGreaterEqual: return kLogicGreaterEqual;
    default: return std::nullopt;
  }
}

ElementType element_type_of(const ir::Tensor& tensor) {
  switch (tensor.type) {
    case DataType::kFloat32: return kElementFloat;
    case DataType::kInt32: return kElementInt;
    case DataType::kBool: return kElementBool;
    default: fail(ErrorCode::kUnsupported, "{} is not supported", name_of(tensor.type));
  }
}

Recipes logic_recipes(const Target& target, const Fusion& fusion) {
  static_assert(ir::kMaxRank <= int{kMaxAxes});
  const ir::Op& op = *fusion.head;
  const ir::Tensor& output = target.graph.output(op);
  LogicArguments arguments{.items = static_cast<int>(output.shape.elements()),
                           .rank = output.shape.rank(),
                           .output_type = element_type_of(output),
                           .logic = *logic_of(op.kind)};
  std::vector<Operand> operands;
  for (size_t position = 0; position < std::size(arguments.types); ++position) {
    const ir::TensorId id = op.inputs[std::min(position, op.inputs.size() - 1)];
    const ir::Tensor& input = target.graph.tensors[id];
    const std::vector<int64_t> strides = broadcast_strides(input.shape, output.shape);
    std::copy(strides.rbegin(), strides.rend(), arguments.strides[position]);
    arguments.types[position] = element_type_of(input);
    operands.push_back(Operand::of(id));
  }
  if (arguments.types[0] == kElementFloat && arguments.output_type == kElementInt)
    fail(ErrorCode::kUnsupported, "devices disagree on floats that no integer holds");
  std::reverse_copy(output.shape.begin(), output.shape.end(), arguments.extent);
  operands.push_back(Operand::of(op.outputs[0]));
  return {
      {"logic",
       {dispatch_over(target, "logic", arguments.items, std::move(operands), bytes_of(arguments),
                      {60 + 30.0 * arguments.rank, 2, 12.0 * arguments.items})}}};
}

}  // namespace triga::gpu
