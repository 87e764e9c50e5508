#include "ir/attention.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "backend/cpu/family.h"
#include "backend/cpu/machine/overflow_watch.h"
#include "backend/cpu/narrowed_keys.h"
#include "backend/cpu/simd/jobs/attention.h"
#include "base/math.h"

// SCALED_DOT_PRODUCT_ATTENTION. The queries that share their keys and values are a group. Threads
// take slices of a group's queries if it has many, and parts of its keys if it has few. Slices and
// parts depend on the shapes alone, so the bits do not depend on their number.
namespace triga::cpu {
namespace {

using Axis = ir::Attention::Axis;
using Offsets = ir::Attention::Offsets;
using enum ir::Attention::Operand;

static_assert(ir::Attention::kMaxMasks == simd::kMaxAttentionMasks);

constexpr std::string_view kManyQueries = "attention";
constexpr std::string_view kFewQueries = "attention_few";

/// A slice reads all of its keys and values, perhaps from memory, so longer ones are cheaper. At
/// this length that reading is under 1 byte in 5 cycles with AVX2.
constexpr int kMostSliceQueries = 192;
/// Slices get shorter until there are this many, so that threads finish together.
constexpr int kWantedSlices = 32;

/// For the estimates, measured on a Zen 3 with AVX2: a vector of multiply-adds in a register tile,
/// a vector of scores through the softmax, and a vector of keys or values from memory.
constexpr double kProductCycles = 0.55;
constexpr double kSoftmaxCycles = 8;
constexpr double kMemoryCycles = 4;
/// Counted from the instructions: rounding a vector of weights, and one of keys or values.
constexpr double kNarrowWeightCycles = 2;
constexpr double kNarrowKeyCycles = 6;

/// Visits the indices of some axes in row-major order, from any of them on.
class Odometer {
 public:
  Odometer(const std::vector<Axis>& axes, int64_t index, const Offsets& start)
      : axes_(axes), offsets_(start) {
    for (size_t axis = axes.size(); axis-- > 0; index /= axes[axis].size) {
      move(axis, digits_[axis] = index % axes[axis].size);
    }
  }

  const Offsets& offsets() const { return offsets_; }

  void advance() {
    for (size_t axis = axes_.size(); axis-- > 0;) {
      if (++digits_[axis] < axes_[axis].size) return move(axis, 1);
      digits_[axis] = 0;
      move(axis, 1 - axes_[axis].size);
    }
  }

 private:
  void move(size_t axis, int64_t steps) {
    for (int k = 0; k < ir::Attention::kOperands; ++k)
      offsets_[k] += steps * axes_[axis].strides[k];
  }

  const std::vector<Axis>& axes_;
  Offsets offsets_;
  /// No axis has size 1, and a tensor has fewer than 2^32 elements.
  std::array<int64_t, 32> digits_;
};

/// How an attention is cut into work.
struct AttentionPlan {
  AttentionPlan(const Machine& machine, const ir::Graph& graph, const ir::Op& op, bool is_narrow)
      : attention(ir::attention_of(graph, op)),
        panel(machine.kernels.attention.panel),
        keys(static_cast<int>(attention.keys.size)),
        depth(static_cast<int>(attention.depth.size)),
        width(static_cast<int>(attention.width.size)) {
    for (const Axis& axis : attention.outer) {
      if (axis.size == 1) continue;
      const bool is_shared = axis.strides[kKey] == 0 && axis.strides[kValue] == 0;
      (is_shared ? query_axes : group_axes).push_back(axis);
      (is_shared ? queries : groups) *= axis.size;
    }
    // Queries that share a row of the mask are neighbours, so that the row is scanned once.
    std::stable_partition(query_axes.begin(), query_axes.end(), [](const Axis& axis) {
      return std::any_of(&axis.strides[kFirstMask], &axis.strides[kOutput],
                         [](int64_t stride) { return stride != 0; });
    });
    const auto is_dense = [&](int operand, const Axis& elements) {
      return attention.keys.strides[operand] == 1 || elements.strides[operand] == 1;
    };
    has_few = queries <= simd::kFewQueries && is_dense(kKey, attention.depth) &&
              is_dense(kValue, attention.width);
    if (has_few) {
      parts = ceil_div(keys, simd::kFewKeys);
      return;
    }
    if (is_narrow) narrowed = lay_out_keys(*machine.narrow_kernel(op.precision), depth, width);
    const int64_t panels = ceil_div(queries, panel);
    const int64_t most =
        std::clamp<int64_t>(groups * panels / kWantedSlices, 1, kMostSliceQueries / panel);
    slice_queries = static_cast<int>(ceil_div(panels, ceil_div(panels, most))) * panel;
    parts = ceil_div(queries, slice_queries);
  }

