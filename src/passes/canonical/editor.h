#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "ir/graph.h"
#include "ir/topology.h"
#include "passes/fold.h"

namespace triga::passes {

/// Rewrites a specialized graph in place, and keeps track of who writes and reads each tensor. An
/// edit takes time in proportion to what it touches. An operator whose results lose their last
/// reader is removed at once, and hands its origins to the operator that was edited.
///
/// References to operators stay valid; those to tensors last only until the next edit.
class Editor {
 public:
  /// Takes the operators out of `graph` until `finish`. `pinned` is parallel to them, or empty.
  Editor(ir::Graph& graph, const std::vector<bool>& pinned, const Limits& limits);
  void finish();

  /// For its tensors alone.
  const ir::Graph& graph() const { return graph_; }
  const ir::Tensor& tensor(ir::TensorId id) const { return graph_.tensors[id]; }
  ir::Shape shape(ir::TensorId id) const { return tensor(id).shape; }
  const ir::Op& op(ir::OpId id) const { return nodes_[id].op; }
  /// Above every operator's id.
  size_t id_limit() const { return nodes_.size(); }

  /// Whether a rewrite may change the operator or look through it. It may not if the operator is
  /// removed or pinned, has state, or has an operand that is empty or of unknown shape.
  bool is_editable(ir::OpId id) const { return id != ir::kNoOp && nodes_[id].is_editable; }
  /// Calls `visit(id)` for the editable operators that there are now, in an order that runs.
  template <typename Visit>
  void for_each(const Visit& visit) {
    for (const ir::OpId id : order()) {
      if (is_editable(id)) visit(id);
    }
  }

  /// The tensor's writer, if that is editable; else kNoOp.
  ir::OpId writer(ir::TensorId id) const;
  /// The same operator, if it is also of this kind; else null.
  const ir::Op* written_by(ir::TensorId id, ir::OpKind kind) const;
  /// How often the tensor is an input of an operator or an output of the graph.
  int uses(ir::TensorId id) const { return links_[id].uses; }
  bool is_output(ir::TensorId id) const { return links_[id].is_output; }
  /// Each once, editable or not.
  std::vector<ir::OpId> readers(ir::TensorId id);
  /// The editable operator that makes the tensor's one use; else kNoOp.
  ir::OpId sole_reader(ir::TensorId id);

  ir::TensorId add_integers(std::span<const int64_t> values, std::optional<ir::Shape> shape = {});
  ir::TensorId add_floats(std::span<const float> values);

  /// Adds an operator that prepares an input of `reader`, and gives its result, which has the type
  /// of its first input. One on constants is folded.
  ir::TensorId add_before(ir::OpId reader, ir::OpKind kind, std::vector<ir::TensorId> inputs,
                          ir::Attributes attributes = {});
  /// `input` in another shape; no operator is added if it has that shape already.
  ir::TensorId reshape_before(ir::OpId reader, ir::TensorId input, const ir::Shape& shape);

  /// Says that the operator will mainly do the work of `other`, whose first origin it takes as its
  /// own.
  void credit(ir::OpId id, ir::OpId other);
  /// Makes the operator compute the same outputs in another way.
  void replace(ir::OpId id, ir::OpKind kind, std::vector<ir::TensorId> inputs,
               ir::Attributes attributes = {});
  void replace_input(ir::OpId id, size_t index, ir::TensorId input);
  /// Says that the operator's output is `input` in another shape. If the shape is the same, its
  /// readers take `input` instead.
  void replace_by_reshape(ir::OpId id, ir::TensorId input);
  /// Gives the operator other inputs and attributes, and new outputs. Each former output is then
  /// made from the new one and `operand(index)` by an operator of the kind `restore`.
  void rearrange(ir::OpId id, std::vector<ir::TensorId> inputs, ir::Attributes attributes,
                 ir::OpKind restore, FunctionRef<ir::TensorId(size_t index)> operand);
  /// The same for one output, which is reshaped or broadcast to its former shape.
  void rearrange(ir::OpId id, std::vector<ir::TensorId> inputs, ir::Attributes attributes,
                 ir::OpKind restore);

 private:
  struct Node {
    ir::Op op;
    ir::OpId previous = ir::kNoOp;
    bool is_editable = false;
    bool is_removed = false;
    /// Its first origin is that of the operator that it was added for, and is not handed on.
    bool is_added = false;
    ir::OpId next = ir::kNoOp;
  };
  struct Links {
    ir::OpId writer = ir::kNoOp;
    /// May repeat, and hold operators that no longer read the tensor.
    std::vector<ir::OpId> readers;
    int uses = 0;
    bool is_output = false;
  };

  std::vector<ir::OpId> order() const;
  ir::TensorId add_tensor(ir::Tensor tensor);
  ir::TensorId add_like(ir::TensorId like);
  ir::OpId insert_after(ir::OpId previous, ir::Op op);
  void add_use(ir::OpId reader, ir::TensorId input);
  void release(std::vector<ir::TensorId> inputs, ir::OpId heir);
  void remove(ir::OpId id, ir::OpId heir);

  ir::Graph& graph_;
  Folder folder_;
  /// A list in the order of running, after node 0, which is no operator.
  std::deque<Node> nodes_;
  std::vector<Links> links_;
};

/// As the operand of a RESHAPE or BROADCAST_TO.
std::vector<int64_t> dims_of(const ir::Shape& shape);

}  // namespace triga::passes
