#pragma once

#include <string>
#include <vector>

#include "plan/options.h"
#include "profile/cost_model.h"
#include "tune/region_tester.h"

namespace triga::tune {

/// Sets of regions that have passed their tests.
struct RegionSurvey {
  struct Alternative {
    /// "litert:gpu on all that it supports"
    std::string name;
    plan::Regions regions;
  };

  /// Only those that pins or refusals leave no way round.
  plan::Regions fewest;
  /// The search's choice, at the prices that the timed regions have corrected.
  plan::Regions best;
  /// What a runtime's rule of thumb would do.
  std::vector<Alternative> alternatives;
};

/// Compiles and times a few sets of regions: all that each backend supports, stretches of that to
/// see where its time goes, and then what the search draws from those times. No compilation starts
/// once the budget is spent, but those that no plan can do without. `offers`, which the tester has
/// too, loses the operators that make regions fail.
RegionSurvey survey_regions(plan::OfferTable& offers, const profile::CostModel& costs,
                            const plan::Options& options, RegionTester& tester,
                            const profile::Budget& budget);

}  // namespace triga::tune
