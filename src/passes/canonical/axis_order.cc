#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "ir/parameters.h"
#include "passes/canonical/operators.h"
#include "passes/canonical/steps.h"

// Elementwise operators, reductions, pads, slices, joins and splits work in any order of axes. A
// connected set of them is a region. Reordering a region wraps it in a transpose and its inverse,
// which cancel those at its border and add others elsewhere. Moving one transpose at a time could
// not tell whether that pays, since a fork doubles it and a join halves it again.
namespace triga::passes {
namespace {

/// The orders tried for one region, which come from the transposes at its border.
constexpr size_t kMostOrders = 4;

/// Rewrites the operands and attributes that name axes, for inputs transposed by `order`.
void rename_axes(Editor& editor, ir::Op& op, const Order& order) {
  using enum ir::OpKind;
  const ir::Graph& graph = editor.graph();
  const auto per_axis = [&](const auto& value) {
    std::vector<int64_t> values;
    for (const int64_t axis : order) values.push_back(value(static_cast<int>(axis)));
    return editor.add_integers(values);
  };
  if (is_reduction(op.kind)) {
    const uint32_t reduced = ir::reduced_axes(graph, op);
    std::vector<int64_t> axes;
    for (int64_t axis = 0; axis < std::ssize(order); ++axis) {
      if ((reduced >> order[axis] & 1) != 0) axes.push_back(axis);
    }
    op.inputs[1] = editor.add_integers(axes);
  } else if (op.kind == kConcatenation) {
    op.attributes.set("axis", inverse(order)[ir::axis_of(graph, op)]);
  } else if (op.kind == kSplit || op.kind == kSplitV) {
    const int64_t axis = inverse(order)[ir::axis_of(graph, op)];
    op.inputs[op.kind == kSplit ? 0 : 2] = editor.add_integers({&axis, 1}, ir::Shape());
  } else if (op.kind == kSlice || op.kind == kStridedSlice) {
    const ir::Slice slice = ir::slice_of(graph, op);
    op.inputs[1] = per_axis([&](int axis) { return slice.begin[axis]; });
    op.inputs[2] = per_axis([&](int axis) {
      const int count = slice.count[axis];
      return op.kind == kSlice ? count : slice.begin[axis] + (count - 1) * slice.step[axis] + 1;
    });
    if (op.kind == kStridedSlice) {
      op.inputs[3] = per_axis([&](int axis) { return slice.step[axis]; });
    }
    op.attributes = {};
  } else if (!is_elementwise(op.kind)) {
    const ir::Paddings paddings = ir::paddings_of(graph, op);
    std::vector<int64_t> amounts;
    for (const int64_t axis : order) {
      amounts.insert(amounts.end(), {paddings.before[axis], paddings.after[axis]});
    }
    op.inputs[1] = editor.add_integers(amounts, ir::Shape{std::ssize(order), 2});
  }
}

class Reorderer {
 public:
  explicit Reorderer(Editor& editor) : editor_(editor), regions_(editor.id_limit(), kNoRegion) {}

  bool run() {
    std::vector<ir::OpId> in_order;
    editor_.for_each([&](ir::OpId id) { in_order.push_back(id); });
    positions_.resize(regions_.size());
    for (size_t i = 0; i < in_order.size(); ++i) positions_[in_order[i]] = i;
    // Only a region beside a transpose can gain. All are found before any is changed.
    for (const ir::OpId id : in_order) {
      const ir::Op& op = editor_.op(id);
      if (op.kind != ir::OpKind::kTranspose) continue;
      find_region(editor_.writer(op.inputs[0]));
      for (const ir::OpId reader : editor_.readers(op.outputs[0])) find_region(reader);
    }
    std::vector<std::pair<const Region*, Order>> chosen;
    std::set<ir::OpId> claimed;
    for (Region& region : found_) {
      const Order order = best_order(region);
      // A transpose between two regions can cancel for only one of them.
      const auto is_claimed = [&](ir::OpId id) { return claimed.contains(id); };
      if (order.empty() || std::any_of(region.border.begin(), region.border.end(), is_claimed)) {
        continue;
      }
      claimed.insert(region.border.begin(), region.border.end());
      chosen.emplace_back(&region, order);
    }
    for (const auto& [region, order] : chosen) reorder(*region, order);
    return !chosen.empty();
  }

