#pragma once

#include <span>
#include <string>
#include <vector>

#include "planner/saved_plan.h"

namespace triga::planner {

void write_plans(const std::string& path, const std::string& model,
                 std::span<const SavedPlan> plans);

/// Throws if the file is damaged, of a later version, or made for another model.
std::vector<SavedPlan> read_plans(const std::string& path, const std::string& model);

/// Where the cache keeps the tuned plan of one graph; empty if there is no cache.
std::string cached_plan_path(const std::string& model, const std::string& fingerprint,
                             const plan::Options& options);

}  // namespace triga::planner
