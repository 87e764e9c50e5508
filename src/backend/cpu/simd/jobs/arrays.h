#pragma once

#include <cstddef>
#include <cstdint>

// Loops over dense arrays of plain numbers, for the kernels outside chains. They compute in a
// *working type*: float32, int32 or int64. Other types are converted a block at a time.
namespace triga::cpu::simd {

/// The working types come first.
enum class Scalar : uint8_t { kF32, kI32, kI64, kI16, kI8, kU8, kBool };

enum class ArrayOp : uint8_t {
  kAdd,
  kMultiply,
  kMaximum,
  kMinimum,
  // The rest are not for reductions.
  kSubtract,
  kSquaredDifference,
  kAnd,
  kOr,
  kXor,
  kDivide,
  kFloorDivide,
  kFloorModulo,
  kPower,
  kShiftRight,
  // With one operand.
  kCopy,
  kAbs,
  kNegate,
  kSign,
  kSquare,
  kNot,
  // With a bool result.
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
};

/// `to[i] = a[i] op b[i]`. The target may be a source of its type. Integers wrap round; no divisor
/// may be zero, and no exponent negative.
struct ArrayMap {
  ArrayOp op = ArrayOp::kCopy;
  Scalar type = Scalar::kI32;
  const void* a = nullptr;
  const void* b = nullptr;
  void* to = nullptr;
  int count = 0;
  /// The bounds of an integer result.
  int64_t min = INT64_MIN;
  int64_t max = INT64_MAX;
};

/// Reduces [outer, size, inner] to [outer, inner]. An extreme passes over NaN.
struct ArrayReduction {
  ArrayOp op = ArrayOp::kAdd;
  Scalar type = Scalar::kF32;
  const void* from = nullptr;
  void* totals = nullptr;
  int outer = 1;
  int size = 1;
  int inner = 1;
  /// Whether the totals already hold the reduction of earlier rows.
  bool continues = false;
};

inline constexpr int kMaxScanColumns = 256;

/// Running sums down some adjacent columns. The target may be the source.
struct ArrayScan {
  Scalar type = Scalar::kF32;
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  /// From row to row, in both. It may be negative.
  ptrdiff_t stride = 0;
  int rows = 0;
  int columns = 0;
  /// Whether a sum leaves out its own row.
  bool exclusive = false;
};

struct ArrayKernels {
  /// A float goes toward zero and saturates, with NaN as 0; an integer wraps; nonzero is true.
  void (*convert)(const void* from, Scalar from_type, void* to, Scalar to_type, int count);
  void (*map_integers)(const ArrayMap&);
  void (*compare)(const ArrayMap&);
  /// For elements of 1, 2, 4 or 8 bytes. The target may be a source.
  void (*select)(const void* conditions, const void* a, const void* b, void* to, int element_bytes,
                 int count);
  void (*reduce)(const ArrayReduction&);
  void (*scan)(const ArrayScan&);
  /// The place of the first value that is NaN or lies beyond `*limit`; `count` if there is none.
  int (*find_beyond)(Scalar type, const void* values, int count, const void* limit, bool above);
};

}  // namespace triga::cpu::simd
