#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "ir/parameters.h"
#include "passes/canonical/operators.h"
#include "passes/canonical/steps.h"
#include "passes/canonical/strided_view.h"

// A rotary embedding is written either on the halves of x, which are then joined,
//
//     join(low * cos - high * sin, high * cos + low * sin)
//
// or on all of it, with the halves swapped: x * cos + join(-high, low) * sin.
namespace triga::passes {
namespace {

class RotaryMatcher {
 public:
  explicit RotaryMatcher(Editor& editor) : editor_(editor) {}

  void fuse(ir::OpId id) {
    const ir::Op& op = editor_.op(id);
    if (!is_plain_float(editor_.graph(), op)) return;
    shape_ = editor_.shape(op.outputs[0]);
    if (op.kind == ir::OpKind::kAdd) fuse_whole(id);
    if (joins_halves(op)) fuse_halves(id);
  }

 private:
  /// An operand of a MUL that comes from x, and the other.
  struct Term {
    ir::TensorId x;
    ir::TensorId table;
  };

  /// The writer of a tensor that has one use, if it is of this kind.
  const ir::Op* inner(ir::TensorId tensor, ir::OpKind kind) const {
    const ir::Op* op = editor_.written_by(tensor, kind);
    return op && editor_.uses(tensor) == 1 && is_plain_float(editor_.graph(), *op) ? op : nullptr;
  }

  bool is_half(const ir::Shape& shape) const {
    return 2 * shape.back() == shape_.back() && 2 * shape.elements() == shape_.elements();
  }

  bool joins_halves(const ir::Op& op) const {
    return op.kind == ir::OpKind::kConcatenation && op.inputs.size() == 2 &&
           editor_.shape(op.outputs[0]) == shape_ && is_half(editor_.shape(op.inputs[0]));
  }

  /// The tensor of which this is the low (0) or high (1) half of each row; else kNoTensor.
  ir::TensorId whole_of(ir::TensorId tensor, int half) const {
    const std::optional<StridedView> view = view_behind(editor_, tensor);
    const int64_t width = shape_.back() / 2;
    StridedView wanted;
    wanted.append(shape_.elements() / shape_.back(), 2 * width);
    wanted.append(width, 1);
    const bool is_that = view && view->start == half * width && view->axes == wanted.axes &&
                         editor_.shape(view->source) == shape_ && is_half(editor_.shape(tensor));
    return is_that ? view->source : ir::kNoTensor;
  }

  /// Splits a product by `x_of`, which gives x for the operand that comes from it.
  template <typename XOf>
  std::optional<Term> term_of(ir::TensorId product, const XOf& x_of) const {
    const ir::Op* op = inner(product, ir::OpKind::kMul);
    for (int side = 0; op != nullptr && side < 2; ++side) {
      const ir::TensorId x = x_of(op->inputs[side]);
      const ir::TensorId table = op->inputs[1 - side];
      if (x != ir::kNoTensor && editor_.shape(op->inputs[side]) == editor_.shape(product) &&
          editor_.shape(table).back() == editor_.shape(product).back()) {
        return Term{x, table};
      }
    }
    return {};
  }

  void fuse_whole(ir::OpId id) {
    const auto swapped = [&](ir::TensorId tensor) {
      const ir::Op* join = inner(tensor, ir::OpKind::kConcatenation);
      if (join == nullptr || !joins_halves(*join)) return ir::kNoTensor;
      const ir::Op* negation = inner(join->inputs[0], ir::OpKind::kNeg);
      const ir::TensorId x = whole_of(join->inputs[1], 0);
      return negation && whole_of(negation->inputs[0], 1) == x ? x : ir::kNoTensor;
    };
    const std::vector<ir::TensorId> terms = editor_.op(id).inputs;
    for (const int side : {0, 1}) {
      const std::optional<Term> sine = term_of(terms[side], swapped);
      if (!sine) continue;
      const std::optional<Term> cosine = term_of(terms[1 - side], [&](ir::TensorId tensor) {
        return tensor == sine->x ? tensor : ir::kNoTensor;
      });
      if (!cosine) continue;
      return editor_.replace(id, ir::OpKind::kRope, {sine->x, sine->table, cosine->table});
    }
  }

  void fuse_halves(ir::OpId id) {
    const ir::Op* low = inner(editor_.op(id).inputs[0], ir::OpKind::kSub);
    const ir::Op* high = inner(editor_.op(id).inputs[1], ir::OpKind::kAdd);
    if (low == nullptr || high == nullptr) return;
    const auto term = [&](ir::TensorId product, int half) -> std::optional<Term> {
      if (editor_.shape(product) != editor_.shape(low->outputs[0])) return {};
      return term_of(product, [&](ir::TensorId tensor) { return whole_of(tensor, half); });
    };
    const size_t side = term(high->inputs[0], 0) ? 0 : 1;
    const std::optional<Term> terms[] = {term(low->inputs[1], 1), term(high->inputs[side], 0),
                                         term(low->inputs[0], 0), term(high->inputs[1 - side], 1)};
    for (const std::optional<Term>& each : terms) {
      if (!each || each->x != terms[0]->x ||
          editor_.shape(each->table) != editor_.shape(terms[0]->table)) {
        return;
      }
    }
    const ir::TensorId sines = joined(id, terms[0]->table, terms[1]->table);
    const ir::TensorId cosines = joined(id, terms[2]->table, terms[3]->table);
    editor_.replace(id, ir::OpKind::kRope, {terms[0]->x, sines, cosines});
  }

  /// A table for whole rows, which all layers share.
  ir::TensorId joined(ir::OpId reader, ir::TensorId low, ir::TensorId high) {
    const auto [entry, is_new] = tables_.try_emplace({low, high});
    if (is_new) {
      entry->second = editor_.add_before(reader, ir::OpKind::kConcatenation, {low, high},
                                         {{"axis", int64_t{editor_.shape(low).rank() - 1}}});
    }
    return entry->second;
  }

  Editor& editor_;
  /// Of the operator at hand.
  ir::Shape shape_;
  std::map<std::pair<ir::TensorId, ir::TensorId>, ir::TensorId> tables_;
};

}  // namespace

void fuse_rotary_embeddings(Editor& editor) {
  RotaryMatcher matcher(editor);
  editor.for_each([&](ir::OpId id) { matcher.fuse(id); });
}

}  // namespace triga::passes
