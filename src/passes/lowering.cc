#include "passes/lowering.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/error.h"
#include "ir/imported.h"
#include "ir/rules.h"
#include "ir/validate.h"
#include "reference/reference.h"

namespace triga::passes {
namespace {

class Lowerer final : public ir::Emitter {
 public:
  Lowerer(const ir::Module& module, ir::Graph& graph, const Limits& limits,
          FunctionRef<bool(const ir::Op&)> settle)
      : module_(module), graph_(graph), limits_(limits), settle_(settle) {}

  std::vector<bool> run() {
    const auto given = static_cast<ir::TensorId>(graph_.tensors.size());
    // A node's result is a new tensor, and most need a constant or two beside it.
    constexpr size_t kTensorsPerNode = 3;
    graph_.tensors.reserve(given + kTensorsPerNode * graph_.ops.size());
    for (const ir::TensorId id : graph_.outputs) ++links(id).uses;
    take_all(std::exchange(graph_.ops, {}));
    restore_ids(given);
    return std::move(folded_);
  }

  ir::Graph& graph() override { return graph_; }
  const Limits& limits() const override { return limits_; }
  ir::Op* writer(ir::TensorId id) override { return links(id).writer; }
  const ir::Op* source(ir::TensorId id) const override { return links(id).source; }
  int uses(ir::TensorId id) const override { return links(id).uses; }

  void emit(ir::Op op) override {
    ir::check_size(ir::GraphSize{std::ssize(ops_), std::ssize(graph_.tensors)}, limits_);
    const bool is_folded = graph_.output(op).is_constant() || settle_(op);
    if (!graph_.output(op).shape_known) {
      fail(ErrorCode::kUnsupported, "{}: its shape cannot be computed ahead", describe(op));
    }
    if (!is_folded) {
      const std::string refusal = reference::refusal(graph_, op);
      if (!refusal.empty()) fail(ErrorCode::kUnsupported, "{}", refusal);
    }
    // An operator that takes over an earlier one's work comes with that one's origins.
    add_origins(op, *lowered_);
    if (!op.imported) op.imported = lowered_->imported;
    count_uses(op, 1);
    append(std::move(op), is_folded);
  }

 private:
  struct Links {
    /// The tensor that holds this one's value, if that is another.
    ir::TensorId alias = ir::kNoTensor;
    /// By the operators that were emitted, and by those that are still to be taken.
    int uses = 0;
    ir::Op* writer = nullptr;
    const ir::Op* source = nullptr;
  };

  Links& links(ir::TensorId id) const {
    if (id >= std::ssize(links_)) links_.resize(graph_.tensors.capacity());
    return links_[id];
  }

  ir::TensorId current(ir::TensorId id) const {
    return id == ir::kNoTensor || links(id).alias == ir::kNoTensor ? id : links(id).alias;
  }

  void set_alias(ir::TensorId id, ir::TensorId holder) {
    links(id).alias = holder;
    const int readers = links(id).uses;
    links(holder).uses += readers;
  }

  void count_uses(const ir::Op& op, int change) {
    for (const ir::TensorId id : op.inputs) {
      if (id != ir::kNoTensor) links(current(id)).uses += change;
    }
  }

  static void add_origins(ir::Op& op, const ir::Op& from) {
    for (const int origin : from.origins) {
      if (std::ranges::find(op.origins, origin) == op.origins.end()) op.origins.push_back(origin);
    }
  }

  void append(ir::Op op, bool is_folded) {
    ir::Op& added = ops_.emplace_back(std::move(op));
    folded_.push_back(is_folded);
    for (const ir::TensorId id : added.outputs) links(id).writer = &added;
  }

  void take_all(std::vector<ir::Op> ops) {
    for (const ir::Op& op : ops) count_uses(op, 1);
    for (ir::Op& op : ops) {
      for (ir::TensorId& id : op.inputs) id = current(id);
      if (can_lower(op)) {
        lower(sources_.emplace_back(std::move(op)));
      } else if (const ir::Graph* branch = constant_branch(op)) {
        inline_branch(op, *branch);
      } else {
        const bool is_folded = settle_(op);
        append(std::move(op), is_folded);
      }
    }
  }

  bool can_lower(const ir::Op& op) const {
    const auto has_shape = [&](ir::TensorId id) {
      return id == ir::kNoTensor || graph_.tensors[id].shape_known;
    };
    const auto has_value = [&](int index) { return graph_.input(op, index).is_constant(); };
    return op.kind == ir::OpKind::kImported && !op.attributes.find(ir::kObstacle) &&
           std::ranges::all_of(op.inputs, has_shape) &&
           std::ranges::all_of(op.imported->shape_operands, has_value);
  }

  void lower(ir::Op& op) {
    lowered_ = &op;
    const size_t emitted = ops_.size();
    const std::vector<ir::TensorId> results =
        with_context([&] { return describe(op); }, [&] { return op.imported->lower(*this, op); });
    count_uses(op, -1);
    for (size_t i = 0; i < results.size(); ++i) {
      set_alias(std::exchange(op.outputs[i], results[i]), results[i]);
      if (links(results[i]).source == nullptr) links(results[i]).source = &op;
    }
    if (ops_.size() == emitted) hand_over_origins(op, results.front());
  }

