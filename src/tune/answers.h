#pragma once

#include <string>

#include "plan/backend_set.h"
#include "plan/offer_table.h"
#include "tune/tuning.h"

namespace triga::tune {

/// Says how a region's results differ from those of Triga's own kernels, if they do by more than
/// rounding explains; else gives nothing. Both run after the operators that lead up to the region,
/// so that it meets values such as it will in a run. Throws if the region fails.
std::string find_wrong_answer(const ir::Graph& graph, const plan::BackendEntry& backend,
                              const backend::Offer& region, plan::BackendPool& pool, int threads,
                              const TuneOptions& tuning);

}  // namespace triga::tune
