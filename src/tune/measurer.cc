#include "tune/measurer.h"

#include <algorithm>
#include <deque>
#include <set>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "plan/placement.h"
#include "profile/profiler.h"
#include "profile/sampler.h"

namespace triga::tune {
namespace {

/// One kernel or copy, on the thread counts that are worth timing.
struct Specimen {
  profile::Workload workload;
  std::vector<int> threads;
  std::function<profile::Probe()> make_probe;
  /// Equal among the specimens of a batch that do the same work on the same processor.
  int selector = 0;
};

/// Specimens that are sampled in turn: the candidates that end at one operator, or the copies of
/// one tensor.
struct Batch {
  std::vector<Specimen> specimens;
  /// What the batch is likely to add to a run.
  double weight_us = 0;
};

/// Lists what there is to measure in one graph.
class Survey {
 public:
  Survey(const plan::OfferTable& offers, int threads, profile::Profiler& profiler)
      : offers_(offers),
        threads_(threads),
        profiler_(profiler),
        has_branches_(plan::has_branches(plan::Prices(offers, profile::CostModel(), threads))) {}

  Batch kernels_at(ir::OpId op) const {
    Batch batch;
    for (int index = offers_.first_at(op); index < offers_.first_at(op + 1); ++index) {
      const plan::Candidate& candidate = offers_.candidates()[index];
      if (candidate.backend == plan::kHost || candidate.offer.view_offset ||
          offers_.is_member(candidate))
        continue;
      const plan::BackendEntry& entry = offers_.backend_set().entries[candidate.backend];
      Specimen specimen = specimen_of(plan::job_of(offers_, candidate), [&, &profiler = profiler_] {
        return profiler.kernel(*entry.backend, candidate.offer);
      });
      specimen.selector = favourite_against(index);
      const double best_us = offers_.candidates()[specimen.selector].offer.estimate_us;
      if (is_hopeless(candidate.offer.estimate_us, best_us)) specimen.threads.clear();
      batch.weight_us = std::max(batch.weight_us, best_us);
      batch.specimens.push_back(std::move(specimen));
    }
    return batch;
  }

  Batch copies_of(ir::TensorId tensor, const std::vector<plan::Hop>& hops) const {
    Batch batch;
    for (const plan::Hop& hop : hops) {
      const size_t bytes = ir::byte_size(offers_.graph().tensors[tensor], hop.to.layout);
      if (bytes == 0) continue;
      backend::Device* const device =
          hop.device() == plan::kHost
              ? nullptr
              : offers_.backend_set().entries[hop.device()].backend->device();
      Specimen specimen = specimen_of(plan::job_of(offers_, hop), [=, &profiler = profiler_] {
        return device != nullptr ? profiler.transfer(*device, hop.direction(), bytes)
                                 : profiler.relayout(tensor, hop.from.layout, hop.to.layout);
      });
      specimen.selector = static_cast<int>(batch.specimens.size());
      batch.weight_us = std::max(batch.weight_us, specimen.workload.estimate_us);
      batch.specimens.push_back(std::move(specimen));
    }
    return batch;
  }

  /// By tensor, every copy between a form that some candidate gives and one that another wants.
  std::vector<std::vector<plan::Hop>> possible_copies() const {
    const ir::Graph& graph = offers_.graph();
    using Forms = std::set<std::pair<int, ir::Layout>>;
    std::vector<Forms> given(graph.tensors.size());
    std::vector<Forms> wanted(graph.tensors.size());
    const auto add = [](Forms& forms, plan::Form form) { forms.emplace(form.space, form.layout); };
    for (const ir::TensorId input : graph.inputs) add(given[input], {});
    for (const ir::TensorId output : graph.outputs) add(wanted[output], {});
    for (const plan::Candidate& candidate : offers_.candidates()) {
      for (const backend::Port& port : candidate.offer.inputs) {
        add(wanted[port.tensor], offers_.form_of(candidate, port));
      }
      for (const backend::Port& port : candidate.offer.outputs) {
        add(given[port.tensor], offers_.form_of(candidate, port));
      }
    }
    std::vector<std::vector<plan::Hop>> hops(graph.tensors.size());
    for (ir::TensorId tensor = 0; tensor < hops.size(); ++tensor) {
      for (const auto& from : given[tensor]) {
        for (const auto& to : wanted[tensor]) {
          const auto some = plan::route(tensor, {from.first, from.second}, {to.first, to.second});
          hops[tensor].insert(hops[tensor].end(), some.begin(), some.end());
        }
      }
    }
    return hops;
  }

 private:
  /// Judged on raw estimates and not on what is measured so far, so that it never changes.
  static bool is_hopeless(double estimate_us, double best_us) {
    constexpr double kCheapToTryUs = 200;
    constexpr double kHopelessRatio = 10;
    return estimate_us > kCheapToTryUs && estimate_us > kHopelessRatio * best_us;
  }

  /// The candidate with the least estimate for the same operators on the same processor. Another
  /// processor can help even if it is slower, but the fallback's plain loops have to beat all.
  int favourite_against(int index) const {
    const std::vector<plan::Candidate>& all = offers_.candidates();
    const auto processor = [&](int other) {
      const int entry = all[other].backend;
      return offers_.backend_set().entries[entry].runs_on_pool() ? plan::kHost : entry;
    };
    const ir::OpId last = all[index].offer.ops.back();
    const bool is_fallback =
        offers_.backend_set().entries[all[index].backend].name == plan::kFallbackBackend;
    int best = index;
    for (int other = offers_.first_at(last); other < offers_.first_at(last + 1); ++other) {
      if (all[other].offer.ops == all[index].offer.ops && !offers_.is_member(all[other]) &&
          (is_fallback || processor(other) == processor(index)) &&
          std::pair(all[other].offer.estimate_us, other) <
              std::pair(all[best].offer.estimate_us, best)) {
        best = other;
      }
    }
    return best;
  }

