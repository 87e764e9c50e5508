#include "exec/segmented_runner.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "ir/rules.h"

namespace triga::exec {
namespace {

/// The positions among a one-operator graph's inputs of those that decide its shapes.
std::vector<int> deciding_inputs(const ir::Graph& graph) {
  const ir::Op& op = graph.ops.front();
  std::vector<int> positions;
  for (const int operand : ir::shape_operands(op)) {
    if (!op.has_input(operand)) continue;
    const auto at = std::find(graph.inputs.begin(), graph.inputs.end(), op.inputs[operand]);
    if (at != graph.inputs.end()) positions.push_back(static_cast<int>(at - graph.inputs.begin()));
  }
  if (positions.empty()) {
    fail(ErrorCode::kUnsupported, "{}: its output shapes do not follow from its operands",
         describe(op));
  }
  return positions;
}

}  // namespace

SegmentedRunner::SegmentedRunner(Interpreter& interpreter, const ir::Graph& graph,
                                 Workspace& workspace, Values variables)
    : interpreter_(interpreter),
      graph_(graph),
      workspace_(workspace),
      values_(variables.begin(), variables.end()) {
  values_.resize(graph.tensors.size());
  for (const ir::TensorId input : graph.inputs) value_of(input);
  for (const ir::TensorId output : graph.outputs) value_of(output);
  for (Segment& segment : cut_into_segments(graph)) add_stage(std::move(segment));
}

Value* SegmentedRunner::value_of(ir::TensorId id) {
  if (values_[id] != nullptr) return values_[id];
  const ir::Tensor& tensor = graph_.tensors[id];
  Value& value = own_values_.emplace_back(interpreter_.budget());
  if (tensor.is_constant()) {
    constants_.push_back(tensor.constant.pin());
    value.refer_to(constants_.back().data(), tensor.shape, tensor.byte_size());
  } else {
    value.expect(tensor.shape);
  }
  return values_[id] = &value;
}

void SegmentedRunner::add_stage(Segment segment) {
  stages_.push_back({std::move(segment)});
  Stage& stage = stages_.back();
  const ir::Graph& graph = stage.segment.graph;
  const std::vector<ir::TensorId>& whole_ids = stage.segment.whole_ids;
  const Segment::Kind kind = stage.segment.kind;

  bool shapes_known = true;
  for (const ir::TensorId input :
       kind == Segment::Kind::kControl ? graph.ops.front().inputs : graph.inputs) {
    stage.inputs.push_back(value_of(whole_ids[input]));
    shapes_known = shapes_known && graph.tensors[input].shape_known;
  }
  for (const ir::TensorId output : graph.outputs) {
    stage.outputs.push_back(value_of(whole_ids[output]));
  }
  if (kind == Segment::Kind::kControl) {
    stage.control = make_control(interpreter_, graph, graph.ops.front());
    return;
  }
  std::vector<Value*> variables(whole_ids.size());
  for (size_t id = 0; id < variables.size(); ++id) {
    if (graph.tensors[id].is_variable) variables[id] = values_[whole_ids[id]];
  }
  const bool by_values = kind == Segment::Kind::kByValues;
  stage.function =
      std::make_unique<Function>(interpreter_, graph, workspace_, std::move(variables),
                                 by_values ? deciding_inputs(graph) : std::vector<int>());
  if (shapes_known && !by_values) stage.function->prepare(stage.inputs);
}

void SegmentedRunner::run(Values inputs, Values outputs, Run& run) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (graph_.tensors[graph_.inputs[i]].is_variable) continue;
    values_[graph_.inputs[i]]->refer_to(inputs[i]->data(), inputs[i]->shape(), inputs[i]->bytes());
  }
  for (const Stage& stage : stages_) {
    run.check();
    if (stage.control) {
      stage.control->run(stage.inputs, stage.outputs, run);
    } else {
      stage.function->call(stage.inputs, stage.outputs, run);
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i]->assign(*values_[graph_.outputs[i]]);
}

void SegmentedRunner::release_memory() {
  for (Value& value : own_values_) value.release();
  for (const Stage& stage : stages_) {
    if (stage.function) stage.function->release_memory();
  }
}

void SegmentedRunner::add_planned_graphs(
    std::vector<std::shared_ptr<const ir::Graph>>& graphs) const {
  for (const Stage& stage : stages_) {
    if (stage.function) stage.function->add_planned_graphs(graphs);
  }
}

}  // namespace triga::exec
