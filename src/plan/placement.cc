#include "plan/placement.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <random>
#include <set>
#include <utility>

#include "plan/regions.h"
#include "sched/cover.h"
#include "sched/memory_order.h"
#include "sched/schedulers.h"

namespace triga::plan {
namespace {

using Cover = std::vector<int>;

/// `cost_of` prices a candidate, given its index. The cover leaves out the search space's regions.
/// While those are not chosen yet, it may hold members.
template <typename CostOf>
Cover cheapest_cover_by(const OfferTable& offers, const SearchSpace& search_space,
                        const CostOf& cost_of) {
  // More than any kernel takes, so that rank decides before time does.
  constexpr double kUsPerRank = 1e9;
  const std::vector<Candidate>& candidates = offers.candidates();
  const int op_count = static_cast<int>(offers.graph().ops.size());
  std::vector<sched::Tile> tiles;
  // By tile; -1 for an operator of a region, which stands in for itself.
  std::vector<int> indices;
  tiles.reserve(candidates.size());
  indices.reserve(candidates.size());
  std::vector<bool> is_in_region(op_count);
  const auto is_taken = [&](ir::OpId op) -> bool { return is_in_region[op]; };
  for (const Candidate& region :
       search_space.regions ? std::span(*search_space.regions) : std::span<const Candidate>()) {
    for (const ir::OpId& op : region.offer.ops) {
      is_in_region[op] = true;
      tiles.push_back({{&op, 1}});
      indices.push_back(-1);
    }
  }
  for (int index = 0; index < candidates.size(); ++index) {
    const Candidate& candidate = candidates[index];
    const std::vector<ir::OpId>& ops = candidate.offer.ops;
    if ((search_space.regions && offers.is_member(candidate)) ||
        std::any_of(ops.begin(), ops.end(), is_taken))
      continue;
    tiles.push_back(
        {ops, cost_of(index) + kUsPerRank * search_space.rank_of(candidate) * ops.size()});
    indices.push_back(index);
  }
  sched::Cover cover = sched::cheapest_cover(op_count, tiles);
  if (cover.uncovered >= 0) offers.fail_uncovered(cover.uncovered);
  for (int& tile : cover.tiles) tile = indices[tile];
  std::erase(cover.tiles, -1);
  return std::move(cover.tiles);
}

/// `search_space` with its regions chosen.
SearchSpace with_regions(const Prices& prices, SearchSpace search_space, Effort effort) {
  constexpr int64_t kQuickWork = 300'000;
  constexpr int64_t kTuningWork = 8'000'000;
  if (!search_space.regions) {
    search_space.regions =
        draw_regions(prices, search_space, effort == Effort::kQuick ? kQuickWork : kTuningWork);
  }
  return search_space;
}

/// Best if copies were free.
Cover cover_without_copies(const Prices& prices, const SearchSpace& search_space) {
  return cheapest_cover_by(prices.offers(), search_space, [&](int candidate) {
    return prices.kernel(candidate, search_space.threads).cost.us;
  });
}

/// Where a plan has each tensor and where it wants it. A tensor inside a fusion counts as being
/// where that fusion's result is.
class CopyCosts {
 public:
  CopyCosts(const Prices& prices, const Plan& plan)
      : prices_(prices),
        threads_(plan.threads),
        given_(prices.offers().graph().tensors.size()),
        wanted_(given_.size()) {
    for (const ir::TensorId output : prices.offers().graph().outputs) want(output, {});
    for (const Step& step : plan.steps) {
      if (step.kind != Step::Kind::kCopy) add({step.backend, step.offer});
    }
  }

  /// The copies that the candidate would need if it alone were changed.
  double copy_cost(const Candidate& candidate) const {
    const OfferTable& offers = prices_.offers();
    double total = 0;
    for (const backend::Port& port : candidate.offer.inputs) {
      total += route_cost(port.tensor, given_[port.tensor], offers.form_of(candidate, port));
    }
    for (const backend::Port& port : candidate.offer.outputs) {
      for (const Form wanted : wanted_[port.tensor]) {
        total += route_cost(port.tensor, offers.form_of(candidate, port), wanted);
      }
    }
    return total;
  }

 private:
  void want(ir::TensorId tensor, Form form) {
    std::vector<Form>& forms = wanted_[tensor];
    if (std::find(forms.begin(), forms.end(), form) == forms.end()) forms.push_back(form);
  }