  Specimen specimen_of(plan::Job job, std::function<profile::Probe()> make_probe) const {
    // Longer work always gains from more threads, unless a branch has better use for them.
    constexpr double kShortUs = 100;
    std::vector<int> sizes = plan::thread_counts(threads_, job.max_threads);
    while (sizes.size() > 1 && !has_branches_ &&
           job.workload.estimate_us > kShortUs * sizes.back()) {
      sizes.pop_back();
    }
    return {std::move(job.workload), std::move(sizes), std::move(make_probe)};
  }

  const plan::OfferTable& offers_;
  int threads_;
  profile::Profiler& profiler_;
  bool has_branches_;
};

/// Keeps the first of equal workloads, which is in the costliest batch.
void drop_repeats(std::vector<Batch>& batches) {
  std::set<std::tuple<std::string, std::string, std::string, std::string>> seen;
  for (Batch& batch : batches) {
    std::erase_if(batch.specimens, [&](const Specimen& specimen) {
      const profile::Workload& work = specimen.workload;
      return !specimen.threads.empty() &&
             !seen.emplace(work.backend, work.algorithm, work.series, work.shapes).second;
    });
  }
}

/// Leaves just what is to be timed, and counts the rest.
void drop_known(std::vector<Batch>& batches, const profile::Store& store, TuneReport& report) {
  for (Batch& batch : batches) {
    for (Specimen& specimen : batch.specimens) {
      if (specimen.threads.empty()) {
        ++report.estimated;
        continue;
      }
      std::erase_if(specimen.threads,
                    [&](int threads) { return store.find(specimen.workload, threads) != nullptr; });
      report.reused += specimen.threads.empty();
    }
    std::erase_if(batch.specimens, [](const Specimen& left) { return left.threads.empty(); });
  }
  std::erase_if(batches, [](const Batch& batch) { return batch.specimens.empty(); });
}

void measure_batch(const Batch& batch, double share_us, const profile::Budget& limit,
                   profile::Store& store, TuneReport& report) {
  const profile::Budget share(share_us);
  std::vector<profile::Entrant> entrants;
  std::vector<std::pair<const Specimen*, int>> labels;
  for (const Specimen& specimen : batch.specimens) {
    if (limit.spent()) break;
    try {
      const profile::Probe probe = specimen.make_probe();
      for (const int threads : specimen.threads) {
        entrants.push_back({[probe, threads] { return probe(threads); }, specimen.selector});
        labels.emplace_back(&specimen, threads);
      }
    } catch (const Error& error) {
      const std::string warning =
          fmt::format("{} failed while preparing: {}", specimen.workload.backend, error.what());
      if (std::count(report.warnings.begin(), report.warnings.end(), warning) == 0) {
        report.warnings.push_back(warning);
      }
    }
  }
  const std::vector<profile::Summary> times = profile::sample_interleaved(entrants, share, limit);
  std::set<const Specimen*> measured;
  for (size_t i = 0; i < times.size(); ++i) {
    if (times[i].count == 0) continue;
    store.add(labels[i].first->workload, labels[i].second, times[i]);
    measured.insert(labels[i].first);
  }
  report.measured += static_cast<int>(measured.size());
  report.estimated += static_cast<int>(batch.specimens.size() - measured.size());
}

}  // namespace

void measure_missing(std::span<const plan::OfferTable> offer_tables, int threads,
                     const TuneOptions& options, const profile::Budget& budget,
                     const std::function<void(double)>& progress, profile::Store& store,
                     TuneReport& report) {
  std::deque<profile::Profiler> benches;
  std::vector<Batch> batches;
  for (const plan::OfferTable& offers : offer_tables) {
    const Survey survey(offers, threads,
                        benches.emplace_back(offers.graph(), threads, options.with_threads));
    for (ir::OpId op = 0; op < offers.graph().ops.size(); ++op) {
      batches.push_back(survey.kernels_at(op));
    }
    const std::vector<std::vector<plan::Hop>> copies = survey.possible_copies();
    for (ir::TensorId tensor = 0; tensor < copies.size(); ++tensor) {
      batches.push_back(survey.copies_of(tensor, copies[tensor]));
    }
  }
  std::stable_sort(batches.begin(), batches.end(),
                   [](const Batch& a, const Batch& b) { return a.weight_us > b.weight_us; });
  if (threads > 1 && !benches.empty()) {
    Specimen handoff{profile::handoff_workload(), {1}, [&] { return benches.front().handoff(); }};
    batches.insert(batches.begin(), Batch{{std::move(handoff)}});
  }
  drop_repeats(batches);
  drop_known(batches, store, report);

  // Half of the time goes by weight, and half evenly, since small kernels need samples too.
  double weight_us = 1;
  for (const Batch& batch : batches) weight_us += batch.weight_us;
  double done = 0;
  for (const Batch& batch : batches) {
    const double share = (batch.weight_us / weight_us + 1.0 / batches.size()) / 2;
    measure_batch(batch, budget.left_us() * share / (1 - done), budget, store, report);
    progress(done += share);
  }
}

}  // namespace triga::tune
