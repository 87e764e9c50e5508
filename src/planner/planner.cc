#include "planner/planner.h"

#include <filesystem>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "base/error.h"
#include "explain/explainer.h"
#include "plan/placement.h"
#include "planner/adaptation.h"
#include "planner/plan_file.h"
#include "planner/plan_list.h"
#include "profile/identity.h"
#include "profile/workload.h"
#include "tune/precision_search.h"
#include "tune/tuner.h"

namespace triga::planner {
namespace {

void refuse_any(const std::vector<std::string>& reasons) {
  if (!reasons.empty()) fail(ErrorCode::kInvalidArgument, "{}", reasons.front());
}

}  // namespace

std::string model_id(std::span<const Bytes> files) {
  std::string digests;
  for (const Bytes& file : files) digests += profile::digest(file.data(), file.size());
  return profile::digest(digests);
}

struct Planner::State {
  /// What untuned plans are made from.
  struct Basis {
    plan::BackendSet backend_set;
    profile::CostModel costs;
  };

  State(plan::Options given, plan::BackendPool::Opener open, std::vector<std::string> names)
      : options(std::move(given)), installed(std::move(names)), pool(std::move(open)) {}

  const Basis& basis() {
    const std::lock_guard lock(mutex);
    if (!made_basis) {
      made_basis = Basis{
          plan::make_backend_set(pool, options),
          profile::CostModel(options.profile.empty() ? profile::Profile()
                                                     : profile::load_profile(options.profile))};
    }
    return *made_basis;
  }

  plan::Plan plan_afresh(const ir::Graph& graph, std::span<const plan::Rejection> rejections) {
    const Basis& from = basis();
    const plan::OfferTable offers(graph, from.backend_set,
                                  {options.pins, rejections, &from.costs.imported()});
    return plan::place(plan::Prices(offers, from.costs, options.threads), options,
                       plan::equal_ranks(from.backend_set), plan::Effort::kQuick);
  }

  /// The saved plan step for step, if that can be done here. Otherwise `obstacle` says why not.
  std::optional<AdaptedPlan> replay(const SavedPlan& saved, const ir::Graph& graph,
                                    std::string& obstacle) {
    if (saved.plan.threads > options.threads || saved.fingerprint != profile::fingerprint(graph)) {
      return std::nullopt;
    }
    AdaptedPlan whole{.backend_set = open_backends(saved, pool, options)};
    try {
      whole.plan = attach(saved, graph, whole.backend_set, options);
    } catch (const Error& error) {
      obstacle = error.what();
      return std::nullopt;
    }
    check_pins_met(graph, whole.plan, whole.backend_set, options.pins);
    return whole;
  }

  /// Follows a plan as far as it holds. Where one from the user's file falls short, that is an
  /// error if the options are strict, and otherwise a warning.
  AdaptedPlan follow(const PlanList::Entry& entry, const ir::Graph& graph,
                     std::span<const plan::Rejection> rejections) {
    std::string obstacle;
    if (rejections.empty()) {
      if (std::optional<AdaptedPlan> whole = replay(entry.saved, graph, obstacle)) {
        return std::move(*whole);
      }
    } else {
      obstacle = fmt::format("{} cannot prepare a kernel: {}", rejections.front().backend,
                             rejections.front().reason);
    }
    AdaptedPlan adapted = adapt(entry.saved, graph, pool, options, basis().costs, rejections);
    const bool holds = adapted.replaced == 0 && adapted.added == 0 && obstacle.empty();
    if (holds || entry.path.empty()) return adapted;
    std::string text = fmt::format("{} of its {} decisions for graph '{}' no longer hold",
                                   adapted.replaced, adapted.decisions, graph.name);
    if (!obstacle.empty()) text += fmt::format(" ({})", obstacle);
    if (options.strict) fail(ErrorCode::kInvalidArgument, "{}", text);
    warn(fmt::format("{}: {}; the rest is planned from estimates", entry.path, text));
    return adapted;
  }

  /// Any error names the plan's file.
  AdaptedPlan follow_in_context(const PlanList::Entry& entry, const ir::Graph& graph,
                                std::span<const plan::Rejection> rejections) {
    const auto body = [&] { return follow(entry, graph, rejections); };
    return entry.path.empty() ? body() : with_context([&] { return entry.path; }, body);
  }

  void warn(const std::string& text) {
    const std::lock_guard lock(mutex);
    if (warned.insert(text).second) warnings.push_back(text);
  }

