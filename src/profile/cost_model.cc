#include "profile/cost_model.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "base/core_classes.h"

namespace triga::profile {
namespace {

/// Keeps ratios and logarithms finite for backends that estimate nothing.
constexpr double kLeastEstimateUs = 0.01;

double log_size(double estimate_us) { return std::log(std::max(estimate_us, kLeastEstimateUs)); }

double correction_of(const Store::Record& record) {
  return record.time.median_us / threaded_estimate(record.estimate_us, record.threads);
}

/// From the record of these shapes with the nearest thread count.
std::optional<double> correct_by_threads(std::span<const Store::Record> series,
                                         const Workload& workload, int threads) {
  const Store::Record* nearest = nullptr;
  for (const Store::Record& record : series) {
    if (record.shapes != workload.shapes) continue;
    if (nearest == nullptr ||
        std::abs(record.threads - threads) < std::abs(nearest->threads - threads)) {
      nearest = &record;
    }
  }
  if (nearest == nullptr) return std::nullopt;
  return correction_of(*nearest);
}

/// Between the next smaller and the next larger record, on a logarithmic scale of size. Outside
/// them the nearest holds.
std::optional<double> correct_by_size(std::span<const Store::Record> series,
                                      const Workload& workload, int threads) {
  const Store::Record* below = nullptr;
  const Store::Record* above = nullptr;
  for (const Store::Record& record : series) {
    if (record.threads != threads) continue;
    if (record.estimate_us <= workload.estimate_us) {
      if (below == nullptr || record.estimate_us > below->estimate_us) below = &record;
    } else if (above == nullptr || record.estimate_us < above->estimate_us) {
      above = &record;
    }
  }
  if (below == nullptr && above == nullptr) return std::nullopt;
  if (below == nullptr || above == nullptr)
    return correction_of(below != nullptr ? *below : *above);
  const double span = log_size(above->estimate_us) - log_size(below->estimate_us);
  const double part = log_size(workload.estimate_us) - log_size(below->estimate_us);
  return std::lerp(correction_of(*below), correction_of(*above), span > 0 ? part / span : 0);
}

}  // namespace

std::string_view name_of(Source source) {
  constexpr std::string_view kNames[] = {"measured", "imported", "interpolated", "estimated"};
  return kNames[static_cast<int>(source)];
}

double threaded_estimate(double one_thread_us, int threads) {
  constexpr double kForkAndJoinUs = 0.8;
  // Each added thread gives a little less than a whole one, as slices never divide evenly.
  constexpr double kEfficiency = 0.9;
  one_thread_us = std::max(one_thread_us, kLeastEstimateUs);
  if (threads == 1) return one_thread_us;
  double added = 0;
  for (int thread = 1; thread < threads; ++thread)
    added += class_of_thread(process_core_classes(), thread).speed;
  return one_thread_us / (1 + kEfficiency * added) + kForkAndJoinUs;
}

CostModel::CostModel(Profile profile) : profile_(std::move(profile)) {
  std::map<std::pair<std::string, std::string>, std::vector<double>> ratios;
  for (const auto& [name, records] : profile_.store.all()) {
    for (const std::string& algorithm : {std::get<1>(name), std::string()}) {
      std::vector<double>& all = ratios[{std::get<0>(name), algorithm}];
      for (const Store::Record& record : records) all.push_back(correction_of(record));
    }
  }
  for (const auto& [key, all] : ratios) corrections_[key] = median(all);
}

Cost CostModel::cost(const Workload& workload, int threads) const {
  if (const Store::Record* record = profile_.store.find(workload, threads)) {
    return {record->time.median_us, Source::kMeasured};
  }
  const double estimate = threaded_estimate(workload.estimate_us, threads);
  const std::span<const Store::Record> series = profile_.store.series_of(workload);
  std::optional<double> correction = correct_by_threads(series, workload, threads);
  if (!correction) correction = correct_by_size(series, workload, threads);
  if (correction) return {estimate * *correction, Source::kInterpolated};
  auto found = corrections_.find({workload.backend, workload.algorithm});
  if (found == corrections_.end()) found = corrections_.find({workload.backend, {}});
  return {estimate * (found == corrections_.end() ? 1 : found->second), Source::kEstimated};
}

}  // namespace triga::profile
