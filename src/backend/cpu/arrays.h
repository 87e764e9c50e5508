#pragma once

#include <cstring>
#include <optional>

#include "backend/cpu/simd/jobs/arrays.h"
#include "ir/tensor.h"

// What the kernels that are built on simd::ArrayKernels share.
namespace triga::cpu {

using simd::ArrayOp;
using simd::Scalar;

/// How a tensor's elements are stored, whatever their quantization.
inline std::optional<Scalar> scalar_of(const ir::Tensor& tensor) {
  switch (tensor.type) {
    case DataType::kFloat32: return Scalar::kF32;
    case DataType::kInt32: return Scalar::kI32;
    case DataType::kInt64: return Scalar::kI64;
    case DataType::kInt16: return Scalar::kI16;
    case DataType::kInt8: return Scalar::kI8;
    case DataType::kUInt8: return Scalar::kU8;
    case DataType::kBool: return Scalar::kBool;
    default: return {};
  }
}

constexpr int size_of(Scalar type) {
  return type == Scalar::kI64 ? 8 : type <= Scalar::kI32 ? 4 : type == Scalar::kI16 ? 2 : 1;
}

constexpr Scalar working_type(Scalar type) { return type <= Scalar::kI64 ? type : Scalar::kI32; }

/// Sets element `at` of a tensor of integers. The low bytes come first on every target.
inline void store_index(Scalar type, int64_t index, std::byte* indices, int64_t at) {
  std::memcpy(indices + at * size_of(type), &index, size_of(type));
}

/// Room on the stack for some elements of any type. A few fit in the first-level cache together.
struct alignas(kAlignment) ArrayBlock {
  static constexpr int kElements = 1024;

  /// `count` elements as `wanted`: where they lie if they have that type, and else in this block.
  const std::byte* convert(const simd::ArrayKernels& kernels, const std::byte* from, Scalar type,
                           Scalar wanted, int count) {
    if (type == wanted) return from;
    kernels.convert(from, type, bytes, wanted, count);
    return bytes;
  }

  std::byte bytes[kElements * sizeof(int64_t)];
};

/// A tensor seen as [outer, size, inner].
struct AxisSplit {
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;
};

/// A negative axis counts from the innermost.
inline AxisSplit split_at(const ir::Shape& shape, int64_t axis) {
  const auto at = static_cast<int>(axis < 0 ? axis + shape.rank() : axis);
  return {shape.elements(0, at), shape[at], shape.elements(at + 1, shape.rank())};
}

}  // namespace triga::cpu
