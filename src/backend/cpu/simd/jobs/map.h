#pragma once

#include "backend/cpu/simd/jobs/values.h"

// Elementwise operations.
namespace triga::cpu::simd {

enum class MapOp : uint8_t {
  kCopy,
  kAbs,
  kNegate,
  kSquare,
  kSqrt,
  kRsqrt,
  kExp,
  kLog,
  kLogistic,
  kTanh,
  kSwish,
  kHardSwish,
  kGelu,
  kGeluTanh,
  kElu,
  kLeakyRelu,
  // Long functions, which take one vector at a time.
  kFloor,
  kCeil,
  kRound,
  kSign,
  kSin,
  kCos,
  kErf,
  // With a second operand.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMaximum,
  kMinimum,
  kSquaredDifference,
  kPrelu,
  // Long functions with a second operand.
  kPower,
  kFloorDivide,
  kFloorModulo,
  kAtan2,
};

/// An elementwise operation. The target may be a source.
struct Map {
  MapOp op = MapOp::kCopy;
  /// The slope of kLeakyRelu.
  float parameter = 0;
  Source a;
  Source b;
  Target to;
  int pixels = 0;
  int channels = 0;
};

/// Replaces each byte by its entry in a table of 256. The target may be the source.
struct Lookup {
  const std::byte* table = nullptr;
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  /// Of both.
  ptrdiff_t pitch = 0;
  int pixels = 0;
  int bytes = 0;
};

}  // namespace triga::cpu::simd
