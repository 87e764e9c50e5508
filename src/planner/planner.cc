#include "planner/planner.h"

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "base/error.h"
#include "explain/explainer.h"
#include "plan/placement.h"
#include "planner/plan_file.h"
#include "profile/identity.h"
#include "profile/workload.h"
#include "tune/tuner.h"

namespace triga::planner {

std::string model_id(std::span<const Bytes> files) {
  std::string digests;
  for (const Bytes& file : files) digests += profile::digest(file.data(), file.size());
  return profile::digest(digests);
}

struct Planner::State {
  /// A plan that was tuned or loaded.
  struct Kept {
    SavedPlan saved;
    /// The file that the user named; empty for a plan from tuning or the cache.
    std::string path;
  };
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

  /// Null if there is none, or if a kernel has failed to prepare since.
  const Kept* find(const ir::Graph& graph, std::span<const plan::Rejection> rejections = {}) const {
    if (kept.empty() || !rejections.empty()) return nullptr;
    const auto found = kept.find(profile::fingerprint(graph));
    return found == kept.end() ? nullptr : &found->second;
  }

  void keep(SavedPlan saved, std::string path = {}) {
    Kept& place = kept[saved.graph];
    place = {std::move(saved), std::move(path)};
  }

  plan::Plan plan_afresh(const ir::Graph& graph, std::span<const plan::Rejection> rejections) {
    const Basis& from = basis();
    const plan::OfferTable offers(graph, from.backend_set,
                                  {options.pins, rejections, &from.costs.imported()});
    return plan::place(plan::Prices(offers, from.costs, options.threads), options,
                       plan::equal_ranks(from.backend_set), plan::Effort::kQuick);
  }

  /// Returns whether the cache has a plan of the graph that still holds.
  bool take_cached(const ir::Graph& graph, const std::string& model, tune::TuneReport& report) {
    const std::string fingerprint = profile::fingerprint(graph);
    const std::string path = cached_plan_path(model, fingerprint, options);
    std::error_code unreadable;
    if (!std::filesystem::exists(path, unreadable)) return false;
    try {
      for (SavedPlan& saved : read_plans(path, model)) {
        if (saved.graph != fingerprint || saved.plan.threads > options.threads) continue;
        with_context(
            [&]() -> const auto& { return path; }, [&] { attach(saved, graph, pool, options); });
        keep(std::move(saved));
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
  /// By fingerprint.
  std::map<std::string, Kept> kept;
  ForkSafeMutex mutex;
  std::optional<Basis> made_basis;
};

Planner::Planner(plan::Options options, plan::BackendPool::Opener open,
                 std::vector<std::string> installed)
    : state_(std::make_unique<State>(std::move(options), std::move(open), std::move(installed))) {}

Planner::~Planner() = default;

plan::Plan Planner::plan(const ir::Graph& graph,
                         std::span<const plan::Rejection> rejections) const {
  if (const State::Kept* const kept = state_->find(graph, rejections)) {
    try {
      return attach(kept->saved, graph, state_->pool, state_->options);
    } catch (const Error& error) {
      // A tuned plan can fail a graph that differs from its own only in the values of constants.
      if (!kept->path.empty()) fail(error.code(), "{}: {}", kept->path, error.what());
    }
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
    if (options.use_cached && (state_->find(*subject.graph) != nullptr ||
                               state_->take_cached(*subject.graph, options.model, report))) {
      continue;
    }
    wanting.push_back(subject);
  }
  report.from_cache = wanting.empty();
  const auto keep = [&](SavedPlan saved) {
    saved.scheduler = state_->options.scheduler;
    saved.tuned = true;
    const std::string path = cached_plan_path(options.model, saved.graph, state_->options);
    if (!path.empty()) {
      tune::write_to_cache(
          path,
          [&] {
            write_plans(path, options.model, {&saved, 1});
          },
          report.warnings);
    }
    state_->keep(std::move(saved));
  };
  if (!wanting.empty()) {
    const plan::BackendSet backend_set =
        plan::make_backend_set(state_->pool, state_->options, state_->installed);
    tune::tune_subjects(
        wanting, backend_set, state_->options, options,
        [&](const ir::Graph& graph, plan::Plan winner) {
          keep(detach(graph, backend_set, std::move(winner)));
        },
        report);
  }
  report.seconds = profile::microseconds_since(start) / 1e6;
  return report;
}

void Planner::save(const std::string& path, const std::string& model,
                   std::span<const ir::Graph* const> graphs) const {
  std::vector<SavedPlan> plans;
  for (const auto& [fingerprint, kept] : state_->kept) plans.push_back(kept.saved);
  for (const ir::Graph* const graph : graphs) {
    if (state_->find(*graph) != nullptr) continue;
    plans.push_back(detach(*graph, state_->basis().backend_set, state_->plan_afresh(*graph, {})));
    plans.back().scheduler = state_->options.scheduler;
  }
  write_plans(path, model, plans);
}

std::set<std::string> Planner::load(const std::string& path, const std::string& model) {
  std::vector<SavedPlan> plans = read_plans(path, model);
  const auto check = [&](const SavedPlan& saved) {
    if (saved.plan.threads > state_->options.threads) {
      fail(ErrorCode::kInvalidArgument, "made for {} threads, and only {} may be used",
           saved.plan.threads, state_->options.threads);
    }
    open_backends(saved, state_->pool, state_->options);
  };
  for (const SavedPlan& saved : plans)
    with_context(
        [&]() -> const auto& { return path; }, [&] { check(saved); });
  std::set<std::string> ids;
  for (SavedPlan& saved : plans) {
    for (const SavedPlan::Backend& backend : saved.backends) ids.insert(backend.id);
    state_->keep(std::move(saved), path);
  }
  return ids;
}

explain::Explanation Planner::explain(const ir::Graph& graph, const plan::Plan& plan,
                                      std::span<const plan::Rejection> rejections) const {
  const State::Kept* const kept = state_->find(graph, rejections);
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
  return explain::explain_plan(graph, plan, {backend_set, costs, options, rejections, saved.tuned});
}

}  // namespace triga::planner