 private:
  static constexpr int kNoRegion = -1;

  /// Where a tensor enters or leaves a region.
  struct Crossing {
    /// As the region has it now.
    ir::Shape shape;
    double bytes = 0;
    /// Transposing the region's tensor by this gives the one outside.
    Order outside;
    /// The bytes that are moved there now, and would no longer be.
    double saved = 0;
    /// A BATCH_MATMUL reads it as its right operand, and so with its last two axes either way.
    bool enters_product = false;
  };
  struct Region {
    int rank = 0;
    /// In an order that runs.
    std::vector<ir::OpId> ops;
    std::vector<Crossing> crossings;
    /// The transposes among them.
    std::vector<ir::OpId> border;
  };

  std::span<const ir::TensorId> data_of(const ir::Op& op) const {
    const auto [first, last] = data_inputs(editor_.graph(), op);
    return std::span(op.inputs).subspan(first, last - first);
  }

  bool can_join(ir::OpId id, int rank) const {
    if (!editor_.is_editable(id) || regions_[id] != kNoRegion) return false;
    const ir::Op& op = editor_.op(id);
    return rank >= 2 && editor_.shape(op.outputs[0]).rank() == rank && !data_of(op).empty() &&
           can_be_moved(editor_.graph(), op);
  }

  bool is_inside(ir::OpId id) const {
    return id != ir::kNoOp && regions_[id] == std::ssize(found_) - 1;
  }

  void find_region(ir::OpId seed) {
    if (!editor_.is_editable(seed)) return;
    const int rank = editor_.shape(editor_.op(seed).outputs[0]).rank();
    if (!can_join(seed, rank)) return;
    Region& region = found_.emplace_back(Region{.rank = rank});
    const auto join = [&](ir::OpId id) {
      if (!can_join(id, rank)) return;
      regions_[id] = static_cast<int>(found_.size()) - 1;
      region.ops.push_back(id);
    };
    std::set<ir::TensorId> tensors;
    const auto meet = [&](ir::TensorId id) {
      const ir::Tensor& tensor = editor_.tensor(id);
      if (tensor.is_constant() || tensor.shape.elements() == 1) return;
      if (!tensors.insert(id).second || tensor.shape.rank() != rank) return;
      join(editor_.writer(id));
      for (const ir::OpId reader : editor_.readers(id)) join(reader);
    };
    join(seed);
    for (size_t next = 0; next < region.ops.size(); ++next) {
      const ir::Op& op = editor_.op(region.ops[next]);
      for (const ir::TensorId id : data_of(op)) meet(id);
      for (const ir::TensorId id : op.outputs) meet(id);
    }
    std::sort(region.ops.begin(), region.ops.end(),
              [&](ir::OpId a, ir::OpId b) { return positions_[a] < positions_[b]; });
    for (const ir::TensorId id : tensors) add_crossings(region, id);
  }

