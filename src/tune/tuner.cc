#include "tune/tuner.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <utility>

#include "base/error.h"
#include "tune/measurer.h"
#include "tune/race.h"
#include "tune/selection.h"

namespace triga::tune {
namespace {

/// Of the budget. What measuring does not need goes to the races. Regions are compiled and timed
/// afterwards, and so leave the kernels less.
constexpr double kMeasuringShare = 0.7;
constexpr double kMeasuringShareBesideRegions = 0.35;

void save_measurements(const KnownCosts& known, TuneReport& report) {
  if (report.measured == 0 || known.store_path.empty()) return;
  const auto save = [&] { profile::save_store(known.store_path, known.profile.store); };
  if (known.in_cache) {
    write_to_cache(known.store_path, save, report.warnings);
  } else {
    save();
  }
}

/// Those that have kernels for every rewrite, or leave them to one that has.
plan::BackendSet own_cpu_backends(plan::BackendSet backend_set) {
  std::erase_if(backend_set.entries, [](const plan::BackendEntry& entry) {
    const std::string& id = entry.description.id;
    return id != plan::kDefaultBackend && id != "onednn" && id != plan::kFallbackBackend;
  });
  return backend_set;
}

class Tuner {
 public:
  Tuner(plan::BackendPool& pool, const plan::BackendSet& backend_set, const plan::Options& options,
        const TuneOptions& tuning, TuneReport& report)
      : pool_(pool),
        backend_set_(backend_set),
        cpu_backends_(own_cpu_backends(backend_set)),
        options_(options),
        tuning_(tuning),
        report_(report),
        known_(load_known_costs(options, report.warnings)) {}

  void run(std::span<const Subject> subjects, const Keep& keep) {
    double operators_left = 0;
    for (const Subject& subject : subjects) {
      add_offers(subject, backend_set_);
      if (subject.fused != nullptr) add_offers(*subject.fused, cpu_backends_);
      operators_left += static_cast<double>(subject.graph->ops.size() + 1);
    }
    measure();

    const profile::CostModel costs(known_.profile);
    const int measured = report_.measured;
    for (auto subject = subjects.rbegin(); subject != subjects.rend(); ++subject) {
      const auto operators = static_cast<double>(subject->graph->ops.size() + 1);
      choose(*subject, costs, operators / operators_left, keep);
      operators_left -= operators;
    }
    if (report_.measured > measured) save_measurements(known_, report_);
  }

 private:
  void add_offers(const Subject& subject, const plan::BackendSet& backend_set) {
    offers_.emplace_back(*subject.graph, backend_set,
                         plan::OfferTable::Query{.pins = options_.pins,
                                                 .imported = &known_.profile.imported,
                                                 .thorough = true,
                                                 .has_time = [this] {
                                                   return !budget_.spent() ||
                                                          options_.scheduler != Scheduler::kSearch;
                                                 }});
  }

  void measure() {
    const bool has_regions =
        std::any_of(offers_.begin(), offers_.end(), std::mem_fn(&plan::OfferTable::has_members));
    done_ = has_regions ? kMeasuringShareBesideRegions : kMeasuringShare;
    const auto progress = [&](double part) {
      if (tuning_.progress) tuning_.progress("measuring", part * done_);
    };
    measure_and_save(offers_, options_.threads, tuning_, profile::Budget(budget_.left_us() * done_),
                     progress, known_, report_);
  }

  /// Takes `share` of the time that is left.
  Selection select(const Subject& subject, const profile::CostModel& costs, double share) {
    plan::OfferTable& offers = *std::find_if(
        offers_.begin(), offers_.end(),
        [&](const plan::OfferTable& table) { return &table.graph() == subject.graph; });
    RegionTester tester(offers, pool_, options_.threads, tuning_, known_.profile.store, report_);
    const auto progress = [&](std::string_view phase, double part) {
      if (tuning_.progress) tuning_.progress(phase, done_ + (1 - done_) * share * part);
    };
    Selection result = select_plan(offers, costs, options_, subject, tester,
                                   profile::Budget(budget_.left_us() * share), progress);
    done_ += (1 - done_) * share;
    return result;
  }