  /// The floats that `few` leaves for one query and one part.
  int64_t part_floats() const { return simd::kPartSums + width; }
  int64_t key_blocks() const { return ceil_div(keys, simd::kKeyBlock); }

  size_t shared_scratch() const {
    if (narrowed.kernel != nullptr) return groups * key_blocks() * narrowed.block_stride;
    return has_few ? sizeof(float) * groups * queries * parts * part_floats() : 0;
  }
  size_t thread_scratch() const {
    if (has_few) return sizeof(float) * simd::kFewQueries * (depth + simd::kFewKeys);
    const size_t floats = slice_queries * (size_t{2} + depth + width) + simd::kKeyBlock * panel;
    if (narrowed.kernel == nullptr) return sizeof(float) * floats;
    const size_t rounded =
        slice_queries * size_t{1} * (ceil_div(depth, 2) + 1) + (simd::kKeyBlock / 2 + 1) * panel;
    return std::max(sizeof(float) * (floats + rounded), KeyNarrower::scratch_bytes(depth, width));
  }

  double estimate_us(int lanes) const {
    const auto rows = static_cast<double>(has_few ? queries : round_up(queries, lanes));
    const double elements = depth + width;
    const double products = narrowed.kernel == nullptr
                                ? rows * kProductCycles * elements
                                : rows * (narrowed.kernel->product.cycles_per_step * elements / 2 +
                                          kNarrowWeightCycles) +
                                      kNarrowKeyCycles * elements;
    const double per_key = products + rows * kSoftmaxCycles + kMemoryCycles * elements;
    return static_cast<double>(groups) * keys * per_key / lanes / kCyclesPerUs;
  }

  ir::Attention attention;
  int panel;
  int keys;
  int depth;
  int width;
  std::vector<Axis> group_axes;
  std::vector<Axis> query_axes;
  int64_t groups = 1;
  /// In each group.
  int64_t queries = 1;
  int64_t parts = 1;
  bool has_few = false;
  int slice_queries = 0;
  /// But for its address.
  simd::NarrowedKeys narrowed;
};

class AttentionKernel : public backend::Kernel {
 public:
  AttentionKernel(const Machine& machine, const ir::Graph& graph, const backend::Offer& offer)
      : kernels_(machine.kernels.attention),
        plan_(machine, graph, graph.ops[offer.ops[0]], offer.is_narrow),
        thread_bytes_(round_up(offer.thread_scratch, kAlignment)) {
    const ir::Op& op = graph.ops[offer.ops[0]];
    for (const ir::TensorId id : op.inputs) {
      const int port = backend::input_index(offer, id);
      inputs_.push_back({port, port < 0 ? graph.tensors[id].constant.pin() : Bytes()});
    }
    const ir::Attention& attention = plan_.attention;
    const Offsets& by_key = attention.keys.strides;
    job_ = {.query_stride = attention.depth.strides[kQuery],
            .output_stride = attention.width.strides[kOutput],
            .keys = {nullptr, by_key[kKey], attention.depth.strides[kKey], plan_.depth},
            .values = {nullptr, by_key[kValue], attention.width.strides[kValue], plan_.width},
            .span = {0, plan_.keys},
            .scale = attention.scale,
            .cap = attention.cap,
            .skips = !attention.masks.empty(),
            .zeroes_hidden_rows = attention.zeroes_hidden_rows};
    for (const ir::Attention::Mask& mask : attention.masks) {
      const int operand = kFirstMask + job_.mask_count;
      const Mask::Kind kind = kind_of_next_mask(graph.input(op, operand).type);
      job_.masks[job_.mask_count++] = {by_key[operand], kind, mask.keeps, mask.number};
      // A mild fill hides nothing, and even shows what an earlier mask hid.
      const bool fills = kind == Mask::kBool || kind == Mask::kCompared;
      if (fills && !(mask.number <= simd::kHidingMask)) job_.skips = false;
    }
    if (offer.is_narrow) narrower_.emplace(machine, job_);
  }