  /// For an operator that needed none of its own: it was merged into the one that computes
  /// `result`, or else it counts as folded.
  void hand_over_origins(const ir::Op& op, ir::TensorId result) {
    ir::Op* heir = writer(result);
    if (heir == nullptr) return append({.kind = op.kind, .origins = op.origins}, true);
    while (heir->kind == ir::OpKind::kTranspose || heir->kind == ir::OpKind::kReshape) {
      ir::Op* earlier = writer(heir->inputs[0]);
      if (earlier == nullptr || earlier->imported != heir->imported) break;
      heir = earlier;
    }
    heir->origins.insert(heir->origins.end(), op.origins.begin(), op.origins.end());
  }

  const ir::Graph* constant_branch(const ir::Op& op) const {
    if (op.kind != ir::OpKind::kIf) return nullptr;
    const ir::Tensor& condition = graph_.input(op);
    if (!condition.is_constant() || condition.shape.elements() != 1) return nullptr;
    const bool is_true = *condition.constant.pin().data() != std::byte{0};
    const ir::Graph& branch = module_.graphs[ir::callees_of(op)[is_true ? 0 : 1]];
    // A session keeps variables by their subgraph and id.
    return std::ranges::any_of(branch.tensors, &ir::Tensor::is_variable) ? nullptr : &branch;
  }

  void inline_branch(const ir::Op& call, const ir::Graph& branch) {
    ir::check_size(ir::GraphSize{std::ssize(ops_) + std::ssize(branch.ops),
                                 std::ssize(graph_.tensors) + std::ssize(branch.tensors)},
                   limits_);
    std::vector<ir::TensorId> ours(branch.tensors.size(), ir::kNoTensor);
    for (size_t i = 0; i < branch.inputs.size(); ++i) ours[branch.inputs[i]] = call.inputs[i + 1];
    const auto translate = [&](ir::TensorId& id) {
      if (id == ir::kNoTensor) return;
      if (ours[id] == ir::kNoTensor) ours[id] = graph_.add(branch.tensors[id]);
      id = ours[id];
    };
    std::vector<ir::Op> ops = branch.ops;
    for (ir::Op& op : ops) {
      std::ranges::for_each(op.inputs, translate);
      std::ranges::for_each(op.outputs, translate);
      op.origins = call.origins;
    }
    std::vector<ir::TensorId> results = branch.outputs;
    std::ranges::for_each(results, translate);
    for (const ir::TensorId id : results) ++links(id).uses;
    take_all(std::move(ops));
    for (size_t i = 0; i < results.size(); ++i) set_alias(call.outputs[i], current(results[i]));
    append({.kind = ir::OpKind::kImported, .origins = call.origins}, true);
  }

  /// A new tensor takes the id of one of the first `given` that it holds the value of: an output's
  /// if there is one, and else the last one's.
  void restore_ids(ir::TensorId given) {
    std::vector<ir::TensorId> ids(graph_.tensors.size(), ir::kNoTensor);
    const auto restore = [&](ir::TensorId id) {
      const ir::TensorId holder = current(id);
      if (holder == id) return;
      ir::Tensor& tensor = graph_.tensors[id];
      const ir::Tensor& value = graph_.tensors[holder];
      tensor.shape = value.shape;
      tensor.shape_known = value.shape_known;
      tensor.quantization = value.quantization;
      tensor.constant = value.constant;
      if (holder >= given && ids[holder] == ir::kNoTensor && !value.is_variable) ids[holder] = id;
    };
    std::ranges::for_each(graph_.outputs, restore);
    for (ir::TensorId id = given - 1; id >= 0; --id) restore(id);
    const auto rename = [&](ir::TensorId& id) {
      if (id != ir::kNoTensor && ids[id] != ir::kNoTensor) id = ids[id];
    };

    graph_.ops.reserve(ops_.size());
    for (ir::Op& op : ops_) {
      std::ranges::for_each(op.inputs, rename);
      std::ranges::for_each(op.outputs, rename);
      graph_.ops.push_back(std::move(op));
    }
    for (const ir::TensorId id : graph_.outputs) {
      ir::TensorId holder = current(id);
      rename(holder);
      links(id).alias = ir::kNoTensor;
      if (holder != id && !graph_.tensors[id].is_constant()) add_copy(holder, id);
    }
  }

  /// DENSIFY of a dense tensor is a copy, in any type and without a shape to be told.
  void add_copy(ir::TensorId from, ir::TensorId to) {
    std::vector<int> origins = graph_.ops.back().origins;
    graph_.ops.push_back({.kind = ir::OpKind::kDensify,
                          .inputs = {from},
                          .outputs = {to},
                          .origins = std::move(origins)});
    folded_.push_back(false);
  }

  const ir::Module& module_;
  ir::Graph& graph_;
  const Limits& limits_;
  FunctionRef<bool(const ir::Op&)> settle_;
  std::deque<ir::Op> ops_;
  /// Parallel to `ops_`.
  std::vector<bool> folded_;
  /// The imported operators that have been lowered, and the one that is being.
  std::deque<ir::Op> sources_;
  const ir::Op* lowered_ = nullptr;
  /// By tensor.
  mutable std::vector<Links> links_;
};

}  // namespace

bool has_imported_operators(const ir::Graph& graph) {
  return std::ranges::any_of(graph.ops,
                             [](const ir::Op& op) { return op.kind == ir::OpKind::kImported; });
}

std::vector<bool> lower_imported(const ir::Module& module, ir::Graph& graph, const Limits& limits,
                                 FunctionRef<bool(const ir::Op&)> settle) {
  return Lowerer(module, graph, limits, settle).run();
}

}  // namespace triga::passes
