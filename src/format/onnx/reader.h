#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "format/onnx/node.h"
#include "format/onnx/read.h"
#include "format/onnx/scope.h"
#include "ir/validate.h"

namespace triga::format::onnx {

using TensorIds = std::vector<ir::TensorId>;

/// Makes one operator of each node. Where a node needs several (a loop, a call, random numbers),
/// they form a graph of their own, and the operator is a composite of it.
class Reader {
 public:
  Reader(const Bytes& file, const std::string& path, const Limits& limits);

  Model read();

 private:
  /// A node, until its operator is added.
  struct Pending {
    std::shared_ptr<ImportedNode> node;
    ir::Op op;
    /// By position among the node's outputs.
    std::vector<ReadTensor> outputs;
  };

  // In read.cc.
  /// The inputs of a subgraph are `arguments`, which `scope` has already; the main graph has null.
  void read_graph(Scope& scope, Encoded message, const TensorIds* arguments);
  void read_nodes(Scope& scope, const std::vector<Encoded>& nodes);
  void read_node(Scope& scope, NodeMessage message, int origin);
  /// Gives what Triga lacks for it, if anything.
  std::string_view read_value(ImportedNode& node);
  /// Sets the operator and the types of its outputs. Gives the reason why it cannot run, if any.
  std::string interpret(Scope& scope, const NodeMessage& message, Pending& pending);
  std::string type_outputs(const Scope& scope, Pending& pending) const;
  /// Adds an operator with one output that is no node of the file.
  ir::TensorId add_internal_op(Scope& scope, const Operator& definition, TensorIds inputs,
                               DataType type, const Options& options = {});
  int64_t add_graph(Scope& scope);
  void count(int64_t operators, int64_t tensors);

  // In control.cc.
  struct Iteration;
  void read_if(Scope& scope, Pending& pending);
  void read_loop(Scope& scope, Pending& pending);
  void read_scan(Scope& scope, Pending& pending);
  void read_call(Scope& scope, Pending& pending, const FunctionMessage& function);
  void read_random(Scope& scope, Pending& pending);
  /// Adds a WHILE to `wrapper`, and gives the last values of what it carries.
  TensorIds add_while(Scope& wrapper, Scope& body, const Iteration& iteration);
  /// Makes the node a composite of `wrapper`, whose parent is the node's graph.
  void wrap(Scope& wrapper, const TensorIds& results, Pending& pending);

  Bytes file_;
  const Limits& limits_;
  TensorReader tensors_;
  ModelMessage model_;
  /// By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, FunctionMessage>
      functions_;
  ir::Module module_;
  ir::GraphSize size_;
  /// Calls decode their function again each time, so this bounds all that is decoded.
  int64_t bytes_left_;
};

}  // namespace triga::format::onnx
