#include "tune/answers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ir/types.h"
#include "plan/placement.h"
#include "tune/output_error.h"

namespace triga::tune {
namespace {

// Root-mean-square errors, as shares of the result's own root mean square. The first is a hundred
// times what a deep network in float32 shows, and below what float16 does. The second is for
// narrow floats and for integers, whose roundings add up from layer to layer.
constexpr double kFloatTolerance = 5e-4;
constexpr double kNarrowTolerance = 0.2;
/// Of indices and truth values, which a near tie may flip.
constexpr double kMostFlipped = 0.05;

bool is_narrow(const ir::Graph& graph, const backend::Offer& region) {
  return std::any_of(region.ops.begin(), region.ops.end(), [&](ir::OpId id) {
    const ir::Op& op = graph.ops[id];
    return ir::is_narrow(op.precision) ||
           std::any_of(op.inputs.begin(), op.inputs.end(), [&](ir::TensorId input) {
             return input != ir::kNoTensor && bits_of(graph.tensors[input].type) <= 16 &&
                    graph.tensors[input].type != DataType::kBool;
           });
  });
}

std::string compare(const ir::Tensor& tensor, const Bytes& found, const Bytes& expected,
                    double tolerance) {
  const bool is_real = ir::is_float(tensor.type) || ir::is_quantized(tensor);
  const std::vector<double> got = numbers_of(tensor, found);
  const std::vector<double> wanted = numbers_of(tensor, expected);
  double squares = 0;
  double squared_errors = 0;
  double flipped = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (!std::isfinite(wanted[i])) continue;
    squares += wanted[i] * wanted[i];
    squared_errors += (got[i] - wanted[i]) * (got[i] - wanted[i]);
    flipped += got[i] != wanted[i] ? 1 : 0;
  }
  const auto count = static_cast<double>(got.size());
  if (!is_real) {
    return flipped <= kMostFlipped * count ? ""
                                           : fmt::format("{} of {} values differ", flipped, count);
  }
  // One step of a quantized value, or a float that is as good as zero.
  const double floor = ir::is_quantized(tensor) ? 1 : 1e-6;
  if (std::sqrt(squared_errors) <= tolerance * std::sqrt(squares) + floor * std::sqrt(count))
    return {};
  return fmt::format("it is off by {:.2g}%", 100 * std::sqrt(squared_errors / squares));
}

}  // namespace

std::string find_wrong_answer(const ir::Graph& graph, const plan::BackendEntry& backend,
                              const backend::Offer& region, plan::BackendPool& pool, int threads,
                              const TuneOptions& tuning) {
  if (!tuning.open_trial) return {};
  auto start = std::make_shared<ir::Graph>(graph);
  start->ops.resize(region.ops.back() + 1);
  start->outputs.clear();
  for (const backend::Port& port : region.outputs) start->outputs.push_back(port.tensor);

  plan::BackendSet backend_set = plan::make_backend_set(pool, {});
  const int tested = static_cast<int>(backend_set.entries.size());
  plan::SearchSpace search_space{.ranks = plan::equal_ranks(backend_set), .threads = threads};
  backend_set.entries.push_back(backend);
  backend_set.entries.back().role = plan::BackendEntry::Role::kCandidate;
  search_space.ranks.push_back(0);
  const plan::OfferTable offers(*start, backend_set, {.thorough = true});
  const profile::CostModel estimates;
  const plan::Prices prices(offers, estimates, threads);
  const auto answers = [&](plan::Regions regions) {
    search_space.regions = std::move(regions);
    return tuning.open_trial(start, plan::search_plan(prices, search_space, plan::Effort::kQuick))
        ->answer({});
  };

  std::vector<Bytes> expected;
  try {
    expected = answers({});
  } catch (const Error&) {
    // Made-up inputs can break an operator, such as a gather. Nothing is known then.
    return {};
  }
  const std::vector<Bytes> found = answers({{tested, region}});
  const double tolerance = is_narrow(graph, region) ? kNarrowTolerance : kFloatTolerance;
  for (size_t i = 0; i < found.size(); ++i) {
    const ir::Tensor& tensor = graph.tensors[start->outputs[i]];
    const std::string fault = compare(tensor, found[i], expected[i], tolerance);
    if (!fault.empty()) return fmt::format("in tensor '{}', {}", tensor.name, fault);
  }
  return {};
}

}  // namespace triga::tune
