#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "triga/data_type.h"
#include "triga/export.h"

namespace triga {

/// Dimensions, outermost first.
using Dims = std::vector<int64_t>;

/// What is known of a tensor, apart from its values.
struct TRIGA_API TensorInfo {
  std::string name;
  /// What the signature calls it; empty where the model has no signatures.
  std::string signature_name;
  /// Its place in the tensor list of the file's subgraph.
  int index = 0;
  DataType type = DataType::kFloat32;
  Dims shape;
  /// The file's shape, with -1 for the dimensions that it declares free to change.
  Dims declared_shape;
  /// real = scale * (stored - zero_point). There are none, one for the tensor, or one per index
  /// of `quantized_axis`.
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  int quantized_axis = 0;
  /// Whether it keeps its value from run to run: see Session::variable.
  bool is_variable = false;
  /// Further names that the signature gives it.
  std::vector<std::string> aliases;

  size_t byte_size() const;
};

/// A dense row-major tensor in memory that someone else owns.
template <typename Void>
struct BasicTensorView {
  DataType type = DataType::kFloat32;
  std::span<const int64_t> shape;
  Void* data = nullptr;
  size_t bytes = 0;

  /// The elements, which the caller knows to be of type T.
  template <typename T>
  auto as() const {
    using Element = std::conditional_t<std::is_const_v<Void>, const T, T>;
    return std::span<Element>(static_cast<Element*>(data), bytes / sizeof(T));
  }
};
using TensorView = BasicTensorView<const void>;
using MutableTensorView = BasicTensorView<void>;

/// How the application holds an input or output, where that differs from the model. The session
/// converts in one pass, and shapes and sizes are then in the application's terms.
struct TensorFormat {
  /// NCHW for the model's NHWC. Tensors of a rank other than 4 are left as they are.
  bool channels_first = false;
  /// float32 for a quantized or float16 tensor. Tensors of other types are left as they are.
  bool as_float = false;

  bool operator==(const TensorFormat&) const = default;
};

}  // namespace triga
