#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "format/onnx/operators.h"
#include "format/onnx/options.h"
#include "ir/imported.h"

namespace triga::format::onnx {

/// Large constants that a lowering made from others, such as transposed weights. Kernels find their
/// packed weights by a constant's identity, so the next lowering, for other shapes, must give the
/// very same ones. It holds what one lowering makes: the n-th result replaces the n-th.
class DerivedConstants {
 public:
  struct Recipe {
    ir::OpKind kind;
    ir::Attributes attributes;
    std::vector<ir::Tensor> inputs;
    DataType type;
    ir::Quantization quantization;
  };

  std::optional<ir::Tensor> find(const Recipe& recipe) const;
  void store(size_t position, Recipe recipe, ir::Tensor result);

 private:
  mutable std::mutex mutex_;
  std::vector<std::pair<Recipe, ir::Tensor>> entries_;
};

/// Constants up to this many bytes are compared by value, and are not worth remembering.
inline constexpr size_t kSmallConstant = 256;

/// A node of the file.
class ImportedNode final : public ir::ImportedOp {
 public:
  std::vector<ir::TensorId> lower(ir::Emitter& emitter, const ir::Op& op) const override;
  const ir::Tensor* constant() const override {
    return value && type == "Constant" ? &*value : nullptr;
  }

  /// Null for a node that is not lowered: control flow, a call, or one that is not supported.
  const Operator* definition = nullptr;
  int64_t opset = 0;
  Options options;
  /// Of Constant and ConstantOfShape.
  std::optional<ir::Tensor> value;
  /// Where each of the operator's outputs stands among the node's, some of which may be left out.
  std::vector<int> output_positions;
  /// What the options' texts point into.
  Bytes file;
  mutable DerivedConstants derived;
};

}  // namespace triga::format::onnx
