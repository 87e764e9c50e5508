#include "plan/prices.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "permute/permute.h"
#include "plan/timeline.h"

#include "base/core_classes.h"

namespace triga::plan {
namespace {

/// A guess: the graphs that a control operator calls are planned on their own.
constexpr double kControlUs = 1;

/// Ties go to the fewer threads.
const Quote& fastest_quote(std::span<const Quote> quotes, int threads) {
  const Quote* best = &quotes.back();
  for (auto quote = quotes.rbegin(); quote != quotes.rend() && quote->threads <= threads; ++quote) {
    if (quote->cost.us < best->cost.us) best = &*quote;
  }
  return *best;
}

/// ONE does not say on how many threads it measured, so its time stands for the most.
void import_time(double us, std::span<Quote> quotes) {
  for (Quote& quote : quotes) {
    if (quote.cost.source == profile::Source::kMeasured) continue;
    const double slowdown = profile::threaded_estimate(us, quote.threads) /
                            profile::threaded_estimate(us, quotes.front().threads);
    quote.cost = {us * std::max(slowdown, 1.0), profile::Source::kImported};
  }
}

/// The ratio that half of the weight lies below; 1 for none. Each pair is a ratio and its weight.
double weighted_median(std::vector<std::pair<double, double>> ratios) {
  std::sort(ratios.begin(), ratios.end());
  double rest = 0;
  for (const auto& ratio : ratios) rest += ratio.second / 2;
  for (const auto& [ratio, weight] : ratios) {
    if ((rest -= weight) <= 0) return ratio;
  }
  return 1;
}

}  // namespace

std::vector<int> thread_counts(int threads, int max_threads) {
  std::vector<int> sizes;
  sizes.reserve(std::size(kCoreGroups) + 1);
  for (const int groups : kCoreGroups) {
    sizes.push_back(std::max(std::min(threads / groups, max_threads), 1));
  }
  sizes.push_back(1);
  // All the cores down to each class, and none of the next.
  int faster = 0;
  for (const CoreClass& cores : process_core_classes().first(process_core_classes().size() - 1)) {
    faster += static_cast<int>(cores.cpus.size());
    sizes.push_back(std::max(std::min({faster, threads, max_threads}), 1));
  }
  std::sort(sizes.begin(), sizes.end(), std::greater());
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  return sizes;
}

std::vector<Hop> route(ir::TensorId tensor, Form from, Form to) {
  std::vector<Hop> hops;
  if (from == to) return hops;
  for (const Form next : {Form{kHost, from.layout}, Form{kHost, to.layout}, to}) {
    if (next != from) hops.push_back({tensor, std::exchange(from, next), next});
  }
  return hops;
}

Job job_of(const OfferTable& offers, const Candidate& candidate) {
  const BackendEntry& entry = offers.backend_set().entries[candidate.backend];
  return {profile::kernel_workload(entry.description, offers.graph(), candidate.offer),
          entry.runs_on_pool() ? candidate.offer.max_threads : 1};
}

Job job_of(const OfferTable& offers, const Hop& hop) {
  const ir::Tensor& tensor = offers.graph().tensors[hop.tensor];
  if (hop.device() != kHost) {
    return {profile::transfer_workload(offers.backend_set().entries[hop.device()].description,
                                       hop.direction(), ir::byte_size(tensor, hop.to.layout))};
  }
  const permute::Copy copy = permute::relayout(tensor, hop.from.layout, hop.to.layout);
  return {profile::relayout_workload(tensor, hop.from.layout, hop.to.layout, copy.estimate_us()),
          copy.max_threads()};
}

Prices::Prices(const OfferTable& offers, const profile::CostModel& model, int threads)
    : offers_(offers), model_(model), threads_(threads), first_quote_(1) {
  for (const Candidate& candidate : offers.candidates()) {
    add_quotes(candidate);
    first_quote_.push_back(static_cast<int>(quotes_.size()));
  }
  for (const BackendEntry& entry : offers.backend_set().entries)
    launches_.push_back(entry.takes_regions() ? entry.description.regions->launch_us : 0);
}

void Prices::add_quotes(const Candidate& candidate) {
  const backend::Offer& offer = candidate.offer;
  if (candidate.backend == kHost || offer.view_offset) {
    quotes_.push_back({1, {offer.view_offset ? 0 : kControlUs}});
    return;
  }
  const BackendEntry& entry = offers_.backend_set().entries[candidate.backend];
  // Describing a workload costs more than all the rest of an untuned plan.
  const profile::Workload workload = model_.has_measurements()
                                         ? job_of(offers_, candidate).workload
                                         : profile::Workload{.estimate_us = offer.estimate_us};
  const size_t first = quotes_.size();
  for (const int threads : thread_counts(threads_, entry.runs_on_pool() ? offer.max_threads : 1)) {
    quotes_.push_back({threads, model_.cost(workload, threads)});
  }
  if (model_.imported().empty()) return;
  if (const auto us = model_.imported().kernel(entry.description.id, offers_.graph(), offer)) {
    import_time(*us, std::span(quotes_).subspan(first));
  }
}

std::span<const Quote> Prices::quotes(int candidate) const {
  return {quotes_.data() + first_quote_[candidate], quotes_.data() + first_quote_[candidate + 1]};
}

const Quote& Prices::kernel(int candidate, int threads) const {
  return fastest_quote(quotes(candidate), threads);
}

double Prices::inside_us(const Candidate& region) const {
  double priced = 0;
  double estimated = 0;
  for (const ir::OpId op : region.offer.ops) {
    for (int index = offers_.first_at(op); index < offers_.first_at(op + 1); ++index) {
      const Candidate& member = offers_.candidates()[index];
      if (member.backend != region.backend || member.offer.ops.size() > 1) continue;
      priced += kernel(index, region.offer.max_threads).cost.us;
      estimated += member.offer.estimate_us;
    }
  }
  // The backend's own estimate knows what it fuses.
  const double launch =
      offers_.backend_set().entries[region.backend].description.regions->launch_us;
  return std::max(region.offer.estimate_us - launch, 0.0) *
         (estimated > 0 ? priced / estimated : 1);
}

profile::Cost Prices::region(const Candidate& region) const {
  const int threads = region.offer.max_threads;
  const auto timed = region_times_.find({region.backend, region.offer.ops, threads});
  if (timed != region_times_.end()) return {timed->second, profile::Source::kMeasured};
  if (model_.has_measurements()) {
    const profile::Cost stored = model_.cost(job_of(offers_, region).workload, threads);
    if (stored.source == profile::Source::kMeasured) return stored;
  }
  return {launches_[region.backend] + inside_us(region)};
}

// Each region in turn scales the prices of its operators to match its time, as in Kaczmarz's method
// for linear equations. The smallest come last, since they say most about where the time goes.
void Prices::learn(std::span<const std::pair<Candidate, double>> timed_regions) {
  constexpr int kPasses = 4;
  // Keeps a price from reaching zero, which no scale could leave.
  constexpr double kLeastShareInside = 0.05;
  std::vector<const std::pair<Candidate, double>*> by_size;
  for (const auto& timed : timed_regions) {
    const auto& [region, us] = *by_size.emplace_back(&timed);
    region_times_[{region.backend, region.offer.ops, region.offer.max_threads}] = us;
  }
  std::sort(by_size.begin(), by_size.end(), [](auto* a, auto* b) { return a->second > b->second; });

  for (int pass = 0; pass < kPasses; ++pass) {
    for (const auto* timed : by_size) {
      const auto& [region, us] = *timed;
      const double inside = inside_us(region);
      double& launch = launches_[region.backend];
      const auto is_shorter = [&](const auto* other) {
        return other->first.backend == timed->first.backend && other->second < timed->second;
      };
      // The shortest is mostly launch, if it is of one operator.
      if (region.offer.ops.size() == 1 && std::none_of(by_size.begin(), by_size.end(), is_shorter))
        launch = std::max(us - inside, 0.0);
      if (inside <= 0) continue;
      const double scale = std::max(us - launch, kLeastShareInside * us) / inside;
      for (const ir::OpId op : region.offer.ops) {
        for (int index = offers_.first_at(op); index < offers_.first_at(op + 1); ++index) {
          if (offers_.candidates()[index].backend != region.backend) continue;
          for (int quote = first_quote_[index]; quote < first_quote_[index + 1]; ++quote)
            quotes_[quote].cost.us *= scale;
        }
      }
    }
  }
}

std::vector<Quote> Prices::quote_copy(const Hop& hop) const {
  const Job job = job_of(offers_, hop);
  std::vector<Quote> quotes;
  for (const int threads : thread_counts(threads_, job.max_threads)) {
    quotes.push_back({threads, model_.cost(job.workload, threads)});
  }
  if (hop.device() == kHost) return quotes;
  const auto one_name = [&](Form form) {
    return form.space == kHost ? std::string(kDefaultBackend)
                               : offers_.backend_set().entries[form.space].description.id;
  };
  // ONE sizes a copy by its input and its output together.
  const ir::Tensor& tensor = offers_.graph().tensors[hop.tensor];
  if (const std::optional<double> us = model_.imported().lookup(
          one_name(hop.from), one_name(hop.to), tensor.type == DataType::kUInt8,
          2 * static_cast<int64_t>(tensor.byte_size()))) {
    import_time(*us, quotes);
  }
  return quotes;
}

Quote Prices::copy(const Hop& hop, int threads) const {
  std::vector<Quote>& quotes =
      copies_[{hop.tensor, hop.from.space, hop.from.layout, hop.to.space, hop.to.layout}];
  if (quotes.empty()) quotes = quote_copy(hop);
  return fastest_quote(quotes, threads);
}

double Prices::handoff_us() const { return model_.cost(profile::handoff_workload(), 1).us; }

int Prices::quote_of(const Plan& plan, const Step& step) const {
  if (step.kind == Step::Kind::kCopy || step.offer.is_region) return -1;
  int index = first_quote_[offers_.find(plan, step).value()];
  while (quotes_[index].threads > std::max(step.core_count, 1)) ++index;
  return index;
}

bool Prices::is_host_kernel(int backend, const backend::Offer& offer) const {
  return backend != kHost && !offer.ops.empty() && !offer.view_offset &&
         offers_.backend_set().entries[backend].runs_on_pool() &&
         !offers_.backend_set().entries[backend].takes_regions();
}

Prices Prices::observe(std::span<const Observation> observations) {
  constexpr double kUnseenSurcharge = 1.3;
  std::map<int, std::vector<double>> seen;
  std::vector<std::pair<double, double>> ratios;
  for (const auto& [plan, step_us] : observations) {
    for (size_t i = 0; i < plan->steps.size(); ++i) {
      const Step& step = plan->steps[i];
      if (!is_host_kernel(step.backend, step.offer) || step_us[i] <= 0) continue;
      const int quote = quote_of(*plan, step);
      seen[quote].push_back(step_us[i]);
      const double price = quotes_[quote].cost.us;
      if (price > 0) ratios.emplace_back(step_us[i] / price, price);
    }
  }
  const double correction = weighted_median(std::move(ratios));
  Prices cautious = *this;
  for (int index = 0; index < offers_.candidates().size() && !seen.empty(); ++index) {
    const Candidate& candidate = offers_.candidates()[index];
    if (!is_host_kernel(candidate.backend, candidate.offer)) continue;
    for (int quote = first_quote_[index]; quote < first_quote_[index + 1]; ++quote) {
      const bool is_seen = seen.contains(quote);
      double& us = quotes_[quote].cost.us;
      us = is_seen ? profile::median(seen[quote]) : us * correction;
      cautious.quotes_[quote].cost.us = is_seen ? us : us * kUnseenSurcharge;
    }
  }
  return cautious;
}

void Prices::surcharge(const Plan& plan, double factor) {
  for (const Step& step : plan.steps) {
    if (is_host_kernel(step.backend, step.offer)) quotes_[quote_of(plan, step)].cost.us *= factor;
  }
}

void Prices::retime(Plan& plan) const {
  Timeline timeline(offers_.graph(), plan, handoff_us());
  for (Step& step : plan.steps) {
    if (step.offer.is_region) {
      timeline.append(step, region({step.backend, step.offer}).us);
      continue;
    }
    const int quote = quote_of(plan, step);
    timeline.append(
        step, quote >= 0
                  ? quotes_[quote].cost.us
                  : copy({step.tensor, step.from, step.to}, std::max(step.core_count, 1)).cost.us);
  }
  plan.predicted_us = timeline.end_us();
  std::stable_sort(plan.steps.begin(), plan.steps.end(),
                   [](const Step& a, const Step& b) { return a.start_us < b.start_us; });
}

}  // namespace triga::plan
