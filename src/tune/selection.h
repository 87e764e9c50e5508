#pragma once

#include <functional>
#include <vector>

#include "plan/offer_table.h"
#include "profile/cost_model.h"
#include "tune/tuning.h"

namespace triga::tune {

struct Selection {
  plan::Plan winner;
  std::vector<TuneReport::Contender> contenders;
};

/// Finds the few plans of one graph that could be the fastest, and lets the clock choose. The
/// untuned plan and each backend alone are always among them, so neither tuning nor adding a
/// backend makes a model slower.
Selection select_plan(const plan::OfferTable& offers, const profile::CostModel& costs,
                      const plan::Options& options, const Subject& subject,
                      const profile::Budget& budget,
                      const std::function<void(std::string_view, double)>& progress);

}  // namespace triga::tune
