#include "plan/regions.h"

#include <algorithm>
#include <climits>

#include "base/error.h"
#include "sched/regions.h"

namespace triga::plan {
namespace {

/// States a graph's prices as a sched::RegionProblem, and reads its answers.
class RegionModel {
 public:
  RegionModel(const Prices& prices, const SearchSpace& search_space)
      : prices_(prices), offers_(prices.offers()), space_(search_space) {
    problem_.nodes = static_cast<int>(offers_.graph().ops.size());
    problem_.owners.emplace_back();
    const std::vector<BackendEntry>& entries = offers_.backend_set().entries;
    for (int backend = 0; backend < entries.size(); ++backend) {
      if (!entries[backend].takes_regions()) continue;
      const bool overlaps = space_.parallel && !entries[backend].description.uses_cpu_cores;
      problem_.owners.push_back(
          {prices.launch_us(backend), overlaps ? static_cast<int>(backends_.size()) : 0});
      backends_.push_back(backend);
    }
    add_tiles();
    add_values();
  }

  const sched::RegionProblem& problem() const { return problem_; }

  int owner_of(const Candidate& candidate) const {
    if (!offers_.is_member(candidate)) return 0;
    return static_cast<int>(std::find(backends_.begin(), backends_.end(), candidate.backend) -
                            backends_.begin());
  }

  Regions regions(const sched::Borders& borders) const {
    Regions regions;
    for (const sched::Region& region : borders.regions) {
      const int backend = backends_[region.owner];
      regions.push_back({backend, offers_.backend_set().entries[backend].backend->offer_region(
                                      offers_.topology(), region.nodes, space_.threads)});
    }
    return regions;
  }

 private:
  double route_us(ir::TensorId tensor, Form from, Form to) const {
    double total = 0;
    for (const Hop& hop : route(tensor, from, to))
      total += prices_.copy(hop, space_.threads).cost.us;
    return total;
  }

  /// Outside regions, a kernel on a device is taken to pay for all its copies itself.
  double cost_of(int index) const {
    const Candidate& candidate = offers_.candidates()[index];
    double us = prices_.kernel(index, space_.threads).cost.us;
    if (offers_.is_member(candidate)) return us;
    for (const backend::Port& port : candidate.offer.inputs)
      us += route_us(port.tensor, {}, offers_.form_of(candidate, port));
    for (const backend::Port& port : candidate.offer.outputs)
      us += route_us(port.tensor, offers_.form_of(candidate, port), {});
    return us;
  }

  void add_tiles() {
    std::vector<int> best_ranks(problem_.nodes, INT_MAX);
    for (const Candidate& candidate : offers_.candidates()) {
      int& best = best_ranks[candidate.offer.ops.back()];
      if (candidate.offer.ops.size() == 1) best = std::min(best, space_.rank_of(candidate));
    }
    for (int index = 0; index < offers_.candidates().size(); ++index) {
      const Candidate& candidate = offers_.candidates()[index];
      const auto is_outranked = [&](ir::OpId op) {
        return best_ranks[op] < space_.rank_of(candidate);
      };
      if (std::any_of(candidate.offer.ops.begin(), candidate.offer.ops.end(), is_outranked))
        continue;
      problem_.tiles.push_back({candidate.offer.ops, cost_of(index)});
      problem_.tile_owners.push_back(owner_of(candidate));
    }
  }

  void add_values() {
    const ir::Graph& graph = offers_.graph();
    const ir::Topology& topology = offers_.topology();
    std::vector<sched::RegionProblem::Value> by_tensor(graph.tensors.size());
    for (const Candidate& member : offers_.candidates()) {
      if (!offers_.is_member(member)) continue;
      const int owner = owner_of(member);
      const double us_per_byte =
          offers_.backend_set().entries[member.backend].description.regions->us_per_byte;
      for (const auto* ports : {&member.offer.inputs, &member.offer.outputs}) {
        for (const backend::Port& port : *ports) {
          sched::RegionProblem::Value& value = by_tensor[port.tensor];
          value.entry.resize(backends_.size());
          value.exit.resize(backends_.size());
          const double own_us =
              us_per_byte * static_cast<double>(graph.tensors[port.tensor].byte_size());
          value.entry[owner] = own_us + route_us(port.tensor, {}, offers_.form_of(member, port));
          value.exit[owner] = own_us + route_us(port.tensor, offers_.form_of(member, port), {});
        }
      }
    }
    for (ir::TensorId id = 0; id < by_tensor.size(); ++id) {
      sched::RegionProblem::Value& value = by_tensor[id];
      value.writer = topology.producer(id);
      if (value.writer == ir::kNoOp && value.entry.empty()) continue;
      value.readers.assign(topology.consumers(id).begin(), topology.consumers(id).end());
      value.is_output = topology.is_graph_output(id);
      problem_.values.push_back(std::move(value));
    }
    for (ir::OpId op = 0, last_stateful = ir::kNoOp; op < problem_.nodes; ++op) {
      if (!is_stateful(graph, graph.ops[op])) continue;
      problem_.values.push_back({std::exchange(last_stateful, op), {op}});
    }
  }

  const Prices& prices_;
  const OfferTable& offers_;
  const SearchSpace& space_;
  /// By owner.
  std::vector<int> backends_ = {kHost};
  sched::RegionProblem problem_;
};

}  // namespace

Regions draw_regions(const Prices& prices, const SearchSpace& search_space, int64_t work) {
  if (!prices.offers().has_members()) return {};
  const RegionModel model(prices, search_space);
  return model.regions(sched::draw_borders(model.problem(), work));
}

Regions regions_of_cover(const Prices& prices, const SearchSpace& search_space,
                         std::span<const int> cover) {
  if (!prices.offers().has_members()) return {};
  const RegionModel model(prices, search_space);
  std::vector<int> owners(model.problem().nodes);
  for (const int index : cover) {
    const Candidate& candidate = prices.offers().candidates()[index];
    for (const ir::OpId op : candidate.offer.ops) owners[op] = model.owner_of(candidate);
  }
  return model.regions(sched::group_regions(model.problem(), owners));
}

Regions regions_of(const Plan& plan) {
  Regions regions;
  for (const Step& step : plan.steps) {
    if (step.offer.is_region) regions.push_back({step.backend, step.offer});
  }
  return regions;
}

std::vector<ir::OpId> find_culprits(std::span<const ir::OpId> ops,
                                    FunctionRef<bool(std::span<const ir::OpId>)> fails) {
  const size_t middle = ops.size() / 2;
  std::vector<ir::OpId> culprits;
  for (const std::span<const ir::OpId> half : {ops.first(middle), ops.subspan(middle)}) {
    if (middle == 0 || !fails(half)) continue;
    const std::vector<ir::OpId> found = find_culprits(half, fails);
    culprits.insert(culprits.end(), found.begin(), found.end());
  }
  return culprits.empty() ? std::vector{ops[middle]} : culprits;
}

}  // namespace triga::plan
