#pragma once

#include "backend/cpu/simd/tile.h"

// `finish` for a tile that fills nearly all registers, with the same bits. Each step is assembly,
// so that every branch leaves the sums in the registers where it found them.
namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {

/// The cases that are too rare to keep the sums in registers. `sums` is [vector][pixel].
template <int M>
__attribute__((noinline)) void finish_from_memory(const F32* sums, int vectors,
                                                  const Epilogue& epilogue, const Destination& to,
                                                  int first, int column, int end) {
  for (int v = 0; v < vectors; ++v, sums += M, column += kLanes) {
    F32 x[M][1];
    each<M, 1>([&](int m, int) TRIGA_LAMBDA { x[m][0] = sums[m]; });
    finish(x, epilogue, to, first, column, smaller(kLanes, end - column));
  }
}

/// Makes the choices of an Epilogue once for many tiles, whose columns stop at `end`.
class FloatEpilogue {
 public:
  TRIGA_INLINE FloatEpilogue(const Epilogue& epilogue, bool has_residual, int end)
      : epilogue_(epilogue),
        end_(end),
        common_end_(epilogue.output.quantized ? 0 : end),
        residual_end_(has_residual ? epilogue.residual_channels : 0),
        activation_(epilogue.activation),
        bounds_(epilogue.output.clamps ? 1 + (epilogue.output.max < kInfinity) : 0) {}

  template <int M, int V>
  TRIGA_INLINE void store_tile(F32 (&x)[M][V], const Destination& to, int first, int column) const {
    const int end = column + V * kLanes;
    const bool has_residual = column < residual_end_;
    if (__builtin_expect(end > common_end_ || (has_residual && end > residual_end_), 0))
      return store_in_general(x, to, first, column);
    const ptrdiff_t offset = column * ptrdiff_t{sizeof(float)};
    const ptrdiff_t pitch = epilogue_.pitch;
    std::byte* pixel = to.data + first * pitch + offset;
    if (has_residual) {
      add_residual(x, to.residual + first * epilogue_.residual_pitch + offset,
                   epilogue_.residual_pitch);
    }
    if (activation_ != Activation::kNone) {
      if (activation_ == Activation::kSlope) {
        apply_slopes(x, epilogue_.slope + column);
      } else {
        apply_hard_swish(x);
      }
    }
    if (bounds_ > 0) {
      const F32 low = splat(epilogue_.output.min);
      const F32 high = splat(epilogue_.output.max);
      each<M, V>([&](int m, int v) TRIGA_LAMBDA { raise_to(x[m][v], low); });
      if (bounds_ > 1) each<M, V>([&](int m, int v) TRIGA_LAMBDA { lower_to(x[m][v], high); });
    }
    if (__builtin_expect(epilogue_.output.format.encoding == Encoding::kF16, 0))
      return store_halves(x, pixel - offset / 2, pitch);
    each<M, V>([&](int m, int v) TRIGA_LAMBDA {
      store(pixel + v * kVectorBytes, x[m][v]);
      if (v + 1 == V && m + 1 < M) asm("add %0, %0, %1" : "+r"(pixel) : "r"(pitch));
    });
  }

 private:
  static TRIGA_INLINE void raise_to(F32& x, F32 low) {
    asm volatile("fmax %0.4s, %0.4s, %1.4s" : "+w"(x) : "w"(low));
  }

  static TRIGA_INLINE void lower_to(F32& x, F32 high) {
    asm volatile("fmin %0.4s, %0.4s, %1.4s" : "+w"(x) : "w"(high));
  }

  template <int M, int V>
  static TRIGA_INLINE void store_halves(F32 (&x)[M][V], std::byte* pixel, ptrdiff_t pitch) {
    constexpr int kStores = (V + 1) / 2;
    each<M, kStores>([&](int m, int i) TRIGA_LAMBDA {
      asm volatile("fcvtn %0.4h, %0.4s" : "+w"(x[m][2 * i]));
    });
    each<M, V / 2>([&](int m, int i) TRIGA_LAMBDA {
      asm volatile("fcvtn2 %0.8h, %1.4s" : "+w"(x[m][2 * i]) : "w"(x[m][2 * i + 1]));
    });
    each<M, kStores>([&](int m, int i) TRIGA_LAMBDA {
      std::byte* const to = pixel + m * pitch + i * kVectorBytes;
      2 * i + 1 < V ? store(to, x[m][2 * i]) : store(to, vget_low_f32(x[m][2 * i]));
    });
  }

  /// Takes the tile's vectors Count at a time, and runs each of `passes(x, i, m, v)` on all of
  /// those before the next pass. An in-order core then seldom waits for a result.
  template <int Count, int M, int V, typename... Passes>
  static TRIGA_INLINE void in_groups(F32 (&x)[M][V], const Passes&... passes) {
    each<(M * V + Count - 1) / Count, 1>([&](int group, int) TRIGA_LAMBDA {
      const auto run = [&](const auto& pass) TRIGA_LAMBDA {
        TRIGA_UNROLL
        for (int i = 0; i < Count; ++i) {
          const int at = group * Count + i;
          if (at < M * V) pass(x[at / V][at % V], i, at / V, at % V);
        }
      };
      (run(passes), ...);
    });
  }

  template <int M, int V>
  static TRIGA_INLINE void add_residual(F32 (&x)[M][V], const std::byte* from, ptrdiff_t pitch) {
    F32 residuals[4];
    in_groups<4>(
        x,
        [&](F32&, int i, int, int v) TRIGA_LAMBDA {
          asm volatile("ldr %q0, %1"
                       : "=w"(residuals[i])
                       : "m"(*reinterpret_cast<const float(*)[kLanes]>(from + v * kVectorBytes)));
          if (v + 1 == V) from += pitch;
        },
        [&](F32& sum, int i, int, int) TRIGA_LAMBDA {
          asm volatile("fadd %0.4s, %0.4s, %1.4s" : "+w"(sum) : "w"(residuals[i]));
        });
  }

  template <int M, int V>
  static TRIGA_INLINE void apply_slopes(F32 (&x)[M][V], const float* from) {
    F32 slopes[V];
    each<1, V>([&](int, int v) TRIGA_LAMBDA { slopes[v] = load(from + v * kLanes); });
    constexpr int kCount = M * V + V > 26 ? 2 : 3;
    F32 scaled[kCount];
    F32 is_negative[kCount];
    in_groups<kCount>(
        x,
        [&](F32& sum, int i, int, int v) TRIGA_LAMBDA {
          asm volatile("fmul %0.4s, %2.4s, %3.4s\n\tfcmlt %1.4s, %2.4s, #0.0"
                       : "=&w"(scaled[i]), "=w"(is_negative[i])
                       : "w"(sum), "w"(slopes[v]));
        },
        [&](F32& sum, int i, int, int) TRIGA_LAMBDA {
          asm volatile("bit %0.16b, %1.16b, %2.16b"
                       : "+w"(sum)
                       : "w"(scaled[i]), "w"(is_negative[i]));
        });
  }

  template <int M, int V>
  static TRIGA_INLINE void apply_hard_swish(F32 (&x)[M][V]) {
    F32 gates[4];
    F32 sixth = splat(1.0F / 6);
    F32 zero{};
    F32 one = splat(1);
    // Keeps these from being made before the tile's loop, where there is no register for them.
    asm volatile("" : "+w"(sixth), "+w"(zero), "+w"(one));
    in_groups<4>(
        x,
        [&](F32&, int i, int, int) TRIGA_LAMBDA {
          asm volatile("fmov %0.4s, #0.5" : "=w"(gates[i]));
        },
        [&](F32& sum, int i, int, int) TRIGA_LAMBDA {
          asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(gates[i]) : "w"(sum), "w"(sixth));
        },
        [&](F32&, int i, int, int) TRIGA_LAMBDA { raise_to(gates[i], zero); },
        [&](F32&, int i, int, int) TRIGA_LAMBDA { lower_to(gates[i], one); },
        [&](F32& sum, int i, int, int) TRIGA_LAMBDA {
          asm volatile("fmul %0.4s, %0.4s, %1.4s" : "+w"(sum) : "w"(gates[i]));
        });
  }

  template <int M, int V>
  TRIGA_INLINE void store_in_general(F32 (&x)[M][V], const Destination& to, int first,
                                     int column) const {
    F32 spilled[V * M];
    each<M, V>([&](int m, int v) TRIGA_LAMBDA {
      asm volatile("str %q1, %0" : "=m"(spilled[v * M + m]) : "w"(x[m][v]));
    });
    finish_from_memory<M>(spilled, V, epilogue_, to, first, column, end_);
  }

  const Epilogue& epilogue_;
  int end_;
  /// Tiles that reach beyond this are finished in general.
  int common_end_;
  int residual_end_;
  Activation activation_;
  /// None, the lower one, or both.
  int bounds_;
};

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
