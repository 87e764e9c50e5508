#pragma once

#include "backend/cpu/simd/functions.h"

// Loading, finishing and storing a tile of M pixels by V vectors that lives in registers. Choices
// such as the encoding are made at run time, once per tile, where they cost next to nothing.
namespace triga::cpu::simd::TRIGA_SIMD {

/// Calls `body(m, v)` for each vector of a tile.
template <int M, int V, typename Body>
TRIGA_INLINE void each(const Body& body) {
  TRIGA_UNROLL
  for (int m = 0; m < M; ++m) {
    TRIGA_UNROLL
    for (int v = 0; v < V; ++v) body(m, v);
  }
}

/// Calls `body(Int<M>, first)` for blocks of M pixels, whose long chains of dependent operations
/// then overlap.
template <typename Body>
TRIGA_INLINE void in_blocks(int pixels, const Body& body) {
  int first = 0;
  for (; first + kPixelBlock <= pixels; first += kPixelBlock) body(Int<kPixelBlock>{}, first);
  for (; first < pixels; ++first) body(Int<1>{}, first);
}

template <Encoding E>
TRIGA_INLINE F32 load_as(const std::byte* from, int zero, int count) {
  if constexpr (E == Encoding::kF32) {
    return load_first(from, count);
  } else {
    return to_float(load_integers<E>(from, count) - zero);
  }
}

/// `count` channels from `channel` on, of M pixels, before the source's scale.
template <int M>
TRIGA_INLINE void load_pixels(F32 (&x)[M][1], const std::byte* pixel, ptrdiff_t pitch,
                              Format format, int channel, int count) {
  const auto read = [&]<Encoding E>() TRIGA_LAMBDA {
    const std::byte* from = pixel + channel * size_of(E);
    each<M, 1>([&](int m, int)
                   TRIGA_LAMBDA { x[m][0] = load_as<E>(from + m * pitch, format.zero, count); });
  };
  switch (format.encoding) {
    case Encoding::kF32: return read.template operator()<Encoding::kF32>();
    case Encoding::kI16: return read.template operator()<Encoding::kI16>();
    case Encoding::kS8: return read.template operator()<Encoding::kS8>();
    default: return read.template operator()<Encoding::kU8>();
  }
}

TRIGA_INLINE F32 load_vector(const std::byte* pixel, Format format, int channel, int count) {
  F32 x[1][1];
  load_pixels(x, pixel, 0, format, channel, count);
  return x[0][0];
}

/// Rounds x * scale(v), clamps it and stores it. The last vector has `count` channels.
template <int M, int V, typename Scale>
TRIGA_INLINE void store_quantized(F32 (&x)[M][V], const Scale& scale, const Output& output,
                                  std::byte* pixel, ptrdiff_t pitch, int channel, int count) {
  const Format format = output.format;
  const float origin = kRounder + static_cast<float>(format.zero);
  const F32 shift = splat(origin);
  each<M, V>([&](int m, int v) TRIGA_LAMBDA { x[m][v] = fma(x[m][v], scale(v), shift); });
  const F32 low = splat(origin + output.min);
  const F32 high = splat(origin + output.max);
  each<M, V>([&](int m, int v) TRIGA_LAMBDA { x[m][v] = min(max(x[m][v], low), high); });
  const auto write = [&]<Encoding E>() TRIGA_LAMBDA {
    std::byte* to = pixel + channel * size_of(E);
    each<M, V>([&](int m, int v) TRIGA_LAMBDA {
      std::byte* at = to + m * pitch + v * kLanes * size_of(E);
      const int lanes = v + 1 < V ? kLanes : count;
      if constexpr (E == Encoding::kF32) {
        store_first(at, x[m][v] - shift, lanes);
      } else {
        store_integers<E>(at, bit_cast<I32>(x[m][v]), lanes);
      }
    });
  };
  switch (format.encoding) {
    case Encoding::kF32: return write.template operator()<Encoding::kF32>();
    case Encoding::kI16: return write.template operator()<Encoding::kI16>();
    default: return write.template operator()<Encoding::kU8>();
  }
}

template <int M, int V>
TRIGA_INLINE void store_floats(F32 (&x)[M][V], const Output& output, std::byte* pixel,
                               ptrdiff_t pitch, int channel, int count) {
  if (output.clamps) {
    const F32 low = splat(output.min);
    each<M, V>([&](int m, int v) TRIGA_LAMBDA { x[m][v] = max(low, x[m][v]); });
    if (output.max < kInfinity) {
      const F32 high = splat(output.max);
      each<M, V>([&](int m, int v) TRIGA_LAMBDA { x[m][v] = min(high, x[m][v]); });
    }
  }
  if (kStoresHalves && __builtin_expect(output.format.encoding == kStoredHalves, 0)) {
    each<M, V>([&](int m, int v) TRIGA_LAMBDA {
      store_halves(pixel + m * pitch + 2 * (channel + v * kLanes), x[m][v],
                   v + 1 < V ? kLanes : count);
    });
    return;
  }
  std::byte* to = pixel + channel * 4;
  each<M, V>([&](int m, int v) TRIGA_LAMBDA {
    store_first(to + m * pitch + v * kVectorBytes, x[m][v], v + 1 < V ? kLanes : count);
  });
}

/// Stores M pixels from number `first` on.
template <int M>
TRIGA_INLINE void store_pixels(F32 (&x)[M][1], const Target& to, int first, int channel,
                               int count) {
  std::byte* pixel = to.data + first * to.pitch;
  if (!to.output.quantized) return store_floats(x, to.output, pixel, to.pitch, channel, count);
  const F32 scale = splat(to.scale);
  store_quantized(
      x, [&](int) TRIGA_LAMBDA { return scale; }, to.output, pixel, to.pitch, channel, count);
}

TRIGA_INLINE void store_vector(F32 value, const Target& to, int pixel, int channel, int count) {
  F32 x[1][1] = {{value}};
  store_pixels(x, to, pixel, channel, count);
}

/// Applies the epilogue to the sums of M pixels from number `first` on, and stores them.
template <int M, int V>
TRIGA_INLINE void finish(F32 (&x)[M][V], const Epilogue& epilogue, const Destination& to, int first,
                         int channel, int count) {
  const ptrdiff_t pitch = epilogue.pitch;
  std::byte* pixel = to.data + first * pitch;
  if (epilogue.output.quantized) {
    const float* scale = epilogue.scale + channel;
    return store_quantized(
        x, [&](int v) TRIGA_LAMBDA { return load(scale + v * kLanes); }, epilogue.output, pixel,
        pitch, channel, count);
  }
  if (to.residual != nullptr) {
    const ptrdiff_t stride = epilogue.residual_pitch;
    TRIGA_UNROLL
    for (int v = 0; v < V; ++v) {
      const int start = channel + v * kLanes;
      const int lanes = smaller(kLanes, epilogue.residual_channels - start);
      if (lanes <= 0) break;
      const std::byte* from = to.residual + first * stride + start * 4;
      each<M, 1>([&](int m, int) TRIGA_LAMBDA { x[m][v] += load_first(from + m * stride, lanes); });
    }
  }
  if (epilogue.activation == Activation::kSlope) {
    const float* slope = epilogue.slope + channel;
    each<M, V>([&](int m, int v)
                   TRIGA_LAMBDA { x[m][v] = prelu(x[m][v], load(slope + v * kLanes)); });
  } else if (epilogue.activation == Activation::kHardSwish) {
    each<M, V>([&](int m, int v) TRIGA_LAMBDA { x[m][v] = hard_swish(x[m][v]); });
  }
  store_floats(x, epilogue.output, pixel, pitch, channel, count);
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
