#include "profile/sampler.h"

#include <algorithm>
#include <cmath>

#include "triga/error.h"

namespace triga::profile {
namespace {

constexpr int kFewestSamples = 3;
constexpr int kSteadySamples = 7;
constexpr int kMostSamples = 21;

struct Standing {
  std::vector<double> samples;
  Summary summary;
  bool out = false;
};

void take_sample(const Entrant& entrant, int round, Standing& standing) {
  try {
    // The first run pays for page faults and lazy set-up, so it counts only if it is the only one.
    if (round == 1) standing.samples.clear();
    standing.samples.push_back(entrant.sample());
    standing.summary = summarize(standing.samples);
  } catch (const Error&) {
    standing = {.out = true};
  }
}

bool is_steady(const Summary& summary) {
  constexpr double kGoodError = 0.005;
  return summary.count >= kSteadySamples &&
         summary.spread_us <= kGoodError * summary.median_us * std::sqrt(summary.count);
}

/// Noise only ever adds time, so an entrant has lost when even its best is far behind. The fewer
/// the samples, the farther it has to be.
bool has_lost(const Standing& standing, double leader_us) {
  const double margin = standing.samples.size() < kFewestSamples ? 3 : 1.3;
  return *std::min_element(standing.samples.begin(), standing.samples.end()) > margin * leader_us;
}

void drop_decided(std::span<const Entrant> entrants, std::vector<Standing>& standings) {
  for (size_t i = 0; i < entrants.size(); ++i) {
    if (standings[i].out) continue;
    double leader_us = standings[i].summary.median_us;
    for (size_t j = 0; j < entrants.size(); ++j) {
      if (entrants[j].selector != entrants[i].selector || standings[j].samples.empty()) continue;
      leader_us = std::min(leader_us, standings[j].summary.median_us);
    }
    standings[i].out = is_steady(standings[i].summary) || has_lost(standings[i], leader_us);
  }
}

}  // namespace

std::vector<Summary> sample_interleaved(std::span<const Entrant> entrants, const Budget& share,
                                        const Budget& limit) {
  std::vector<Standing> standings(entrants.size());
  for (int round = 0; round <= kMostSamples && !limit.spent(); ++round) {
    if (round > kFewestSamples && share.spent()) break;
    if (round > 1) drop_decided(entrants, standings);
    for (size_t i = 0; i < entrants.size() && !limit.spent(); ++i) {
      if (!standings[i].out) take_sample(entrants[i], round, standings[i]);
    }
  }
  std::vector<Summary> summaries;
  summaries.reserve(standings.size());
  for (const Standing& standing : standings) summaries.push_back(standing.summary);
  return summaries;
}

}  // namespace triga::profile
