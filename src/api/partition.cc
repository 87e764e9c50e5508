#include "triga/partition.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "api/access.h"
#include "api/session_core.h"
#include "api/tensor_info.h"
#include "base/error.h"
#include "base/function_ref.h"
#include "partition/parts.h"
#include "passes/specialize.h"

namespace triga {
namespace api {
namespace {

void check_partition_options(const PartitionOptions& options) {
  const int ways = !options.rules_file.empty() + (options.stages != 0) + options.by_plan;
  if (ways > 1) fail(ErrorCode::kInvalidArgument, "cut by rules, stages or the plan: only one");
  if (ways == 0 && options.from.empty() && options.to.empty()) {
    fail(ErrorCode::kInvalidArgument, "give rules, stages, the plan, or tensors to cut between");
  }
  if (options.stages < 0)
    fail(ErrorCode::kInvalidArgument, "cannot make {} stages", options.stages);
}

double best_microseconds(FunctionRef<void()> body) {
  std::chrono::duration<double, std::micro> best = std::chrono::hours(1);
  for (int round = 0; round < 3; ++round) {
    const auto start = std::chrono::steady_clock::now();
    body();
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

/// What a byte costs that one stage hands to the next.
double copy_microseconds_per_byte() {
  constexpr size_t kBytes = 4 << 20;  // Beyond a core's own cache, as another core's data is.
  std::vector<char> memory(2 * kBytes);
  const auto copy = [&] {
    std::memcpy(memory.data() + kBytes, memory.data(), kBytes);
    asm volatile("" : : "r"(memory.data()) : "memory");  // Keeps the copy.
  };
  return best_microseconds(copy) / kBytes;
}

class Partitioner {
 public:
  Partitioner(const std::string& path, const PartitionOptions& options)
      : path_(path),
        options_(options),
        source_(partition::open_source(path, options.session.signature, options.model.limits)),
        model_inputs_(source_.graph().inputs) {}

  PartitionResult run(const std::string& folder) {
    if (options_.session.signature.empty() && source_.module.signatures.size() > 1) {
      warnings_.push_back("the model has several signatures, and only its first subgraph is cut");
    }
    for (const auto& [name, dims] : options_.shapes) bind(name, dims);
    settle_shapes();
    if (!options_.from.empty() || !options_.to.empty()) {
      partition::extract(source_, options_.from, options_.to, warnings_);
    }
    const partition::Cut cut = choose_cut();
    const auto packaging = options_.nnpackage ? partition::Packaging::kPackage
                                              : partition::Packaging::kConnectionFiles;
    const std::vector<partition::Part> parts = make_parts(source_, cut, packaging);
    partition::WrittenParts written = write_parts(source_, parts, packaging, folder);

    PartitionResult result{.files = std::move(written.files)};
    const std::vector<double> times = microseconds_of(source_, cut, steps_);
    for (size_t i = 0; i < parts.size(); ++i) {
      PartitionResult::Part& part = result.parts.emplace_back(summary_of(parts[i]));
      part.weight_bytes = written.weight_bytes[i];
      if (!steps_.empty()) part.milliseconds = times[i] / 1000;
    }
    result.warnings = std::move(warnings_);
    return result;
  }

 private:
  void bind(const std::string& name, const Dims& dims) {
    if (name.empty() && model_inputs_.size() != 1) {
      fail(ErrorCode::kInvalidArgument, "a shape needs a name: the model has {} inputs",
           model_inputs_.size());
    }
    const ir::TensorId id = name.empty() ? model_inputs_[0] : find_tensor(source_, name);
    if (std::find(model_inputs_.begin(), model_inputs_.end(), id) == model_inputs_.end()) {
      fail(ErrorCode::kInvalidArgument, "'{}' is not an input of the model", name);
    }
    bindings_.push_back({id, shape_of(dims)});
  }

  /// A part needs its inputs' shapes, which a file may leave out where a tensor is inside it.
  void settle_shapes() {
    const bool freeze = !bindings_.empty();
    try {
      declare_shapes(
          source_, infer_shapes(source_.module, source_.subgraph, bindings_, options_.model.limits),
          freeze);
    } catch (const Error&) {
      // The declared shapes may be placeholders that no run could have. They are copied as they
      // are.
      if (freeze) throw;
    }
  }

  partition::Cut choose_cut() {
    if (!options_.rules_file.empty()) return cut_by_rules(source_, rules(), warnings_);
    if (options_.by_plan || options_.stages > 0) {
      measure();
      if (options_.by_plan) return cut_by_backend(source_, steps_);
      return cut_into_stages(source_, steps_, options_.stages, copy_microseconds_per_byte());
    }
    try {
      measure();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kUnsupported) throw;
    }
    return leave_whole(source_, "part");
  }

  partition::Rules rules() const {
    partition::RuleOverrides overrides;
    for (const std::string& label : options_.labels) {
      overrides.backends = overrides.backends.value_or("") + label + ",";
    }
    if (!options_.default_label.empty()) overrides.default_label = options_.default_label;
    return partition::read_rules(options_.rules_file, overrides);
  }

  /// Plans and times the whole model.
  void measure() {
    SessionOptions planning = options_.session;
    if (options_.stages > 0 && planning.threads == 0) planning.threads = 1;
    const Model model = Model::open(path_, options_.model);
    Session session(model, planning);
    for (const passes::Binding& binding : bindings_) {
      const auto input = std::find(model_inputs_.begin(), model_inputs_.end(), binding.tensor);
      session.resize_input(input - model_inputs_.begin(), dims_of(binding.shape));
    }
    if (options_.tune) {
      const TuneResult tuned = session.tune(*options_.tune);
      warnings_.insert(warnings_.end(), tuned.warnings.begin(), tuned.warnings.end());
    }
    const std::string& name =
        Access::core(model)->module(ModelCore::Rounding::kFast).graphs[source_.subgraph].name;
    for (const explain::Explanation& graph :
         Access::core(session).explain(options_.measure_seconds)) {
      // A called subgraph numbers its operators by itself.
      if (graph.graph == name) take_steps(graph);
    }
    time_control_flow(session);
  }

  /// IF and WHILE lie between plans. They share what a whole run takes beyond its kernels.
  void time_control_flow(Session& session) {
    partition::TimedStep step;
    for (const ir::Op& op : source_.graph().ops) {
      const bool calls = op.kind == ir::OpKind::kIf || op.kind == ir::OpKind::kWhile;
      if (calls) step.operators.push_back(op.origins[0]);
    }
    if (step.operators.empty()) return;
    step.microseconds = best_microseconds([&] { session.run(); });
    for (const partition::TimedStep& other : steps_) step.microseconds -= other.microseconds;
    step.microseconds = std::max(step.microseconds, 0.0);
    steps_.push_back(std::move(step));
  }

  void take_steps(const explain::Explanation& graph) {
    for (const explain::Explanation::Step& step : graph.steps) {
      if (step.kind != "kernel") continue;
      steps_.push_back({step.operators, step.backend == "runtime" ? "" : step.backend,
                        step.measured_us.value_or(step.end_us - step.start_us)});
    }
  }

  PartitionResult::Part summary_of(const partition::Part& part) {
    PartitionResult::Part summary{part.file, part.label, part.excerpt.operators};
    for (const ir::TensorId id : part.excerpt.inputs) {
      const ir::Tensor& tensor = source_.graph().tensors[id];
      summary.inputs.push_back(tensor.name);
      summary.input_bytes += tensor.byte_size();
      if (bindings_.empty() || tensor.free_dims == 0) continue;
      warnings_.push_back(
          fmt::format("input '{}' of {} stays dynamic: its shape does not follow "
                      "from those of the inputs",
                      tensor.name, part.file));
    }
    for (const ir::TensorId id : part.excerpt.outputs) {
      summary.outputs.push_back(source_.graph().tensors[id].name);
      summary.output_bytes += source_.graph().tensors[id].byte_size();
    }
    return summary;
  }

  const std::string& path_;
  const PartitionOptions& options_;
  partition::Source source_;
  /// Before any extraction.
  std::vector<ir::TensorId> model_inputs_;
  std::vector<passes::Binding> bindings_;
  std::vector<partition::TimedStep> steps_;
  partition::Warnings warnings_;
};

}  // namespace
}  // namespace api

PartitionResult partition_model(const std::string& path, const std::string& folder,
                                const PartitionOptions& options) {
  api::check_partition_options(options);
  return api::Partitioner(path, options).run(folder);
}

}  // namespace triga
