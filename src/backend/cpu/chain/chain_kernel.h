#pragma once

#include <functional>
#include <memory>

#include "backend/backend.h"
#include "backend/cpu/chain/schedule.h"

namespace triga::cpu {

using KernelMaker = std::function<std::unique_ptr<backend::Kernel>(backend::WeightCache&)>;

/// A chain that has float16 sums needs `make_wide`, for the same operators in float32. That kernel
/// is made when something first overflows, and then gives the results of each such run.
std::unique_ptr<backend::Kernel> make_chain_kernel(Chain chain, Schedule schedule,
                                                   const backend::Offer& offer,
                                                   backend::WeightCache& weights,
                                                   KernelMaker make_wide);

}  // namespace triga::cpu