  void add(const Candidate& placed) {
    const OfferTable& offers = prices_.offers();
    const ir::Graph& graph = offers.graph();
    const backend::Offer& offer = placed.offer;
    for (const backend::Port& port : offer.inputs) want(port.tensor, offers.form_of(placed, port));
    for (const backend::Port& port : offer.outputs) {
      given_[port.tensor] = offers.form_of(placed, port);
    }
    for (size_t i = 0; i + 1 < offer.ops.size() && !offer.outputs.empty(); ++i) {
      for (const ir::TensorId inner : graph.ops[offer.ops[i]].outputs) {
        given_[inner] = given_[offer.outputs[0].tensor];
        if (graph.tensors[inner].shape.rank() != 4) given_[inner].layout = ir::Layout::kPlain;
        want(inner, given_[inner]);
      }
    }
  }

  double route_cost(ir::TensorId tensor, Form from, Form to) const {
    double total = 0;
    for (const Hop& hop : route(tensor, from, to)) total += prices_.copy(hop, threads_).cost.us;
    return total;
  }

  const Prices& prices_;
  int threads_;
  std::vector<Form> given_;
  std::vector<std::vector<Form>> wanted_;
};

/// With no effort, overlapping steps are scheduled just well enough to compare covers.
Plan solve(const Prices& prices, const Cover& cover, const SearchSpace& search_space,
           std::optional<Effort> effort) {
  constexpr int64_t kQuickWorkPerTask = 1500;
  constexpr int64_t kTuningWork = 10'000'000;
  const TaskGraph tasks(prices, cover, search_space);
  const int64_t work = kQuickWorkPerTask * static_cast<int64_t>(cover.size()) +
                       (effort == Effort::kThorough ? kTuningWork : 0);
  if (search_space.parallel) return tasks.plan(sched::search(tasks.problem(), effort ? work : 0));
  sched::Solution solution = sched::cheapest_serial(tasks.problem(), work);
  if (tasks.has_branches()) {
    solution.order = sched::leanest_order(tasks.problem(), tasks.bytes_written());
  }
  return tasks.plan(solution);
}

/// Tries covers, and keeps the one with the best plan.
class CoverSearch {
 public:
  CoverSearch(const Prices& prices, const SearchSpace& search_space)
      : prices_(prices), space_(search_space) {}

  bool attempt(Cover cover) {
    if (!tried_.insert(cover).second) return false;
    Plan plan = solve(prices_, cover, space_, std::nullopt);
    if (tried_.size() > 1 && plan.predicted_us >= plan_.predicted_us) return false;
    plan_ = std::move(plan);
    cover_ = std::move(cover);
    return true;
  }

  /// Each backend's own fusions, which a cover that ignores copies may have cut across.
  void attempt_each_backend() {
    const OfferTable& offers = prices_.offers();
    if (std::count(space_.ranks.begin(), space_.ranks.end(), 0) < 2) return;
    for (int backend = 0; backend < space_.ranks.size(); ++backend) {
      if (space_.ranks[backend] != 0 || offers.backend_set().entries[backend].takes_regions())
        continue;
      SearchSpace favouring = space_;
      for (int& rank : favouring.ranks) ++rank;
      favouring.ranks[backend] = 0;
      if (offers.backend_set().entries[backend].role == BackendEntry::Role::kCandidate) {
        attempt(cover_without_copies(prices_, favouring));
      }
    }
  }

  /// Covers again with each candidate charged for the copies that the best plan would cause it.
  bool attempt_with_copy_costs() {
    const OfferTable& offers = prices_.offers();
    const CopyCosts copy_costs(prices_, plan_);
    return attempt(cheapest_cover_by(offers, space_, [&](int candidate) {
      return prices_.kernel(candidate, space_.threads).cost.us +
             copy_costs.copy_cost(offers.candidates()[candidate]);
    }));
  }

  Plan finish(Effort effort) && {
    if (effort == Effort::kThorough || space_.parallel) {
      Plan polished = solve(prices_, cover_, space_, effort);
      if (polished.predicted_us < plan_.predicted_us) return polished;
    }
    return std::move(plan_);
  }

