#include "api/compiler.h"

#include <algorithm>
#include <set>

#include "backend/registry/registry.h"
#include "base/error.h"
#include "partition/rules.h"
#include "passes/edit.h"
#include "passes/random.h"
#include "passes/specialize.h"
#include "plan/lower.h"
#include "plan/pins.h"

namespace triga::api {
namespace {

constexpr std::string_view kReferenceId = "reference";
/// Packing less than this takes no longer than starting a thread.
constexpr size_t kWeightBytesPerThread = size_t{256} << 10;

std::vector<plan::Pin> pins_of(const SessionOptions& options) {
  std::vector<plan::Pin> pins;
  if (!options.rules_file.empty()) {
    const partition::Rules rules = partition::read_rules(options.rules_file);
    const bool by_name = rules.by == partition::Rules::By::kName;
    for (const partition::Rules::Rule& rule : rules.rules) {
      pins.push_back({{by_name ? Pin::By::kName : Pin::By::kType, rule.key, rule.label}});
    }
  }
  for (const Pin& pin : options.pins) pins.push_back({pin});
  return pins;
}

/// A label that is a backend's id pins its part, unless the user names backends and not that one.
void pin_parts(const ModelCore& model, plan::Options& options) {
  std::vector<std::string> ids =
      options.backends.empty() ? backend::builtin_ids() : options.backends;
  ids.emplace_back(kReferenceId);
  for (const PartRange& part : model.parts()) {
    if (std::find(ids.begin(), ids.end(), part.label) == ids.end()) continue;
    for (int op = part.first; op < part.last; ++op) {
      options.pins.push_back({{Pin::By::kIndex, std::to_string(op), part.label}, true});
    }
  }
}

plan::Options planning_options(const ModelCore& model, const SessionOptions& options, int threads) {
  plan::Options planning{.backends = options.backends,
                         .scheduler = options.scheduler,
                         .seed = options.seed,
                         .threads = threads,
                         .pins = pins_of(options),
                         .profile = options.profile_file,
                         .strict = options.strict_plan,
                         .precision = options.precision};
  if (options.strict_plan && options.plan_file.empty()) {
    fail(ErrorCode::kInvalidArgument, "a strict plan was asked for, and no plan file is given");
  }
  planning.executor = options.executor;
  if (!planning.pins.empty()) plan::check_pins(model.unprepared_module(), planning.pins);
  pin_parts(model, planning);
  return planning;
}

/// Gives the backends that the session's plans may use.
std::vector<std::string> load_plans(planner::Planner& planner, const ModelCore& model,
                                    const SessionOptions& options) {
  if (options.plan_file.empty()) return options.backends;
  const std::set<std::string> used = planner.load(options.plan_file, model.id());
  return {used.begin(), used.end()};
}

size_t weight_bytes(const ir::Graph& graph) {
  size_t bytes = 0;
  for (const ir::Op& op : graph.ops) {
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      if (op.has_input(i) && graph.input(op, i).is_constant())
        bytes += graph.input(op, i).byte_size();
    }
  }
  return bytes;
}

void check_working_memory(const exec::Program& program, const Limits& limits) {
  uint64_t bytes = 0;
  for (const exec::Region& region : program.regions) {
    if (region.kind != exec::Region::Kind::kMirror) bytes += region.bytes;
  }
  if (bytes > limits.memory_bytes) {
    fail(ErrorCode::kLimitExceeded, "a run needs {} bytes of working memory, above the limit of {}",
         bytes, limits.memory_bytes);
  }
}

[[noreturn]] void fail_to_prepare(const plan::Rejection& rejection) {
  fail(ErrorCode::kRuntime, "{} cannot prepare a kernel: {}", rejection.backend, rejection.reason);
}

}  // namespace

Compiler::Compiler(const ModelCore& model, const SessionOptions& options, const Cores& cores)
    : Compiler(model, options, cores, planning_options(model, options, cores.threads())) {}

Compiler::Compiler(const ModelCore& model, const SessionOptions& options, const Cores& cores,
                   const plan::Options& planning)
    : model_(model),
      cores_(cores),
      seed_(options.seed),
      precision_(options.precision),
      planner_(
          planning, [&model](std::string_view name) { return model.open_backend(name); },
          backend::builtin_ids()),
      rewriter_(model, planning, load_plans(planner_, model, options)) {}

