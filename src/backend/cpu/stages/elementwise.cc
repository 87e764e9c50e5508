#include "backend/cpu/stages/elementwise.h"

#include <algorithm>
#include <limits>

#include "backend/cpu/chain/map_stage.h"
#include "backend/cpu/stages/filter.h"
#include "backend/cpu/stages/lowering.h"
#include "ir/types.h"

// Elementwise operators: into the stage that makes their operand if it can take them, and else as
// stages of their own.
namespace triga::cpu {
namespace {

using simd::MapOp;

std::optional<RealFunction> function_of_kind(ir::OpKind kind) {
  using enum ir::OpKind;
  switch (kind) {
    case kQuantize:
    case kDequantize: return {{MapOp::kCopy}};
    case kRelu: return {{MapOp::kCopy, ir::clamp_of(ir::Activation::kRelu)}};
    case kRelu6: return {{MapOp::kCopy, {0, 6}}};
    case kReluN1To1: return {{MapOp::kCopy, {-1, 1}}};
    case kRelu0To1: return {{MapOp::kCopy, {0, 1}}};
    case kAbs: return {{MapOp::kAbs}};
    case kNeg: return {{MapOp::kNegate}};
    case kSquare: return {{MapOp::kSquare}};
    case kSqrt: return {{MapOp::kSqrt}};
    case kRsqrt: return {{MapOp::kRsqrt}};
    case kExp: return {{MapOp::kExp}};
    case kLog: return {{MapOp::kLog}};
    case kLogistic: return {{MapOp::kLogistic}};
    case kTanh: return {{MapOp::kTanh}};
    case kHardSwish: return {{MapOp::kHardSwish}};
    case kGelu: return {{MapOp::kGelu}};
    case kElu: return {{MapOp::kElu}};
    case kLeakyRelu: return {{MapOp::kLeakyRelu}};
    case kFloor: return {{MapOp::kFloor}};
    case kCeil: return {{MapOp::kCeil}};
    case kRound: return {{MapOp::kRound}};
    case kSign: return {{MapOp::kSign}};
    case kSin: return {{MapOp::kSin}};
    case kCos: return {{MapOp::kCos}};
    case kErf: return {{MapOp::kErf}};
    case kAdd: return {{MapOp::kAdd}};
    case kSub: return {{MapOp::kSubtract}};
    case kMul: return {{MapOp::kMultiply}};
    case kDiv: return {{MapOp::kDivide}};
    case kMaximum: return {{MapOp::kMaximum}};
    case kMinimum: return {{MapOp::kMinimum}};
    case kSquaredDifference: return {{MapOp::kSquaredDifference}};
    case kPrelu: return {{MapOp::kPrelu}};
    case kPow: return {{MapOp::kPower}};
    case kFloorDiv: return {{MapOp::kFloorDivide}};
    case kFloorMod: return {{MapOp::kFloorModulo}};
    case kAtan2: return {{MapOp::kAtan2}};
    default: return {};
  }
}

/// Their quantized forms work on stored values.
bool is_float_only(MapOp op) { return op >= MapOp::kPower; }

bool is_constant_two(const ir::Tensor& tensor) {
  if (!tensor.is_constant() || tensor.shape.elements() != 1) return false;
  const Bytes value = tensor.constant.pin();
  return value.as<float>()[0] == 2;
}

bool is_float(const Builder& builder, const ir::Op& op) {
  return builder.graph.input(op).type == DataType::kFloat32 &&
         builder.graph.output(op).type == DataType::kFloat32;
}

/// The convolution or product behind `stage`, which may only rearrange its results.
FilterStage* filter_behind(Builder& builder, Stage* stage) {
  if (stage == nullptr || !stage->rearranges) return dynamic_cast<FilterStage*>(stage);
  for (const std::unique_ptr<Stage>& earlier : builder.chain.stages) {
    if (earlier->output == stage->input && builder.chain[earlier->output].tensor == ir::kNoTensor) {
      return dynamic_cast<FilterStage*>(earlier.get());
    }
  }
  return nullptr;
}

bool absorb_clamp(Builder& builder, const ir::Op& op, ir::Range<float> bounds) {
  Stage* stage = builder.sole_producer(op.inputs[0]);
  if (stage == nullptr || !stage->takes_bounds()) return false;
  builder.absorb(*stage, op, bounds);
  return true;
}

/// Gives a convolution the function `map` of its results, which are the tensor `argument`.
bool absorb_function(Builder& builder, const ir::Op& op, MapOp map, ir::TensorId argument,
                     int reads) {
  Stage* stage = builder.sole_producer(argument, reads);
  FilterStage* filter = filter_behind(builder, stage);
  const auto none = ir::clamp_of(ir::Activation::kNone);
  if (filter == nullptr || !filter->takes_bounds() ||
      ir::fused_activation(op) != ir::Activation::kNone ||
      (stage != filter && stage->bounds.min != none.min)) {
    return false;
  }
  if (map == MapOp::kPrelu) {
    const ir::Tensor& slopes = builder.graph.input(op, 1);
    const bool is_per_channel = slopes.shape.elements() == slopes.shape.back() &&
                                builder.graph.input(op).shape == builder.graph.output(op).shape;
    if (!filter->takes_activation() || !slopes.is_constant() || slopes.type != DataType::kFloat32 ||
        !is_per_channel)
      return false;
    filter->activation = simd::Activation::kSlope;
    filter->slopes = &slopes;
  } else if (map == MapOp::kLeakyRelu) {
    if (!filter->takes_activation()) return false;
    filter->activation = simd::Activation::kSlope;
    filter->slope = op.attributes.real("alpha");
  } else if (map == MapOp::kHardSwish && filter->takes_activation()) {
    filter->activation = simd::Activation::kHardSwish;
  } else {
    filter->after = map;
  }
  builder.absorb(*stage, op, none);
  return true;
}

/// Makes input `1 - side` of an ADD the residual of the convolution that gives input `side`.
bool absorb_residual(Builder& builder, const ir::Op& op, int side, const Grid& grid) {
  auto* filter = dynamic_cast<FilterStage*>(builder.sole_producer(op.inputs[side]));
  const std::optional<ir::Range<float>> bounds = fused_bounds(op);
  if (builder.is_closed() || filter == nullptr || !filter->takes_residual() || !bounds ||
      builder.chain[filter->output].grid != grid) {
    return false;
  }
  const ir::TensorId tensor = op.inputs[1 - side];
  const std::optional<Operand> residual = builder.operand(tensor);
  if (!residual || residual->has_border || residual->is_gate ||
      grid_of(builder.graph.tensors[tensor].shape, builder.mapping) != grid) {
    return false;
  }
  filter->other = residual->value;
  // Nothing else reads the convolution, so it can wait for a residual that is made after it.
  auto& stages = builder.chain.stages;
  const auto at = std::find_if(stages.begin(), stages.end(),
                               [&](const auto& stage) { return stage.get() == filter; });
  std::rotate(at, at + 1, stages.end());
  builder.absorb(*filter, op, *bounds);
  return true;
}

/// Whether this LOGISTIC is only multiplied by its own argument.
bool is_swish_gate(const Builder& builder, const ir::Op& op) {
  const ir::Op* reader = builder.sole_reader(op.outputs[0]);
  return reader != nullptr && reader->kind == ir::OpKind::kMul &&
         std::count(reader->inputs.begin(), reader->inputs.end(), op.inputs[0]) == 1;
}

/// Whether a stage on `grid` can read the value. Only its channels, or all of a tensor from
/// outside, can be broadcast: a ring has just the rows in hand.
bool fits(const Value& value, const Grid& grid) {
  const Grid& own = value.grid;
  const bool is_ring = value.place == Value::Place::kRing;
  const auto matches = [](int size, int wanted, bool may_repeat) {
    return size == wanted || (may_repeat && size == 1);
  };
  return matches(own.batch, grid.batch, !is_ring) && matches(own.height, grid.height, !is_ring) &&
         matches(own.width, grid.width, !is_ring) && matches(own.channels, grid.channels, true);
}

bool add_map(Builder& builder, const ir::Op& op, const RealFunction& form,
             std::span<const ir::TensorId> operands, const Grid& grid) {
  ValueId values[2] = {kNoValue, kNoValue};
  for (size_t i = 0; i < operands.size(); ++i) {
    const std::optional<ValueId> value = builder.value(operands[i]);
    if (!value || !fits(builder.chain[*value], grid)) return false;
    values[i] = *value;
  }
  const auto is_whole_bytes = [&](ValueId id) {
    const Value& value = builder.chain[id];
    return value.quantized && value.unsigned_max == UINT8_MAX && value.grid == grid;
  };
  const bool on_bytes = builder.chain.machine.kernels.adds_bytes &&
                        (form.op == MapOp::kAdd || form.op == MapOp::kSubtract) &&
                        std::ranges::all_of(values, is_whole_bytes);
  if (on_bytes) {
    for (ValueId& value : values) value = builder.require_bytes(value);
  }
  auto stage =
      std::make_unique<MapStage>(form.op, values[0], values[1], op.attributes.real("alpha"));
  stage->bounds = form.bounds;
  if (!builder.add(std::move(stage), op, grid)) return false;
  if (on_bytes) builder.require_bytes(builder.chain.stages.back()->output);
  return true;
}

bool lower_float(Builder& builder, const ir::Op& op, const RealFunction& form, const Grid& grid) {
  if (form.op == MapOp::kCopy) {
    if (absorb_clamp(builder, op, form.bounds)) return true;
  } else if (form.op == MapOp::kLogistic && is_swish_gate(builder, op)) {
    const std::optional<ValueId> value = builder.value(op.inputs[0]);
    if (value) builder.bind(op.outputs[0], {.value = *value, .is_gate = true});
    return value.has_value();
  } else if (form.op == MapOp::kMultiply) {
    for (const int side : {0, 1}) {
      const std::optional<Operand> gate = builder.operand(op.inputs[1 - side]);
      if (!gate || !gate->is_gate) continue;
      return absorb_function(builder, op, MapOp::kSwish, op.inputs[side], 2) ||
             add_map(builder, op, {MapOp::kSwish}, {&op.inputs[side], 1}, grid);
    }
  } else if (form.op == MapOp::kAdd) {
    if (absorb_residual(builder, op, 1, grid) || absorb_residual(builder, op, 0, grid)) return true;
  } else if (form.op == MapOp::kPower && is_constant_two(builder.graph.input(op, 1))) {
    return add_map(builder, op, {MapOp::kSquare}, {op.inputs.data(), 1}, grid);
  } else if (form.op < MapOp::kAdd || form.op == MapOp::kPrelu) {
    if (absorb_function(builder, op, form.op, op.inputs[0], 1)) return true;
  }
  return add_map(builder, op, form, op.inputs, grid);
}

}  // namespace

bool is_elementwise(ir::OpKind kind) { return function_of_kind(kind).has_value(); }

std::optional<RealFunction> real_function_of(const ir::Op& op) {
  if (op.kind == ir::OpKind::kGelu && op.attributes.flag("approximate"))
    return {{MapOp::kGeluTanh}};
  return function_of_kind(op.kind);
}

bool lower_elementwise(Builder& builder, const ir::Op& op) {
  const RealFunction form = *real_function_of(op);
  const std::optional<Grid> grid = grid_of(builder.graph.output(op).shape, builder.mapping);
  if (!grid) return false;
  if (is_float(builder, op)) return lower_float(builder, op, form, *grid);
  if (has_table(builder, op)) return lower_table(builder, op);
  if (is_float_only(form.op)) return false;
  if (form.op == MapOp::kMaximum || form.op == MapOp::kMinimum) {
    const ir::Quantization& shared = builder.graph.output(op).quantization;
    if (builder.graph.input(op, 0).quantization != shared ||
        builder.graph.input(op, 1).quantization != shared)
      return false;
  }
  return add_map(builder, op, form, op.inputs, *grid);
}

}  // namespace triga::cpu