 private:
  const Prices& prices_;
  const SearchSpace& space_;
  std::set<Cover> tried_;
  Cover cover_;
  Plan plan_;
};

Plan shuffled_plan(const Prices& prices, SearchSpace search_space, uint64_t seed) {
  const OfferTable& offers = prices.offers();
  std::mt19937_64 random(seed);
  const auto random_cover = [&] {
    return cheapest_cover_by(offers, search_space, [&](int candidate) {
      return static_cast<double>(random() % 1000 * offers.candidates()[candidate].offer.ops.size());
    });
  };
  if (offers.has_members())
    search_space.regions = regions_of_cover(prices, search_space, random_cover());
  const Cover cover = random_cover();
  search_space.keep_dominated = true;
  const TaskGraph tasks(prices, cover, search_space);
  return tasks.plan(sched::shuffle(tasks.problem(), random()));
}

Plan place_within(const Prices& prices, const Options& options, SearchSpace search_space,
                  Effort effort) {
  if (options.scheduler == Scheduler::kShuffle)
    return shuffled_plan(prices, search_space, options.seed);
  if (options.scheduler == Scheduler::kHeft) {
    search_space = with_regions(prices, std::move(search_space), effort);
    const TaskGraph tasks(prices, cover_without_copies(prices, search_space), search_space);
    return tasks.plan(sched::heft(tasks.problem()));
  }
  if (options.scheduler == Scheduler::kPriority) {
    std::iota(search_space.ranks.begin(), search_space.ranks.end(), 0);
  }
  return search_plan(prices, search_space, effort);
}

}  // namespace

std::vector<int> equal_ranks(const BackendSet& backend_set) {
  std::vector<int> ranks;
  ranks.reserve(backend_set.entries.size());
  for (const BackendEntry& backend : backend_set.entries) {
    ranks.push_back(backend.role == BackendEntry::Role::kFallback ? 1 : 0);
  }
  return ranks;
}

std::vector<int> ranks_favouring(const BackendSet& backend_set, int backend) {
  std::vector<int> ranks(backend_set.entries.size(), 2);
  if (const std::optional<int> fallback = backend_set.find(kFallbackBackend)) ranks[*fallback] = 1;
  ranks[backend] = 0;
  return ranks;
}

Regions choose_regions(const Prices& prices, const SearchSpace& search_space, Effort effort) {
  return with_regions(prices, search_space, effort).regions.value_or(Regions());
}

Plan search_plan(const Prices& prices, const SearchSpace& given, Effort effort) {
  constexpr int kMostAlternations = 4;
  const SearchSpace search_space = with_regions(prices, given, effort);
  CoverSearch search(prices, search_space);
  search.attempt(cover_without_copies(prices, search_space));
  // With no copies to pay and nothing overlapping, that cover is the optimum.
  if (prices.offers().has_forms() || search_space.parallel) search.attempt_each_backend();
  for (int round = 0; prices.offers().has_forms() && round < kMostAlternations; ++round) {
    if (!search.attempt_with_copy_costs()) break;
  }
  return std::move(search).finish(effort);
}

bool has_branches(const Prices& prices) {
  // Members count as tasks here, since a region hides its branches.
  const SearchSpace search_space{equal_ranks(prices.offers().backend_set()), false,
                                 prices.threads()};
  return TaskGraph(prices, cover_without_copies(prices, search_space), search_space).has_branches();
}

Plan place(const Prices& prices, const Options& options, const std::vector<int>& ranks,
           Effort effort) {
  // Estimates are rough, and a linear plan loses least when they are wrong.
  constexpr double kClearGain = 0.9;
  const bool overlaps = options.executor.value_or(Executor::kLinear) != Executor::kLinear;
  SearchSpace search_space{ranks, overlaps, prices.threads()};
  Plan plan = place_within(prices, options, search_space, effort);
  if (options.executor) {
    plan.executor = *options.executor;
    return plan;
  }
  bool has_device = false;
  for (size_t backend = 0; backend < ranks.size(); ++backend) {
    has_device |= ranks[backend] == 0 &&
                  !prices.offers().backend_set().entries[backend].description.uses_cpu_cores;
  }
  if (!has_device || !has_branches(prices)) return plan;
  search_space.parallel = true;
  Plan overlapped = place_within(prices, options, search_space, effort);
  return overlapped.predicted_us < kClearGain * plan.predicted_us ? overlapped : plan;
}

}  // namespace triga::plan