  /// Returns whether the cache has a plan of the subject that still holds in full. One that does
  /// not is better tuned again than adapted.
  bool take_cached(const tune::Subject& subject, const std::string& model,
                   tune::TuneReport& report) {
    const std::string path = cached_plan_path(model, profile::fingerprint(*subject.graph), options);
    std::error_code unreadable;
    if (!std::filesystem::exists(path, unreadable)) return false;
    try {
      for (SavedPlan& saved : read_plans(path, model)) {
        const bool is_fused = subject.fused != nullptr &&
                              saved.fingerprint == profile::fingerprint(*subject.fused->graph);
        const ir::Graph& graph = is_fused ? *subject.fused->graph : *subject.graph;
        if (saved.fingerprint != profile::fingerprint(graph)) continue;
        const auto check = [&] {
          const plan::BackendSet opened = open_backends(saved, pool, options);
          refuse_any(mismatches(saved, opened, options));
          check_pins_met(graph, attach(saved, graph, opened, options), opened, options.pins);
        };
        with_context(
            [&]() -> const auto& { return path; }, check);
        kept.add({std::move(saved)});
        return true;
      }
    } catch (const Error& error) {
      report.warnings.push_back(fmt::format("{}; tuning anew", error.what()));
    }
    return false;
  }

  const plan::Options options;
  const std::vector<std::string> installed;
  plan::BackendPool pool;
  PlanList kept;
  /// The last file that was loaded.
  std::string loaded_path;

