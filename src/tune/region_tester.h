#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "plan/offer_table.h"
#include "profile/profiler.h"
#include "profile/statistics.h"
#include "profile/store.h"
#include "tune/tuning.h"

namespace triga::tune {

/// Compiles, checks and times the regions of one graph, each at most once. What passed stays
/// compiled for the race.
class RegionTester {
 public:
  /// All the arguments must outlive it. New times go into `store`, and warnings into `report`.
  RegionTester(const plan::OfferTable& offers, plan::BackendPool& pool, int threads,
               const TuneOptions& tuning, profile::Store& store, TuneReport& report);

  /// Whether it compiles, runs and gives the right answers. Warns if not.
  bool passes(const plan::Candidate& region);
  bool is_tested(const plan::Candidate& region) const { return faults_.contains(key_of(region)); }
  /// The operators that make a region fail, as far as the budget lets them be found.
  std::vector<ir::OpId> culprits_in(const plan::Candidate& region, const profile::Budget& budget);

  /// Adds the region to `times`, unless it fails. It is compiled only if the store lacks its time.
  void time(const plan::Candidate& region, const profile::Budget& budget);
  const std::vector<std::pair<plan::Candidate, double>>& times() const { return times_; }

 private:
  using Key = std::tuple<int, std::vector<ir::OpId>, int>;

  static Key key_of(const plan::Candidate& region) {
    return {region.backend, region.offer.ops, region.offer.max_threads};
  }
  const plan::BackendEntry& entry_of(const plan::Candidate& region) const {
    return offers_.backend_set().entries[region.backend];
  }
  /// Empty if there is none, and then `probe` has it compiled.
  std::string fault_in(const plan::Candidate& region, profile::Probe& probe);

  const plan::OfferTable& offers_;
  plan::BackendPool& pool_;
  int threads_;
  const TuneOptions& tuning_;
  profile::Store& store_;
  TuneReport& report_;
  profile::Profiler profiler_;
  std::map<Key, std::string> faults_;
  std::map<Key, profile::Probe> probes_;
  std::vector<std::pair<plan::Candidate, double>> times_;
};

}  // namespace triga::tune
