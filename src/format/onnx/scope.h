#pragma once

#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "format/onnx/options.h"
#include "format/onnx/tensors.h"
#include "ir/graph.h"

namespace triga::format::onnx {

/// A graph that is being read, and the names that it can see. ONNX lets a subgraph read the values
/// of those around it, and the IR does not: a constant is shared, and anything else is captured, to
/// be passed as a further input.
class Scope {
 public:
  /// The main graph, or a function's body, which sees nothing outside it.
  Scope(const Opsets& versions, const Options* arguments, int nesting)
      : opsets(versions), call(arguments), depth(nesting) {}
  explicit Scope(Scope* parent)
      : opsets(parent->opsets), call(parent->call), depth(parent->depth + 1), parent_(parent) {}

  ir::TensorId add(ReadTensor read);
  ir::TensorId add_input(ReadTensor read);
  /// A tensor with the name and type of one of this graph, and any shape.
  ReadTensor like(ir::TensorId id) const;
  ir::TensorId add_integer(int64_t value);

  /// Throws if this graph has the name already. kNoTensor stands for an argument that is left out.
  void define(std::string_view name, ir::TensorId id);
  bool defines(std::string_view name) const { return names_.contains(name); }
  /// kNoTensor for the empty name. Throws for one that is not known.
  ir::TensorId find(std::string_view name);
  /// The tensor that stands here for one of the parent's.
  ir::TensorId capture(ir::TensorId outer);
  /// The parent's tensors that must be passed, each with the input that stands for it.
  const std::map<ir::TensorId, ir::TensorId>& captures() const { return captures_; }

  ir::Graph graph;
  /// By tensor: see ReadTensor::unsupported. It is empty for the results of what is refused
  /// already.
  std::vector<std::string_view> unsupported;
  /// The results of Constant nodes.
  std::unordered_map<ir::TensorId, ir::Tensor> values;
  /// What the file says about the results of nodes.
  std::unordered_map<std::string_view, ValueMessage> declarations;

  const Opsets& opsets;
  /// The attributes of the call, within a function.
  const Options* call;
  int depth;

 private:
  Scope* parent_ = nullptr;
  std::unordered_map<std::string_view, ir::TensorId> names_;
  std::map<ir::TensorId, ir::TensorId> captures_;
  std::map<ir::TensorId, ir::TensorId> shared_;
};

}  // namespace triga::format::onnx
