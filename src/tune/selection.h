#pragma once

#include <functional>
#include <vector>

#include "plan/offer_table.h"
#include "profile/cost_model.h"
#include "tune/region_tester.h"
#include "tune/tuning.h"

namespace triga::tune {

struct Selection {
  plan::Plan winner;
  std::vector<TuneReport::Contender> contenders;
  /// The winner's; null if it did not run.
  std::unique_ptr<Trial> trial;
};

/// Finds the few plans of one graph that could be the fastest, and lets the clock choose. The
/// untuned plan and each backend alone are always among them, so neither tuning nor adding a
/// backend makes a model slower. So are all that each backend supports of regions, and none.
Selection select_plan(plan::OfferTable& offers, const profile::CostModel& costs,
                      const plan::Options& options, const Subject& subject, RegionTester& tester,
                      const profile::Budget& budget,
                      const std::function<void(std::string_view, double)>& progress);

}  // namespace triga::tune
