#include "planner/saved_plan.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "ir/rules.h"
#include "plan/offer_table.h"
#include "plan/pins.h"
#include "plan/validation.h"
#include "profile/identity.h"
#include "profile/workload.h"

namespace triga::planner {
namespace {

/// Whether opening it loads code from a file that the name gives: a plug-in, a delegate, or an
/// NPU's libraries.
bool names_library(const std::string& name) {
  return name.find_first_of("/=") != std::string::npos;
}

plan::BackendEntry open_saved_backend(const SavedPlan::Backend& saved, plan::BackendPool& pool,
                                      const plan::Options& options) {
  if (!saved.name.empty() && !names_library(saved.name)) return pool.open(saved.name);
  std::vector<std::string> names = options.backends;
  for (const plan::Pin& pin : options.pins) names.push_back(pin.backend);
  for (const std::string& name : names) {
    if (!names_library(name)) continue;
    if (plan::BackendEntry entry = pool.open(name); entry.description.id == saved.id) return entry;
  }
  fail(ErrorCode::kInvalidArgument, "it needs the {} {}: name its path among the backends",
       saved.id.starts_with("litert:") ? "backend" : "plug-in", saved.id);
}

/// Of a region, the backend is not asked which operators it supports, since that compiles them.
std::vector<backend::Offer> offers_like(const ir::Topology& topology, const backend::Backend& owner,
                                        const plan::Step& step) {
  const std::vector<ir::OpId>& ops = step.offer.ops;
  if (step.offer.is_region != owner.describe().regions.has_value()) return {};
  if (!step.offer.is_region) return owner.offer(topology, ops.back()).offers;

  const auto has_state = [&](ir::OpId op) {
    return plan::is_stateful(topology.graph(), topology.graph().ops[op]);
  };
  if (std::adjacent_find(ops.begin(), ops.end(), std::greater_equal()) != ops.end() ||
      std::any_of(ops.begin(), ops.end(), has_state)) {
    return {};
  }
  return {owner.offer_region(topology, ops, std::max(step.core_count, 1))};
}

backend::Offer offer_again(const ir::Topology& topology, const plan::Plan& plan,
                           const plan::Step& step) {
  const ir::Graph& graph = topology.graph();
  const ir::OpId last = step.offer.ops.empty() ? ir::kNoOp : step.offer.ops.back();
  const bool is_control = step.kind == plan::Step::Kind::kControl;
  if (last < 0 || last >= graph.ops.size() || is_control != ir::is_control(graph.ops[last].kind) ||
      is_control != (step.backend == plan::kHost)) {
    fail(ErrorCode::kInvalidArgument, "a step does not fit the model's operators");
  }
  if (is_control) return backend::make_offer(graph, {last}, "control");
  const backend::Backend& owner = *plan.backends[step.backend];
  for (backend::Offer& offer : offers_like(topology, owner, step)) {
    if (offer.ops == step.offer.ops && offer.algorithm == step.offer.algorithm) {
      return std::move(offer);
    }
  }
  fail(ErrorCode::kInvalidArgument, "{} does not offer '{}' for {}", owner.describe().id,
       step.offer.algorithm, ir::describe(graph.ops[last]));
}

}  // namespace

GraphKey key_of(const ir::Graph& graph) {
  std::string names = graph.name;
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    names += '\n';
    for (const ir::TensorId id : *ports) names += fmt::format("{}\t", graph.tensors[id].name);
  }
  GraphKey key{.subgraph = profile::digest(names)};
  for (const ir::TensorId id : graph.inputs) key.shapes += ir::to_string(graph.tensors[id].shape);
  return key;
}

