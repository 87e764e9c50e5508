#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "base/bytes.h"
#include "base/math.h"
#include "ir/node.h"
#include "reference/reference.h"

// What the kernels of the operator families are written with.
namespace triga::reference {

using ir::Node;

/// A set of element types, in which a quantized type differs from the plain one.
using Types = uint64_t;

constexpr Types plain(DataType type) { return Types{1} << static_cast<int>(type); }
constexpr Types quantized(DataType type) { return plain(type) << 32; }

inline constexpr Types kBools = plain(DataType::kBool);
inline constexpr Types kFloat32s = plain(DataType::kFloat32);
inline constexpr Types kFloats =
    kFloat32s | plain(DataType::kFloat16) | plain(DataType::kBFloat16) | plain(DataType::kFloat64);
inline constexpr Types kComplexes = plain(DataType::kComplex64) | plain(DataType::kComplex128);
/// Those that an int64 holds.
inline constexpr Types kIntegers = plain(DataType::kInt8) | plain(DataType::kInt16) |
                                   plain(DataType::kInt32) | plain(DataType::kInt64) |
                                   plain(DataType::kUInt8) | plain(DataType::kUInt16) |
                                   plain(DataType::kUInt32);
inline constexpr Types kQuantized =
    quantized(DataType::kInt8) | quantized(DataType::kUInt8) | quantized(DataType::kInt16);
/// Those that stand for real numbers.
inline constexpr Types kReals = kFloats | kQuantized;
inline constexpr Types kAnyType = ~plain(DataType::kOpaque);
inline constexpr Types kNumbers = kAnyType & ~(kComplexes | plain(DataType::kResource));

/// The one member that a tensor is.
Types type_of(const ir::Tensor& tensor);

/// One way to run an operator. A kind may have several; the first that fits is used.
struct Kernel {
  ir::OpKind kind;
  /// What input `operand` may be.
  Types types;
  /// Called only if some output has elements. The result may keep the graph's tensors, but not the
  /// operator.
  Routine (*bind)(const Node&);
  size_t operand = 0;
  /// What the first output may be, where the operator's rule leaves that open.
  Types output_types = kAnyType;
};

std::span<const Kernel> attention_kernels();
std::span<const Kernel> binary_kernels();
std::span<const Kernel> conversion_kernels();
std::span<const Kernel> convolution_kernels();
std::span<const Kernel> detection_kernels();
std::span<const Kernel> generating_kernels();
std::span<const Kernel> indexing_kernels();
std::span<const Kernel> joining_kernels();
std::span<const Kernel> normalization_kernels();
std::span<const Kernel> pooling_kernels();
std::span<const Kernel> product_kernels();
std::span<const Kernel> random_kernels();
std::span<const Kernel> recurrent_kernels();
std::span<const Kernel> reduction_kernels();
std::span<const Kernel> reshaping_kernels();
std::span<const Kernel> slicing_kernels();
std::span<const Kernel> stablehlo_kernels();
std::span<const Kernel> transform_kernels();
std::span<const Kernel> unary_kernels();

/// An array in a routine's scratch memory.
template <typename T>
struct Slot {
  size_t offset = 0;
  size_t count = 0;

  std::span<T> in(const Operands& operands) const {
    return {reinterpret_cast<T*>(operands.scratch + offset), count};
  }
};

/// Lays out a routine's scratch memory while it is bound.
class Scratch {
 public:
  template <typename T = double>
  Slot<T> take(int64_t count) {
    const Slot<T> slot{bytes_, static_cast<size_t>(count)};
    bytes_ += round_up(slot.count * sizeof(T), kAlignment);
    return slot;
  }

  size_t bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

}  // namespace triga::reference