  void add_crossings(Region& region, ir::TensorId id) {
    const ir::Graph& graph = editor_.graph();
    Crossing plain{.shape = with_rank(editor_.shape(id), region.rank),
                   .bytes = static_cast<double>(editor_.tensor(id).byte_size())};
    for (int axis = 0; axis < region.rank; ++axis) plain.outside.push_back(axis);
    const bool has_rank = editor_.shape(id).rank() == region.rank;
    std::vector<ir::OpId> outside = has_rank ? editor_.readers(id) : std::vector<ir::OpId>();
    std::erase_if(outside, [&](ir::OpId reader) { return is_inside(reader); });

    if (!is_inside(editor_.writer(id))) {
      if (const ir::Op* transpose = has_rank ? transpose_behind(editor_, id) : nullptr) {
        plain.outside = inverse(order_of(graph, *transpose));
        plain.saved = outside.empty() && !editor_.is_output(id) ? plain.bytes : 0;
        region.border.push_back(editor_.writer(id));
      }
      region.crossings.push_back(std::move(plain));
      return;
    }
    bool leaves_as_it_is = editor_.is_output(id);
    plain.enters_product = !leaves_as_it_is;
    for (const ir::OpId reader : outside) {
      const ir::Op& op = editor_.op(reader);
      const bool is_editable = editor_.is_editable(reader);
      if (is_editable && transpose_behind(editor_, op.outputs[0]) != nullptr) {
        region.crossings.push_back({plain.shape, plain.bytes, order_of(graph, op), plain.bytes});
        region.border.push_back(reader);
        continue;
      }
      leaves_as_it_is = true;
      plain.enters_product &=
          is_editable && op.kind == ir::OpKind::kBatchMatmul && op.inputs[0] != id;
    }
    if (leaves_as_it_is) region.crossings.push_back(std::move(plain));
  }

  /// In bytes that are no longer transposed.
  static double gain_of(const Region& region, const Order& order) {
    const Order back = inverse(order);
    double gain = 0;
    for (const Crossing& crossing : region.crossings) {
      ir::Shape inside;
      for (const int64_t axis : order) inside.push_back(crossing.shape[static_cast<int>(axis)]);
      const Order needed = composed(back, crossing.outside);
      const bool is_free =
          !moves_data(inside, needed) || (crossing.enters_product && swaps_last_two(needed));
      gain += crossing.saved - (is_free ? 0 : crossing.bytes);
    }
    return gain;
  }

  /// Empty if the present order is as good as any.
  static Order best_order(const Region& region) {
    std::set<Order> tried;
    Order best;
    double best_gain = 0;
    for (const Crossing& crossing : region.crossings) {
      if (crossing.saved == 0 || !tried.insert(crossing.outside).second) continue;
      if (const double gain = gain_of(region, crossing.outside); gain > best_gain) {
        best = crossing.outside;
        best_gain = gain;
      }
      if (tried.size() == kMostOrders) break;
    }
    return best;
  }

  void reorder(const Region& region, const Order& order) {
    const ir::TensorId forth = editor_.add_integers(order);
    const ir::TensorId back = editor_.add_integers(inverse(order));
    std::map<ir::TensorId, ir::TensorId> reordered;
    for (const ir::OpId id : region.ops) {
      ir::Op op = editor_.op(id);
      const auto [first, last] = data_inputs(editor_.graph(), op);
      rename_axes(editor_, op, order);
      for (size_t i = first; i < last; ++i) {
        const ir::Shape shape = editor_.shape(op.inputs[i]);
        if (shape.elements() == 1) continue;
        const auto [entry, is_new] = reordered.try_emplace(op.inputs[i]);
        if (is_new) {
          const ir::TensorId whole =
              editor_.reshape_before(id, op.inputs[i], with_rank(shape, region.rank));
          entry->second = editor_.add_before(id, ir::OpKind::kTranspose, {whole, forth});
        }
        op.inputs[i] = entry->second;
      }
      editor_.rearrange(id, op.inputs, op.attributes, ir::OpKind::kTranspose,
                        [&](size_t) { return back; });
      for (size_t i = 0; i < op.outputs.size(); ++i) {
        reordered[op.outputs[i]] = editor_.op(id).outputs[i];
      }
    }
  }

  Editor& editor_;
  /// By operator: an index into `found_`, and its place in the order of running.
  std::vector<int> regions_;
  std::vector<size_t> positions_;
  std::vector<Region> found_;
};

}  // namespace

bool reorder_axes(Editor& editor) { return Reorderer(editor).run(); }

}  // namespace triga::passes
