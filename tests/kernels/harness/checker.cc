#include "kernels/harness/checker.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <set>
#include <variant>

#include "base/error.h"
#include "ir/types.h"
#include "kernels/harness/trial.h"
#include "support/thread_groups.h"

namespace triga::testing {
namespace {

using backend::Offer;
using backend::Port;

std::string current_offer;

void require(bool holds, std::string_view complaint) {
  if (!holds) fail(ErrorCode::kRuntime, "{}", complaint);
}

/// "CONV_2D(int8[1,5,5,3], const int8[8,3,3,3]) -> int8[1,5,5,8] stride_h=1 ..."
std::string spell_out(const ir::Graph& graph, const ir::Op& op) {
  std::string text = fmt::format("{}(", name_of(op.kind));
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    if (!op.has_input(i)) continue;
    const ir::Tensor& input = graph.input(op, i);
    text += fmt::format("{}{} {}", i ? ", " : "", input.is_constant() ? "const" : input.name,
                        describe(input));
  }
  text += fmt::format(") -> {} {}", graph.output(op).name, describe(graph.output(op)));
  for (const auto& [name, value] : op.attributes.entries()) {
    if (const auto* number = std::get_if<int64_t>(&value))
      text += fmt::format(" {}={}", name, *number);
  }
  return text;
}

std::string spell_out(const Case& checked, const Offer& offer) {
  std::string text = fmt::format("case '{}', algorithm '{}'", checked.name, offer.algorithm);
  for (const ir::OpId op : offer.ops)
    text += "\n  " + spell_out(checked.graph, checked.graph.ops[op]);
  return text;
}

std::multiset<ir::TensorId> tensors_of(const std::vector<Port>& ports) {
  std::multiset<ir::TensorId> tensors;
  for (const Port& port : ports) tensors.insert(port.tensor);
  return tensors;
}

/// The rules of backend/offer.h.
void check_form(const ir::Topology& topology, ir::OpId op, const Offer& offer) {
  const ir::Graph& graph = topology.graph();
  const std::vector<ir::OpId>& ops = offer.ops;
  require(
      std::is_sorted(ops.begin(), ops.end(), std::less_equal()) && !ops.empty() && ops.back() == op,
      "its operators must ascend, and end with the one asked about");
  for (const ir::OpId inner : std::span(ops).first(ops.size() - 1)) {
    for (const ir::TensorId tensor : graph.ops[inner].outputs) {
      const auto readers = topology.consumers(tensor);
      require(!topology.is_graph_output(tensor) &&
                  std::includes(ops.begin(), ops.end(), readers.begin(), readers.end()),
              "it hides a tensor that is read outside it");
    }
  }
  const Offer model = backend::make_offer(graph, ops, "");
  require(tensors_of(offer.inputs) == tensors_of(model.inputs) &&
              tensors_of(offer.outputs) == tensors_of(model.outputs),
          "its ports are not what its operators read and write");
  require(!offer.algorithm.empty() && offer.max_threads >= 1 && offer.estimate_us >= 0 &&
              std::isfinite(offer.estimate_us),
          "it needs a name, a thread and a finite estimate");
  if (!offer.overwrites) return;
  const auto size_of = [&](const Port& port) {
    return ir::byte_size(graph.tensors[port.tensor], port.layout);
  };
  require(size_of(offer.outputs[0]) <= size_of(offer.inputs.at(*offer.overwrites)),
          "its output is larger than the input that it overwrites");
}

std::string position(const ir::Shape& shape, int64_t index) {
  ir::Shape at = shape;
  for (int axis = shape.rank() - 1; axis >= 0; index /= shape[axis--]) {
    at[axis] = static_cast<int>(index % shape[axis]);
  }
  return to_string(at);
}

void compare(const ir::Tensor& tensor, const Bytes& actual_bytes, const Bytes& expected_bytes,
             Tolerance tolerance) {
  const std::vector<double> actual = stored_values(tensor, actual_bytes);
  const std::vector<double> expected = stored_values(tensor, expected_bytes);
  const auto allowed = [&](size_t i) {
    return tolerance.absolute + tolerance.relative * std::abs(expected[i]);
  };
  size_t wrong = 0, first = 0;
  double drift = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    drift += actual[i] - expected[i];
    const bool close =
        std::isfinite(expected[i])
            ? std::abs(actual[i] - expected[i]) <= allowed(i)
            : actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]));
    if (!close && wrong++ == 0) first = i;
  }
  if (wrong > 0) {
    fail(ErrorCode::kRuntime, "{} of {} values are wrong; at {} it gives {}, not {} +- {:.3g}",
         wrong, actual.size(), position(tensor.shape, first), actual[first], expected[first],
         allowed(first));
  }
  drift /= static_cast<double>(actual.size());
  if (actual.size() >= 256 && std::abs(drift) > tolerance.drift) {
    fail(ErrorCode::kRuntime, "its values are off by {:.2f} steps on average", drift);
  }
}

/// A variable may be as far off as the output, in real terms, and twice that since it sums up.
void compare_states(const Case& checked, const Offer& offer, std::span<const Bytes> states,
                    Tolerance tolerance) {
  if (states.empty()) return;
  const ir::Graph& graph = checked.graph;
  Values values = checked.values;
  std::map<ir::TensorId, Bytes> expected;
  for (const ir::OpId op : offer.ops) expected.merge(evaluate(graph, graph.ops[op], values));
  const auto step_of = [&](const Port& port) {
    const ir::Tensor& tensor = graph.tensors[port.tensor];
    return ir::is_quantized(tensor) ? tensor.quantization.scale() : 1.0;
  };
  auto state = states.begin();
  for (const Port& port : offer.inputs) {
    if (!expected.contains(port.tensor)) continue;
    const Tolerance own{2 * tolerance.absolute * step_of(offer.outputs[0]) / step_of(port),
                        tolerance.relative};
    with_context(
        [] { return "its state"; },
        [&] { compare(graph.tensors[port.tensor], *state++, expected.at(port.tensor), own); });
  }
}

