#include "ir/attention.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>
#include <utility>

#include "ir/parameters.h"
#include "passes/canonical/operators.h"
#include "passes/canonical/steps.h"
#include "passes/canonical/strided_product.h"
#include "passes/canonical/strided_view.h"

// Attention is recognised by what it computes. The search starts at a SOFTMAX, with one index for
// each score, and follows that index up to one product and down to another, through whatever
// reshapes and transposes lie between. Each operand is then followed to where its values first lie.
namespace triga::passes {
namespace {

using Attention = ir::Attention;

/// No walk takes more steps than this, which keeps the pass linear. Exports need about 10.
constexpr int kLongestWalk = 24;
/// Adding this to any sane float32 score gives itself, so that adding it is selecting it.
constexpr float kSwampsScores = -1e30F;

enum Role { kOuter, kKeys, kDepth, kWidth };

bool is_select(const ir::Graph& graph, const ir::Op& op) {
  return op.kind == ir::OpKind::kSelectV2 ||
         (op.kind == ir::OpKind::kSelect && graph.input(op).shape == graph.output(op).shape);
}

/// How `tensor` is read from its writer's input, if that only puts the same values in another
/// order.
std::optional<StridedView> permutation_behind(const Editor& editor, ir::TensorId tensor) {
  const bool permutes = reshape_behind(editor, tensor) || transpose_behind(editor, tensor);
  return permutes ? view_behind(editor, tensor) : std::nullopt;
}

/// Whether `condition` is `when` for just those rows of `scores` that are all minus infinity, and
/// nothing else reads the steps that find that out. PyTorch gives such rows zeros in this way.
bool finds_hidden_rows(const Editor& editor, ir::TensorId condition, bool when,
                       ir::TensorId scores) {
  using enum ir::OpKind;
  const ir::Shape shape = editor.shape(scores);
  const auto is_per_row = [&](const ir::Shape& other) {
    return other.back() == 1 && other.elements() * shape.back() == shape.elements();
  };
  if (const ir::Op* broadcast = editor.written_by(condition, kBroadcastTo)) {
    if (editor.uses(condition) != 1) return false;
    condition = broadcast->inputs[0];
  }
  if (!is_per_row(editor.shape(condition))) return false;
  bool is_reduced = false;
  for (int step = 0; step < kLongestWalk; ++step) {
    if (editor.writer(condition) == ir::kNoOp || editor.uses(condition) != 1) return false;
    const ir::Op& op = editor.op(editor.writer(condition));
    condition = op.inputs[0];
    if (op.kind == kLogicalNot) {
      when = !when;
    } else if (!is_reduced && op.kind == (when ? kReduceAll : kReduceAny)) {
      is_reduced =
          (ir::reduced_axes(editor.graph(), op) >> (editor.shape(condition).rank() - 1)) == 1 &&
          editor.shape(condition).back() == shape.back() &&
          editor.graph().output(op).shape.elements() * shape.back() == shape.elements();
      if (!is_reduced) return false;
    } else if (is_reduced && op.kind == (when ? kEqual : kNotEqual)) {
      return condition == scores && uniform_value(editor, op.inputs[1]) == -HUGE_VALF;
    } else if (!is_reshape(op.kind)) {
      return false;
    }
  }
  return false;
}

class AttentionMatcher {
 public:
  AttentionMatcher(Editor& editor, ir::OpId softmax)
      : editor_(editor), softmax_(editor.op(softmax)) {
    const ir::Shape shape = editor.shape(softmax_.inputs[0]);
    space_.axes = {{kOuter, shape.elements() / shape.back(), {shape.back()}},
                   {kKeys, shape.back(), {1}}};
    space_.copy(Attention::kQuery, Attention::kOutput);
    attention_.scale = softmax_.attributes.real("beta");
  }

