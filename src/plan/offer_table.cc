#include "plan/offer_table.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "ir/rules.h"
#include "plan/pins.h"

namespace triga::plan {

bool is_stateful(const ir::Graph& graph, const ir::Op& op) {
  return ir::is_control(op.kind) ||
         std::any_of(op.inputs.begin(), op.inputs.end(), [&](ir::TensorId input) {
           return input != ir::kNoTensor && graph.tensors[input].is_variable;
         });
}

OfferTable::OfferTable(const ir::Graph& graph, const BackendSet& backend_set, const Query& query)
    : topology_(graph), backend_set_(backend_set), pins_(resolve_pins(graph, query.pins)) {
  candidates_.reserve(2 * graph.ops.size());
  for (ir::OpId op = 0; op < graph.ops.size(); ++op) {
    first_at_.push_back(static_cast<int>(candidates_.size()));
    const bool may_unpin = pins_[op] != nullptr && pins_[op]->where_possible;
    if (!ir::is_control(graph.ops[op].kind)) {
      if (!ask_all(op, query) && may_unpin) ask_again_unpinned(op, query);
    } else if (pins_[op] == nullptr || may_unpin) {
      pins_[op] = nullptr;
      candidates_.push_back({kHost, backend::make_offer(graph, {op}, "control")});
    } else {
      fail(ErrorCode::kInvalidArgument, "cannot pin {} to {}: the runtime itself runs it",
           ir::describe(graph.ops[op]), pins_[op]->backend);
    }
  }
  first_at_.push_back(static_cast<int>(candidates_.size()));
}

/// Returns whether some backend can run the operator unfused.
bool OfferTable::ask_all(ir::OpId op, const Query& query) {
  bool runs_alone = false;
  for (int backend = 0; backend < backend_set_.entries.size(); ++backend) {
    const bool is_fallback = backend_set_.entries[backend].role == BackendEntry::Role::kFallback;
    if (!is_fallback || !runs_alone || query.thorough) runs_alone |= ask(backend, op, query);
  }
  return runs_alone;
}

void OfferTable::ask_again_unpinned(ir::OpId op, const Query& query) {
  pins_[op] = nullptr;
  candidates_.resize(first_at_.back());
  while (!refusals_.empty() && refusals_.back().op == op) refusals_.pop_back();
  ask_all(op, query);
}

/// Returns whether the backend can run the operator unfused.
bool OfferTable::ask(int backend, ir::OpId op, const Query& query) {
  backend::Offers answer{.refusal = bar(backend, op, query)};
  try {
    if (answer.refusal.empty())
      answer = backend_set_.entries[backend].backend->offer(topology_, op);
  } catch (const Error& error) {
    answer.refusal = error.what();
  }
  const size_t before = candidates_.size();
  bool runs_alone = false;
  for (backend::Offer& offer : answer.offers) {
    std::string reason = is_single_exit(offer, op)
                             ? objection(backend, offer, query)
                             : "it offers to fuse operators that cannot run as one";
    if (!reason.empty()) {
      answer.refusal = std::move(reason);
      continue;
    }
    runs_alone |= offer.ops.size() == 1;
    candidates_.push_back({backend, std::move(offer)});
    const Candidate& added = candidates_.back();
    has_members_ |= is_member(added);
    for (const auto* ports : {&added.offer.inputs, &added.offer.outputs}) {
      for (const backend::Port& port : *ports) has_forms_ |= form_of(added, port) != Form{};
    }
  }
  if (candidates_.size() == before) {
    refusals_.push_back(
        {op, backend, answer.refusal.empty() ? "it makes no offer" : std::move(answer.refusal)});
  }
  return runs_alone;
}

/// Why the backend may not have the operator, whatever it offers; empty if it may.
std::string OfferTable::bar(int backend, ir::OpId op, const Query& query) const {
  if (pins_[op] != nullptr && backend_set_.find(pins_[op]->backend) != backend) {
    return fmt::format("{} is pinned to {}", ir::describe(graph().ops[op]), pins_[op]->backend);
  }
  if (pins_[op] == nullptr && backend_set_.entries[backend].role == BackendEntry::Role::kPinned) {
    return "it takes only what is pinned to it";
  }
  if (backend_set_.entries[backend].takes_regions() && pins_[op] == nullptr && query.has_time &&
      !query.has_time()) {
    return "the time for tuning ended before it was asked";
  }
  for (const Rejection& rejection : query.rejections) {
    if (rejection.op == op && rejection.backend == backend_set_.entries[backend].description.id) {
      return fmt::format("it failed while preparing: {}", rejection.reason);
    }
  }
  return {};
}

/// Why a plan cannot use the offer; empty if it can.
std::string OfferTable::objection(int backend, const backend::Offer& offer,
                                  const Query& query) const {
  for (const ir::OpId op : offer.ops) {
    if (std::string reason = bar(backend, op, query); !reason.empty()) return reason;
  }
  const BackendEntry& asked = backend_set_.entries[backend];
  const backend::Device* const device = asked.backend->device();
  for (const auto* ports : {&offer.inputs, &offer.outputs}) {
    for (const backend::Port& port : *ports) {
      if (device == nullptr && port.layout == ir::Layout::kPlain) continue;
      const ir::Tensor& tensor = graph().tensors[port.tensor];
      if (tensor.is_variable) return "variables stay in host memory, in the model's layout";
      const size_t bytes = ir::byte_size(tensor, port.layout);
      if (device != nullptr && bytes > device->max_allocation()) {
        return fmt::format("a tensor of {} bytes exceeds the device's largest buffer of {}", bytes,
                           device->max_allocation());
      }
    }
  }
  if (query.imported != nullptr && !query.imported->empty() &&
      query.imported->kernel(asked.description.id, graph(), offer).value_or(0) >=
          profile::OneProfile::kUnsupported) {
    return "the profile marks it as not supported";
  }
  return {};
}

/// The cover is exact, and its tasks acyclic, only for such sets. Plug-ins are not trusted on it.
bool OfferTable::is_single_exit(const backend::Offer& offer, ir::OpId last) const {
  const std::vector<ir::OpId>& ops = offer.ops;
  if (ops.empty() || ops.front() < 0 || ops.back() != last) return false;
  if (std::adjacent_find(ops.begin(), ops.end(), std::greater_equal()) != ops.end()) return false;
  return std::all_of(ops.begin(), ops.end() - 1, [&](ir::OpId id) {
    bool is_read = false;
    for (const ir::TensorId output : graph().ops[id].outputs) {
      if (topology_.is_graph_output(output)) return false;
      for (const ir::OpId reader : topology_.consumers(output)) {
        if (!std::binary_search(ops.begin(), ops.end(), reader)) return false;
        is_read = true;
      }
    }
    return is_read && !is_stateful(graph(), graph().ops[id]);
  });
}

std::span<const OfferTable::Refusal> OfferTable::refusals_at(ir::OpId op) const {
  const auto [first, last] =
      std::equal_range(refusals_.begin(), refusals_.end(), Refusal{.op = op},
                       [](const Refusal& a, const Refusal& b) { return a.op < b.op; });
  return {first, last};
}

Form OfferTable::form_of(const Candidate& candidate, const backend::Port& port) const {
  if (candidate.backend == kHost) return {};
  return {backend_set_.entries[candidate.backend].space(candidate.backend), port.layout};
}

std::optional<int> OfferTable::find(const Plan& plan, const Step& step) const {
  if (step.offer.is_region) return std::nullopt;
  const ir::OpId last = step.offer.ops.back();
  for (int index = first_at(last); index < first_at(last + 1); ++index) {
    const Candidate& candidate = candidates_[index];
    if (step.kind == Step::Kind::kControl) return index;
    if (backend_set_.entries[candidate.backend].backend == plan.backends[step.backend] &&
        candidate.offer.ops == step.offer.ops &&
        candidate.offer.algorithm == step.offer.algorithm) {
      return index;
    }
  }
  return std::nullopt;
}

void OfferTable::retain(const std::vector<bool>& marked) {
  std::vector<Candidate> kept;
  int index = 0;
  for (int& first : first_at_) {
    for (; index < first; ++index) {
      if (marked[index]) kept.push_back(std::move(candidates_[index]));
    }
    first = static_cast<int>(kept.size());
  }
  candidates_ = std::move(kept);
}

void OfferTable::fail_uncovered(ir::OpId op) const {
  const Pin* const pin = pins_[op];
  std::string reasons;
  for (const Refusal& refusal : refusals_at(op)) {
    if (pin != nullptr && backend_set_.find(pin->backend) != refusal.backend) continue;
    reasons += fmt::format("{}{}: {}", reasons.empty() ? "" : "; ",
                           backend_set_.entries[refusal.backend].description.id, refusal.reason);
  }
  if (reasons.empty()) reasons = "it is offered only fused with operators that run elsewhere";
  const std::string name = ir::describe(graph().ops[op]);
  if (pin == nullptr) fail(ErrorCode::kUnsupported, "no backend runs {} ({})", name, reasons);
  fail(ErrorCode::kInvalidArgument, "cannot pin {} to {} ({})", name, pin->backend, reasons);
}

}  // namespace triga::plan
