#include "tune/precision_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "plan/placement.h"
#include "tune/error_store.h"
#include "tune/output_error.h"
#include "tune/race.h"
#include "tune/trades.h"
#include "tune/tuner.h"

namespace triga::tune {
namespace {

constexpr Precision kNarrowPrecisions[] = {Precision::kBFloat16, Precision::kFloat16,
                                           Precision::kInt16, Precision::kInt8};

/// Where each phase ends, for the progress.
constexpr double kDoneTiming = 0.3;
constexpr double kDoneProbing = 0.75;
constexpr double kDoneFitting = 0.95;

using Trades = std::vector<const Trade*>;

/// The largest error that `squared_errors` stands for.
double worst(const std::vector<double>& squares) {
  return std::sqrt(*std::max_element(squares.begin(), squares.end()));
}

double saved_us(const Trades& trades) {
  double total = 0;
  for (const Trade* trade : trades) total += trade->saved_us;
  return total;
}

/// Drops the candidates that fail `is_kept`.
template <typename Predicate>
void retain_if(plan::OfferTable& offers, const Predicate& is_kept) {
  std::vector<bool> marked;
  for (const plan::Candidate& candidate : offers.candidates())
    marked.push_back(is_kept(candidate.offer));
  offers.retain(marked);
}

/// A set of trades as a plan, with its answers to all samples.
struct Attempt {
  Trades trades;
  std::shared_ptr<const ir::Graph> graph;
  plan::Plan plan;
  std::unique_ptr<OpenTrial> trial;
  std::vector<Tensors> answers;
};

class PrecisionSearch {
 public:
  PrecisionSearch(const PrecisionProblem& problem, const plan::BackendSet& backend_set,
                  const plan::Options& options, const TuneOptions& tuning, TuneReport& report)
      : problem_(problem),
        graph_(*problem.graph),
        backend_set_(backend_set),
        options_(options),
        tuning_(tuning),
        report_(report),
        known_(load_known_costs(options, report.warnings)),
        chosen_on_(problem.samples.size() - problem.samples.size() / kLeastSamples),
        default_trial_(tuning.open_trial(problem.graph, problem.plan)) {}

  PrecisionChoice run() {
    const profile::Clock::time_point start = profile::Clock::now();
    expected_ = answers(*default_trial_, problem_.samples.size());
    run_us_ = profile::microseconds_since(start) / static_cast<double>(expected_.size());
    time_trades();
    probe_errors();
    Attempt best = fit();
    const auto is_narrow = [](const plan::Step& step) { return step.offer.is_narrow; };
    const double gain = std::any_of(best.plan.steps.begin(), best.plan.steps.end(), is_narrow)
                            ? race_with_default(best)
                            : 1;
    if (gain == 1) best = {.answers = expected_};
    std::vector<plan::Layer> layers = layers_of(best);
    summarize(best, layers, gain);
    return {std::move(layers), std::move(best.graph), std::move(best.plan)};
  }

 private:
  void progress(std::string_view phase, double from, double to, double part) const {
    if (tuning_.progress) tuning_.progress(phase, from + (to - from) * part);
  }

  std::shared_ptr<ir::Graph> graph_with(const Trades& trades) const {
    auto graph = std::make_shared<ir::Graph>(graph_);
    for (const Trade* trade : trades) graph->ops[trade->op].precision = trade->precision;
    return graph;
  }

  plan::OfferTable offers_for(const ir::Graph& graph) const {
    return {graph, backend_set_, {.pins = options_.pins, .imported = &known_.profile.imported}};
  }

  plan::Plan plan_of(const plan::OfferTable& offers, const profile::CostModel& costs,
                     plan::Effort effort) const {
    return plan::place(plan::Prices(offers, costs, options_.threads), options_,
                       plan::equal_ranks(backend_set_), effort);
  }

  std::vector<Tensors> answers(OpenTrial& trial, size_t count) const {
    std::vector<Tensors> all;
    for (const Tensors& sample : problem_.samples.first(count)) all.push_back(trial.answer(sample));
    return all;
  }

