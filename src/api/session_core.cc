#include "api/session_core.h"

#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "api/tensor_info.h"
#include "api/trial.h"
#include "api/verifier.h"
#include "base/error.h"
#include "exec/segments.h"
#include "ir/validate.h"
#include "profile/workload.h"

namespace triga::api {
namespace {

[[noreturn]] void fail_in_use() {
  fail(ErrorCode::kInvalidArgument,
       "the session is in use by another call: give each thread a session of its own");
}

}  // namespace

SessionCore::Use::Use(SessionCore& core) : core_(core) {
  if (core.is_in_use_.exchange(true, std::memory_order_acquire)) fail_in_use();
}

void SessionCore::check_not_in_use() const {
  if (is_in_use_.load(std::memory_order_acquire)) fail_in_use();
}

SessionCore::SessionCore(std::shared_ptr<const ModelCore> model, const SessionOptions& options)
    : model_(std::move(model)),
      cores_(options),
      compiler_(*model_, options, cores_),
      interpreter_(compiler_.module(), compiler_, model_->limits()) {
  select(options.signature);
}

void SessionCore::select(std::string_view signature) {
  const EntryPoint& point = model_->entry_point(signature);
  const ir::Graph& graph = compiler_.module().graphs[point.graph];
  const auto [entry, is_new] = entries_.try_emplace(&point, point, graph, interpreter_);
  current_ = &entry->second;
  if (is_new) current_->attach(carries_);
}

void SessionCore::carry(std::string_view output, std::string_view input) {
  carries_.add(output, input, model_->entry_points());
  for (auto& entry : entries_) entry.second.attach(carries_);
}

MutableTensorView SessionCore::variable(int tensor) {
  const ir::Graph& graph = compiler_.module().graphs[current_->graph()];
  if (tensor < 0 || tensor >= std::ssize(graph.tensors) || !graph.tensors[tensor].is_variable) {
    fail(ErrorCode::kInvalidArgument, "tensor {} is not a variable", tensor);
  }
  const ir::Tensor& declared = graph.tensors[tensor];
  const exec::Value& value = interpreter_.state().variable(declared);
  const Dims& shape =
      variable_shapes_.try_emplace(&declared, dims_of(declared.shape)).first->second;
  return {declared.type, shape, value.data(), value.bytes()};
}

void SessionCore::reset_state() {
  interpreter_.state().restore({});
  carries_.reset();
}

void SessionCore::release_memory() {
  interpreter_.release_memory();
  for (auto& entry : entries_) entry.second.release_memory();
  // Buffers of up to 32 MiB may have come from the heap, which would keep their pages.
  malloc_trim(0);
}

void SessionCore::prepare() {
  // Vendors' runtimes refuse a forked child, so other backends must take over.
  if (forks_ != fork_generation() && compiler_.has_built_regions()) forget_programs();
  current_->prepare();
  if (forks_ != fork_generation()) {
    model_->copy_pinned_constants();
    forks_ = fork_generation();
  }
  if (!compiler_.take_has_compiled()) return;
  model_->copy_pinned_constants();
  model_->release_pages();
}

void SessionCore::run(const RunOptions& options) {
  cancelled_.store(false, std::memory_order_relaxed);
  prepare();
  ThreadLease lease = cores_.lease(
      current_->prepare(),
      {&cancelled_, options.deadline, options.should_stop ? &options.should_stop : nullptr});
  exec::Run run{lease, tracer_ ? &*tracer_ : nullptr};
  current_->run(run);
  if (compiler_.take_has_compiled()) {
    model_->copy_pinned_constants();
    // The first run packs the weights behind shapes that depend on data. Later ones that compile
    // find those packed, and have read little.
    if (!has_run_) model_->release_pages();
  }
  has_run_ = true;
}

void SessionCore::rehearse(exec::Observer* observer) {
  cancelled_.store(false, std::memory_order_relaxed);
  prepare();
  ThreadLease lease = cores_.lease(current_->prepare(), {&cancelled_});
  exec::Run run{lease, observer};
  exec::State& state = interpreter_.state();
  const exec::State::Snapshot before = state.save();
  try {
    current_->rehearse(run);
  } catch (...) {
    state.restore(before);
    throw;
  }
  state.restore(before);
}

bool SessionCore::stands_alone(const ir::Graph& graph) {
  return !exec::has_unknown_shapes(graph) &&
         std::all_of(graph.ops.begin(), graph.ops.end(),
                     [](const ir::Op& op) { return ir::callees_of(op).empty(); });
}

SessionCore::Graphs SessionCore::graphs_in_use() {
  current_->follow_carried();
  auto graph = std::make_shared<const ir::Graph>(current_->specialize());
  if (stands_alone(*graph)) return {graph};
  prepare();
  try {
    rehearse(nullptr);
  } catch (const Error& error) {
    // The inputs may not be filled yet. What the run did reach is still worth planning.
    if (error.code() != ErrorCode::kRuntime && error.code() != ErrorCode::kLimitExceeded) throw;
  }
  std::vector<int> entry_graphs;
  for (const EntryPoint& point : model_->entry_points()) entry_graphs.push_back(point.graph);
  return interpreter_.planned_graphs(current_->graph(), entry_graphs);
}

void SessionCore::forget_programs() {
  interpreter_.forget_programs();
  for (auto& entry : entries_) entry.second.invalidate();
  has_run_ = false;
}

void SessionCore::save_plan(const std::string& path) {
  const Graphs graphs = graphs_in_use();
  std::vector<const ir::Graph*> pointers;
  for (const auto& graph : graphs) pointers.push_back(graph.get());
  compiler_.planner().save(path, model_->id(), pointers);
}

std::vector<explain::Explanation> SessionCore::explain(double measure_seconds) {
  const Graphs graphs = graphs_in_use();
  std::vector<explain::Explanation> explanations;
  for (const auto& graph : graphs) {
    Compiler::Result built = compiler_.plan_and_build(graph);
    explanations.push_back(compiler_.planner().explain(*graph, built.plan, built.rejections));
    if (measure_seconds <= 0) continue;
    try {
      explain::add_measurements(explanations.back(), *make_trial(std::move(built.program), cores_),
                                measure_seconds / static_cast<double>(graphs.size()));
    } catch (const Error& error) {
      // Made-up inputs can break an operator, such as a division. The predictions still stand.
      if (error.code() != ErrorCode::kRuntime) throw;
    }
  }
  return explanations;
}

Verification SessionCore::verify() {
  Verifier verifier;
  rehearse(&verifier);
  return verifier.result();
}

std::string SessionCore::stop_trace() {
  if (!tracer_) fail(ErrorCode::kInvalidArgument, "no trace was started");
  std::string trace = tracer_->to_json();
  tracer_.reset();
  return trace;
}

}  // namespace triga::api