  void fuse() {
    const ir::TensorId weights = after_guard();
    const int uses = attention_.zeroes_hidden_rows ? 2 : 1;
    if (editor_.uses(softmax_.inputs[0]) != uses || !find_scores(softmax_.inputs[0]) ||
        !find_values(weights) || !is_regular(space_)) {
      return;
    }
    for (const int operand : {Attention::kQuery, Attention::kKey, Attention::kValue}) {
      trace_operand(operand);
    }
    for (size_t mask = 0; mask < attention_.masks.size(); ++mask) trace_mask(mask);
    const ir::OpId last = trace_output();
    if (!std::isnormal(attention_.scale)) return;

    const auto axis_of = [&](Role role) {
      const std::vector<IndexSpace::Axis> axes = space_.merged(role);
      return axes.empty() ? Attention::Axis() : Attention::Axis{axes[0].size, axes[0].strides};
    };
    for (const IndexSpace::Axis& axis : space_.merged(kOuter)) {
      attention_.outer.push_back({axis.size, axis.strides});
    }
    attention_.keys = axis_of(kKeys);
    attention_.depth = axis_of(kDepth);
    attention_.width = axis_of(kWidth);
    attention_.start = space_.start;
    attention_.output = editor_.shape(editor_.op(last).outputs[0]);
    editor_.credit(last, second_product_);
    editor_.replace(last, ir::OpKind::kScaledDotProductAttention, operands_,
                    ir::attributes_of(attention_));
  }

 private:
  /// Whether keys, depth and width are each one axis.
  static bool is_regular(const IndexSpace& space) {
    return space.merged(kKeys).size() == 1 && space.merged(kDepth).size() <= 1 &&
           space.merged(kWidth).size() <= 1;
  }

  /// Whether the operand has an axis that vectors can be loaded along.
  static bool is_dense(const IndexSpace& space, int operand) {
    const auto is_dense_along = [&](Role role) {
      const std::vector<IndexSpace::Axis> axes = space.merged(role);
      return axes.empty() || axes[0].strides[operand] <= 1;
    };
    return operand == Attention::kQuery || is_dense_along(kKeys) ||
           (operand == Attention::kKey && is_dense_along(kDepth)) ||
           (operand == Attention::kValue && is_dense_along(kWidth));
  }

  bool varies_with_keys(int operand) const {
    return std::any_of(space_.axes.begin(), space_.axes.end(), [&](const IndexSpace::Axis& axis) {
      return axis.role == kKeys && axis.strides[operand] != 0;
    });
  }

  /// Follows `operand` from the operator's output to its input on this side.
  bool follow_broadcast(int operand, const ir::Op& op, int side) {
    return space_.follow(
        operand, broadcast_view(editor_.shape(op.inputs[side]), editor_.shape(op.outputs[0])));
  }

  ir::TensorId after_guard() {
    const ir::TensorId weights = softmax_.outputs[0];
    const ir::OpId id = editor_.sole_reader(weights);
    if (id == ir::kNoOp || !is_select(editor_.graph(), editor_.op(id))) return weights;
    const ir::Op& op = editor_.op(id);
    const bool when = op.inputs[2] == weights;
    attention_.zeroes_hidden_rows =
        editor_.shape(op.outputs[0]).elements() == editor_.shape(weights).elements() &&
        uniform_value(editor_, op.inputs[when ? 1 : 2]) == 0.0F &&
        finds_hidden_rows(editor_, op.inputs[0], when, softmax_.inputs[0]);
    return attention_.zeroes_hidden_rows ? op.outputs[0] : weights;
  }

  /// Makes room for a mask that is applied before those from `position` on.
  bool insert_mask(size_t position, ir::TensorId tensor, Attention::Mask mask) {
    if (attention_.masks.size() == Attention::kMaxMasks) return false;
    const int operand = Attention::kFirstMask + static_cast<int>(position);
    for (auto later = static_cast<int>(operands_.size()); later > operand; --later) {
      space_.copy(later - 1, later);
    }
    operands_.insert(operands_.begin() + operand, tensor);
    attention_.masks.insert(attention_.masks.begin() + static_cast<ptrdiff_t>(position), mask);
    return true;
  }

