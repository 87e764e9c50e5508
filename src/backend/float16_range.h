#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace triga::backend {

inline constexpr float kLargestFloat16 = 65504;

/// Whether float16 holds the largest of these with nearly all of its digits, or they are all zero.
inline bool fits_float16(std::span<const float> weights) {
  // A weight of an eighth of this is still a normal number.
  constexpr float kLeast = 0x1p-11F;
  float largest = 0;
  for (const float weight : weights) largest = std::max(largest, std::abs(weight));
  return largest == 0 || (largest >= kLeast && largest <= kLargestFloat16);
}

}  // namespace triga::backend
