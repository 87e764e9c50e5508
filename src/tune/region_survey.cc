#include "tune/region_survey.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "plan/placement.h"
#include "plan/regions.h"

namespace triga::tune {
namespace {

class Surveyor {
 public:
  Surveyor(plan::OfferTable& offers, const profile::CostModel& costs, const plan::Options& options,
           RegionTester& tester, const profile::Budget& budget)
      : offers_(offers),
        entries_(offers.backend_set().entries),
        costs_(costs),
        options_(options),
        tester_(tester),
        budget_(budget) {}

  RegionSurvey run() {
    if (options_.scheduler != Scheduler::kSearch) {
      const std::vector<int> ranks = plan::equal_ranks(offers_.backend_set());
      settle(
          [&] {
            return plan::regions_of(
                plan::place(prices(), options_, ranks, plan::Effort::kThorough));
          },
          true);
      return {};
    }
    RegionSurvey survey{.fewest = *settle([&] { return draw(ranks_after(plan::kHost)); }, true)};
    for (int backend = 0; backend < entries_.size(); ++backend) add_rules_of_thumb(backend, survey);
    for (const RegionSurvey::Alternative& alternative : survey.alternatives)
      time_stretches(alternative.regions);

    constexpr int kMostRounds = 3;
    survey.best = survey.fewest;
    for (int round = 0; round < kMostRounds; ++round) {
      const size_t timed = tester_.times().size();
      std::optional<plan::Regions> drawn =
          settle([&] { return draw(plan::equal_ranks(offers_.backend_set())); });
      if (drawn) survey.best = std::move(*drawn);
      if (tester_.times().size() == timed) break;
    }
    return survey;
  }

 private:
  plan::Prices prices() const {
    plan::Prices prices(offers_, costs_, options_.threads);
    prices.learn(tester_.times());
    return prices;
  }

  /// `first`, then the backends that run kernels, and last the others that take regions.
  std::vector<int> ranks_after(int first) const {
    constexpr int kLast = 3;
    std::vector<int> ranks = plan::equal_ranks(offers_.backend_set());
    for (int backend = 0; backend < ranks.size(); ++backend)
      ranks[backend] = backend == first                    ? 0
                       : entries_[backend].takes_regions() ? kLast
                                                           : ranks[backend] + 1;
    return ranks;
  }

  plan::Regions draw(std::vector<int> ranks) const {
    const bool overlaps = options_.executor.value_or(Executor::kLinear) != Executor::kLinear;
    return plan::choose_regions(prices(), {std::move(ranks), overlaps, options_.threads},
                                budget_.spent() ? plan::Effort::kQuick : plan::Effort::kThorough);
  }

  void take_away(int backend, const std::vector<ir::OpId>& ops) {
    std::vector<bool> kept;
    for (const plan::Candidate& candidate : offers_.candidates()) {
      const std::vector<ir::OpId>& own = candidate.offer.ops;
      kept.push_back(candidate.backend != backend ||
                     std::find_first_of(own.begin(), own.end(), ops.begin(), ops.end()) ==
                         own.end());
    }
    offers_.retain(kept);
  }

  /// Draws again and again, until all the regions pass. Nothing if the budget ends first, unless
  /// they are needed.
  template <typename Draw>
  std::optional<plan::Regions> settle(const Draw& draw_regions, bool are_needed = false) {
    while (true) {
      plan::Regions regions = draw_regions();
      bool all_pass = true;
      for (const plan::Candidate& region : regions) {
        if (budget_.spent() && !are_needed && !tester_.is_tested(region)) return std::nullopt;
        if (tester_.passes(region)) continue;
        take_away(region.backend, tester_.culprits_in(region, budget_));
        all_pass = false;
      }
      if (!all_pass) continue;
      for (const plan::Candidate& region : regions) tester_.time(region, budget_);
      return regions;
    }
  }

  void add_rules_of_thumb(int backend, RegionSurvey& survey) {
    const plan::BackendEntry& entry = entries_[backend];
    if (!entry.takes_regions() || entry.role != plan::BackendEntry::Role::kCandidate) return;
    const std::optional<plan::Regions> all = settle([&] { return draw(ranks_after(backend)); });
    if (!all || std::none_of(all->begin(), all->end(),
                             [&](const auto& region) { return region.backend == backend; }))
      return;
    survey.alternatives.push_back({entry.description.id + " on all that it supports", *all});
    if (all->size() == 1 || !survey.fewest.empty()) return;
    const auto is_smaller = [](const plan::Candidate& a, const plan::Candidate& b) {
      return a.offer.ops.size() < b.offer.ops.size();
    };
    survey.alternatives.push_back({entry.description.id + " on its largest region",
                                   {*std::max_element(all->begin(), all->end(), is_smaller)}});
  }

  double member_us(int backend, ir::OpId op) const {
    for (int index = offers_.first_at(op); index < offers_.first_at(op + 1); ++index) {
      const plan::Candidate& member = offers_.candidates()[index];
      if (member.backend == backend && member.offer.ops.size() == 1)
        return member.offer.estimate_us;
    }
    return 0;
  }

  void time_part(int backend, std::vector<ir::OpId> ops, const profile::Budget& budget) {
    tester_.time({backend, entries_[backend].backend->offer_region(
                               offers_.topology(), std::move(ops), options_.threads)},
                 budget);
  }

  /// Times the least operator alone, which shows the price of a launch, and the regions in
  /// stretches of about equal work.
  void time_stretches(const plan::Regions& regions) {
    constexpr double kStretches = 8;
    // The rest is for the regions that the search then draws.
    constexpr double kShareOfBudget = 0.4;
    const profile::Budget share(kShareOfBudget * budget_.left_us());
    double total_us = 0;
    std::tuple<double, int, ir::OpId> least{HUGE_VAL, 0, 0};
    for (const auto& [backend, offer] : regions) {
      for (const ir::OpId op : offer.ops) {
        total_us += member_us(backend, op);
        least = std::min(least, {member_us(backend, op), backend, op});
      }
    }
    time_part(std::get<1>(least), {std::get<2>(least)}, share);

    for (const auto& [backend, offer] : regions) {
      std::vector<ir::OpId> stretch;
      double stretch_us = 0;
      for (const ir::OpId op : offer.ops) {
        stretch.push_back(op);
        stretch_us += member_us(backend, op);
        if (stretch_us < total_us / kStretches && op != offer.ops.back()) continue;
        time_part(backend, std::exchange(stretch, {}), share);
        stretch_us = 0;
      }
    }
  }

  plan::OfferTable& offers_;
  const std::vector<plan::BackendEntry>& entries_;
  const profile::CostModel& costs_;
  const plan::Options& options_;
  RegionTester& tester_;
  const profile::Budget& budget_;
};

}  // namespace

RegionSurvey survey_regions(plan::OfferTable& offers, const profile::CostModel& costs,
                            const plan::Options& options, RegionTester& tester,
                            const profile::Budget& budget) {
  if (!offers.has_members()) return {};
  return Surveyor(offers, costs, options, tester, budget).run();
}

}  // namespace triga::tune
