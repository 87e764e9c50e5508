#include "explain/explainer.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "plan/names.h"
#include "plan/pins.h"
#include "plan/prices.h"
#include "sched/cover.h"

namespace triga::explain {
namespace {

class Explainer {
 public:
  Explainer(const ir::Graph& graph, const plan::Plan& plan, const PlanInputs& given)
      : graph_(graph),
        plan_(plan),
        given_(given),
        offers_(graph, given.backend_set,
                {given.options.pins, given.rejections, &given.costs.imported(), true}),
        prices_(offers_, given.costs, plan.threads) {}

  Explanation explain() && {
    result_ = {.graph = graph_.name,
               .scheduler = std::string(plan::name_of(given_.options.scheduler)),
               .executor = std::string(plan::name_of(plan_.executor)),
               .threads = plan_.threads,
               .tuned = given_.tuned,
               .predicted_us = plan_.predicted_us};
    for (const auto& [backend, reason] : given_.backend_set.absent) {
      result_.absent.push_back({backend, reason});
    }
    for (const plan::BackendEntry& entry : given_.backend_set.entries) {
      result_.backends.push_back(entry.description.id);
    }
    for (int core = 0; core < plan_.threads; ++core) {
      result_.processors.push_back(fmt::format("core {}", core));
    }
    for (const plan::Step& step : plan_.steps) add_step(step);
    for (const ir::TensorId output : graph_.outputs) add_edge(output, {}, -1);
    return std::move(result_);
  }

 private:
  /// The backend set's index for one of the plan's.
  int entry_index(int backend) const {
    const std::vector<plan::BackendEntry>& entries = given_.backend_set.entries;
    for (int index = 0; backend != plan::kHost && index < entries.size(); ++index) {
      if (entries[index].backend == plan_.backends[backend]) return index;
    }
    return plan::kHost;
  }

  std::string id_of(int backend) const {
    return backend == plan::kHost ? "host" : plan_.backends[backend]->describe().id;
  }

  size_t bytes_of(ir::TensorId id, ir::Layout layout) const {
    return graph_.tensors[id].shape_known ? ir::byte_size(graph_.tensors[id], layout) : 0;
  }

  void describe_tensor(ir::TensorId id, ir::Layout layout, Explanation::Step& told) const {
    told.tensor = graph_.tensors[id].name;
    told.shape = ir::describe(graph_.tensors[id]);
    told.bytes = bytes_of(id, layout);
  }

  void add_edge(ir::TensorId tensor, plan::Form form, int reader) {
    const auto writer = writers_.find({tensor, form.space, form.layout});
    result_.edges.push_back({writer == writers_.end() ? -1 : writer->second, reader,
                             graph_.tensors[tensor].name, ir::describe(graph_.tensors[tensor]),
                             bytes_of(tensor, form.layout)});
  }

  std::vector<int> processors_of(const plan::Step& step) {
    std::vector<int> processors(step.core_count);
    std::iota(processors.begin(), processors.end(), step.first_core);
    if (step.core_count > 0) return processors;
    std::vector<std::string>& names = result_.processors;
    const auto found = std::find(names.begin(), names.end(), id_of(step.backend));
    processors.push_back(static_cast<int>(found - names.begin()));
    if (found == names.end()) names.push_back(id_of(step.backend));
    return processors;
  }

  void add_step(const plan::Step& step) {
    Explanation::Step told{.backend = id_of(step.backend),
                           .processors = processors_of(step),
                           .start_us = step.start_us,
                           .end_us = step.end_us};
    if (step.kind == plan::Step::Kind::kCopy) {
      describe_copy(step, told);
    } else {
      describe_kernel(step, told);
    }
    result_.steps.push_back(std::move(told));
  }

