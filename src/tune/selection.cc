#include "tune/selection.h"

#include <algorithm>
#include <utility>

#include "plan/names.h"
#include "plan/placement.h"
#include "plan/regions.h"
#include "triga/error.h"
#include "tune/race.h"
#include "tune/region_survey.h"

namespace triga::tune {
namespace {

bool same_step(const plan::Step& a, const plan::Step& b) {
  return a.backend == b.backend && a.offer.ops == b.offer.ops &&
         a.offer.algorithm == b.offer.algorithm && a.tensor == b.tensor && a.to == b.to &&
         a.first_core == b.first_core && a.core_count == b.core_count;
}

bool same_plan(const plan::Plan& a, const plan::Plan& b) {
  return a.executor == b.executor &&
         std::equal(a.steps.begin(), a.steps.end(), b.steps.begin(), b.steps.end(), same_step);
}

/// A distinct plan, which may stand for several contenders.
struct Entry {
  plan::Plan plan;
  std::vector<std::string> names;
  /// Lower for a simpler plan, which wins a tie.
  int complexity = 0;
  std::unique_ptr<Trial> trial;
  bool failed = false;
};

class PlanSelector {
 public:
  PlanSelector(const plan::OfferTable& offers, const profile::CostModel& costs,
               const plan::Options& options, const Subject& subject, RegionTester& tester,
               RegionSurvey survey, const profile::Budget& budget)
      : backend_set_(offers.backend_set()),
        options_(options),
        subject_(subject),
        tester_(tester),
        survey_(std::move(survey)),
        budget_(budget),
        ranks_(plan::equal_ranks(backend_set_)),
        prices_(offers, costs, options.threads) {
    prices_.learn(tester.times());
  }

  void enter_all() {
    if (options_.scheduler != Scheduler::kSearch) {
      enter(std::string(plan::name_of(options_.scheduler)), kSearched,
            plan::place(prices_, options_, ranks_, plan::Effort::kThorough));
      return;
    }
    enter_untuned();
    enter("search", kSearched, search(prices_, survey_.best));
    const plan::Prices refined = must_overlap() ? prices_ : refine();
    if (!must_overlap()) enter("search, refined", kSearched, search(refined, survey_.best));
    for (int backend = 0; backend < backend_set_.entries.size(); ++backend) {
      const plan::BackendEntry& entry = backend_set_.entries[backend];
      if (entry.role != plan::BackendEntry::Role::kCandidate || entry.takes_regions()) continue;
      enter(entry.description.id + " alone", kSingle,
            search(refined, survey_.fewest, plan::ranks_favouring(backend_set_, backend),
                   options_.threads));
    }
    if (!survey_.alternatives.empty())
      enter("no regions", kSingle, search(refined, survey_.fewest));
    for (const auto& [name, regions] : survey_.alternatives)
      enter(name, kSingle, search(refined, regions));
    if (options_.threads > 1 && survey_.fewest.empty())
      enter("one thread", kSingle, search(prices_, {}, ranks_, 1));
    if (!options_.executor && plan::has_branches(prices_)) enter_overlapped();
  }

  Selection decide(const std::function<void(double)>& progress) && {
    const size_t favourite = prepare_trials();
    std::vector<Trial*> trials;
    trials.reserve(entries_.size());
    for (const Entry& entry : entries_) trials.push_back(entry.trial.get());
    const RaceResult result = race(trials, budget_, progress);
    const size_t winner = result.winner >= 0 ? result.winner : favourite;

    Selection outcome;
    for (size_t index = 0; index < entries_.size(); ++index) {
      const Entry& entry = entries_[index];
      for (const std::string& name : entry.names) {
        outcome.contenders.push_back({name, entry.plan.predicted_us, result.times_us[index],
                                      index == winner && &name == &entry.names.front()});
      }
    }
    outcome.winner = std::move(entries_[winner].plan);
    outcome.trial = std::move(entries_[winner].trial);
    return outcome;
  }

 private:
  enum Complexity { kUntuned, kSingle, kSearched, kOverlapped };

  bool must_overlap() const { return options_.executor && options_.executor != Executor::kLinear; }
  plan::Effort effort() const {
    return budget_.spent() ? plan::Effort::kQuick : plan::Effort::kThorough;
  }

  plan::Plan search(const plan::Prices& prices, const plan::Regions& regions) const {
    return search(prices, regions, ranks_, options_.threads);
  }

  plan::Plan search(const plan::Prices& prices, const plan::Regions& regions,
                    const std::vector<int>& ranks, int threads) const {
    plan::Plan plan = plan::search_plan(
        prices,
        {.ranks = ranks, .parallel = must_overlap(), .threads = threads, .regions = regions},
        effort());
    plan.executor = options_.executor.value_or(Executor::kLinear);
    return plan;
  }

  Entry* find(const plan::Plan& plan) {
    const auto found = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
      return same_plan(entry.plan, plan);
    });
    return found == entries_.end() ? nullptr : &*found;
  }

  /// An entry with no name runs only to be observed.
  void enter(std::string name, Complexity complexity, plan::Plan plan) {
    Entry* entry = find(plan);
    if (entry == nullptr) entry = &entries_.emplace_back(Entry{std::move(plan), {}, complexity});
    entry->complexity = std::min<int>(entry->complexity, complexity);
    if (!name.empty()) entry->names.push_back(std::move(name));
  }

  void make_trial(Entry& entry) const {
    for (const plan::Candidate& region : plan::regions_of(entry.plan)) {
      const bool may_compile = !budget_.spent() || options_.scheduler != Scheduler::kSearch;
      entry.failed =
          entry.failed || !(may_compile || tester_.is_tested(region)) || !tester_.passes(region);
    }
    if (entry.trial != nullptr || entry.failed || !subject_.make_trial) return;
    try {
      entry.trial = subject_.make_trial(entry.plan);
    } catch (const Error&) {
      entry.failed = true;
    }
  }

