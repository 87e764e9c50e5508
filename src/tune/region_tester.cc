#include "tune/region_tester.h"

#include <algorithm>

#include "backend/region.h"
#include "base/error.h"
#include "plan/regions.h"
#include "profile/sampler.h"
#include "tune/answers.h"

namespace triga::tune {

RegionTester::RegionTester(const plan::OfferTable& offers, plan::BackendPool& pool, int threads,
                           const TuneOptions& tuning, profile::Store& store, TuneReport& report)
    : offers_(offers),
      pool_(pool),
      threads_(threads),
      tuning_(tuning),
      store_(store),
      report_(report),
      profiler_(offers.graph(), threads, tuning.with_threads, tuning.weights) {}

std::string RegionTester::fault_in(const plan::Candidate& region, profile::Probe& probe) {
  const char* failure = "does not compile";
  try {
    probe = profiler_.kernel(*entry_of(region).backend, region.offer);
    failure = "fails in a run";
    const std::string wrong = find_wrong_answer(offers_.graph(), entry_of(region), region.offer,
                                                pool_, threads_, tuning_);
    return wrong.empty() ? "" : "gives wrong answers: " + wrong;
  } catch (const Error& error) {
    return fmt::format("{}: {}", failure, error.what());
  }
}

bool RegionTester::passes(const plan::Candidate& region) {
  const auto [known, is_new] = faults_.try_emplace(key_of(region));
  std::string& fault = known->second;
  if (!is_new) return fault.empty();
  profile::Probe probe;
  fault = fault_in(region, probe);
  if (fault.empty()) {
    probes_[key_of(region)] = std::move(probe);
  } else {
    report_.warnings.push_back(
        fmt::format("{} loses {}, which {}", entry_of(region).description.id,
                    backend::describe_region(offers_.graph(), region.offer.ops), fault));
  }
  return fault.empty();
}

std::vector<ir::OpId> RegionTester::culprits_in(const plan::Candidate& region,
                                                const profile::Budget& budget) {
  return plan::find_culprits(region.offer.ops, [&](std::span<const ir::OpId> ops) {
    if (budget.spent()) return true;
    profile::Probe probe;
    const backend::Backend& backend = *entry_of(region).backend;
    return !fault_in({region.backend,
                      backend.offer_region(offers_.topology(), {ops.begin(), ops.end()}, threads_)},
                     probe)
                .empty();
  });
}

void RegionTester::time(const plan::Candidate& region, const profile::Budget& budget) {
  // Of what is left, once it has the few samples that any kernel gets.
  constexpr double kShareOfBudget = 0.02;
  const auto is_same = [&](const auto& timed) { return key_of(timed.first) == key_of(region); };
  if (std::any_of(times_.begin(), times_.end(), is_same)) return;

  const profile::Workload workload = plan::job_of(offers_, region).workload;
  const int threads = region.offer.max_threads;
  if (const profile::Store::Record* known = store_.find(workload, threads)) {
    ++report_.reused;
    times_.emplace_back(region, known->time.median_us);
    return;
  }
  if (budget.spent()) return;
  try {
    const auto kept = probes_.find(key_of(region));
    const profile::Probe probe = kept != probes_.end()
                                     ? kept->second
                                     : profiler_.kernel(*entry_of(region).backend, region.offer);
    const profile::Entrant entrant{[&] { return probe(threads); }};
    const profile::Summary time =
        profile::sample_interleaved({&entrant, 1},
                                    profile::Budget(kShareOfBudget * budget.left_us()), budget)
            .front();
    if (time.count == 0) return;
    store_.add(workload, threads, time);
    ++report_.measured;
    times_.emplace_back(region, time.median_us);
  } catch (const Error&) {
    // If a plan wants it, `passes` says what is wrong.
  }
}

}  // namespace triga::tune
