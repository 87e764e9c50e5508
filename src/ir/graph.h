#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attributes.h"
#include "ir/tensor.h"
#include "triga/precision.h"

namespace triga::ir {

enum class OpKind : int {
#define TRIGA_OP(enumerator, code, name) enumerator = (code),
#include "ir/op_kinds.def"
#undef TRIGA_OP
};

/// "CONV_2D"; empty for a code that this release does not know.
std::string_view name_of(OpKind kind);

/// "default", "exact", "bfloat16", "float16", "int16" or "int8".
std::string_view name_of(Precision precision);
/// Whether it has fewer bits than float32.
constexpr bool is_narrow(Precision precision) { return precision > Precision::kExact; }

/// An index into Graph::ops.
using OpId = int;

class CustomOp;
class ImportedOp;

struct Op {
  OpKind kind = OpKind::kCustom;
  /// In the file format's order, with kNoTensor for optional inputs that are left out.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  Attributes attributes;
  /// Tensors that only carry the quantization of an integer LSTM's gates.
  std::vector<TensorId> intermediates;
  /// All the operators of the file's subgraph that this one stands for: first the one that it
  /// mainly comes from, and then the others in ascending order. Passes hand the indices of what
  /// they remove to an operator that stays, so none is lost. An operator of the file that became
  /// several, as a composite does, is among the origins of each.
  std::vector<int> origins;
  /// For kCustom, the user's implementation, if one is registered. The attributes "custom_code"
  /// and "custom_options" hold the name and the raw options.
  std::shared_ptr<const CustomOp> custom;
  /// For kImported, and for the operators that it was lowered to: the operator as the file has it.
  std::shared_ptr<const ImportedOp> imported;
  /// The arithmetic that backends may use for it. It is set after all rewrites.
  Precision precision = Precision::kDefault;

  bool has_input(size_t index) const { return index < inputs.size() && inputs[index] != kNoTensor; }
};

/// One subgraph. Once validated, `ops` is in an order that runs, and each tensor has at most one
/// writer.
struct Graph {
  std::string name;
  std::vector<Tensor> tensors;
  std::vector<Op> ops;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;

  const Tensor& input(const Op& op, size_t index = 0) const { return tensors[op.inputs[index]]; }
  const Tensor& output(const Op& op, size_t index = 0) const { return tensors[op.outputs[index]]; }
  TensorId add(Tensor tensor);
};

/// "operator 3 (CONV_2D)", by its index in the file.
std::string describe(const Op& op);

/// A named entry point.
struct Signature {
  struct Port {
    std::string name;
    TensorId tensor = kNoTensor;
  };
  std::string key;
  int graph = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// A whole model. Control-flow operators name their subgraphs by index into `graphs`.
struct Module {
  std::vector<Graph> graphs;
  std::vector<Signature> signatures;
};

}  // namespace triga::ir
