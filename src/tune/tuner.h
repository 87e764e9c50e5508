#pragma once

#include <functional>
#include <span>

#include "plan/backend_set.h"
#include "plan/offer_table.h"
#include "profile/statistics.h"
#include "profile/store_file.h"
#include "tune/tuning.h"

namespace triga::tune {

/// What tuning starts from: the profile that the options name, and the cache's store unless that
/// profile is a store itself. A damaged store in the cache adds a warning and counts as empty.
struct KnownCosts {
  profile::Profile profile;
  /// Where new measurements go; empty for nowhere.
  std::string store_path;
  bool in_cache = false;
};

KnownCosts load_known_costs(const plan::Options& options, std::vector<std::string>& warnings);

/// `measure_missing`, which saves as it goes, so that a kill loses a few seconds at most.
void measure_and_save(std::span<const plan::OfferTable> offer_tables, int threads,
                      const TuneOptions& tuning, const profile::Budget& budget,
                      const std::function<void(double)>& progress, KnownCosts& known,
                      TuneReport& report);

/// Runs `write`, after making the folders of `path`, which is in the cache. A failure is only a
/// warning.
void write_to_cache(const std::string& path, const std::function<void()>& write,
                    std::vector<std::string>& warnings);

/// Told a subject, which of its graphs has won, and that graph's plan over those backends.
using Keep =
    std::function<void(const Subject&, const ir::Graph&, const plan::BackendSet&, plan::Plan)>;

/// Measures what the subjects need, then finds the plan of each and gives it to `keep`. Later
/// subjects come first, since those are the ones that earlier ones call.
void tune_subjects(std::span<const Subject> subjects, plan::BackendPool& pool,
                   const plan::BackendSet& backend_set, const plan::Options& options,
                   const TuneOptions& tuning, const Keep& keep, TuneReport& report);

}  // namespace triga::tune
