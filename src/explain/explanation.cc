#include "explain/explanation.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "tune/race.h"

namespace triga::explain {

std::vector<OperatorTotal> totals_by_operator(const Explanation& explanation) {
  std::vector<OperatorTotal> totals;
  std::map<std::pair<std::string, std::set<std::string>>, size_t> indices;
  for (const Explanation::Step& step : explanation.steps) {
    std::set<std::string> seen;
    std::vector<std::string> types;
    for (const std::string& type : step.types) {
      if (seen.insert(type).second) types.push_back(type);
    }
    const auto [found, is_new] = indices.try_emplace({step.backend, seen}, totals.size());
    if (is_new) totals.push_back({std::move(types), step.backend});
    OperatorTotal& total = totals[found->second];
    ++total.steps;
    total.predicted_us += step.end_us - step.start_us;
    if (step.measured_us) total.measured_us = total.measured_us.value_or(0) + *step.measured_us;
  }
  std::stable_sort(totals.begin(), totals.end(),
                   [](const OperatorTotal& a, const OperatorTotal& b) { return a.us() > b.us(); });
  return totals;
}

void add_measurements(Explanation& explanation, tune::Trial& trial, double seconds) {
  const std::pair timed(&trial, explanation.steps.size());
  const tune::StepTimes times =
      tune::time_steps({&timed, 1}, profile::Budget(seconds * 1e6)).front();
  for (size_t step = 0; step < explanation.steps.size(); ++step) {
    explanation.steps[step].measured_us = times.step_us[step];
  }
  explanation.measured_us = times.total_us;
}

}  // namespace triga::explain
