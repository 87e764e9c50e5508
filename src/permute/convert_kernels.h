#pragma once

#include <cstdint>
#include <limits>

#include "permute/kernels.h"

// Kernels that change the element type. They are free of branches, so that the compiler vectorises
// them. Compiled once per instruction set: see base/simd.h.
namespace triga::permute {
namespace {

template <typename From, typename To, typename Convert>
void convert_rows(const std::byte* from, std::byte* to, const Tile& tile, const Convert convert) {
  const int64_t columns = tile.columns;
  for (int64_t row = 0; row < tile.rows; ++row) {
    const From* __restrict source = reinterpret_cast<const From*>(from + row * tile.from_row);
    To* __restrict target = reinterpret_cast<To*>(to + row * tile.to_row);
    for (int64_t i = 0; i < columns; ++i) target[i] = static_cast<To>(convert(source[i]));
  }
}

template <typename T>
void dequantize(const std::byte* from, std::byte* to, const Tile& tile) {
  convert_rows<T, float>(from, to, tile, [scale = tile.scale, zero = tile.zero_point](T value) {
    return scale * static_cast<float>(value - zero);
  });
}

template <typename T>
void quantize(const std::byte* from, std::byte* to, const Tile& tile) {
  constexpr int32_t kMin = std::numeric_limits<T>::is_signed ? -(1 << (8 * sizeof(T) - 1)) : 0;
  constexpr int32_t kMax = std::numeric_limits<T>::max();
  // Adding a whole half would take the float just below it up to one.
  constexpr float kAlmostHalf = 0.49999997f;
  const float scale = tile.scale;
  const int32_t zero = tile.zero_point;
  const auto low = static_cast<float>(kMin - zero), high = static_cast<float>(kMax - zero);
  convert_rows<float, T>(from, to, tile, [=](float value) {
    float steps = value / scale;
    steps = steps > low ? steps : low;
    steps = steps < high ? steps : high;
    return static_cast<int32_t>(steps + __builtin_copysignf(kAlmostHalf, steps)) + zero;
  });
}

inline uint32_t float_bits(float value) { return __builtin_bit_cast(uint32_t, value); }
inline float float_with(uint32_t bits) { return __builtin_bit_cast(float, bits); }

/// The difference between the exponent biases of float32 and float16, in float32's exponent field.
inline constexpr uint32_t kRebias = (127 - 15) << 23;
inline constexpr float kSmallestNormalHalf = 0x1p-14f;

// Neither conversion makes or reads a subnormal float32, so the denormal mode does not matter.

inline void widen_halves(const std::byte* from, std::byte* to, const Tile& tile) {
  convert_rows<uint16_t, float>(from, to, tile, [](uint32_t half) {
    const uint32_t magnitude = half & 0x7fff;
    const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 2 * kRebias : kRebias);
    const uint32_t small = float_bits(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24f);
    return float_with((half & 0x8000) << 16 | (magnitude < 0x400 ? small : normal));
  });
}

inline void narrow_to_halves(const std::byte* from, std::byte* to, const Tile& tile) {
  convert_rows<float, uint16_t>(from, to, tile, [](float value) {
    const uint32_t magnitude = float_bits(value) & 0x7fffffff;
    // Ties go to even: by integer arithmetic, or for subnormals by adding a float whose last
    // place is theirs.
    const uint32_t normal = (magnitude - kRebias + 0xfff + (magnitude >> 13 & 1)) >> 13;
    const uint32_t small = float_bits(float_with(magnitude) + 0.5f) - float_bits(0.5f);
    const uint32_t huge = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    uint32_t half = magnitude < float_bits(kSmallestNormalHalf) ? small : normal;
    half = magnitude >= float_bits(0x1p16f) ? huge : half;
    return (float_bits(value) >> 16 & 0x8000) | half;
  });
}

inline void flip_sign(const std::byte* from, std::byte* to, const Tile& tile) {
  convert_rows<uint8_t, uint8_t>(from, to, tile, [](uint8_t value) { return value ^ 0x80; });
}

inline Kernel to_float(DataType from) {
  switch (from) {
    case DataType::kInt8: return dequantize<int8_t>;
    case DataType::kUInt8: return dequantize<uint8_t>;
    case DataType::kInt16: return dequantize<int16_t>;
    default: return widen_halves;
  }
}

inline Kernel from_float(DataType to) {
  switch (to) {
    case DataType::kInt8: return quantize<int8_t>;
    case DataType::kUInt8: return quantize<uint8_t>;
    case DataType::kInt16: return quantize<int16_t>;
    default: return narrow_to_halves;
  }
}

}  // namespace
}  // namespace triga::permute