  void measure(std::span<const plan::OfferTable> tables, double share,
               const std::function<void(double)>& show) {
    measure_and_save(tables, options_.threads, tuning_,
                     profile::Budget(share * tuning_.budget_seconds * 1e6), show, known_, report_);
  }

  /// Finds what each layer saves in each arithmetic, by timing it alone and in its chain.
  void time_trades() {
    std::set<std::vector<ir::OpId>> chains;
    for (const plan::Step& step : problem_.plan.steps) {
      if (step.offer.ops.size() > 1) chains.insert(step.offer.ops);
    }
    std::vector<ir::Graph> graphs(std::size(kNarrowPrecisions), graph_);
    std::vector<plan::OfferTable> tables;
    for (size_t i = 0; i < graphs.size(); ++i) {
      for (ir::Op& op : graphs[i].ops) op.precision = kNarrowPrecisions[i];
      plan::OfferTable offers = offers_for(graphs[i]);
      retain_if(offers, [&](const backend::Offer& offer) {
        return offer.ops.size() == 1 || chains.contains(offer.ops);
      });
      const auto is_narrow = [](const plan::Candidate& candidate) {
        return candidate.offer.is_narrow;
      };
      if (std::any_of(offers.candidates().begin(), offers.candidates().end(), is_narrow))
        tables.push_back(std::move(offers));
    }
    measure(tables, 1,
            [&](double part) { progress("timing narrower kernels", 0, kDoneTiming, part); });

    const profile::CostModel costs(known_.profile);
    for (const plan::OfferTable& offers : tables) add_trades(offers, costs, chains);
  }

  void add_trades(const plan::OfferTable& offers, const profile::CostModel& costs,
                  const std::set<std::vector<ir::OpId>>& chains) {
    // A smaller saving is within the noise of the two timings.
    constexpr double kLeastShareSaved = 0.04;
    const plan::Prices prices(offers, costs, options_.threads);
    const auto timing_of = [&](const std::vector<ir::OpId>& ops) {
      Timing timing;
      for (int index = offers.first_at(ops.back()); index < offers.first_at(ops.back() + 1);
           ++index) {
        const backend::Offer& offer = offers.candidates()[index].offer;
        double& us = offer.is_narrow ? timing.narrow_us : timing.default_us;
        if (offer.ops == ops) us = std::min(us, prices.kernel(index, options_.threads).cost.us);
      }
      return timing;
    };
    std::map<ir::OpId, Timing> timings;
    for (ir::OpId op = 0; op < graph_.ops.size(); ++op) {
      if (const Timing alone = timing_of({op}); std::isfinite(alone.saved_us()))
        timings[op] = alone;
    }
    for (const std::vector<ir::OpId>& ops : chains) {
      std::vector<Timing*> members;
      for (const ir::OpId op : ops) {
        if (timings.contains(op)) members.push_back(&timings[op]);
      }
      if (const double saved = timing_of(ops).saved_us(); std::isfinite(saved))
        share_saving(members, saved);
    }
    for (const auto& [op, timing] : timings) {
      layers_.insert(op);
      if (timing.saved_us() > kLeastShareSaved * timing.default_us)
        trades_.push_back({op, offers.graph().ops[op].precision, timing.saved_us()});
    }
  }

  /// Runs the model with one trade at a time, on as many samples as twice the budget allows.
  void probe_errors() {
    if (trades_.empty()) return;
    const double affordable =
        2e6 * tuning_.budget_seconds / (run_us_ * static_cast<double>(trades_.size()));
    const auto count = static_cast<size_t>(std::clamp<double>(affordable, 1, chosen_on_));
    const profile::CostModel costs(known_.profile);
    // Holds the packed weights that all the plans below share.
    const std::unique_ptr<OpenTrial> keeper = tuning_.open_trial(
        problem_.graph, plan_of(offers_for(graph_), costs, plan::Effort::kQuick));
    ErrorStore store(tuning_.model, graph_, problem_.samples, report_.warnings);
    for (size_t i = 0; i < trades_.size(); ++i) {
      Trade& trade = trades_[i];
      try {
        progress("measuring errors", kDoneTiming, kDoneProbing,
                 static_cast<double>(i) / static_cast<double>(trades_.size()));
      } catch (...) {
        store.save();
        throw;
      }
      if (store.find(trade)) continue;
      const std::shared_ptr<const ir::Graph> graph = graph_with({&trade});
      plan::OfferTable offers = offers_for(*graph);
      retain_if(offers, [&](const backend::Offer& offer) {
        return offer.is_narrow || !std::binary_search(offer.ops.begin(), offer.ops.end(), trade.op);
      });
      const auto trial = tuning_.open_trial(graph, plan_of(offers, costs, plan::Effort::kQuick));
      trade.errors = squared_errors(graph_, answers(*trial, count), expected_);
      store.add(trade);
    }
    store.save();
  }