  /// Guards what the const methods change.
  std::mutex mutex;
  std::optional<Basis> made_basis;
  std::set<std::string> warned;
  /// Those that were not taken yet.
  std::vector<std::string> warnings;
};

Planner::Planner(plan::Options options, plan::BackendPool::Opener open,
                 std::vector<std::string> installed)
    : state_(std::make_unique<State>(std::move(options), std::move(open), std::move(installed))) {}

Planner::~Planner() = default;

plan::Plan Planner::plan(const ir::Graph& graph,
                         std::span<const plan::Rejection> rejections) const {
  if (const PlanList::Entry* const entry = state_->kept.find(graph)) {
    return state_->follow_in_context(*entry, graph, rejections).plan;
  }
  if (state_->options.strict && !state_->loaded_path.empty() && !graph.ops.empty()) {
    fail(ErrorCode::kInvalidArgument, "{}: it has no plan for graph '{}' with inputs of shapes {}",
         state_->loaded_path, graph.name, key_of(graph).shapes);
  }
  return state_->plan_afresh(graph, rejections);
}

tune::TuneReport Planner::tune(std::span<const tune::Subject> subjects,
                               const tune::TuneOptions& options) {
  const profile::Clock::time_point start = profile::Clock::now();
  tune::TuneReport report;
  std::vector<tune::Subject> wanting;
  std::set<std::string> seen;
  for (const tune::Subject& subject : subjects) {
    if (!seen.insert(profile::fingerprint(*subject.graph)).second) continue;
    const bool is_known =
        state_->kept.find(*subject.graph) != nullptr ||
        (subject.fused != nullptr && state_->kept.find(*subject.fused->graph) != nullptr);
    if (options.use_cached && (is_known || state_->take_cached(subject, options.model, report)))
      continue;
    wanting.push_back(subject);
  }
  report.from_cache = wanting.empty();
  const auto keep = [&](const tune::Subject& subject, const ir::Graph& graph,
                        const plan::BackendSet& backend_set, plan::Plan winner) {
    SavedPlan saved = detach(graph, backend_set, std::move(winner));
    saved.scheduler = state_->options.scheduler;
    saved.tuned = true;
    const std::string path =
        cached_plan_path(options.model, profile::fingerprint(*subject.graph), state_->options);
    if (!path.empty()) {
      tune::write_to_cache(
          path,
          [&] {
            write_plans(path, options.model, {&saved, 1});
          },
          report.warnings);
    }
    if (subject.fused != nullptr)
      state_->kept.remove(&graph == subject.graph ? *subject.fused->graph : *subject.graph);
    state_->kept.add({std::move(saved)});
  };
  if (!wanting.empty()) {
    const plan::BackendSet backend_set =
        plan::make_backend_set(state_->pool, state_->options, state_->installed);
    tune::tune_subjects(wanting, state_->pool, backend_set, state_->options, options, keep, report);
  }
  report.seconds = profile::microseconds_since(start) / 1e6;
  return report;
}

void Planner::tune_precision(std::shared_ptr<const ir::Graph> graph,
                             std::span<const tune::Tensors> samples, double max_error,
                             const tune::TuneOptions& options, tune::TuneReport& report) {
  const profile::Clock::time_point start = profile::Clock::now();
  const AdaptedPlan tuned = state_->follow_in_context(*state_->kept.find(*graph), *graph, {});
  plan::BackendSet backend_set =
      plan::make_backend_set(state_->pool, state_->options, state_->installed);
  std::erase_if(backend_set.entries, std::mem_fn(&plan::BackendEntry::takes_regions));
  tune::PrecisionChoice choice = tune::choose_precisions(
      {graph, tuned.plan, samples, max_error}, backend_set, state_->options, options, report);
  SavedPlan saved = choice.graph != nullptr
                        ? detach(*choice.graph, backend_set, std::move(choice.plan))
                        : detach(*graph, tuned.backend_set, tuned.plan);
  saved.scheduler = state_->options.scheduler;
  saved.tuned = true;
  saved.layers = std::move(choice.layers);
  state_->kept.add({std::move(saved)});
  report.from_cache = false;
  report.seconds += profile::microseconds_since(start) / 1e6;
}

void Planner::set_precisions(ir::Graph& graph) const {
  const Precision asked = state_->options.precision;
  for (ir::Op& op : graph.ops) op.precision = asked;
  if (asked == Precision::kExact || !has_plan_for(graph)) return;
  for (const plan::Layer& layer : state_->kept.find(graph)->saved.layers) {
    if (layer.op < graph.ops.size()) graph.ops[layer.op].precision = layer.precision;
  }
}

void Planner::forget_precisions() { state_->kept.remove_narrowed(); }

void Planner::save(const std::string& path, const std::string& model,
                   std::span<const ir::Graph* const> graphs) const {
  std::vector<SavedPlan> plans = state_->kept.plans();
  std::vector<SavedPlan> current;
  for (const ir::Graph* const graph : graphs) {
    if (const PlanList::Entry* const entry = state_->kept.find(*graph)) {
      AdaptedPlan used = state_->follow_in_context(*entry, *graph, {});
      current.push_back(detach(*graph, used.backend_set, std::move(used.plan)));
      current.back().scheduler = entry->saved.scheduler;
      current.back().tuned = entry->saved.tuned;
      if (has_plan_for(*graph) && used.replaced == 0) current.back().layers = entry->saved.layers;
      std::erase_if(plans, [&](const SavedPlan& old) {
        return old.key == entry->saved.key && old.fingerprint == entry->saved.fingerprint;
      });
    } else {
      current.push_back(detach(*graph, state_->basis().backend_set, plan(*graph)));
      current.back().scheduler = state_->options.scheduler;
    }
  }
  current.insert(current.end(), plans.begin(), plans.end());
  write_plans(path, model, current);
}

std::set<std::string> Planner::load(const std::string& path, const std::string& model) {
  std::set<std::string> ids;
  for (SavedPlan& saved : read_plans(path, model)) {
    const plan::BackendSet opened = open_backends(saved, state_->pool, state_->options);
    for (const std::string& mismatch : mismatches(saved, opened, state_->options)) {
      if (state_->options.strict) fail(ErrorCode::kInvalidArgument, "{}: {}", path, mismatch);
      state_->warn(fmt::format("{}: {}", path, mismatch));
    }
    for (const SavedPlan::Backend& backend : saved.backends) ids.insert(backend.id);
    state_->kept.add({std::move(saved), path});
  }
  state_->loaded_path = path;
  return ids;
}

void Planner::migrate_plans(const ir::Graph& graph) { state_->kept.migrate(graph); }

bool Planner::has_plan_for(const ir::Graph& graph) const {
  const PlanList::Entry* const entry = state_->kept.find(graph);
  return entry != nullptr && entry->saved.fingerprint == profile::fingerprint(graph);
}

bool Planner::has_plans() const { return !state_->kept.empty(); }

void Planner::warn(const std::string& text) const { state_->warn(text); }

std::vector<std::string> Planner::take_warnings() {
  const std::lock_guard lock(state_->mutex);
  return std::exchange(state_->warnings, {});
}

explain::Explanation Planner::explain(const ir::Graph& graph, const plan::Plan& plan,
                                      std::span<const plan::Rejection> rejections) const {
  const PlanList::Entry* const kept = state_->kept.find(graph);
  if (kept == nullptr) {
    const State::Basis& basis = state_->basis();
    return explain::explain_plan(graph, plan,
                                 {basis.backend_set, basis.costs, state_->options, rejections});
  }
  const SavedPlan& saved = kept->saved;
  plan::Options options = state_->options;
  options.scheduler = saved.scheduler;
  plan::BackendSet backend_set = plan::make_backend_set(
      state_->pool, options, saved.tuned ? state_->installed : std::vector<std::string>());
  for (const plan::BackendEntry& used : open_backends(saved, state_->pool, options).entries) {
    if (!backend_set.find(used.name)) backend_set.entries.push_back(used);
  }
  std::vector<std::string> warnings;
  const profile::CostModel costs =
      saved.tuned ? profile::CostModel(tune::load_known_costs(options, warnings).profile)
                  : state_->basis().costs;
  explain::Explanation result =
      explain::explain_plan(graph, plan, {backend_set, costs, options, rejections, saved.tuned});
  result.replaced_decisions = state_->follow_in_context(*kept, graph, rejections).replaced;
  for (const plan::Layer& layer : saved.layers) {
    if (layer.reason.empty() || layer.op >= graph.ops.size() || !has_plan_for(graph)) continue;
    const ir::Op& op = graph.ops[layer.op];
    result.layers.push_back({{op.origins.begin(), op.origins.end()},
                             std::string(name_of(op.kind)),
                             std::string(ir::name_of(op.precision)),
                             layer.reason});
  }
  return result;
}

}  // namespace triga::planner
