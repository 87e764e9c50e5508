#include "backend/cpu/chain/stage.h"

#include <cmath>

namespace triga::cpu {

simd::Output Stage::output_to(const Value& value) const {
  if (!value.quantized) {
    return {value.format, false, std::isfinite(bounds.min), bounds.min, bounds.max};
  }
  const auto steps = [&](float real) {
    const auto lowest = static_cast<float>(-value.unsigned_zero);
    return std::clamp(std::round(real / value.scale), lowest, lowest + value.unsigned_max);
  };
  return {value.format, true, true, steps(bounds.min), steps(bounds.max)};
}

simd::Target Stage::target(const Plane& plane, int y, int channel, float unit) const {
  const Value& value = *plane.value;
  return {plane.at(y, channel), value.pitch, output_to(value), unit / value.scale * kTiesAway};
}

}  // namespace triga::cpu
