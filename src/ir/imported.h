#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"
#include "triga/limits.h"

// Another format's operator stays one operator, of the kind kImported, until `specialize` knows the
// shapes of its inputs. It is then lowered to the IR's own, by code that needs no symbolic shapes.
// So indices, names and types remain the file's, and nothing after the passes knows the format.
namespace triga::ir {

/// The graph that an operator is being lowered into.
class Emitter {
 public:
  /// For its tensors alone.
  virtual Graph& graph() = 0;
  virtual const Limits& limits() const = 0;

  /// Adds an operator with new outputs, infers their shapes, and folds it if it can. Outputs that
  /// are constants already count as folded.
  virtual void emit(Op op) = 0;

  /// The operator that writes the tensor, even if it was folded; else null. It lasts as long as the
  /// emitter, and may be changed where that is hidden from all readers but the one being lowered.
  virtual Op* writer(TensorId id) = 0;
  /// The imported operator whose lowering first gave the tensor, with the tensors that now stand
  /// for its inputs and outputs; else null.
  virtual const Op* source(TensorId id) const = 0;
  /// At least how often the tensor is read, or is an output of the graph.
  virtual int uses(TensorId id) const = 0;

 protected:
  ~Emitter() = default;
};

/// Immutable, and may be lowered from several threads at once.
class ImportedOp {
 public:
  virtual ~ImportedOp() = default;

  /// Emits operators that do the work of `op`, and gives the tensor that holds each of its outputs.
  /// The shapes of the inputs are known, and the shape operands are constants.
  virtual std::vector<TensorId> lower(Emitter& emitter, const Op& op) const = 0;

  /// The one output of an operator that only holds a value; else null.
  virtual const Tensor* constant() const = 0;

  /// As the file spells it: "Conv".
  std::string type;
  /// The positions of the inputs whose values decide the output shapes.
  std::vector<int> shape_operands;
  bool reads_only_shape = false;
};

}  // namespace triga::ir