  void describe_copy(const plan::Step& step, Explanation::Step& told) {
    const auto name_form = [&](plan::Form form) {
      return fmt::format("{} {}", id_of(form.space), ir::name_of(form.layout));
    };
    const plan::Hop hop{step.tensor,
                        {entry_index(step.from.space), step.from.layout},
                        {entry_index(step.to.space), step.to.layout}};
    told.kind = "copy";
    told.algorithm = plan::job_of(offers_, hop).workload.algorithm;
    told.from = name_form(step.from);
    told.to = name_form(step.to);
    told.source = name_of(prices_.copy(hop, std::max(step.core_count, 1)).cost.source);
    told.reason = fmt::format("it is in {}, and is needed in {}", told.from, told.to);
    describe_tensor(step.tensor, step.to.layout, told);
    const int index = static_cast<int>(result_.steps.size());
    add_edge(step.tensor, step.from, index);
    writers_[{step.tensor, step.to.space, step.to.layout}] = index;
  }

  void describe_kernel(const plan::Step& step, Explanation::Step& told) {
    const backend::Offer& offer = step.offer;
    told.kind = "kernel";
    told.algorithm = offer.algorithm;
    told.operators = plan::file_operators(graph_, offer);
    for (const ir::OpId op : offer.ops) told.types.emplace_back(plan::type_name(graph_.ops[op]));
    if (!offer.outputs.empty()) {
      describe_tensor(offer.outputs[0].tensor, offer.outputs[0].layout, told);
    }
    const int entry = entry_index(step.backend);
    const int space =
        entry == plan::kHost ? plan::kHost : given_.backend_set.entries[entry].space(step.backend);
    const int index = static_cast<int>(result_.steps.size());
    for (const backend::Port& port : offer.inputs)
      add_edge(port.tensor, {space, port.layout}, index);
    for (const backend::Port& port : offer.outputs) {
      writers_[{port.tensor, space, port.layout}] = index;
    }
    told.source = name_of(profile::Source::kEstimated);
    if (step.kind == plan::Step::Kind::kControl) {
      told.backend = "runtime";
      told.reason = "the runtime itself runs control flow and resource variables";
    } else if (offer.is_region) {
      describe_region({entry, offer}, told);
    } else {
      add_alternatives(step, told);
      told.reason = reason_for(step, told);
    }
  }

  /// Its alternatives are the same operators as each other backend would run them.
  void describe_region(const plan::Candidate& region, Explanation::Step& told) const {
    told.source = name_of(prices_.region(region).source);
    const std::vector<ir::OpId>& ops = region.offer.ops;
    const auto is_inside = [&](ir::OpId op) {
      return std::binary_search(ops.begin(), ops.end(), op);
    };
    for (int backend = 0; backend < given_.backend_set.entries.size(); ++backend) {
      const plan::BackendEntry& entry = given_.backend_set.entries[backend];
      if (backend == region.backend || entry.role == plan::BackendEntry::Role::kFallback) continue;
      std::vector<sched::Tile> tiles;
      for (int index = offers_.first_at(ops.front()); index < offers_.first_at(ops.back() + 1);
           ++index) {
        const plan::Candidate& other = offers_.candidates()[index];
        if (other.backend == backend &&
            std::all_of(other.offer.ops.begin(), other.offer.ops.end(), is_inside))
          tiles.push_back({other.offer.ops, prices_.kernel(index, plan_.threads).cost.us});
      }
      double us = prices_.launch_us(backend);
      size_t covered = 0;
      for (const int tile : sched::cheapest_cover(ops.back() + 1, tiles).tiles) {
        us += tiles[tile].cost;
        covered += tiles[tile].nodes.size();
      }
      if (covered < ops.size()) {
        told.refusals.push_back(
            {entry.description.id,
             fmt::format("it takes only {} of these {} operators", covered, ops.size())});
      } else {
        told.alternatives.push_back({entry.description.id,
                                     entry.takes_regions() ? "region" : "its own kernels",
                                     told.operators, plan_.threads, us, "estimated"});
      }
    }
    const auto pinned = std::find_if(ops.begin(), ops.end(),
                                     [&](ir::OpId op) { return offers_.pin_of(op) != nullptr; });
    if (pinned != ops.end()) {
      told.reason = fmt::format("it holds what the rule for {} pins", offers_.pin_of(*pinned)->key);
    } else if (given_.options.scheduler == Scheduler::kShuffle) {
      told.reason = "drawn at random";
    } else {
      told.reason = given_.options.scheduler == Scheduler::kPriority
                        ? "the first backend to accept these"
                        : "the fastest plan has these in one launch";
    }
  }