  bool add_mask(const ir::Op& op, int side, Attention::Mask mask) {
    if (attention_.cap != 0 || !insert_mask(0, op.inputs[side], mask)) return false;
    space_.copy(Attention::kQuery, Attention::kFirstMask);
    return follow_broadcast(Attention::kFirstMask, op, side);
  }

  /// Walks up from the softmax. Meanwhile the query's strides address the scores.
  bool find_scores(ir::TensorId scores) {
    using enum ir::OpKind;
    const ir::OpId id = editor_.writer(scores);
    if (id == ir::kNoOp || ++steps_ > 2 * kLongestWalk) return false;
    if (const std::optional<StridedProduct> product = StridedProduct::of(editor_, id)) {
      return take_scores(*product, editor_.op(id));
    }
    const ir::Op& op = editor_.op(id);
    if (!is_plain_float(editor_.graph(), op)) return false;
    const auto go_on = [&](ir::TensorId input) {
      return editor_.uses(input) == 1 &&
             editor_.shape(input).elements() == editor_.shape(scores).elements() &&
             find_scores(input);
    };
    if (const std::optional<StridedView> view = permutation_behind(editor_, scores)) {
      return space_.follow(Attention::kQuery, *view) && go_on(view->source);
    }
    if (const std::optional<Scaling> scaling = scaling_of(editor_, op)) {
      attention_.scale *= scaling->factor;
      return go_on(scaling->input);
    }
    if (op.kind == kTanh && attention_.cap == 0) {
      attention_.cap = std::exchange(attention_.scale, 1);
      return std::isnormal(attention_.cap) && go_on(op.inputs[0]);
    }
    if (is_select(editor_.graph(), op)) {
      const bool keeps = !uniform_value(editor_, op.inputs[1]);
      const std::optional<float> fill = uniform_value(editor_, op.inputs[keeps ? 2 : 1]);
      return fill && add_mask(op, 0, {*fill * attention_.scale, keeps}) &&
             go_on(op.inputs[keeps ? 1 : 2]);
    }
    if (op.kind == kSub) return add_mask(op, 1, {-attention_.scale}) && go_on(op.inputs[0]);
    if (op.kind != kAdd) return false;
    // Either term may be the scores. A bias can be as large as they are, and a product too.
    const auto saved = std::tuple(space_, attention_, operands_);
    if (add_mask(op, 1, {attention_.scale}) && go_on(op.inputs[0])) return true;
    std::tie(space_, attention_, operands_) = saved;
    return add_mask(op, 0, {attention_.scale}) && go_on(op.inputs[1]);
  }

  bool take_scores(const StridedProduct& product, const ir::Op& op) {
    const IndexSpace at_scores = space_;
    for (const int query : {0, 1}) {
      space_ = at_scores;
      space_.copy(Attention::kQuery, Attention::kKey);
      if (!space_.follow(Attention::kQuery, product.from_output(query)) ||
          !space_.follow(Attention::kKey, product.from_output(1 - query)) ||
          varies_with_keys(Attention::kQuery)) {
        continue;
      }
      space_.axes.push_back({kDepth,
                             product.depth(),
                             {product.depth_stride(query), product.depth_stride(1 - query)}});
      operands_[Attention::kQuery] = op.inputs[query];
      operands_[Attention::kKey] = op.inputs[1 - query];
      return true;
    }
    return false;
  }

  /// Follows the output's strides to the sole reader of `tensor`, if that only reorders it.
  bool step_down(IndexSpace& space, ir::TensorId& tensor) {
    const ir::OpId reader = editor_.sole_reader(tensor);
    if (reader == ir::kNoOp) return false;
    const ir::TensorId next = editor_.op(reader).outputs[0];
    const std::optional<StridedView> view = permutation_behind(editor_, next);
    if (!view || !space.follow(Attention::kOutput, view->inverse())) return false;
    tensor = next;
    return true;
  }

