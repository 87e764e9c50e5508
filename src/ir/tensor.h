#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/shared_array.h"
#include "ir/constant.h"
#include "ir/shape.h"
#include "triga/data_type.h"

namespace triga::ir {

/// An index into Graph::tensors.
using TensorId = int;
/// Stands for an optional operand that is left out.
inline constexpr TensorId kNoTensor = -1;

/// real = scale * (stored - zero_point). The two arrays have equal lengths: none, one for the
/// tensor, one per index of `axis`, or, with a `block_size`, one per run of that many elements
/// in row-major order. A language model has millions of blocks, so copies share the arrays.
struct Quantization {
  SharedArray<float> scales;
  SharedArray<int32_t> zero_points;
  int axis = 0;
  int block_size = 0;

  bool empty() const { return scales.empty(); }
  bool per_tensor() const { return scales.size() == 1; }
  float scale(size_t group = 0) const { return scales[per_tensor() ? 0 : group]; }
  int32_t zero_point(size_t group = 0) const { return zero_points[per_tensor() ? 0 : group]; }
  bool operator==(const Quantization&) const = default;
};

struct Tensor {
  std::string name;
  DataType type = DataType::kFloat32;
  Shape shape;
  /// False where the shape depends on data that only a run has; `shape` is then meaningless.
  bool shape_known = true;
  /// Bit i is set where the file declares dimension i as free to change.
  uint8_t free_dims = 0;
  /// State that operators update in place, and that lasts from one run to the next.
  bool is_variable = false;
  Quantization quantization;
  Constant constant;

  bool is_constant() const { return static_cast<bool>(constant); }
  size_t byte_size() const {
    return (static_cast<size_t>(shape.elements()) * bits_of(type) + 7) / 8;
  }
};

/// The values of a constant tensor of any integer type: axes, sizes, paddings.
std::vector<int64_t> integers_of(const Tensor& tensor);

/// "float32[1,224,224,3]"
std::string describe(const Tensor& tensor);

}  // namespace triga::ir
