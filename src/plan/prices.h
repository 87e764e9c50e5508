#pragma once

#include <map>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "plan/offer_table.h"
#include "profile/cost_model.h"

namespace triga::plan {

/// Branches that run side by side divide the cores into this many equal groups.
inline constexpr int kCoreGroups[] = {1, 2, 4};

/// The thread counts that plans use for work that can keep `max_threads` busy, descending to 1.
std::vector<int> thread_counts(int threads, int max_threads);

/// A time on a number of threads.
struct Quote {
  int threads = 1;
  profile::Cost cost;
};

/// A copy that changes either the space or the layout.
struct Hop {
  ir::TensorId tensor = ir::kNoTensor;
  Form from;
  Form to;

  /// The device involved, or else kHost.
  int device() const { return from.space != kHost ? from.space : to.space; }
  profile::Direction direction() const {
    return to.space != kHost ? profile::Direction::kUpload : profile::Direction::kDownload;
  }
};

/// The copies that lead from one form to another. Layouts change on the host.
std::vector<Hop> route(ir::TensorId tensor, Form from, Form to);

/// Something that can be timed, and the threads that it can keep busy.
struct Job {
  profile::Workload workload;
  int max_threads = 1;
};

/// Not for views and control operators, which have no kernel.
Job job_of(const OfferTable& offers, const Candidate& candidate);
Job job_of(const OfferTable& offers, const Hop& hop);

/// The cost of every candidate and copy of one graph. Not thread-safe.
class Prices {
 public:
  /// The offer table and the model must outlive it.
  Prices(const OfferTable& offers, const profile::CostModel& model, int threads);

  const OfferTable& offers() const { return offers_; }
  int threads() const { return threads_; }

  /// One for each thread count, descending.
  std::span<const Quote> quotes(int candidate) const;
  /// The fastest on at most `threads`.
  const Quote& kernel(int candidate, int threads) const;
  /// As it was measured; or else a launch, and what its operators' prices say of the rest.
  profile::Cost region(const Candidate& region) const;
  double launch_us(int backend) const { return launches_[backend]; }
  Quote copy(const Hop& hop, int threads) const;
  double handoff_us() const;

  /// Takes the times of regions as their prices, and corrects their backends' launches and the
  /// prices of their operators to agree.
  void learn(std::span<const std::pair<Candidate, double>> timed_regions);

  /// A plan, and the time of each of its steps in a run.
  using Observation = std::pair<const Plan*, std::vector<double>>;

  /// Replaces the prices of the plans' host kernels by their times in whole runs, which show what
  /// timing them apart cannot: how neighbours share caches and memory. Other host kernels are
  /// corrected as these were on average. Returns prices that are the same but for a surcharge on
  /// those others, so that a search prefers what has been seen to work.
  Prices observe(std::span<const Observation> observations);
  /// Raises the prices of a plan's host kernels, so that a search turns to the runners-up.
  void surcharge(const Plan& plan, double factor);
  /// Sets the times of a plan that was made at other prices.
  void retime(Plan& plan) const;

 private:
  void add_quotes(const Candidate& candidate);
  std::vector<Quote> quote_copy(const Hop& hop) const;
  /// The time of a region beyond its launch, by the prices of its operators.
  double inside_us(const Candidate& region) const;
  /// An index into `quotes_` for a step that was planned from this offer table; -1 for a copy or a
  /// region.
  int quote_of(const Plan& plan, const Step& step) const;
  /// Whether a step's time is its kernel's. A device's kernel only starts in its step.
  bool is_host_kernel(int backend, const backend::Offer& offer) const;

  const OfferTable& offers_;
  const profile::CostModel& model_;
  int threads_;
  std::vector<Quote> quotes_;
  std::vector<int> first_quote_;
  /// By backend.
  std::vector<double> launches_;
  /// By backend, operators and threads.
  std::map<std::tuple<int, std::vector<ir::OpId>, int>, double> region_times_;
  mutable std::map<std::tuple<ir::TensorId, int, ir::Layout, int, ir::Layout>, std::vector<Quote>>
      copies_;
};

}  // namespace triga::plan
