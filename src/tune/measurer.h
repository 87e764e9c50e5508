#pragma once

#include <functional>
#include <span>

#include "plan/offer_table.h"
#include "profile/store.h"
#include "tune/tuning.h"

namespace triga::tune {

/// Times the kernels and copies that plans of these graphs could use and that `store` lacks, the
/// costliest first, until `budget` is spent. Adds to the report's counts and warnings, and tells
/// `progress` the share that is done. What an earlier call with enough budget left out, a later one
/// leaves out too.
void measure_missing(std::span<const plan::OfferTable> offer_tables, int threads,
                     const TuneOptions& options, const profile::Budget& budget,
                     const std::function<void(double)>& progress, profile::Store& store,
                     TuneReport& report);

}  // namespace triga::tune
