// The regions of a plan. They are never listed: a backend says which operators it supports and what
// each adds, and sched/regions.h draws the borders.
#pragma once

#include <span>
#include <vector>

#include "base/function_ref.h"
#include "plan/task_graph.h"

namespace triga::plan {

/// The regions of the fastest plan that is found within the ranks, for `work` as in
/// sched/schedulers.h. None if no backend takes regions.
Regions draw_regions(const Prices& prices, const SearchSpace& search_space, int64_t work);

/// The regions that the members among the candidates of `cover` make.
Regions regions_of_cover(const Prices& prices, const SearchSpace& search_space,
                         std::span<const int> cover);

Regions regions_of(const Plan& plan);

/// The operators of a region that failed, which its backend should lose: those that fail alone, and
/// the middle one of any stretch that fails only as a whole. `fails` is asked about stretches of
/// `ops`, which are regions too.
std::vector<ir::OpId> find_culprits(std::span<const ir::OpId> ops,
                                    FunctionRef<bool(std::span<const ir::OpId>)> fails);

}  // namespace triga::plan