  /// Walks down from the softmax. Meanwhile the output's strides address the weights.
  bool find_values(ir::TensorId weights) {
    for (int step = 0; step < kLongestWalk && step_down(space_, weights);) ++step;
    second_product_ = editor_.sole_reader(weights);
    const std::optional<StridedProduct> product = StridedProduct::of(editor_, second_product_);
    if (!product) return false;
    const ir::Op& op = editor_.op(second_product_);
    const int side = op.inputs[0] == weights ? 0 : 1;
    space_.copy(Attention::kOutput, Attention::kValue);
    if (product->is_broadcast(side) ||
        product->depth() != editor_.shape(softmax_.inputs[0]).back() ||
        !space_.follow(Attention::kValue, product->to_other(side)) ||
        !space_.follow(Attention::kOutput, product->to_output(side)) ||
        varies_with_keys(Attention::kOutput)) {
      return false;
    }
    IndexSpace::Axis& width =
        space_.axes.emplace_back(IndexSpace::Axis{kWidth, product->length(1 - side)});
    width.strides[Attention::kValue] = product->length_stride(1 - side);
    width.strides[Attention::kOutput] = product->output_stride(1 - side);
    operands_[Attention::kValue] = op.inputs[1 - side];
    return true;
  }

  /// Gives the last operator that the attention can take over.
  ir::OpId trace_output() {
    ir::OpId last = second_product_;
    ir::TensorId tensor = editor_.op(last).outputs[0];
    IndexSpace space = space_;
    for (int step = 0; step < kLongestWalk && step_down(space, tensor); ++step) {
      if (!is_regular(space)) continue;
      space_ = space;
      last = editor_.writer(tensor);
    }
    return last;
  }

  /// Moves an operand to the earliest tensor in which a kernel can read it well.
  void trace_operand(int operand) {
    const bool takes_scale = operand == Attention::kQuery || operand == Attention::kKey;
    IndexSpace space = space_;
    ir::TensorId tensor = operands_[operand];
    float scale = attention_.scale;
    for (int step = 0; step < kLongestWalk && editor_.writer(tensor) != ir::kNoOp; ++step) {
      const ir::Op& op = editor_.op(editor_.writer(tensor));
      if (const std::optional<StridedView> view = view_behind(editor_, tensor)) {
        if (!space.follow(operand, *view)) return;
        tensor = view->source;
      } else if (const auto scaling = takes_scale ? scaling_of(editor_, op) : std::nullopt) {
        scale *= scaling->factor;
        tensor = scaling->input;
      } else {
        return;
      }
      if (!is_regular(space) || !is_dense(space, operand)) continue;
      space_ = space;
      operands_[operand] = tensor;
      attention_.scale = scale;
    }
  }

  /// Also takes apart a mask that is made from smaller ones, so that it need never be stored.
  void trace_mask(size_t index) {
    const int operand = Attention::kFirstMask + static_cast<int>(index);
    for (int step = 0; step < kLongestWalk; ++step) {
      trace_operand(operand);
      const ir::OpId id = editor_.writer(operands_[operand]);
      if (id == ir::kNoOp || !take_apart(index, editor_.op(id))) return;
    }
  }

  /// Whether a mask's operand takes far less memory than the mask, or is made from such.
  bool is_small(ir::TensorId input, const ir::Op& op) const {
    return editor_.shape(input).elements() < editor_.shape(op.outputs[0]).elements() ||
           editor_.written_by(input, ir::OpKind::kBroadcastTo) != nullptr;
  }

  /// Two int32 tensors that are broadcast against each other. A mask is `low <= high`, or the
  /// opposite.
  struct Comparison {
    ir::TensorId low;
    ir::TensorId high;
    bool is_opposite;
  };

