#include <algorithm>
#include <utility>

#include "backend/cpu/chain/chain_kernel.h"
#include "backend/cpu/family.h"
#include "backend/cpu/long_sums.h"
#include "backend/cpu/stages/lowering.h"
#include "backend/cpu/stages/product.h"

// Which sets of operators are offered as chains. A set grows backwards from its last operator, and
// is offered each time that it has gained something; the planner then chooses where to cut.
namespace triga::cpu {
namespace {

// The caps on a chain's length. They bound the offers for each operator, and so the time to plan.
constexpr size_t kMaxOperators = 20;
constexpr int kMaxHeavy = 6;

/// Whether a chain that ended here would leave an epilogue undone.
bool continues(const ir::Topology& topology, const ir::Op& op) {
  const ir::OpId next = topology.sole_consumer(op.outputs[0]);
  return next != ir::kNoOp && is_elementwise(topology.graph().ops[next].kind) &&
         topology.graph().output(topology.graph().ops[next]).shape ==
             topology.graph().output(op).shape;
}

/// Axes of size 1 aside.
bool reduces_only_last_axis(const ir::Graph& graph, const ir::Op& op) {
  const ir::Shape& shape = graph.input(op).shape;
  return shape.rank() > 0 && (ir::reduced_axes(graph, op) >> (shape.rank() - 1) & 1) != 0 &&
         graph.output(op).shape.elements() == shape.elements(0, shape.rank() - 1);
}

bool can_be_member(const ir::Graph& graph, const ir::Op& op) {
  const Role role = role_of(op.kind);
  const bool pads = op.kind == ir::OpKind::kPad || op.kind == ir::OpKind::kPadv2;
  return role == Role::kMover ? pads || moves_channels(graph, op) : role != Role::kNone;
}

/// Whether `reader` goes through `tensor` row by row as it goes through its own output.
bool streams(const ir::Graph& graph, const ir::Op& reader, ir::TensorId tensor) {
  using enum ir::OpKind;
  const ir::Shape& shape = graph.tensors[tensor].shape;
  const ir::Shape& result = graph.output(reader).shape;
  const bool keeps_pixels =
      shape.elements(0, shape.rank() - 1) == result.elements(0, result.rank() - 1);
  if (is_elementwise(reader.kind) || moves_channels(graph, reader)) return keeps_pixels;
  switch (reader.kind) {
    case kResizeBilinear:
    case kResizeNearestNeighbor: return false;
    case kMean:
    case kSum:
    case kReduceMax: return reduces_only_last_axis(graph, reader);
    case kTransposeConv: return tensor == reader.inputs[2];
    default:
      return tensor == reader.inputs[0] &&
             std::count(reader.inputs.begin(), reader.inputs.end(), tensor) == 1;
  }
}

/// The latest operator outside `ops` that only they read, and that can join them. If `kinds` are
/// given, it is one of those.
ir::OpId next_member(const ir::Topology& topology, const std::vector<ir::OpId>& ops,
                     std::span<const ir::OpKind> kinds = {}) {
  const ir::Graph& graph = topology.graph();
  const auto is_member = [&](ir::OpId op) {
    return std::binary_search(ops.begin(), ops.end(), op);
  };
  ir::OpId latest = ir::kNoOp;
  for (const ir::OpId member : ops) {
    for (const ir::TensorId tensor : graph.ops[member].inputs) {
      if (tensor == ir::kNoTensor) continue;
      const ir::OpId producer = topology.producer(tensor);
      if (producer <= latest || is_member(producer) || topology.is_graph_output(tensor)) continue;
      const ir::Op& op = graph.ops[producer];
      const std::span<const ir::OpId> readers = topology.consumers(tensor);
      if (!can_be_member(graph, op) || !format_of(graph.tensors[tensor])) continue;
      if (!kinds.empty() && std::count(kinds.begin(), kinds.end(), op.kind) == 0) continue;
      if (std::all_of(readers.begin(), readers.end(), [&](ir::OpId reader) {
            return is_member(reader) && streams(graph, graph.ops[reader], tensor);
          })) {
        latest = producer;
      }
    }
  }
  return latest;
}

/// The input that the output can replace: one that only the last stage reads, pixel for pixel. Of
/// two, it is not the caller's, which may seldom be written.
std::optional<int> replaceable_input(const Chain& chain, const ir::Topology& topology,
                                     const backend::Offer& offer) {
  const Stage& last = *chain.stages.back();
  std::optional<int> found;
  for (const ValueId id : {last.other, last.input}) {
    if (id == kNoValue || !last.can_overwrite(id)) continue;
    const Value& value = chain[id];
    const auto is_alias = [&](const Value& other) {
      return &other != &value && other.tensor == value.tensor;
    };
    const auto reads = [&](const std::unique_ptr<Stage>& stage) {
      return stage.get() != &last && stage->reads(id);
    };
    if (value.place == Value::Place::kInput && value.grid == chain.result().grid &&
        value.pitch == chain.result().pitch &&
        std::none_of(chain.values.begin(), chain.values.end(), is_alias) &&
        std::none_of(chain.stages.begin(), chain.stages.end(), reads)) {
      if (topology.producer(value.tensor) != ir::kNoOp)
        return backend::input_index(offer, value.tensor);
      if (!found) found = backend::input_index(offer, value.tensor);
    }
  }
  return found;
}

/// The direct form, the sparse one, and each of Winograd's for a set whose one heavy operator has
/// its window.
std::vector<Variation> forms_of(const Machine& machine, const ir::Graph& graph,
                                std::span<const ir::OpId> ops) {
  std::vector<Variation> variations(1);
  if (std::any_of(ops.begin(), ops.end(),
                  [&](ir::OpId op) { return is_sparse_layer(graph, graph.ops[op]); }))
    variations.push_back({.is_sparse = true});
  const auto is_heavy = [&](ir::OpId op) { return role_of(graph.ops[op].kind) == Role::kHeavy; };
  if (std::count_if(ops.begin(), ops.end(), is_heavy) != 1) return variations;
  const ir::Op& op = graph.ops[*std::find_if(ops.begin(), ops.end(), is_heavy)];
  if (op.kind != ir::OpKind::kConv2D || op.precision == Precision::kExact) return variations;
  const ir::Shape& shape = graph.input(op, 1).shape;
  for (const simd::Winograd* form = machine.kernels.winograd; form->height > 0; ++form) {
    if (form->height == shape[1] && form->width == shape[2]) variations.push_back({form});
  }
  return variations;
}

/// Each form, and then each again in the precision that the operators allow.
std::vector<Variation> variations_of(const Machine& machine, const ir::Graph& graph,
                                     std::span<const ir::OpId> ops) {
  std::vector<Variation> variations = forms_of(machine, graph, ops);
  const auto allows_less = [&](ir::OpId op) {
    return ir::is_narrow(graph.ops[op].precision) && role_of(graph.ops[op].kind) == Role::kHeavy;
  };
  if (std::none_of(ops.begin(), ops.end(), allows_less)) return variations;
  for (size_t i = 0, count = variations.size(); i < count; ++i)
    variations.push_back({variations[i].winograd, variations[i].is_sparse, true});
  return variations;
}

struct ScheduledChain {
  Chain chain;
  Schedule schedule;
};

/// What takes over where the float16 sums of a variation overflow.
std::optional<ScheduledChain> wide_chain(const Machine& machine, const ir::Graph& graph,
                                         std::span<const ir::OpId> ops, Variation variation) {
  variation.is_narrow = false;
  std::optional<Chain> chain = lower_chain(machine, graph, ops, variation);
  std::optional<Schedule> schedule = chain ? schedule_chain(*chain) : std::nullopt;
  if (!schedule) return {};
  return ScheduledChain{std::move(*chain), std::move(*schedule)};
}

/// Returns the bytes of weights in the set, or nothing if it makes no chain.
std::optional<double> offer_set(const Machine& machine, const ir::Topology& topology,
                                const std::vector<ir::OpId>& ops,
                                std::vector<backend::Offer>& offers) {
  const ir::Graph& graph = topology.graph();
  const auto is_too_long = [&](ir::OpId op) { return has_long_sums(graph, graph.ops[op]); };
  if (std::any_of(ops.begin(), ops.end(), is_too_long)) return {};
  std::optional<double> weight_bytes;
  const size_t first = offers.size();
  for (const Variation& variation : variations_of(machine, graph, ops)) {
    std::optional<Chain> chain = lower_chain(machine, graph, ops, variation);
    // No layer of a narrow variation need have taken its precision.
    const auto is_same = [&](const backend::Offer& offer) {
      return offer.algorithm == algorithm_of(*chain);
    };
    if (chain && variation.is_narrow && std::any_of(offers.begin() + first, offers.end(), is_same))
      continue;
    const std::optional<Schedule> schedule = chain ? schedule_chain(*chain) : std::nullopt;
    if (!schedule) continue;
    const std::optional<ScheduledChain> wide =
        chain->has_float16_sums() ? wide_chain(machine, graph, ops, variation) : std::nullopt;
    if (chain->has_float16_sums() && !wide) continue;
    backend::Offer& offer =
        offers.emplace_back(backend::make_offer(graph, ops, algorithm_of(*chain)));
    offer.estimate_us = schedule->estimate_us;
    offer.is_narrow = variation.is_narrow;
    offer.max_threads = schedule->max_threads;
    offer.thread_scratch =
        std::max(schedule->scratch_bytes, wide ? wide->schedule.scratch_bytes : 0);
    // A second run needs the inputs again.
    if (!wide) offer.overwrites = replaceable_input(*chain, topology, offer);
    if (!weight_bytes) weight_bytes = schedule->weight_bytes;
  }
  return weight_bytes;
}

/// Whether to take one more heavy operator, whose output then stays in cache.
bool is_worth_growing(const Machine& machine, int heavy, double weight_bytes,
                      const ir::Tensor& saved) {
  // Every strip reads all the weights again, so they must stay in the cache beside the rings.
  constexpr double kMostCacheShareOfWeights = 1.0 / 3;
  // A smaller tensor stays in the cache from one kernel to the next anyway.
  constexpr double kLeastCacheShareSaved = 1.0 / 8;
  // A pair is always offered, and so are the three of an inverted residual block if they fit.
  constexpr int kHeavyAlwaysFused = 2;
  constexpr int kHeavyFusedAtAnySize = 3;
  const auto cache = static_cast<double>(machine.cache_bytes);
  if (heavy < kHeavyAlwaysFused) return true;
  if (heavy >= kMaxHeavy || weight_bytes > kMostCacheShareOfWeights * cache) return false;
  return heavy < kHeavyFusedAtAnySize ||
         static_cast<double>(saved.byte_size()) >= kLeastCacheShareSaved * cache;
}

/// Offers a set that has just gained a concatenation: with what only readies the parts for it, and
/// then also with the resizes among those. It grows no further, since each part has producers of
/// its own.
void offer_with_parts(const Machine& machine, const ir::Topology& topology,
                      std::vector<ir::OpId> ops, std::vector<backend::Offer>& offers) {
  using enum ir::OpKind;
  constexpr ir::OpKind kFeeders[] = {kSlice, kStridedSlice, kQuantize, kResizeNearestNeighbor,
                                     kResizeBilinear};
  constexpr size_t kLightFeeders = 3;
  // A lone concatenation is the permute engine's.
  size_t offered = 1;
  for (const size_t count : {kLightFeeders, std::size(kFeeders)}) {
    while (ops.size() < kMaxOperators) {
      const ir::OpId next = next_member(topology, ops, {kFeeders, count});
      if (next == ir::kNoOp) break;
      ops.insert(std::lower_bound(ops.begin(), ops.end(), next), next);
    }
    if (ops.size() > std::exchange(offered, ops.size())) offer_set(machine, topology, ops, offers);
  }
}

void offer_chains(const Machine& machine, const ir::Topology& topology, ir::OpId last,
                  std::vector<backend::Offer>& offers) {
  const ir::Graph& graph = topology.graph();
  if (!can_be_member(graph, graph.ops[last])) return;
  std::vector<ir::OpId> ops = {last};
  if (graph.ops[last].kind == ir::OpKind::kConcatenation)
    return offer_with_parts(machine, topology, ops, offers);
  if (role_of(graph.ops[last].kind) == Role::kMover) return;
  double weight_bytes = offer_set(machine, topology, ops, offers).value_or(0);
  int heavy = role_of(graph.ops[last].kind) == Role::kHeavy ? 1 : 0;
  const bool is_cut_short = continues(topology, graph.ops[last]);

  // Light operators at the start are an earlier convolution's epilogue, and better left to it,
  // unless they only move values or there is no such convolution.
  bool is_offered = true;
  while (ops.size() < kMaxOperators) {
    const ir::OpId next = next_member(topology, ops);
    if (next == ir::kNoOp) break;
    const ir::Op& op = graph.ops[next];
    const bool is_heavy = role_of(op.kind) == Role::kHeavy;
    const bool is_mover = role_of(op.kind) == Role::kMover;
    if ((is_mover || (is_heavy && heavy == 0)) && !is_offered)
      offer_set(machine, topology, ops, offers);
    if (is_heavy && heavy > 0 &&
        (is_cut_short || !is_worth_growing(machine, heavy, weight_bytes, graph.output(op))))
      return;
    ops.insert(std::lower_bound(ops.begin(), ops.end(), next), next);
    if (op.kind == ir::OpKind::kConcatenation)
      return offer_with_parts(machine, topology, ops, offers);
    heavy += is_heavy ? 1 : 0;
    is_offered = is_heavy || is_mover;
    if (is_offered) weight_bytes = offer_set(machine, topology, ops, offers).value_or(weight_bytes);
  }
  if (!is_offered) offer_set(machine, topology, ops, offers);
}

std::unique_ptr<backend::Kernel> prepare_chain(const Machine& machine, const ir::Graph& graph,
                                               const backend::Offer& offer,
                                               backend::WeightCache& weights) {
  for (const Variation& variation : variations_of(machine, graph, offer.ops)) {
    std::optional<Chain> chain = lower_chain(machine, graph, offer.ops, variation);
    if (!chain || algorithm_of(*chain) != offer.algorithm) continue;
    std::optional<Schedule> schedule = schedule_chain(*chain);
    if (!schedule) continue;
    KernelMaker make_wide;
    if (chain->has_float16_sums()) {
      make_wide = [&machine, &graph, offer, variation](backend::WeightCache& cache) {
        ScheduledChain wide = wide_chain(machine, graph, offer.ops, variation).value();
        return make_chain_kernel(std::move(wide.chain), std::move(wide.schedule), offer, cache, {});
      };
    }
    return make_chain_kernel(std::move(*chain), std::move(*schedule), offer, weights,
                             std::move(make_wide));
  }
  return nullptr;
}

}  // namespace

const Family kChains = {offer_chains, prepare_chain};

}  // namespace triga::cpu
