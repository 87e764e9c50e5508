#include "tune/tuner.h"

#include <filesystem>
#include <utility>

#include "base/error.h"
#include "tune/measurer.h"
#include "tune/selection.h"

namespace triga::tune {
namespace {

/// Of the budget. What measuring does not need goes to the races.
constexpr double kMeasuringShare = 0.7;

void save_measurements(const KnownCosts& known, TuneReport& report) {
  if (report.measured == 0 || known.store_path.empty()) return;
  const auto save = [&] { profile::save_store(known.store_path, known.profile.store); };
  if (known.in_cache) {
    write_to_cache(known.store_path, save, report.warnings);
  } else {
    save();
  }
}

/// Saves as it goes, so that a kill or a cancellation loses a few seconds at most.
void measure_and_save(std::span<const plan::OfferTable> offer_tables, const plan::Options& options,
                      const TuneOptions& tuning, KnownCosts& known, TuneReport& report) {
  constexpr double kSaveEveryUs = 3e6;
  const profile::Budget budget(tuning.budget_seconds * 1e6 * kMeasuringShare);
  profile::Budget until_saving(kSaveEveryUs);
  const auto progress = [&](double done) {
    if (until_saving.spent()) {
      save_measurements(known, report);
      until_saving = profile::Budget(kSaveEveryUs);
    }
    if (tuning.progress) tuning.progress("measuring", done * kMeasuringShare);
  };
  try {
    measure_missing(offer_tables, options.threads, tuning, budget, progress, known.profile.store,
                    report);
  } catch (...) {
    save_measurements(known, report);
    throw;
  }
  save_measurements(known, report);
}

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

void tune_subjects(std::span<const Subject> subjects, const plan::BackendSet& backend_set,
                   const plan::Options& options, const TuneOptions& tuning,
                   const std::function<void(const ir::Graph&, plan::Plan)>& keep,
                   TuneReport& report) {
  const profile::Budget budget(tuning.budget_seconds * 1e6);
  KnownCosts known = load_known_costs(options, report.warnings);
  std::vector<plan::OfferTable> offer_tables;
  offer_tables.reserve(subjects.size());
  double operators_left = 0;
  for (const Subject& subject : subjects) {
    const plan::OfferTable::Query query{options.pins, {}, &known.profile.imported, true};
    offer_tables.emplace_back(*subject.graph, backend_set, query);
    operators_left += static_cast<double>(subject.graph->ops.size() + 1);
  }
  measure_and_save(offer_tables, options, tuning, known, report);

  const profile::CostModel costs(std::move(known.profile));
  double done = kMeasuringShare;
  for (size_t index = subjects.size(); index-- > 0;) {
    const ir::Graph& graph = *subjects[index].graph;
    const double share = static_cast<double>(graph.ops.size() + 1) / operators_left;
    const auto progress = [&](std::string_view phase, double part) {
      if (tuning.progress) tuning.progress(phase, done + (1 - done) * share * part);
    };
    Selection result = select_plan(offer_tables[index], costs, options, subjects[index],
                                   profile::Budget(budget.left_us() * share), progress);
    report.contenders = std::move(result.contenders);
    keep(graph, std::move(result.winner));
    done += (1 - done) * share;
    operators_left -= static_cast<double>(graph.ops.size() + 1);
  }
}

}  // namespace triga::tune
