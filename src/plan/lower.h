#pragma once

#include <memory>
#include <vector>

#include "exec/program.h"
#include "plan/plan.h"

namespace triga::plan {

/// Turns a plan of `graph` into steps on planned memory. The kernels of backends are left out,
/// since they take the time and `prepare_kernels` can wait until the memory is known to be there.
exec::Program lower(std::shared_ptr<const ir::Graph> graph, const Plan& plan);

/// Completes `program`, which was lowered from `plan`, on all of `threads`. Returns the offers
/// that failed, a region as the operators that are to blame; the program can run only if there are
/// none.
std::vector<Rejection> prepare_kernels(exec::Program& program, const Plan& plan,
                                       backend::WeightCache& weights, ThreadGroup& threads);

}  // namespace triga::plan