  void run(const backend::Launch& launch) const override {
    if (narrower_ && run_narrow(launch)) return;
    OverflowWatch unwatched(false);
    if (!plan_.has_few) return run_many(launch, {}, unwatched);
    if (!run_few(launch, job_.skips) && job_.skips) run_few(launch, false);
  }

 private:
  using Mask = simd::Attention::Mask;

  struct Input {
    int port;
    Bytes constant;
  };

  Mask::Kind kind_of_next_mask(DataType type) const {
    if (type != DataType::kInt32) return type == DataType::kBool ? Mask::kBool : Mask::kFloat;
    const int count = job_.mask_count;
    return count > 0 && job_.masks[count - 1].kind == Mask::kCompared ? Mask::kBound
                                                                      : Mask::kCompared;
  }

  template <typename T>
  const T* input(const backend::Launch& launch, int operand) const {
    const Input& given = inputs_[operand];
    return given.port >= 0 ? launch.inputs[given.port].as<const T>()
                           : reinterpret_cast<const T*>(given.constant.data());
  }

  /// The job for `count` queries of a group from number `first` on, which are put in `queries`.
  simd::Attention job_for(const backend::Launch& launch, int thread, int64_t group, int64_t first,
                          int count, simd::Attention::Query* queries) const {
    const Offsets start = Odometer(plan_.group_axes, group, plan_.attention.start).offsets();
    simd::Attention job = job_;
    job.queries = queries;
    job.count = count;
    job.keys.data = input<float>(launch, kKey) + start[kKey];
    job.values.data = input<float>(launch, kValue) + start[kValue];
    job.scratch = launch.thread_scratch.as<float>() + thread * thread_bytes_ / sizeof(float);
    Odometer at(plan_.query_axes, first, start);
    for (int i = 0; i < count; ++i, at.advance()) {
      queries[i].data = input<float>(launch, kQuery) + at.offsets()[kQuery];
      queries[i].output = launch.outputs[0].as<float>() + at.offsets()[kOutput];
      for (int mask = 0; mask < job.mask_count; ++mask) {
        const int64_t bytes = job.masks[mask].kind == Mask::kBool ? 1 : 4;
        queries[i].masks[mask] =
            input<std::byte>(launch, kFirstMask + mask) + bytes * at.offsets()[kFirstMask + mask];
      }
    }
    return job;
  }

  simd::NarrowedKeys keys_of(int64_t group, simd::NarrowedKeys all) const {
    all.data += group * plan_.key_blocks() * all.block_stride;
    return all;
  }

  /// Gives false if float16 overflowed.
  bool run_narrow(const backend::Launch& launch) const {
    simd::NarrowedKeys narrowed = plan_.narrowed;
    narrowed.data = launch.shared_scratch.as<std::byte>();
    OverflowWatch watch(narrowed.kernel->encoding == simd::Encoding::kF16);
    launch.threads.run(plan_.groups * plan_.key_blocks(), [&](size_t slice, int thread) {
      const int64_t group = static_cast<int64_t>(slice) / plan_.key_blocks();
      simd::Attention job = job_for(launch, thread, group, 0, 0, nullptr);
      job.narrowed = keys_of(group, narrowed);
      watch.during([&] { narrower_->narrow(job, static_cast<int>(slice % plan_.key_blocks())); });
    });
    run_many(launch, narrowed, watch);
    return !watch.has_seen();
  }

  void run_many(const backend::Launch& launch, const simd::NarrowedKeys& narrowed,
                OverflowWatch& watch) const {
    launch.threads.run(plan_.groups * plan_.parts, [&](size_t slice, int thread) {
      const auto index = static_cast<int64_t>(slice);
      const int64_t first = index % plan_.parts * plan_.slice_queries;
      const auto count =
          static_cast<int>(std::min<int64_t>(plan_.slice_queries, plan_.queries - first));
      simd::Attention::Query queries[kMostSliceQueries];
      simd::Attention job = job_for(launch, thread, index / plan_.parts, first, count, queries);
      job.checkpoint = [](void* threads) { static_cast<ThreadGroup*>(threads)->checkpoint(); };
      job.context = &launch.threads;
      job.narrowed = keys_of(index / plan_.parts, narrowed);
      watch.during([&] {
        if (kernels_.many(job) || !job.skips) return;
        job.skips = false;
        kernels_.many(job);
      });
    });
  }