SavedPlan detach(const ir::Graph& graph, const plan::BackendSet& backend_set, plan::Plan plan) {
  SavedPlan saved{.key = key_of(graph),
                  .fingerprint = profile::fingerprint(graph),
                  .hardware = profile::host_hardware()};
  std::vector<int> new_indices(backend_set.entries.size(), plan::kHost);
  const auto renumber = [&](int& index) {
    if (index == plan::kHost) return;
    if (new_indices[index] == plan::kHost) {
      const plan::BackendEntry& entry = backend_set.entries[index];
      new_indices[index] = static_cast<int>(saved.backends.size());
      saved.backends.push_back({names_library(entry.name) ? "" : entry.name, entry.description.id,
                                entry.description.hardware});
    }
    index = new_indices[index];
  };
  for (plan::Step& step : plan.steps) {
    renumber(step.backend);
    renumber(step.from.space);
    renumber(step.to.space);
    saved.file_operators.push_back(plan::file_operators(graph, step.offer));
    for (const ir::OpId op : step.offer.ops) {
      const Precision precision = graph.ops[op].precision;
      if (step.offer.is_narrow && ir::is_narrow(precision)) saved.layers.push_back({op, precision});
    }
  }
  plan.backends.clear();
  saved.plan = std::move(plan);
  return saved;
}

plan::BackendSet open_backends(const SavedPlan& saved, plan::BackendPool& pool,
                               const plan::Options& options) {
  plan::BackendSet opened;
  for (const SavedPlan::Backend& wanted : saved.backends) {
    try {
      opened.entries.push_back(open_saved_backend(wanted, pool, options));
    } catch (const Error& error) {
      opened.absent.push_back({wanted.id, error.what()});
    }
  }
  return opened;
}

std::vector<std::string> mismatches(const SavedPlan& saved, const plan::BackendSet& opened,
                                    const plan::Options& options) {
  std::vector<std::string> found;
  if (saved.hardware != profile::host_hardware()) {
    found.push_back(fmt::format("made for other hardware: its processor is '{}', and this is '{}'",
                                saved.hardware, profile::host_hardware()));
  }
  for (const SavedPlan::Backend& wanted : saved.backends) {
    const std::optional<int> index = opened.find(wanted.id);
    if (!index) continue;
    const std::string& hardware = opened.entries[*index].description.hardware;
    if (hardware == wanted.hardware) continue;
    found.push_back(fmt::format("made for other hardware: its {} is '{}', and this is '{}'",
                                wanted.id, wanted.hardware, hardware));
  }
  for (const plan::BackendSet::Absence& absent : opened.absent) found.push_back(absent.reason);
  if (saved.plan.threads > options.threads) {
    found.push_back(fmt::format("made for {} threads, and only {} may be used", saved.plan.threads,
                                options.threads));
  }
  return found;
}

plan::Plan attach(const SavedPlan& saved, const ir::Graph& graph, const plan::BackendSet& opened,
                  const plan::Options& options) {
  if (!opened.absent.empty()) fail(ErrorCode::kUnsupported, "{}", opened.absent.front().reason);
  const ir::Topology topology(graph);
  plan::Plan plan = saved.plan;
  plan.backends = opened.backends();
  plan.executor = options.executor.value_or(plan.executor);
  for (plan::Step& step : plan.steps) {
    if (step.kind != plan::Step::Kind::kCopy) step.offer = offer_again(topology, plan, step);
  }
  plan::validate(graph, plan);
  return plan;
}

void check_pins_met(const ir::Graph& graph, const plan::Plan& plan,
                    const plan::BackendSet& backend_set, std::span<const plan::Pin> pins) {
  const std::vector<const plan::Pin*> resolved = plan::resolve_pins(graph, pins);
  for (const plan::Step& step : plan.steps) {
    for (const ir::OpId op : step.offer.ops) {
      if (resolved[op] == nullptr || resolved[op]->where_possible) continue;
      if (backend_set.find(resolved[op]->backend) == step.backend) continue;
      fail(ErrorCode::kInvalidArgument, "{} is pinned to {}, and the plan runs it elsewhere",
           ir::describe(graph.ops[op]), resolved[op]->backend);
    }
  }
}

}  // namespace triga::planner