  void add_alternatives(const plan::Step& step, Explanation::Step& told) const {
    const ir::OpId last = step.offer.ops.back();
    const std::optional<int> chosen = offers_.find(plan_, step);
    const int cores = step.core_count > 0 ? step.core_count : plan_.threads;
    for (int index = offers_.first_at(last); index < offers_.first_at(last + 1); ++index) {
      if (index == chosen) {
        told.source = name_of(prices_.kernel(index, cores).cost.source);
        continue;
      }
      const plan::Candidate& other = offers_.candidates()[index];
      const plan::Quote& quote = prices_.kernel(index, plan_.threads);
      told.alternatives.push_back({given_.backend_set.entries[other.backend].description.id,
                                   other.offer.algorithm, plan::file_operators(graph_, other.offer),
                                   quote.threads, quote.cost.us,
                                   std::string(name_of(quote.cost.source))});
    }
    std::stable_sort(told.alternatives.begin(), told.alternatives.end(),
                     [&](const Explanation::Alternative& a, const Explanation::Alternative& b) {
                       return std::pair(a.operators != told.operators, a.predicted_us) <
                              std::pair(b.operators != told.operators, b.predicted_us);
                     });
    for (const plan::OfferTable::Refusal& refusal : offers_.refusals_at(last)) {
      told.refusals.push_back(
          {given_.backend_set.entries[refusal.backend].description.id, refusal.reason});
    }
  }

  std::string reason_for(const plan::Step& step, const Explanation::Step& told) const {
    for (const ir::OpId op : step.offer.ops) {
      if (offers_.pin_of(op) != nullptr) {
        return fmt::format("pinned by the rule for {}", offers_.pin_of(op)->key);
      }
    }
    if (given_.options.scheduler == Scheduler::kShuffle) return "drawn at random";
    if (told.refusals.size() + 1 == given_.backend_set.entries.size()) {
      return told.refusals.empty() ? "the only backend" : "every other backend refuses it";
    }
    if (given_.options.scheduler == Scheduler::kPriority) return "the first backend to accept it";
    return reason_by_cost(step, told);
  }

  std::string reason_by_cost(const plan::Step& step, const Explanation::Step& told) const {
    const auto rival =
        std::find_if(told.alternatives.begin(), told.alternatives.end(), [&](const auto& other) {
          const plan::BackendEntry& entry =
              given_.backend_set.entries[*given_.backend_set.find(other.backend)];
          return other.operators == told.operators &&
                 entry.role != plan::BackendEntry::Role::kFallback;
        });
    if (rival == told.alternatives.end()) {
      return step.offer.ops.size() > 1 ? "these operators cost least fused"
                                       : "the only offer but the fallback's";
    }
    // At the prices of the alternatives, which a tuned step's own time has moved away from.
    const std::optional<int> chosen = offers_.find(plan_, step);
    const double own_us =
        chosen ? prices_.kernel(*chosen, plan_.threads).cost.us : step.end_us - step.start_us;
    if (own_us <= rival->predicted_us) {
      return fmt::format("the fastest; next is {} {}", rival->backend, rival->algorithm);
    }
    return fmt::format("{} {} is faster alone, but not in the whole plan", rival->backend,
                       rival->algorithm);
  }

  const ir::Graph& graph_;
  const plan::Plan& plan_;
  const PlanInputs& given_;
  plan::OfferTable offers_;
  plan::Prices prices_;
  /// The step that makes each form of a tensor.
  std::map<std::tuple<ir::TensorId, int, ir::Layout>, int> writers_;
  Explanation result_;
};

}  // namespace

Explanation explain_plan(const ir::Graph& graph, const plan::Plan& plan, const PlanInputs& inputs) {
  return Explainer(graph, plan, inputs).explain();
}

}  // namespace triga::explain