  void choose(const Subject& subject, const profile::CostModel& costs, double share,
              const Keep& keep) {
    constexpr double kShareOfFused = 0.25;
    // Of the rest. The remainder is for the race between the two.
    constexpr double kShareOfPlain = 0.85;
    if (subject.fused == nullptr) {
      Selection result = select(subject, costs, share);
      report_.contenders = std::move(result.contenders);
      return keep(subject, *subject.graph, backend_set_, std::move(result.winner));
    }
    Selection results[] = {select(*subject.fused, costs, share * kShareOfFused),
                           select(subject, costs, share * kShareOfPlain)};
    Trial* const trials[] = {results[0].trial.get(), results[1].trial.get()};
    const RaceResult final =
        race(trials, profile::Budget(budget_.left_us() * share), [](double) {});
    const int winner = final.winner >= 0
                           ? final.winner
                           : results[1].winner.predicted_us < results[0].winner.predicted_us;

    report_.contenders.clear();
    for (int form = 0; form < 2; ++form) {
      const std::vector<TuneReport::Contender>& all = results[form].contenders;
      const double own_us =
          std::find_if(all.begin(), all.end(), std::mem_fn(&TuneReport::Contender::chosen))
              ->measured_us;
      for (TuneReport::Contender contender : all) {
        if (form == 0) contender.name += ", all rewrites";
        // The machine's speed may have changed between the races.
        if (own_us > 0 && final.times_us[form] > 0)
          contender.measured_us *= final.times_us[form] / own_us;
        contender.chosen &= form == winner;
        report_.contenders.push_back(std::move(contender));
      }
    }
    keep(subject, winner == 0 ? *subject.fused->graph : *subject.graph,
         winner == 0 ? cpu_backends_ : backend_set_, std::move(results[winner].winner));
  }

  plan::BackendPool& pool_;
  const plan::BackendSet& backend_set_;
  const plan::BackendSet cpu_backends_;
  const plan::Options& options_;
  const TuneOptions& tuning_;
  TuneReport& report_;
  const profile::Budget budget_{tuning_.budget_seconds * 1e6};
  KnownCosts known_;
  std::vector<plan::OfferTable> offers_;
  /// The share of all work, for the progress.
  double done_ = 0;
};

}  // namespace

KnownCosts load_known_costs(const plan::Options& options, std::vector<std::string>& warnings) {
  KnownCosts known;
  if (!options.profile.empty()) {
    known = {profile::load_profile(options.profile), options.profile};
    if (!known.profile.is_imported) return known;
  }
  known.store_path = profile::cached_store_path();
  known.in_cache = true;
  try {
    if (!known.store_path.empty()) {
      known.profile.store = profile::load_profile(known.store_path).store;
    }
  } catch (const Error& error) {
    warnings.push_back(fmt::format("{}; measuring anew", error.what()));
  }
  return known;
}

void write_to_cache(const std::string& path, const std::function<void()>& write,
                    std::vector<std::string>& warnings) {
  // If this fails so does the write, with a better message.
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  try {
    write();
  } catch (const Error& error) {
    if (warnings.empty() || warnings.back() != error.what()) warnings.emplace_back(error.what());
  }
}

void measure_and_save(std::span<const plan::OfferTable> offer_tables, int threads,
                      const TuneOptions& tuning, const profile::Budget& budget,
                      const std::function<void(double)>& progress, KnownCosts& known,
                      TuneReport& report) {
  constexpr double kSaveEveryUs = 3e6;
  profile::Budget until_saving(kSaveEveryUs);
  const auto on_progress = [&](double part) {
    if (until_saving.spent()) {
      save_measurements(known, report);
      until_saving = profile::Budget(kSaveEveryUs);
    }
    progress(part);
  };
  try {
    measure_missing(offer_tables, threads, tuning, budget, on_progress, known.profile.store,
                    report);
  } catch (...) {
    save_measurements(known, report);
    throw;
  }
  save_measurements(known, report);
}

void tune_subjects(std::span<const Subject> subjects, plan::BackendPool& pool,
                   const plan::BackendSet& backend_set, const plan::Options& options,
                   const TuneOptions& tuning, const Keep& keep, TuneReport& report) {
  Tuner(pool, backend_set, options, tuning, report).run(subjects, keep);
}

}  // namespace triga::tune