  /// Runs the plans so far, and a few made of their kernels' closest rivals, side by side with a
  /// clock on every step. Returns prices by which a search takes the best stretch of each.
  plan::Prices refine() {
    constexpr int kRivalPlans = 3;
    constexpr double kSurcharge = 1.12;
    constexpr double kRunsWanted = 60;
    const profile::Budget share(budget_.left_us() * 0.55);
    plan::Prices exploring = prices_;
    plan::Plan last = entries_.back().plan;
    for (int rival = 0; rival < kRivalPlans; ++rival) {
      exploring.surcharge(last, kSurcharge);
      last = search(exploring, survey_.best);
      enter({}, kSearched, last);
    }
    std::vector<std::pair<Trial*, size_t>> trials;
    std::vector<plan::Prices::Observation> observations;
    double wanted_us = 0;
    for (Entry& entry : entries_) {
      if (!share.spent() && entry.plan.executor == Executor::kLinear) make_trial(entry);
      if (entry.trial == nullptr) continue;
      trials.emplace_back(entry.trial.get(), entry.plan.steps.size());
      observations.push_back({&entry.plan, {}});
      wanted_us += kRunsWanted * entry.plan.predicted_us;
    }
    if (share.spent()) return prices_;
    try {
      const profile::Budget budget(std::min(share.left_us(), std::max(wanted_us, 2e5)));
      std::vector<StepTimes> times = time_steps(trials, budget);
      for (size_t i = 0; i < times.size(); ++i)
        observations[i].second = std::move(times[i].step_us);
    } catch (const Error&) {
      // The race finds out which of them fails.
      return prices_;
    }
    return prices_.observe(observations);
  }

  void enter_untuned() {
    const profile::CostModel estimates;
    const std::optional<int> usual = backend_set_.find(plan::kDefaultBackend);
    const std::vector<int> ranks =
        options_.backends.empty() && usual ? plan::ranks_favouring(backend_set_, *usual) : ranks_;
    const plan::Prices guesses(prices_.offers(), estimates, options_.threads);
    enter("untuned", kUntuned, plan::place(guesses, options_, ranks, plan::Effort::kQuick));
  }

  void enter_overlapped() {
    plan::Plan plan = plan::search_plan(prices_, {ranks_, true, options_.threads}, effort());
    double busy_us = 0;
    for (const plan::Step& step : plan.steps) busy_us += step.end_us - step.start_us;
    if (busy_us > plan.predicted_us * 1.001)
      enter("search, parallel", kOverlapped, std::move(plan));
  }

  /// Leaves the named entries, simplest first, and readies those that are worth their time in the
  /// race, the likeliest first. Returns the one that is predicted to win.
  size_t prepare_trials() {
    // Beyond any error of prediction.
    constexpr double kHopelessRatio = 2.5;
    // Kept until the others are ready, since they hold packed weights that those can share.
    std::vector<std::unique_ptr<Trial>> spare;
    for (Entry& entry : entries_) {
      // The other plans that overlap were simulated at these prices.
      if (entry.plan.executor == Executor::kLinear || entry.complexity == kUntuned)
        prices_.retime(entry.plan);
      if (entry.names.empty()) spare.push_back(std::move(entry.trial));
    }
    std::erase_if(entries_, [](const Entry& entry) { return entry.names.empty(); });
    std::stable_sort(entries_.begin(), entries_.end(),
                     [](const Entry& a, const Entry& b) { return a.complexity < b.complexity; });
    std::vector<Entry*> by_time;
    by_time.reserve(entries_.size());
    for (Entry& entry : entries_) by_time.push_back(&entry);
    std::stable_sort(by_time.begin(), by_time.end(), [](const Entry* a, const Entry* b) {
      return a->plan.predicted_us < b->plan.predicted_us;
    });
    Entry* favourite = nullptr;
    for (Entry* const entry : by_time) {
      const double us = entry->plan.predicted_us;
      // A hopeless plan still runs if that is cheap, since users want to see its time.
      const bool worth_it =
          favourite == nullptr || entry->complexity == kUntuned || 20 * us < budget_.left_us() ||
          (!budget_.spent() && us < kHopelessRatio * favourite->plan.predicted_us);
      if (worth_it) make_trial(*entry);
      if (favourite == nullptr && !entry->failed) favourite = entry;
    }
    return (favourite != nullptr ? favourite : by_time.front()) - entries_.data();
  }

  const plan::BackendSet& backend_set_;
  const plan::Options& options_;
  const Subject& subject_;
  RegionTester& tester_;
  const RegionSurvey survey_;
  const profile::Budget& budget_;
  const std::vector<int> ranks_;
  plan::Prices prices_;
  std::vector<Entry> entries_;
};

}  // namespace

Selection select_plan(plan::OfferTable& offers, const profile::CostModel& costs,
                      const plan::Options& options, const Subject& subject, RegionTester& tester,
                      const profile::Budget& budget,
                      const std::function<void(std::string_view, double)>& progress) {
  // Compiling is most of what regions cost, and the race reuses it.
  constexpr double kShareOfRegions = 0.65;
  progress("searching", 0);
  RegionSurvey survey = survey_regions(offers, costs, options, tester,
                                       profile::Budget(kShareOfRegions * budget.left_us()));
  PlanSelector selector(offers, costs, options, subject, tester, std::move(survey), budget);
  selector.enter_all();
  return std::move(selector).decide([&](double done) { progress("racing", (1 + done) / 2); });
}

}  // namespace triga::tune
