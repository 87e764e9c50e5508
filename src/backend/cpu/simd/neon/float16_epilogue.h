#pragma once

#include "backend/cpu/simd/neon/float_epilogue.h"

namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {

using F16 = float16x8_t;
inline constexpr int kHalfLanes = 2 * kLanes;

/// `finish` for a tile of whole vectors of float16. It stays in that type, unless the residual is
/// float32: that one is added at its own precision.
class Float16Epilogue {
 public:
  TRIGA_INLINE Float16Epilogue(const Epilogue& epilogue, bool has_residual, int end)
      : epilogue_(epilogue),
        floats_(epilogue, has_residual, end),
        residual_end_(has_residual ? epilogue.residual_channels : 0),
        bounds_(epilogue.output.clamps ? 1 + (epilogue.output.max < kInfinity) : 0),
        low_(vdupq_n_f16(static_cast<float16_t>(epilogue.output.min))),
        high_(vdupq_n_f16(static_cast<float16_t>(epilogue.output.max))) {}

  template <int M, int V>
  TRIGA_INLINE void store_tile(F16 (&x)[M][V], const Destination& to, int first, int column) const {
    F32 wide[M][2 * V];
    if (residual_end_ > 0 && !epilogue_.has_float16_residual) {
      widen(x, wide);
      return floats_.store_tile(wide, to, first, column);
    }
    if (column < residual_end_)
      add_residual(x, to.residual + first * epilogue_.residual_pitch, column);
    if (epilogue_.activation != Activation::kNone) activate(x, column);
    if (bounds_ > 0) {
      apply(x, [&](F16 value, int, int) TRIGA_LAMBDA { return vmaxq_f16(value, low_); });
      if (bounds_ > 1)
        apply(x, [&](F16 value, int, int) TRIGA_LAMBDA { return vminq_f16(value, high_); });
    }
    std::byte* const pixel = to.data + first * epilogue_.pitch;
    if (epilogue_.output.format.encoding == Encoding::kF16)
      return store_rows(x, pixel + column * sizeof(float16_t));
    widen(x, wide);
    store_rows(wide, pixel + column * sizeof(float));
  }

 private:
  /// One step for the whole tile before the next step, so that an in-order core waits for none.
  template <int M, int V, typename Step>
  static TRIGA_INLINE void apply(F16 (&x)[M][V], const Step& step) {
    each<M, V>([&](int m, int v) TRIGA_LAMBDA { x[m][v] = in_turn(step(x[m][v], m, v)); });
  }

  template <int M, int V>
  static TRIGA_INLINE void widen(const F16 (&x)[M][V], F32 (&wide)[M][2 * V]) {
    each<M, V>([&](int m, int v) TRIGA_LAMBDA {
      asm volatile("fcvtl2 %0.4s, %1.8h" : "=w"(wide[m][2 * v + 1]) : "w"(x[m][v]));
      asm volatile("fcvtl %0.4s, %1.4h" : "=w"(wide[m][2 * v]) : "w"(x[m][v]));
    });
  }

  template <typename Vector, int M, int V>
  TRIGA_INLINE void store_rows(const Vector (&x)[M][V], std::byte* pixel) const {
    const ptrdiff_t pitch = epilogue_.pitch;
    each<M, V>([&](int m, int v) TRIGA_LAMBDA {
      store(pixel + v * kVectorBytes, x[m][v]);
      if (v + 1 == V && m + 1 < M) asm("add %0, %0, %1" : "+r"(pixel) : "r"(pitch));
    });
  }

  template <int M, int V>
  TRIGA_INLINE void add_residual(F16 (&x)[M][V], const std::byte* pixel, int column) const {
    const ptrdiff_t pitch = epilogue_.residual_pitch;
    each<1, V>([&](int, int v) TRIGA_LAMBDA {
      const int start = column + v * kHalfLanes;
      if (v > 0 && start >= residual_end_) return;
      const std::byte* from = pixel + start * sizeof(float16_t);
      F16 residuals[M];
      each<M, 1>([&](int m, int) TRIGA_LAMBDA {
        asm volatile("ld1 {%0.8h}, [%1], %2" : "=w"(residuals[m]), "+r"(from) : "r"(pitch));
      });
      each<M, 1>([&](int m, int) TRIGA_LAMBDA { x[m][v] = vaddq_f16(x[m][v], residuals[m]); });
    });
  }

  template <int M, int V>
  TRIGA_INLINE void activate(F16 (&x)[M][V], int column) const {
    const F16 zero = vdupq_n_f16(0);
    F16 part[M][V]{};
    if (epilogue_.activation == Activation::kSlope) {
      F16 slopes[V];
      each<1, V>([&](int, int v) TRIGA_LAMBDA {
        const float* const from = epilogue_.slope + column + v * kHalfLanes;
        slopes[v] = vcvt_high_f16_f32(vcvt_f16_f32(load(from)), load(from + kLanes));
      });
      apply(part, [&](F16, int m, int v) TRIGA_LAMBDA { return vminq_f16(x[m][v], zero); });
      apply(x, [&](F16 value, int, int) TRIGA_LAMBDA { return vmaxq_f16(value, zero); });
      return apply(x, [&](F16 value, int m, int v)
                          TRIGA_LAMBDA { return vfmaq_f16(value, part[m][v], slopes[v]); });
    }
    const F16 sixth = vdupq_n_f16(static_cast<float16_t>(1.0F / 6));
    apply(part, [&](F16, int m, int v)
                    TRIGA_LAMBDA { return vfmaq_f16(vdupq_n_f16(0.5), x[m][v], sixth); });
    apply(part, [&](F16 gate, int, int) TRIGA_LAMBDA { return vmaxq_f16(gate, zero); });
    apply(part, [&](F16 gate, int, int) TRIGA_LAMBDA { return vminq_f16(gate, vdupq_n_f16(1)); });
    apply(x, [&](F16 value, int m, int v) TRIGA_LAMBDA { return vmulq_f16(value, part[m][v]); });
  }

  const Epilogue& epilogue_;
  FloatEpilogue floats_;
  int residual_end_;
  /// None, the lower one, or both.
  int bounds_;
  F16 low_;
  F16 high_;
};

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
