#include <algorithm>
#include <functional>

#include "backend/cpu/family.h"
#include "base/math.h"
#include "ir/parameters.h"

// ARG_MAX and ARG_MIN. Many lines are searched side by side, which needs no branch.
namespace triga::cpu {
namespace {

constexpr std::string_view kArgExtreme = "arg_extreme";
constexpr int kLinesAtOnce = 32;

/// The input as [outer, size, inner], searched along `size`.
struct Lines {
  Lines(const ir::Graph& graph, const ir::Op& op) {
    const ir::Shape& shape = graph.input(op).shape;
    const int64_t given = ir::integers_of(graph.input(op, 1)).front();
    const auto axis = static_cast<int>(given < 0 ? given + shape.rank() : given);
    const int64_t outer = shape.elements(0, axis);
    const int64_t inner = shape.elements(axis + 1, shape.rank());
    size = shape[axis];
    step = inner;
    pitch = inner > 1 ? 1 : size;
    count = inner > 1 ? inner : outer;
    groups = inner > 1 ? outer : 1;
  }

  int64_t blocks() const { return ceil_div(count, kLinesAtOnce); }

  int size;
  /// In elements: along a line, and from one line of a group to the next.
  int64_t step;
  int64_t pitch;
  /// The lines of a group.
  int64_t count;
  int64_t groups;
};

/// The first of equal extremes wins.
template <typename T, typename Beats>
void search(const Lines& lines, const void* input, int64_t first, int count, int32_t* places) {
  const T* from = static_cast<const T*>(input) + first;
  T best[kLinesAtOnce];
  T next[kLinesAtOnce] = {};
  int32_t found[kLinesAtOnce] = {};
  const auto read = [&](int place) {
    for (int i = 0; i < count; ++i) next[i] = from[place * lines.step + i * lines.pitch];
  };
  read(0);
  std::copy_n(next, kLinesAtOnce, best);
  for (int place = 1; place < lines.size; ++place) {
    read(place);
    for (int i = 0; i < kLinesAtOnce; ++i) {
      const int32_t wins = -int32_t{Beats()(next[i], best[i])};
      found[i] = (found[i] & ~wins) | (place & wins);
      best[i] = Beats()(next[i], best[i]) ? next[i] : best[i];
    }
  }
  std::copy_n(found, count, places);
}

using Search = decltype(&search<float, std::less<>>);

template <typename Beats>
Search search_for(DataType type) {
  switch (type) {
    case DataType::kFloat32: return search<float, Beats>;
    case DataType::kInt8: return search<int8_t, Beats>;
    case DataType::kUInt8: return search<uint8_t, Beats>;
    default: return nullptr;
  }
}

/// Null for another operator or type.
Search search_for(const ir::Graph& graph, const ir::Op& op) {
  if (op.kind == ir::OpKind::kArgMax) return search_for<std::greater<>>(graph.input(op).type);
  return op.kind == ir::OpKind::kArgMin ? search_for<std::less<>>(graph.input(op).type) : nullptr;
}

class ArgExtremeKernel : public backend::Kernel {
 public:
  ArgExtremeKernel(const ir::Graph& graph, const ir::Op& op)
      : lines_(graph, op),
        search_(search_for(graph, op)),
        is_wide_(graph.output(op).type == DataType::kInt64) {}

  void run(const backend::Launch& launch) const override {
    launch.threads.run(lines_.groups * lines_.blocks(), [&](size_t slice, int /*thread*/) {
      const int64_t group = static_cast<int64_t>(slice) / lines_.blocks();
      const int64_t line = static_cast<int64_t>(slice) % lines_.blocks() * kLinesAtOnce;
      const auto count = static_cast<int>(std::min<int64_t>(kLinesAtOnce, lines_.count - line));
      int32_t places[kLinesAtOnce];
      search_(lines_, launch.inputs[0].as<void>(),
              group * lines_.count * lines_.size + line * lines_.pitch, count, places);
      const int64_t first = group * lines_.count + line;
      if (is_wide_) {
        std::copy_n(places, count, launch.outputs[0].as<int64_t>() + first);
      } else {
        std::copy_n(places, count, launch.outputs[0].as<int32_t>() + first);
      }
    });
  }

 private:
  Lines lines_;
  Search search_;
  bool is_wide_;
};

void offer_arg_extreme(const Machine& /*machine*/, const ir::Topology& topology, ir::OpId id,
                       std::vector<backend::Offer>& offers) {
  // One or two lines are searched faster one value at a time.
  constexpr int kLeastLines = 4;
  const ir::Graph& graph = topology.graph();
  const ir::Op& op = graph.ops[id];
  if (search_for(graph, op) == nullptr || graph.input(op).is_constant() ||
      !graph.input(op, 1).is_constant()) {
    return;
  }
  const Lines lines(graph, op);
  if (lines.size == 0 || lines.count < kLeastLines) return;
  backend::Offer& offer =
      offers.emplace_back(backend::make_offer(graph, {id}, std::string(kArgExtreme)));
  const auto slices = static_cast<double>(lines.groups * lines.blocks());
  offer.estimate_us = 1.5 * slices * kLinesAtOnce * lines.size / kCyclesPerUs;
  offer.max_threads = threads_for(offer.estimate_us, slices);
}

std::unique_ptr<backend::Kernel> prepare_arg_extreme(const Machine& /*machine*/,
                                                     const ir::Graph& graph,
                                                     const backend::Offer& offer,
                                                     backend::WeightCache& /*weights*/) {
  if (offer.algorithm != kArgExtreme) return nullptr;
  return std::make_unique<ArgExtremeKernel>(graph, graph.ops[offer.ops[0]]);
}

}  // namespace

const Family kArgExtremes = {offer_arg_extreme, prepare_arg_extreme};

}  // namespace triga::cpu
