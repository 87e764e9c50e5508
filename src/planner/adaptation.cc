#include "planner/adaptation.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "plan/placement.h"
#include "profile/workload.h"

namespace triga::planner {
namespace {

/// A backend runs only what those of a lower rank refuse.
enum BackendRank { kOfThePlan, kOfTheOptions, kLastResort };

/// Adds the options' backends to the plan's, and gives the ranks of all.
std::vector<int> complete_backends(plan::BackendSet& backend_set, plan::BackendPool& pool,
                                   const plan::Options& options) {
  std::vector<int> ranks;
  for (const plan::BackendEntry& entry : backend_set.entries) {
    const bool was_fallback = entry.name == plan::kFallbackBackend &&
                              backend_set.entries.size() + backend_set.absent.size() > 1;
    ranks.push_back(was_fallback ? kLastResort : kOfThePlan);
  }
  for (const plan::BackendEntry& entry : plan::make_backend_set(pool, options).entries) {
    if (backend_set.find(entry.description.id)) continue;
    backend_set.entries.push_back(entry);
    const bool is_fallback = entry.role == plan::BackendEntry::Role::kFallback;
    ranks.push_back(is_fallback ? kLastResort : kOfTheOptions);
  }
  return ranks;
}

/// The decisions of a saved plan, to be found again among today's offers.
class Decisions {
 public:
  Decisions(const SavedPlan& saved, const ir::Graph& graph, const plan::BackendSet& backend_set)
      : graph_(graph), is_same_graph_(saved.fingerprint == profile::fingerprint(graph)) {
    for (size_t index = 0; index < saved.plan.steps.size(); ++index) {
      const plan::Step& step = saved.plan.steps[index];
      if (step.kind != plan::Step::Kind::kKernel || step.backend == plan::kHost) continue;
      ++count_;
      const std::optional<int> backend = backend_set.find(saved.backends[step.backend].id);
      if (!backend) continue;
      const std::vector<int>& operators =
          is_same_graph_ ? step.offer.ops : saved.file_operators[index];
      for (const int op : operators) backends_[op] = *backend;
      if (operators.empty()) continue;
      cores_.emplace(Key{*backend, step.offer.algorithm, operators}, step.core_count);
    }
  }

  int count() const { return count_; }

  /// If the offer carries out a decision that was not taken yet, takes it and gives its cores.
  std::optional<int> take(int backend, const backend::Offer& offer) {
    auto taken = cores_.extract({backend, offer.algorithm,
                                 is_same_graph_ ? offer.ops : plan::file_operators(graph_, offer)});
    return taken ? std::optional(taken.mapped()) : std::nullopt;
  }

  /// The backend that ran most of the operator's work; in a tie, that of its main origin.
  std::optional<int> backend_of(ir::OpId op) const {
    std::map<int, int> votes;
    std::optional<int> winner;
    for (const int origin : is_same_graph_ ? std::vector{op} : graph_.ops[op].origins) {
      const auto found = backends_.find(origin);
      if (found == backends_.end()) continue;
      const int count = ++votes[found->second];
      if (!winner || count > votes[*winner]) winner = found->second;
    }
    return winner;
  }

 private:
  /// A backend, an algorithm and operators.
  using Key = std::tuple<int, std::string, std::vector<int>>;

  const ir::Graph& graph_;
  /// Whether operators go by their numbers in the rewritten graph. Those tell apart the pieces of
  /// one operator of the file, which its indices cannot.
  bool is_same_graph_;
  int count_ = 0;
  std::multimap<Key, int> cores_;
  /// By operator.
  std::map<int, int> backends_;
};

/// Whether `backend`, or any backend if there is none, offers to run the operator unfused.
bool runs_alone(const plan::OfferTable& offers, ir::OpId op, std::optional<int> backend) {
  const auto first = offers.candidates().begin();
  return std::any_of(first + offers.first_at(op), first + offers.first_at(op + 1),
                     [&](const plan::Candidate& candidate) {
                       return candidate.offer.ops.size() == 1 &&
                              candidate.backend == backend.value_or(candidate.backend);
                     });
}

/// Leaves the offers that carry out decisions, and for the other operators those of their backends.
void narrow_offers(plan::OfferTable& offers, Decisions decisions) {
  const std::vector<plan::Candidate>& candidates = offers.candidates();
  const size_t op_count = offers.graph().ops.size();
  std::vector<bool> kept(candidates.size());
  std::vector<bool> is_decided(op_count);
  for (size_t index = 0; index < candidates.size(); ++index) {
    const auto& [backend, offer] = candidates[index];
    const auto overlaps = [&](ir::OpId op) -> bool { return is_decided[op]; };
    if (std::any_of(offer.ops.begin(), offer.ops.end(), overlaps)) continue;
    if (offers.is_member(candidates[index]) || !decisions.take(backend, offer)) continue;
    kept[index] = true;
    for (const ir::OpId op : offer.ops) is_decided[op] = true;
  }

  std::vector<std::optional<int>> homes(op_count);
  for (ir::OpId op = 0; op < op_count; ++op) {
    if (is_decided[op]) continue;
    // It may need a fusion with a decided operator, so nothing can be ruled out.
    if (!runs_alone(offers, op, std::nullopt)) return;
    const std::optional<int> home = decisions.backend_of(op);
    if (home && runs_alone(offers, op, home)) homes[op] = home;
  }
  for (size_t index = 0; index < candidates.size(); ++index) {
    const plan::Candidate& candidate = candidates[index];
    const auto may_take = [&](ir::OpId op) {
      return !is_decided[op] && homes[op].value_or(candidate.backend) == candidate.backend;
    };
    const std::vector<ir::OpId>& ops = candidate.offer.ops;
    if (std::all_of(ops.begin(), ops.end(), may_take)) kept[index] = true;
  }
  offers.retain(kept);
}

}  // namespace

AdaptedPlan adapt(const SavedPlan& saved, const ir::Graph& graph, plan::BackendPool& pool,
                  const plan::Options& options, const profile::CostModel& costs,
                  std::span<const plan::Rejection> rejections) {
  AdaptedPlan result{.backend_set = open_backends(saved, pool, options)};
  const std::vector<int> ranks = complete_backends(result.backend_set, pool, options);
  Decisions decisions(saved, graph, result.backend_set);
  plan::OfferTable offers(graph, result.backend_set, {options.pins, rejections, &costs.imported()});
  narrow_offers(offers, decisions);

  const int threads = std::min(saved.plan.threads, options.threads);
  const plan::Prices prices(offers, costs, threads);
  result.plan = plan::place(prices, {.executor = options.executor.value_or(saved.plan.executor)},
                            ranks, plan::Effort::kQuick);

  result.decisions = result.replaced = decisions.count();
  for (plan::Step& step : result.plan.steps) {
    if (step.kind != plan::Step::Kind::kKernel) continue;
    const std::optional<int> cores = decisions.take(step.backend, step.offer);
    cores ? --result.replaced : ++result.added;
    // Where steps overlap, their cores are part of the schedule, which is new.
    const bool keeps_cores = cores && result.plan.executor == Executor::kLinear &&
                             !step.offer.is_region &&
                             result.backend_set.entries[step.backend].runs_on_pool();
    if (keeps_cores) step.core_count = std::clamp(*cores, 1, threads);
  }
  if (result.plan.executor == Executor::kLinear) prices.retime(result.plan);
  return result;
}

}  // namespace triga::planner