  Attempt attempt(Trades trades, const std::function<void(double)>& show) {
    // Of the budget, for the fused kernels that this choice is the first to allow.
    constexpr double kMeasuringShare = 0.25;
    Attempt made{.trades = std::move(trades)};
    made.graph = graph_with(made.trades);
    const plan::OfferTable offers = offers_for(*made.graph);
    measure({&offers, 1}, kMeasuringShare, show);
    made.plan = plan_of(offers, profile::CostModel(known_.profile), plan::Effort::kThorough);
    made.trial = tuning_.open_trial(made.graph, made.plan);
    made.answers = answers(*made.trial, problem_.samples.size());
    return made;
  }

  std::vector<double> errors_on(const Attempt& made, size_t first, size_t end) const {
    return squared_errors(graph_, std::span(made.answers).subspan(first, end - first),
                          std::span(expected_).subspan(first, end - first));
  }

  /// The layers' errors add up only roughly, so the allowance for their sum is corrected by the
  /// error of whole plans. The samples that were held out can only lower it.
  Attempt fit() {
    constexpr int kMostRounds = 6;
    // Of the error that is allowed. The rest is for inputs that are harder than the samples.
    constexpr double kAim = 0.85;
    // Likewise, the most that may be feared for such inputs.
    constexpr double kMostOnOtherInputs = 1.5;
    // Bounds on one correction of the allowance.
    constexpr double kLeastFactor = 0.05;
    constexpr double kMostFactor = 4;
    const double aim = kAim * problem_.max_error;
    double allowance = aim * aim;
    Attempt best;
    Trades last;
    for (int round = 0; round < kMostRounds; ++round) {
      Trades trades = choose_trades(trades_, allowance);
      if (saved_us(trades) <= saved_us(best.trades)) break;
      if (trades == last) {
        allowance /= 2;
        continue;
      }
      last = trades;
      Attempt made = attempt(std::move(trades), [&](double part) {
        progress("confirming", kDoneProbing, kDoneFitting, (round + part) / kMostRounds);
      });
      const double error = worst(errors_on(made, 0, chosen_on_));
      const double held_out = worst(errors_on(made, chosen_on_, expected_.size()));
      const double feared = worst(extrapolated_errors(graph_, made.answers, expected_));
      const double largest = std::max({error, held_out, feared / kMostOnOtherInputs});
      const bool passes = largest <= problem_.max_error;
      if (passes) best = std::move(made);
      if (passes && error >= aim) break;
      const double ratio = aim / (passes ? error : largest);
      allowance *= std::clamp(ratio * ratio, kLeastFactor, kMostFactor);
    }
    if (best.trades.empty() && !last.empty()) {
      report_.warnings.emplace_back(
          "no layer was narrowed: each choice moved an output too far, or too unevenly over the "
          "samples to vouch for other inputs");
    }
    return best;
  }

