#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "ir/parameters.h"

// The integer arithmetic of quantized kernels, rounding as LiteRT's reference kernels do. Where
// those would overflow, this saturates.
namespace triga::reference {

template <typename T>
int64_t clamp_to(int64_t value) {
  return std::clamp<int64_t>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

/// value / 2^bits, with ties away from zero.
inline int64_t rounding_shift(int64_t value, int bits) {
  return bits == 0 ? value : (value + (int64_t{1} << (bits - 1)) - (value < 0)) >> bits;
}

/// A real factor, held as a 31-bit fraction and a power of two.
class Multiplier {
 public:
  explicit Multiplier(double real);
  Multiplier(int32_t fraction, int exponent) : fraction_(fraction), exponent_(exponent) {}

  int32_t fraction() const { return fraction_; }
  int exponent() const { return exponent_; }

  /// Rounds twice: after the product, and after the shift. The result fits in an int32.
  int64_t operator()(int64_t value) const {
    const int64_t shifted = clamp_to<int32_t>(clamp_to<int32_t>(value) << std::max(exponent_, 0));
    const int64_t high = (shifted * fraction_ + (int64_t{1} << 30)) >> 31;
    return rounding_shift(high, std::max(-exponent_, 0));
  }

  /// For the 48-bit sums of int16 kernels: rounds the fraction to 15 bits, and the product once.
  int64_t wide(int64_t value) const;

 private:
  int32_t fraction_ = 0;
  int exponent_ = 0;
};

/// The last step of a quantized kernel: adds the output's zero point and clamps.
class OutputStage {
 public:
  explicit OutputStage(const ir::Tensor& output, ir::Activation activation = ir::Activation::kNone)
      : zero_point_(output.quantization.empty() ? 0 : output.quantization.zero_point()),
        range_(ir::clamp_of(activation, output)) {}

  int64_t operator()(int64_t centered) const {
    return std::clamp<int64_t>(centered + zero_point_, range_.min, range_.max);
  }

 private:
  int32_t zero_point_;
  ir::Range<int32_t> range_;
};

/// The first scale, in the precision that factors are worked out in.
inline double scale_of(const ir::Tensor& tensor) { return tensor.quantization.scales.front(); }
inline int64_t zero_point_of(const ir::Tensor& tensor) {
  return tensor.quantization.zero_points.front();
}

}  // namespace triga::reference
