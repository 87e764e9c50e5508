#include "api/entry.h"

#include <fmt/format.h>

#include "api/tensor_info.h"
#include "base/error.h"
#include "exec/function.h"

namespace triga::api {
namespace {

template <typename Ports>
auto& port_at(Ports& ports, size_t index, std::string_view side) {
  if (index >= ports.size()) {
    fail(ErrorCode::kInvalidArgument, "there is no {} {}: the model has {}", side, index,
         ports.size());
  }
  return ports[index];
}

size_t index_by_name(std::span<const TensorInfo> infos, std::string_view name,
                     std::string_view side) {
  if (const std::optional<size_t> index = position_of(name, infos)) return *index;
  std::vector<std::string> names;
  for (const TensorInfo& info : infos) {
    names.push_back(
        fmt::format("'{}'", info.signature_name.empty() ? info.name : info.signature_name));
  }
  fail(ErrorCode::kInvalidArgument, "there is no {} '{}': the model has {}", side, name,
       names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
}

}  // namespace

Entry::Entry(const EntryPoint& point, const ir::Graph& graph, exec::Interpreter& interpreter)
    : point_(point), graph_(point.graph), source_(graph), interpreter_(interpreter) {
  for (size_t i = 0; i < point.inputs.size(); ++i) {
    inputs_.emplace_back(i, point.inputs[i], graph.tensors[graph.inputs[i]], interpreter.budget());
    input_values_.push_back(&inputs_.back().value());
  }
  for (size_t i = 0; i < point.outputs.size(); ++i) {
    outputs_.emplace_back(i, point.outputs[i], graph.tensors[graph.outputs[i]],
                          interpreter.budget());
    output_values_.push_back(&outputs_.back().value());
  }
}

InputPort& Entry::input(size_t index) { return port_at(inputs_, index, "input"); }

OutputPort& Entry::output(size_t index) { return port_at(outputs_, index, "output"); }

size_t Entry::input_index(std::string_view name) const {
  return index_by_name(point_.inputs, name, "input");
}

size_t Entry::output_index(std::string_view name) const {
  return index_by_name(point_.outputs, name, "output");
}

void Entry::resize_input(size_t index, std::span<const int64_t> dims) {
  if (input(index).resize(dims, interpreter_.limits())) invalidate();
}

void Entry::attach(Carries& carries) {
  carries.for_each_port(point_, [&](bool is_input, size_t index, Carried& carried) {
    if (is_input) {
      inputs_[index].carry(carried);
    } else {
      outputs_[index].carry(carried);
    }
    carries_ = true;
  });
}

void Entry::follow_carried() {
  if (!carries_) return;
  for (InputPort& input : inputs_) {
    if (input.follow_carried(interpreter_.limits())) invalidate();
  }
}

/// A rule that breaks only now that an input is resized is the caller's fault, not the model's.
template <typename Body>
decltype(auto) Entry::blaming_shapes(const Body& body) const {
  try {
    return body();
  } catch (const Error& error) {
    std::vector<std::string> resized;
    for (const InputPort& input : inputs_) {
      if (!input.is_resized()) continue;
      resized.push_back(fmt::format("{} of shape {}", input.label(), to_string(input.shape())));
    }
    if (error.code() != ErrorCode::kInvalidModel || resized.empty()) throw;
    fail(ErrorCode::kInvalidArgument, "the model cannot take {}: {}", fmt::join(resized, " and "),
         error.what());
  }
}

std::vector<exec::Compiler::Argument> Entry::arguments() const {
  std::vector<exec::Compiler::Argument> shapes;
  for (const InputPort& input : inputs_) shapes.push_back({input.shape()});
  return shapes;
}

ir::Graph Entry::specialize() const {
  return blaming_shapes([&] { return interpreter_.compiler().specialize(source_, arguments()); });
}

int Entry::prepare() {
  follow_carried();
  if (threads_) return *threads_;
  for (InputPort& input : inputs_) input.value().expect(input.shape());
  const exec::Function::CallInfo call =
      blaming_shapes([&] { return interpreter_.function(graph_).prepare(input_values_); });
  for (size_t i = 0; i < outputs_.size(); ++i) {
    outputs_[i].expect(call.graph.tensors[call.graph.outputs[i]]);
  }
  threads_ = call.threads;
  return call.threads;
}

void Entry::run(exec::Run& run) {
  for (OutputPort& output : outputs_) output.open();
  call(output_values_, run);
  for (OutputPort& output : outputs_) output.note_shape();
  LeasedGroup threads = run.lease.group();
  for (OutputPort& output : outputs_) output.store(threads);
  if (!carries_) return;
  for (OutputPort& output : outputs_) output.hand_on();
}

void Entry::rehearse(exec::Run& run) {
  call(exec::ValueList(interpreter_.budget(), outputs_.size()), run);
}

void Entry::call(exec::Values outputs, exec::Run& run) {
  run.check();
  LeasedGroup threads = run.lease.group();
  for (InputPort& input : inputs_) input.load(threads);
  try {
    interpreter_.function(graph_).call(input_values_, outputs, run);
  } catch (const Error& error) {
    // What breaks a rule this late is a shape that the data has made.
    if (error.code() != ErrorCode::kInvalidModel) throw;
    throw Error(ErrorCode::kRuntime, error.what());
  }
}

}  // namespace triga::api
