#pragma once

#include "backend/cpu/simd/tile.h"

// What the kernels that compute in float16 share.
namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {

/// Whether results need only be clamped on their way into a ring of float16.
TRIGA_INLINE bool stores_plain_halves(const Epilogue& epilogue, const Destination& to) {
  return epilogue.output.format.encoding == Encoding::kF16 &&
         epilogue.activation == Activation::kNone && to.residual == nullptr;
}

template <int M, int V>
TRIGA_INLINE void store_clamped(float16x8_t (&x)[M][V], const Epilogue& epilogue,
                                const Destination& to, int first, int channel) {
  const float16x8_t low = vdupq_n_f16(static_cast<float16_t>(epilogue.output.min));
  const float16x8_t high = vdupq_n_f16(static_cast<float16_t>(epilogue.output.max));
  const ptrdiff_t pitch = epilogue.pitch;
  std::byte* pixel = to.data + first * pitch + channel * sizeof(float16_t);
  each<M, V>([&](int m, int v) TRIGA_LAMBDA { x[m][v] = vmaxq_f16(x[m][v], low); });
  each<M, V>([&](int m, int v) TRIGA_LAMBDA { x[m][v] = vminq_f16(x[m][v], high); });
  each<M, V>([&](int m, int v)
                 TRIGA_LAMBDA { store(pixel + m * pitch + v * kVectorBytes, x[m][v]); });
}

template <int M, int V>
TRIGA_INLINE void widen(const float16x8_t (&halves)[M][V], F32 (&x)[M][2 * V]) {
  each<M, V>([&](int m, int v) TRIGA_LAMBDA {
    x[m][2 * v] = vcvt_f32_f16(vget_low_f16(halves[m][v]));
    x[m][2 * v + 1] = vcvt_high_f32_f16(halves[m][v]);
  });
}

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