  /// The gain; 1 if the default plan wins.
  double race_with_default(const Attempt& made) {
    constexpr double kRacingShare = 0.2;
    // One round of a slow model would be mostly noise.
    constexpr double kLeastRuns = 6;
    // Less may be noise too, and is not worth any error.
    constexpr double kLeastNarrowGain = 1.02;
    Trial* const trials[] = {default_trial_.get(), made.trial.get()};
    const RaceResult result =
        race(trials,
             profile::Budget(
                 std::max(kRacingShare * tuning_.budget_seconds * 1e6, kLeastRuns * run_us_)),
             [&](double part) { progress("racing", kDoneFitting, 1, part); });
    const double gain = result.times_us[0] / result.times_us[1];
    const bool wins = result.winner == 1 && gain >= kLeastNarrowGain;
    // The machine's speed may have changed since the others raced.
    double default_us = result.times_us[0];
    for (TuneReport::Contender& contender : report_.contenders) {
      if (contender.chosen && contender.measured_us > 0) default_us = contender.measured_us;
      contender.chosen &= !wins;
    }
    report_.contenders.push_back(
        {"narrower arithmetic", made.plan.predicted_us, default_us / gain, wins});
    return wins ? gain : 1;
  }

  std::string describe(const Trade& trade) const {
    const auto output =
        std::max_element(trade.errors.begin(), trade.errors.end()) - trade.errors.begin();
    return fmt::format("{} saves {:.0f} us, and alone moves '{}' by {:.2g}%",
                       ir::name_of(trade.precision), trade.saved_us,
                       graph_.tensors[graph_.outputs[output]].name, 100 * worst(trade.errors));
  }

  std::vector<plan::Layer> layers_of(const Attempt& made) const {
    std::set<ir::OpId> narrowed;
    for (const plan::Step& step : made.plan.steps) {
      if (step.offer.is_narrow) narrowed.insert(step.offer.ops.begin(), step.offer.ops.end());
    }
    std::vector<plan::Layer> layers;
    for (const ir::OpId op : layers_) {
      const Precision allowed =
          made.graph != nullptr ? made.graph->ops[op].precision : Precision::kDefault;
      plan::Layer& layer = layers.emplace_back(
          plan::Layer{op, narrowed.contains(op) ? allowed : Precision::kDefault});
      std::vector<std::string> findings;
      for (const Trade& trade : trades_) {
        if (trade.op == op) findings.push_back(describe(trade));
      }
      const bool is_slower = layer.precision != allowed;
      layer.reason =
          findings.empty() ? "no narrower arithmetic is faster"
          : is_slower ? fmt::format("{} is no faster beside its neighbours", ir::name_of(allowed))
                      : fmt::format("{}", fmt::join(findings, "; "));
    }
    return layers;
  }

  void summarize(const Attempt& made, const std::vector<plan::Layer>& layers, double gain) {
    const std::vector<double> errors = errors_on(made, chosen_on_, expected_.size());
    const auto output = std::max_element(errors.begin(), errors.end()) - errors.begin();
    const auto is_narrowed = [](const plan::Layer& layer) {
      return ir::is_narrow(layer.precision);
    };
    report_.precision = {.gain = gain,
                         .error = worst(errors),
                         .output = graph_.tensors[graph_.outputs[output]].name,
                         .samples = static_cast<int>(expected_.size()),
                         .held_out = static_cast<int>(expected_.size() - chosen_on_),
                         .changed_classes = count_changed_classes(graph_, made.answers, expected_),
                         .layers = static_cast<int>(layers.size()),
                         .narrowed_layers = static_cast<int>(
                             std::count_if(layers.begin(), layers.end(), is_narrowed))};
  }

  const PrecisionProblem& problem_;
  const ir::Graph& graph_;
  const plan::BackendSet& backend_set_;
  const plan::Options& options_;
  const TuneOptions& tuning_;
  TuneReport& report_;
  KnownCosts known_;
  /// The first samples, this many, decide. The others are held out.
  size_t chosen_on_;
  std::unique_ptr<OpenTrial> default_trial_;
  std::vector<Tensors> expected_;
  double run_us_ = 0;
  /// The operators that have a narrower kernel, and those kernels that are faster.
  std::set<ir::OpId> layers_;
  std::vector<Trade> trades_;
};

}  // namespace

PrecisionChoice choose_precisions(const PrecisionProblem& problem,
                                  const plan::BackendSet& backend_set, const plan::Options& options,
                                  const TuneOptions& tuning, TuneReport& report) {
  return PrecisionSearch(problem, backend_set, options, tuning, report).run();
}

}  // namespace triga::tune
