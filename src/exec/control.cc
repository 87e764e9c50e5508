#include "exec/control.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "exec/function.h"
#include "exec/interpreter.h"

namespace triga::exec {
namespace {

Function& callee(Interpreter& interpreter, const ir::Op& op, std::string_view attribute) {
  return interpreter.function(static_cast<int>(op.attributes.integer(attribute)));
}

bool is_true(const Value& condition, const ir::Op& op) {
  if (condition.bytes() != 1) {
    fail(ErrorCode::kRuntime, "{}: the condition must be one boolean, but has the shape {}",
         describe(op), to_string(condition.shape()));
  }
  return *condition.data() != std::byte{0};
}

class If final : public Control {
 public:
  If(Interpreter& interpreter, const ir::Op& op)
      : op_(op),
        then_(callee(interpreter, op, "then_subgraph_index")),
        else_(callee(interpreter, op, "else_subgraph_index")) {}

  void prepare(Values inputs) override {
    then_.prepare(inputs.subspan(1));
    else_.prepare(inputs.subspan(1));
  }

  void run(Values inputs, Values outputs, Run& run) override {
    (is_true(*inputs[0], op_) ? then_ : else_).call(inputs.subspan(1), outputs, run);
  }

 private:
  const ir::Op& op_;
  Function& then_;
  Function& else_;
};

class While final : public Control {
 public:
  While(Interpreter& interpreter, const ir::Op& op)
      : op_(op),
        most_iterations_(interpreter.limits().loop_iterations),
        condition_(callee(interpreter, op, "cond_subgraph_index")),
        body_(callee(interpreter, op, "body_subgraph_index")),
        verdict_(interpreter.budget(), 1),
        carried_{ValueList(interpreter.budget(), op.inputs.size()),
                 ValueList(interpreter.budget(), op.inputs.size())} {}

  void prepare(Values inputs) override {
    condition_.prepare(inputs);
    body_.prepare(inputs);
  }

  void run(Values inputs, Values outputs, Run& run) override {
    share_invariants(inputs);
    Values current = inputs;
    for (int turn = 0; goes_on(current, run); turn ^= 1) {
      body_.call(current, carried_[turn], run);
      current = carried_[turn];
    }
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i]->assign(*current[i]);
  }

 private:
  /// What the body only hands on, such as a weight matrix, stays where it is: a copy onto itself
  /// is skipped.
  void share_invariants(Values inputs) {
    const ir::Graph& body = body_.source();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (body.outputs[i] != body.inputs[i]) continue;
      for (const ValueList& values : carried_)
        values[i].lend(inputs[i]->data(), inputs[i]->bytes());
    }
  }

  bool goes_on(Values current, Run& run) {
    run.check();
    condition_.call(current, verdict_, run);
    if (!is_true(verdict_[0], op_)) return false;
    if (++run.loop_iterations > most_iterations_) {
      fail(ErrorCode::kLimitExceeded, "{}: the run's loops pass the limit of {} iterations",
           describe(op_), most_iterations_);
    }
    return true;
  }

  const ir::Op& op_;
  int64_t most_iterations_;
  Function& condition_;
  Function& body_;
  ValueList verdict_;
  /// Iterations read one and write the other in turn.
  std::array<ValueList, 2> carried_;
};

class CallOnce final : public Control {
 public:
  CallOnce(Interpreter& interpreter, const ir::Op& op)
      : state_(interpreter.state()),
        graph_(static_cast<int>(op.attributes.integer("init_subgraph_index"))),
        body_(interpreter.function(graph_)) {}

  void prepare(Values) override { body_.prepare({}); }

  void run(Values, Values, Run& run) override {
    if (state_.has_run(graph_)) return;
    body_.call({}, {}, run);
    state_.mark_run(graph_);
  }

 private:
  State& state_;
  int graph_;
  Function& body_;
};

class VarHandle final : public Control {
 public:
  VarHandle(State& state, const ir::Tensor& output, const ir::Op& op)
      : output_(output),
        handle_(state.handle(op.attributes.text("container"), op.attributes.text("shared_name"))) {}

  void run(Values, Values outputs, Run&) override {
    Value& output = *outputs[0];
    if (output_.shape_known) {
      output.resize(output_);
    } else {
      output.resize({}, sizeof handle_);
    }
    std::fill_n(reinterpret_cast<int32_t*>(output.data()), output.bytes() / sizeof handle_,
                handle_);
  }

 private:
  const ir::Tensor& output_;
  int32_t handle_;
};

State::Resource& resource_of(State& state, const Value& handle, const ir::Op& op) {
  int32_t id = -1;
  if (handle.bytes() >= sizeof id) std::memcpy(&id, handle.data(), sizeof id);
  State::Resource* resource = state.resource(id);
  if (resource == nullptr) {
    fail(ErrorCode::kRuntime, "{}: {} is the handle of no variable", describe(op), id);
  }
  return *resource;
}

class ReadVariable final : public Control {
 public:
  ReadVariable(State& state, DataType type, const ir::Op& op)
      : state_(state), type_(type), op_(op) {}

  void run(Values inputs, Values outputs, Run&) override { outputs[0]->assign(*variable(inputs)); }

  const Value* variable(Values inputs) override {
    const State::Resource& resource = resource_of(state_, *inputs[0], op_);
    if (!resource.type) {
      fail(ErrorCode::kRuntime, "{}: variable '{}' is read before anything is assigned to it",
           describe(op_), resource.name);
    }
    if (*resource.type != type_) {
      fail(ErrorCode::kRuntime, "{}: variable '{}' holds {}, but is read as {}", describe(op_),
           resource.name, name_of(*resource.type), name_of(type_));
    }
    return &resource.value;
  }

 private:
  State& state_;
  DataType type_;
  const ir::Op& op_;
};

class AssignVariable final : public Control {
 public:
  AssignVariable(State& state, DataType type, const ir::Op& op)
      : state_(state), type_(type), op_(op) {}

  void run(Values inputs, Values, Run&) override {
    State::Resource& resource = resource_of(state_, *inputs[0], op_);
    resource.value.assign(*inputs[1]);
    resource.type = type_;
  }

 private:
  State& state_;
  DataType type_;
  const ir::Op& op_;
};

}  // namespace

std::unique_ptr<Control> make_control(Interpreter& interpreter, const ir::Graph& graph,
                                      const ir::Op& op) {
  State& state = interpreter.state();
  switch (op.kind) {
    case ir::OpKind::kIf: return std::make_unique<If>(interpreter, op);
    case ir::OpKind::kWhile: return std::make_unique<While>(interpreter, op);
    case ir::OpKind::kCallOnce: return std::make_unique<CallOnce>(interpreter, op);
    case ir::OpKind::kVarHandle: return std::make_unique<VarHandle>(state, graph.output(op), op);
    case ir::OpKind::kReadVariable:
      return std::make_unique<ReadVariable>(state, graph.output(op).type, op);
    case ir::OpKind::kAssignVariable:
      return std::make_unique<AssignVariable>(state, graph.input(op, 1).type, op);
    default: fail(ErrorCode::kUnsupported, "{} is not a control operator", describe(op));
  }
}

}  // namespace triga::exec
