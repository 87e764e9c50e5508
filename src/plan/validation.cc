#include "plan/validation.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "plan/offer_table.h"

namespace triga::plan {
namespace {

class PlanChecker {
 public:
  PlanChecker(const ir::Graph& graph, const Plan& plan)
      : graph_(graph), plan_(plan), forms_(graph.tensors.size(), {Form{}}), ran_(graph.ops.size()) {
    for (const ir::Op& op : graph.ops) {
      for (const ir::TensorId output : op.outputs) forms_[output].clear();
    }
  }

  void check(const Step& step) {
    const bool on_cores = step.backend == kHost || description_of(step.backend).uses_cpu_cores;
    require(on_cores == (step.core_count > 0) && step.first_core >= 0 &&
                step.first_core + step.core_count <= plan_.threads,
            "books the wrong cores");
    if (step.kind == Step::Kind::kCopy) {
      check_copy(step);
    } else {
      check_kernel(step);
    }
  }

  void check_end() const {
    require(std::count(ran_.begin(), ran_.end(), false) == 0, "leaves an operator out");
    for (const ir::TensorId output : graph_.outputs) {
      require(has(output, {}), "leaves an output on a device or in another layout");
    }
  }

 private:
  static void require(bool holds, const char* fault) {
    if (!holds) fail(ErrorCode::kInvalidArgument, "it {}", fault);
  }

  backend::Description description_of(int index) const { return plan_.backends[index]->describe(); }

  int space_of(int index) const {
    return index != kHost && plan_.backends[index]->device() != nullptr ? index : kHost;
  }

  bool has(ir::TensorId tensor, Form form) const {
    return std::find(forms_[tensor].begin(), forms_[tensor].end(), form) != forms_[tensor].end();
  }

  void check_copy(const Step& step) {
    require(step.tensor >= 0 && step.tensor < forms_.size() && has(step.tensor, step.from),
            "copies a tensor that is not there");
    require(!has(step.tensor, step.to), "repeats a copy");
    const ir::Tensor& tensor = graph_.tensors[step.tensor];
    require(tensor.shape_known && !tensor.is_variable && !tensor.is_constant(),
            "copies a tensor that cannot be copied");
    const bool is_relayout = step.from.space == kHost && step.to.space == kHost;
    const bool is_transfer =
        std::min(step.from.space, step.to.space) == kHost && step.from.layout == step.to.layout;
    require(is_relayout ? tensor.shape.rank() == 4 : is_transfer, "makes an impossible copy");
    require(step.backend == space_of(std::max(step.from.space, step.to.space)) &&
                step.backend == std::max(step.from.space, step.to.space),
            "gives a copy to the wrong backend");
    forms_[step.tensor].push_back(step.to);
  }

  void check_kernel(const Step& step) {
    for (const ir::OpId op : step.offer.ops) {
      require(!ran_[op], "runs an operator twice");
      ran_[op] = true;
      if (!is_stateful(graph_, graph_.ops[op])) continue;
      require(op > last_stateful_, "reorders operators that share state");
      last_stateful_ = op;
    }
    const int space = space_of(step.backend);
    for (const backend::Port& port : step.offer.inputs) {
      require(has(port.tensor, {space, port.layout}), "reads a tensor that is not there");
    }
    for (const backend::Port& port : step.offer.outputs) {
      forms_[port.tensor].push_back({space, port.layout});
    }
  }

  const ir::Graph& graph_;
  const Plan& plan_;
  std::vector<std::vector<Form>> forms_;
  std::vector<bool> ran_;
  ir::OpId last_stateful_ = ir::kNoOp;
};

}  // namespace

void validate(const ir::Graph& graph, const Plan& plan) {
  PlanChecker checker(graph, plan);
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    with_context([&] { return fmt::format("step {}", index); },
                 [&] { checker.check(plan.steps[index]); });
  }
  checker.check_end();
}

}  // namespace triga::plan
