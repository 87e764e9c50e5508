#include "tune/race.h"

#include <algorithm>
#include <cmath>

#include "triga/error.h"

namespace triga::tune {
namespace {

constexpr int kFewestRounds = 7;
constexpr int kMostRounds = 60;

/// The median run of a short burst. The first run refills the caches after another plan's turn, so
/// it counts only if it is so long that this cannot matter.
double time_burst(Trial& trial) {
  constexpr double kBurstUs = 1500;
  constexpr double kLongRunUs = 30000;
  const auto run = [&] { return profile::time_us([&] { trial.run({}); }); };
  if (const double first = run(); first > kLongRunUs) return first;
  const profile::Budget burst(kBurstUs);
  std::vector<double> times = {run()};
  while (!burst.spent()) times.push_back(run());
  return profile::median(times);
}

/// How much faster one trial is than another, as a logarithm, over the rounds that both ran.
struct Lead {
  Lead(const std::vector<double>& challenger, const std::vector<double>& holder) {
    std::vector<double> ratios(std::min(challenger.size(), holder.size()));
    for (size_t i = 0; i < ratios.size(); ++i) ratios[i] = std::log(holder[i] / challenger[i]);
    const profile::Summary summary = profile::summarize(ratios);
    // The standard error of a median, from the median deviation. Few rounds understate that.
    constexpr double kErrorPerDeviation = 1.86;
    constexpr double kErrorOfOneRound = 0.03;
    gain = summary.median_us;
    error = std::max(kErrorPerDeviation * summary.spread_us / std::sqrt(summary.count),
                     kErrorOfOneRound / summary.count);
  }

  double gain = 0;
  double error = 0;
};

int leader_of(const std::vector<std::vector<double>>& rounds) {
  constexpr double kLeastGain = 0.003;
  int leader = -1;
  for (int index = 0; index < rounds.size(); ++index) {
    if (rounds[index].empty()) continue;
    if (leader >= 0) {
      const Lead lead(rounds[index], rounds[leader]);
      if (lead.gain <= std::max(lead.error, kLeastGain)) continue;
    }
    leader = index;
  }
  return leader;
}

void retire_losers(const std::vector<std::vector<double>>& rounds, std::vector<Trial*>& running) {
  const int leader = leader_of(rounds);
  for (size_t index = 0; index < running.size(); ++index) {
    if (running[index] == nullptr) continue;
    // Until a few rounds have shown the noise, only taking twice as long is a clear loss.
    const double clear_loss = rounds[index].size() < kFewestRounds ? std::log(2) : 0.03;
    const Lead lead(rounds[leader], rounds[index]);
    if (lead.gain > clear_loss + 2 * lead.error) running[index] = nullptr;
  }
}

}  // namespace

RaceResult race(std::span<Trial* const> trials, const profile::Budget& budget,
                const std::function<void(double)>& progress) {
  std::vector<Trial*> running(trials.begin(), trials.end());
  std::vector<std::vector<double>> rounds(trials.size());
  for (int round = 1; round <= kMostRounds; ++round) {
    for (size_t index = 0; index < running.size(); ++index) {
      try {
        if (running[index] == nullptr) continue;
        rounds[index].push_back(time_burst(*running[index]));
        running[index]->end_turn();
      } catch (const Error&) {
        running[index] = nullptr;
        rounds[index].clear();
      }
    }
    progress(static_cast<double>(round) / kMostRounds);
    if (budget.spent()) break;
    retire_losers(rounds, running);
    const size_t left = running.size() - std::count(running.begin(), running.end(), nullptr);
    if (left <= 1 && round >= kFewestRounds) break;
  }
  RaceResult result{.winner = leader_of(rounds)};
  result.times_us.reserve(rounds.size());
  // Through the lead over the winner, so that those who left early compare fairly.
  for (const std::vector<double>& times : rounds) {
    result.times_us.push_back(times.empty()
                                  ? 0
                                  : profile::median(rounds[result.winner]) *
                                        std::exp(Lead(rounds[result.winner], times).gain));
  }
  return result;
}

std::vector<StepTimes> time_steps(std::span<const std::pair<Trial*, size_t>> trials,
                                  const profile::Budget& budget) {
  constexpr int kMostRuns = 200;
  // By trial, then by step, with the whole run last.
  std::vector<std::vector<std::vector<double>>> samples;
  for (const auto& [trial, steps] : trials) {
    trial->run({});
    samples.emplace_back(steps + 1);
  }
  for (int run = 0; run == 0 || (run < kMostRuns && !budget.spent()); ++run) {
    for (size_t index = 0; index < trials.size(); ++index) {
      Trial& trial = *trials[index].first;
      // The whole is timed without the clock readings of the steps, and refills the caches.
      samples[index].back().push_back(profile::time_us([&] { trial.run({}); }));
      std::vector<double> step_us(trials[index].second);
      trial.run(step_us);
      trial.end_turn();
      for (size_t step = 0; step < step_us.size(); ++step) {
        samples[index][step].push_back(step_us[step]);
      }
    }
  }
  std::vector<StepTimes> times(trials.size());
  for (size_t index = 0; index < trials.size(); ++index) {
    times[index].total_us = profile::median(samples[index].back());
    samples[index].pop_back();
    for (const auto& step : samples[index]) times[index].step_us.push_back(profile::median(step));
  }
  return times;
}

}  // namespace triga::tune