bool same_bits(const std::vector<Bytes>& a, const std::vector<Bytes>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), [](const Bytes& x, const Bytes& y) {
    return x.empty() || std::memcmp(x.data(), y.data(), x.size()) == 0;
  });
}

bool has_no_results(const ir::Graph& graph, const ir::Op& op) {
  return std::all_of(op.outputs.begin(), op.outputs.end(),
                     [&](ir::TensorId id) { return graph.tensors[id].shape.elements() == 0; });
}

}  // namespace

void Cases::add(const std::string& label, int count, const std::function<void(Net&)>& build) {
  for (int i = 0; i < count; ++i) {
    std::string name = fmt::format("{} #{}, seed {}", label, counts_[label]++, seed_);
    std::seed_seq sequence(name.begin(), name.end());
    uint32_t seed = 0;
    sequence.generate(&seed, &seed + 1);
    try {
      Net net(type_, seed + static_cast<uint32_t>(type_));
      build(net);
      auto [graph, values] = net.finish();
      cases_.push_back({std::move(name), std::move(graph), std::move(values)});
    } catch (const Error& error) {
      errors_.push_back(fmt::format("case '{}' cannot be built: {}", name, error.what()));
    }
  }
}

const std::string& Checker::current() { return current_offer; }

std::vector<std::string> Checker::check(const Case& checked) {
  std::vector<std::string> failures;
  const ir::Graph& graph = checked.graph;
  const ir::Topology topology(graph);
  backend::WeightCache weights;
  for (ir::OpId op = 0; op < std::ssize(graph.ops); ++op) {
    if (has_no_results(graph, graph.ops[op])) continue;
    current_offer = fmt::format("case '{}'\n  {}", checked.name, spell_out(graph, graph.ops[op]));
    const backend::Offers answer = backend_.offer(topology, op);
    const bool runs_alone = std::any_of(answer.offers.begin(), answer.offers.end(),
                                        [](const Offer& offer) { return offer.ops.size() == 1; });
    if (!runs_alone && duty_(graph, graph.ops[op])) {
      failures.push_back(fmt::format("{}\nhas no offer: {}", current_offer, answer.refusal));
    } else if (answer.offers.empty() && answer.refusal.empty()) {
      failures.push_back(current_offer + "\nis refused without a reason");
    }
    std::set<std::pair<std::vector<ir::OpId>, std::string>> names;
    for (const Offer& offer : answer.offers) {
      current_offer = spell_out(checked, offer);
      ++algorithms_[offer.algorithm];
      try {
        require(names.emplace(offer.ops, offer.algorithm).second, "another offer has its name");
        check_form(topology, op, offer);
        check_offer(checked, offer, weights);
      } catch (const Error& error) {
        failures.push_back(fmt::format("{}\n{}", current_offer, error.what()));
      }
    }
  }
  return failures;
}

void Checker::check_offer(const Case& checked, const Offer& offer, backend::WeightCache& weights) {
  const ir::Graph& graph = checked.graph;
  const Arithmetic arithmetic{epsilon_, offer.algorithm.find("winograd") != std::string::npos,
                              offer.is_narrow};
  const auto [known, is_new] = checked.tolerances.try_emplace({offer.ops, arithmetic});
  if (is_new) known->second = tolerance_of(graph, checked.values, offer.ops, arithmetic);
  const auto compare_output = [&, tolerance = known->second](size_t index, const Bytes& actual) {
    const ir::TensorId id = offer.outputs[index].tensor;
    compare(graph.tensors[id], actual, checked.values[id], tolerance);
  };
  if (offer.view_offset) return compare_output(0, read_view(offer, graph, checked.values));

  const std::unique_ptr<backend::Kernel> kernel = backend_.prepare(graph, offer, weights);
  const auto run = [&](const Trial& trial) {
    return run_trial(backend_, *kernel, offer, graph, checked.values, trial);
  };
  ThreadGroup alone;
  const std::vector<Bytes> results = run({alone});
  for (size_t i = 0; i < offer.outputs.size(); ++i) compare_output(i, results[i]);
  compare_states(checked, offer, std::span(results).subspan(offer.outputs.size()), known->second);

  const auto repeat = [&](const Trial& trial) {
    with_context(
        [&] {
          return fmt::format("group of {}{}", trial.threads.size(),
                             trial.in_place ? ", in place" : "");
        },
        [&] { require(same_bits(run(trial), results), "its bits differ from the first run's"); });
  };
  // Starting threads is slow on a busy machine, so only some offers get real ones.
  InterleavedGroup threads(std::min(2, offer.max_threads));
  BackwardGroup two(threads.size()), three(std::min(3, offer.max_threads));
  repeat({offers_++ % 4 == 0 ? static_cast<ThreadGroup&>(threads) : two, Guard::kBefore,
          std::byte{0x7b}});
  if (three.size() == 3) repeat({three, Guard::kAfter, std::byte{0x00}});
  if (offer.overwrites) repeat({alone, Guard::kAfter, std::byte{0x7b}, true});
  if (offer.overwrites && three.size() > 1) repeat({three, Guard::kBefore, std::byte{0xff}, true});
}

}  // namespace triga::testing