ir::Graph Compiler::fit(const ir::Graph& graph, std::span<const Argument> inputs) const {
  std::vector<passes::Binding> bindings;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (graph.tensors[graph.inputs[i]].is_variable) continue;
    bindings.push_back({graph.inputs[i], inputs[i].shape, inputs[i].value});
  }
  // Constants are folded as a run would compute them.
  const DenormalScope denormals;
  ir::Graph specialized = passes::specialize(module(), graph, bindings, model_.limits());
  passes::seed_random_operators(specialized, seed_);
  return specialized;
}

ir::Graph Compiler::rewritten(ir::Graph graph, Rewriter::Extent extent) const {
  const DenormalScope denormals;
  rewriter_.rewrite(graph, extent);
  // Lowering leaves many dead tensors, which every kept shape would hold. Other
  // graphs keep their ids, since released plans name tensors by them.
  if (has_imported_operators(graph)) passes::drop_unused_tensors(graph);
  planner_.set_precisions(graph);
  return graph;
}

ir::Graph Compiler::specialize(const ir::Graph& graph, std::span<const Argument> inputs) {
  using enum Rewriter::Extent;
  ir::Graph fitted = fit(graph, inputs);
  planner_.migrate_plans(fitted);
  if (!planner_.has_plans()) return rewritten(std::move(fitted), rewriter_.extent());

  // A plan holds in full only under the rewrites that it was made with.
  if (planner_.has_plan_for(fitted)) return rewritten(std::move(fitted), kAsInTheFile);
  ir::Graph usual = rewritten(fitted, rewriter_.extent());
  if (planner_.has_plan_for(usual) || rewriter_.extent() == kExact) return usual;
  for (const Rewriter::Extent extent : {kCanonical, kFused}) {
    if (extent == rewriter_.extent()) continue;
    if (ir::Graph other = rewritten(fitted, extent); planner_.has_plan_for(other)) return other;
  }
  return usual;
}

exec::Program Compiler::compile(std::shared_ptr<const ir::Graph> graph) {
  has_compiled_ = true;
  try {
    return plan_and_build(graph).program;
  } catch (const Error&) {
    // Backends refuse what they cannot read, which would hide the cause.
    model_.check_files();
    throw;
  }
}

Compiler::Result Compiler::plan_and_build(const std::shared_ptr<const ir::Graph>& graph) {
  Result result;
  std::set<std::pair<std::string, ir::OpId>> rejected;
  while (true) {
    result.plan = planner_.plan(*graph, result.rejections);
    const std::vector<plan::Rejection> failures = try_build(result.program, graph, result.plan);
    if (failures.empty()) return result;
    for (const plan::Rejection& failure : failures) {
      const bool is_new = rejected.emplace(failure.backend, failure.op).second;
      if (!is_new || failure.backend == kReferenceId) fail_to_prepare(failure);
      result.rejections.push_back(failure);
      if (!failure.region.empty()) {
        planner_.warn(fmt::format("{} loses {}, since {} does not compile: {}", failure.backend,
                                  describe(graph->ops[failure.op]), failure.region,
                                  failure.reason));
      }
    }
  }
}

exec::Program Compiler::build(std::shared_ptr<const ir::Graph> graph, const plan::Plan& plan) {
  exec::Program program;
  const std::vector<plan::Rejection> failures = try_build(program, std::move(graph), plan);
  if (!failures.empty()) fail_to_prepare(failures.front());
  return program;
}

std::vector<plan::Rejection> Compiler::try_build(exec::Program& program,
                                                 std::shared_ptr<const ir::Graph> graph,
                                                 const plan::Plan& plan) {
  const size_t useful_threads = 1 + weight_bytes(*graph) / kWeightBytesPerThread;
  has_built_regions_ |= std::any_of(plan.steps.begin(), plan.steps.end(),
                                    [](const plan::Step& step) { return step.offer.is_region; });
  exec::Program next = plan::lower(std::move(graph), plan);
  check_working_memory(next, model_.limits());
  const ThreadLease lease =
      cores_.lease(static_cast<int>(std::min<size_t>(useful_threads, cores_.threads())));
  LeasedGroup group = lease.group();
  std::vector<plan::Rejection> failures =
      plan::prepare_kernels(next, plan, model_.weights(), group);
  model_.copy_pinned_constants();
  // An earlier attempt has held its packed weights until now, so that they were not packed twice.
  std::swap(program, next);
  return failures;
}

}  // namespace triga::api
