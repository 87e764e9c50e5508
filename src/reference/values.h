#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "ir/parameters.h"

// Kernels compute on doubles or on int64s, whatever their tensors hold. Each is so written and
// compiled once, and sums of quantized products are exact.
namespace triga::reference {

/// Toward zero, saturating; NaN gives 0.
template <typename T>
T saturate(double value) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return value <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<T>(value);
}

/// The elements first, first + step, ... of a buffer of any type but a complex one. `load` for
/// int64 is for integers and bools alone.
void load(DataType type, const void* data, int64_t first, std::span<double> to, int64_t step = 1);
void load(DataType type, const void* data, int64_t first, std::span<int64_t> to, int64_t step = 1);
int64_t load_integer(DataType type, const void* data, int64_t index);

/// A double saturates to an integer type, and an int64 wraps round. Nonzero is true.
void store(DataType type, std::span<const double> from, void* data, int64_t first,
           int64_t step = 1);
void store(DataType type, std::span<const int64_t> from, void* data, int64_t first,
           int64_t step = 1);
void store_integer(DataType type, int64_t value, void* data, int64_t index);

/// What a quantized element is taken as. Other elements are always just their value.
enum class As {
  kStored,
  kCentered,  ///< Less its zero point.
  kReal,
};

/// Reads a tensor's elements. The tensor must outlive it.
class Reader {
 public:
  explicit Reader(const ir::Tensor& tensor, As as = As::kReal);
  /// For weights beside a float input, where old files hold int8 values in uint8 tensors.
  static Reader of_hybrid_weights(const ir::Tensor& weights);

  void read(const void* data, int64_t first, std::span<double> to, int64_t step = 1) const;
  double at(const void* data, int64_t index) const;
  /// The largest of as many values as `room` holds, at least one. It may overwrite `room`.
  double largest(const void* data, int64_t first, std::span<double> room) const;

 private:
  DataType type_;
  As as_;
  const ir::Quantization* quantization_;
  /// Consecutive elements that share a scale.
  int64_t run_;
};

/// Writes a tensor's elements through an activation, rounding those that are quantized. The tensor
/// must outlive it.
class Writer {
 public:
  /// `as` is kReal or kStored.
  explicit Writer(const ir::Tensor& tensor, ir::Activation activation = ir::Activation::kNone,
                  As as = As::kReal);

  /// Overwrites `from`.
  void write(std::span<double> from, void* data, int64_t first, int64_t step = 1) const;
  void put(double value, void* data, int64_t index) const { write({&value, 1}, data, index); }

 private:
  const ir::Tensor* tensor_;
  ir::Activation activation_;
  As as_;
  int64_t run_;
};

void activate(ir::Activation activation, std::span<double> values);

/// The elements that fit in a buffer on the stack.
inline constexpr int64_t kChunk = 256;

/// Calls `body(first, chunk)` for consecutive parts of [0, count); `chunk` is uninitialised.
template <typename W = double, typename Body>
void in_chunks(int64_t count, const Body& body) {
  std::array<W, kChunk> buffer;
  for (int64_t first = 0; first < count; first += kChunk) {
    body(first, std::span<W>(buffer.data(), std::min(kChunk, count - first)));
  }
}

}  // namespace triga::reference