  std::optional<Comparison> comparison_behind(ir::TensorId mask) const {
    using enum ir::OpKind;
    if (editor_.writer(mask) == ir::kNoOp) return {};
    const ir::Op& op = editor_.op(editor_.writer(mask));
    const bool swaps = op.kind == kGreaterEqual || op.kind == kLess;
    if (!swaps && op.kind != kLessEqual && op.kind != kGreater) return {};
    const ir::Tensor& right = editor_.graph().input(op, 1);
    if (right.type != DataType::kInt32 || !right.quantization.scales.empty()) return {};
    // PyTorch's triangles compare a difference with 0.
    const ir::Op* difference = editor_.written_by(op.inputs[0], kSub);
    const bool is_of_difference =
        difference != nullptr && ir::fused_activation(*difference) == ir::Activation::kNone &&
        right.is_constant() && right.shape.elements() == 1 && ir::integers_of(right)[0] == 0;
    const std::vector<ir::TensorId>& pair = is_of_difference ? difference->inputs : op.inputs;
    if (!is_small(pair[0], op) || !is_small(pair[1], op)) return {};
    return Comparison{pair[swaps ? 1 : 0], pair[swaps ? 0 : 1],
                      op.kind == kLess || op.kind == kGreater};
  }

  bool take_apart(size_t index, const ir::Op& op) {
    using enum ir::OpKind;
    Attention::Mask mask = attention_.masks[index];
    if (op.kind == kLogicalNot) {
      mask.keeps = !mask.keeps;
      return replace_mask(index, mask, {op.inputs[0]});
    }
    if (const std::optional<Comparison> comparison = comparison_behind(op.outputs[0])) {
      mask.keeps = mask.keeps != comparison->is_opposite;
      return replace_mask(index, mask, {comparison->low, comparison->high});
    }
    if (op.kind == (mask.keeps ? kLogicalAnd : kLogicalOr)) {
      const auto is_worth = [&](ir::TensorId input) {
        return is_small(input, op) || (comparison_behind(input) && attention_.masks.size() == 1);
      };
      return is_worth(op.inputs[0]) && is_worth(op.inputs[1]) &&
             replace_mask(index, mask, op.inputs);
    }
    if (!is_select(editor_.graph(), op) || attention_.masks.size() > 1) return false;
    const bool keeps = uniform_value(editor_, op.inputs[1]) == 0.0F;
    const std::optional<float> fill = uniform_value(editor_, op.inputs[keeps ? 2 : 1]);
    return fill && *fill * mask.number <= kSwampsScores &&
           uniform_value(editor_, op.inputs[keeps ? 1 : 2]) == 0.0F &&
           replace_mask(index, {*fill * mask.number, keeps}, {op.inputs[0]});
  }

  /// Puts one or two masks in the place of one that they are broadcast to.
  bool replace_mask(size_t index, Attention::Mask mask, const std::vector<ir::TensorId>& parts) {
    const int operand = Attention::kFirstMask + static_cast<int>(index);
    const ir::Shape whole = editor_.shape(operands_[operand]);
    const auto saved = std::tuple(space_, attention_, operands_);
    if (parts.size() > 1) {
      if (!insert_mask(index + 1, parts[1], mask)) return false;
      space_.copy(operand, operand + 1);
    }
    for (int part = 0; part < std::ssize(parts); ++part) {
      if (!space_.follow(operand + part, broadcast_view(editor_.shape(parts[part]), whole)) ||
          !is_regular(space_) || !is_dense(space_, operand + part)) {
        std::tie(space_, attention_, operands_) = saved;
        return false;
      }
    }
    operands_[operand] = parts[0];
    attention_.masks[index] = mask;
    return true;
  }

  Editor& editor_;
  const ir::Op& softmax_;
  IndexSpace space_;
  /// All but the axes, which are in `space_` until the end.
  Attention attention_;
  std::vector<ir::TensorId> operands_ = std::vector<ir::TensorId>(Attention::kFirstMask);
  ir::OpId second_product_ = ir::kNoOp;
  int steps_ = 0;
};

}  // namespace

void fuse_attention(Editor& editor, ir::OpId id) {
  const ir::Op& op = editor.op(id);
  if (op.kind == ir::OpKind::kSoftmax && is_plain_float(editor.graph(), op) &&
      op.attributes.real("beta") > 0 && editor.shape(op.inputs[0]).back() > 1) {
    AttentionMatcher(editor, id).fuse();
  }
}

}  // namespace triga::passes
