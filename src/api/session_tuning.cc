// SessionCore::tune: what the tuner needs of a session.
#include <cmath>

#include "api/session_core.h"
#include "api/trial.h"
#include "base/error.h"
#include "profile/workload.h"
#include "tune/precision_search.h"

namespace triga::api {
namespace {

/// The samples as the model takes them.
std::vector<tune::Tensors> checked_samples(const triga::TuneOptions& options, Entry& entry) {
  if (options.samples.empty()) return {};
  if (options.samples.size() < tune::kLeastSamples) {
    fail(ErrorCode::kInvalidArgument, "tuning needs at least {} samples, and has {}",
         tune::kLeastSamples, options.samples.size());
  }
  if (!std::isfinite(options.max_error) || options.max_error <= 0)
    fail(ErrorCode::kInvalidArgument, "the error to allow must be above 0, and is {}",
         options.max_error);
  std::vector<tune::Tensors> samples;
  for (const std::vector<TensorView>& given : options.samples) {
    const size_t number = samples.size();
    if (given.size() != entry.input_count()) {
      fail(ErrorCode::kInvalidArgument, "sample {} has {} tensors, and the model takes {}", number,
           given.size(), entry.input_count());
    }
    tune::Tensors& sample = samples.emplace_back();
    with_context([&] { return fmt::format("sample {}", number); },
                 [&] {
                   for (size_t i = 0; i < given.size(); ++i)
                     sample.push_back(entry.input(i).converted(given[i]));
                 });
  }
  return samples;
}

/// Of all the work, for the progress.
constexpr double kShareBeforeSamples = 0.3;

tune::TuneOptions showing(tune::TuneOptions tuning, double from, double to) {
  if (!tuning.progress) return tuning;
  tuning.progress = [from, to, show = tuning.progress](std::string_view phase, double done) {
    show(phase, from + (to - from) * done);
  };
  return tuning;
}

}  // namespace

tune::TuneReport SessionCore::tune(const triga::TuneOptions& options) {
  if (!std::isfinite(options.budget_seconds) || options.budget_seconds < 0) {
    fail(ErrorCode::kInvalidArgument, "the time for tuning cannot be {} seconds",
         options.budget_seconds);
  }
  current_->follow_carried();
  const std::vector<tune::Tensors> samples = checked_samples(options, *current_);
  if (!samples.empty() && compiler_.precision() != Precision::kDefault) {
    fail(ErrorCode::kInvalidArgument,
         "samples choose each layer's arithmetic, and {} was asked for",
         ir::name_of(compiler_.precision()));
  }
  if (!samples.empty() || !options.use_cached) compiler_.planner().forget_precisions();
  const tune::TuneOptions tuning{
      .model = model_->id(),
      .budget_seconds = options.budget_seconds,
      .use_cached = options.use_cached,
      .with_threads =
          [this](int threads, const std::function<void(ThreadGroup&)>& body) {
            const ThreadLease lease = cores_.lease(threads);
            LeasedGroup group = lease.group();
            body(group);
          },
      .weights = &model_->weights(),
      .open_trial =
          [this](std::shared_ptr<const ir::Graph> graph, const plan::Plan& plan) {
            return make_trial(compiler_.build(std::move(graph), plan), cores_);
          },
      .progress = options.progress};
  if (samples.empty()) return tune_placement(tuning);

  tune::TuneReport report = tune_placement(showing(tuning, 0, kShareBeforeSamples));
  auto graph = std::make_shared<const ir::Graph>(current_->specialize());
  if (!stands_alone(*graph) || graph->outputs.empty() ||
      !compiler_.planner().has_plan_for(*graph)) {
    report.warnings.emplace_back(
        "the samples were not used: a graph with control flow, or with shapes that depend on data, "
        "takes one precision for all its layers");
    return report;
  }
  compiler_.planner().tune_precision(std::move(graph), samples, options.max_error,
                                     showing(tuning, kShareBeforeSamples, 1), report);
  return report;
}

tune::TuneReport SessionCore::tune_placement(const tune::TuneOptions& tuning) {
  if (compiler_.rewriter().admit_installed_backends()) forget_programs();
  const auto subject_of = [this](const std::shared_ptr<const ir::Graph>& graph) {
    return tune::Subject{graph.get(), [this, graph](const plan::Plan& plan) {
                           return make_trial(compiler_.build(graph, plan), cores_);
                         }};
  };
  const Graphs graphs = graphs_in_use();
  std::vector<tune::Subject> subjects(graphs.size());
  std::transform(graphs.begin(), graphs.end(), subjects.begin(), subject_of);

  // Other backends must not cost `cpu` its rewrites, so a graph is tuned both with and without.
  tune::Subject fused;
  if (compiler_.rewriter().may_fuse() && graphs.size() == 1 && stands_alone(*graphs.front())) {
    const ir::Graph fitted =
        compiler_.fit(compiler_.module().graphs[current_->graph()], current_->arguments());
    const auto subject_for = [&](Rewriter::Extent extent) {
      return subject_of(std::make_shared<const ir::Graph>(compiler_.rewritten(fitted, extent)));
    };
    if (stands_alone(fitted)) {
      subjects.front() = subject_for(compiler_.rewriter().shared_extent());
      fused = subject_for(Rewriter::Extent::kFused);
      if (profile::fingerprint(*fused.graph) != profile::fingerprint(*subjects.front().graph))
        subjects.front().fused = &fused;
    }
  }
  // First, so that the tuner does not compete with the old programs for memory, and so that none
  // is left over from other plans if it throws.
  forget_programs();
  return compiler_.planner().tune(subjects, tuning);
}

}  // namespace triga::api