  /// Gives false if some query saw only hidden keys.
  bool run_few(const backend::Launch& launch, bool skips) const {
    const auto count = static_cast<int>(plan_.queries);
    const auto parts_of = [&](int64_t group, int query) {
      return launch.shared_scratch.as<float>() +
             (group * count + query) * plan_.parts * plan_.part_floats();
    };
    // Slices follow the order of memory, which heads may be inside or outside the keys in.
    const bool heads_are_inner =
        !plan_.group_axes.empty() && plan_.group_axes.back().strides[kKey] < job_.keys.key_stride;
    const int64_t inner = heads_are_inner ? plan_.group_axes.back().size : 1;
    launch.threads.run(plan_.groups * plan_.parts, [&](size_t slice, int thread) {
      const auto index = static_cast<int64_t>(slice);
      const int64_t group = index / (inner * plan_.parts) * inner + index % inner;
      const auto part = static_cast<int>(index / inner % plan_.parts);
      simd::Attention::Query queries[simd::kFewQueries];
      simd::Attention job = job_for(launch, thread, group, 0, count, queries);
      for (int i = 0; i < count; ++i) {
        queries[i].output = parts_of(group, i) + part * plan_.part_floats();
      }
      job.span = {part * simd::kFewKeys, std::min((part + 1) * simd::kFewKeys, plan_.keys)};
      job.skips = skips;
      kernels_.few(job);
    });
    bool saw_keys = true;
    Odometer group_at(plan_.group_axes, 0, plan_.attention.start);
    for (int64_t group = 0; group < plan_.groups; ++group, group_at.advance()) {
      Odometer at(plan_.query_axes, 0, group_at.offsets());
      for (int i = 0; i < count; ++i, at.advance()) {
        saw_keys &= kernels_.merge(job_, parts_of(group, i), static_cast<int>(plan_.parts),
                                   launch.outputs[0].as<float>() + at.offsets()[kOutput]);
      }
    }
    return saw_keys;
  }

  const simd::AttentionKernels& kernels_;
  AttentionPlan plan_;
  size_t thread_bytes_;
  std::vector<Input> inputs_;
  /// All but the addresses.
  simd::Attention job_;
  std::optional<KeyNarrower> narrower_;
};

std::string narrow_algorithm(const ir::Op& op) {
  return fmt::format("{}_{}", kManyQueries, ir::name_of(op.precision));
}

void offer_attention(const Machine& machine, const ir::Topology& topology, ir::OpId id,
                     std::vector<backend::Offer>& offers) {
  const ir::Graph& graph = topology.graph();
  if (graph.ops[id].kind != ir::OpKind::kScaledDotProductAttention) return;
  const ir::Op& op = graph.ops[id];
  for (const bool is_narrow : {false, true}) {
    const AttentionPlan plan(machine, graph, op, is_narrow);
    backend::Offer& offer = offers.emplace_back(backend::make_offer(
        graph, {id},
        is_narrow ? narrow_algorithm(op) : std::string(plan.has_few ? kFewQueries : kManyQueries)));
    offer.estimate_us = plan.estimate_us(machine.kernels.lanes);
    offer.is_narrow = is_narrow;
    offer.max_threads =
        threads_for(offer.estimate_us, static_cast<double>(plan.groups * plan.parts));
    offer.shared_scratch = plan.shared_scratch();
    offer.thread_scratch = plan.thread_scratch();
    // Few queries wait for their keys, and gain nothing from rounding them first.
    if (plan.has_few || machine.narrow_kernel(op.precision) == nullptr) break;
  }
}

std::unique_ptr<backend::Kernel> prepare_attention(const Machine& machine, const ir::Graph& graph,
                                                   const backend::Offer& offer,
                                                   backend::WeightCache& /*weights*/) {
  if (offer.algorithm != kManyQueries && offer.algorithm != kFewQueries &&
      offer.algorithm != narrow_algorithm(graph.ops[offer.ops[0]]))
    return nullptr;
  return std::make_unique<AttentionKernel>(machine, graph, offer);
}

}  // namespace

const Family kAttentions = {offer_attention, prepare_attention};

}  // namespace triga::cpu
