#pragma once

#include "backend/cpu/simd/tile.h"

// From int32 sums to 8-bit results, in three instructions a vector: one rounding multiplication,
// and then narrowing, during which two vectors share each instruction and then four.
namespace triga::cpu::simd::TRIGA_SIMD {

/// `for_constants` without recursion, which makes long unrolled loops slow to compile.
template <int Count, typename Body>
TRIGA_INLINE void unroll(const Body& body) {
  [&]<int... Index>(std::integer_sequence<int, Index...>) TRIGA_LAMBDA {
    (body(Int<Index>{}), ...);
  }
  (std::make_integer_sequence<int, Count>());
}

/// The scales of V vectors of channels. Those of a vector are fractions of 2^31 if all four can be.
/// The choice rests on those four alone, so a result has the same bits in whichever tile it falls.
template <int V>
class ChannelScales {
 public:
  ChannelScales() = default;

  TRIGA_INLINE explicit ChannelScales(const float* scales) : scales_(scales) {
    I32 all_fit = ~I32{};
    each<1, V>([&](int, int v) TRIGA_LAMBDA {
      const F32 scale = load(scales + v * kLanes);
      all_fit &= fits(scale);
      fractions_[v] = vcvtnq_s32_f32(scale * 0x1p31F);
    });
    are_all_fractions_ = is_all(all_fit);
  }

  /// Scales and rounds. Fractions round halves up, and floats to even.
  template <int M>
  TRIGA_INLINE void apply(I32 (&sums)[M][V]) const {
    // As assembly, so that every branch leaves the sums in the registers where it found them.
    const auto by_fractions = [&](int v) TRIGA_LAMBDA {
      each<M, 1>([&](int m, int) TRIGA_LAMBDA {
        asm("sqrdmulh %0.4s, %0.4s, %1.4s" : "+w"(sums[m][v]) : "w"(fractions_[v]));
      });
    };
    if (__builtin_expect(are_all_fractions_, 1))
      return each<1, V>([&](int, int v) TRIGA_LAMBDA { by_fractions(v); });
    each<1, V>([&](int, int v) TRIGA_LAMBDA {
      F32 scale = load(scales_ + v * kLanes);
      asm volatile("" : "+w"(scale));
      if (is_all(fits(scale))) return by_fractions(v);
      each<M, 1>([&](int m, int) TRIGA_LAMBDA {
        asm("scvtf %0.4s, %0.4s\n\tfmul %0.4s, %0.4s, %1.4s\n\tfcvtns %0.4s, %0.4s"
            : "+w"(sums[m][v])
            : "w"(scale));
      });
    });
  }

 private:
  static TRIGA_INLINE I32 fits(F32 scale) {
    // Below this, a fraction's own rounding could move a result by more than 1/256 of a step.
    constexpr float kLeastScale = 0x1p-16F;
    return ((scale >= kLeastScale) & (scale < 1.0F)) | (scale == 0.0F);
  }

  static TRIGA_INLINE bool is_all(I32 mask) { return vminvq_u32(bit_cast<U32>(mask)) != 0; }

  I32 fractions_[V];
  const float* scales_;
  bool are_all_fractions_;
};

/// An 8-bit Output. Results are made as int8, and their top bit is flipped for uint8.
struct ByteRange {
  /// Of no use, but harmless, for an output that is not quantized.
  TRIGA_INLINE explicit ByteRange(const Output& output) {
    const bool is_unsigned = output.format.encoding == Encoding::kU8;
    const int signed_zero = output.format.zero - (is_unsigned ? 128 : 0);
    const int least = vcvts_s32_f32(output.min + static_cast<float>(signed_zero));
    const int most = vcvts_s32_f32(output.max + static_cast<float>(signed_zero));
    only_saturates = !is_unsigned && least == INT8_MIN && most == INT8_MAX;
    zero = vdupq_n_s16(static_cast<int16_t>(signed_zero));
    low = vdupq_n_s8(static_cast<int8_t>(least));
    high = vdupq_n_s8(static_cast<int8_t>(most));
    flip = vdupq_n_s8(is_unsigned ? INT8_MIN : 0);
  }

  /// Finishes `Count` vectors of saturated results.
  template <int Count>
  TRIGA_INLINE void clamp(int8x16_t (&bytes)[Count]) const {
    if (only_saturates) return;
    each<Count, 1>([&](int i, int) TRIGA_LAMBDA { bytes[i] = vmaxq_s8(bytes[i], low); });
    each<Count, 1>([&](int i, int) TRIGA_LAMBDA { bytes[i] = vminq_s8(bytes[i], high) ^ flip; });
  }

  /// True of most layers, whose activation is just the type's range.
  bool only_saturates;
  int16x8_t zero;
  int8x16_t low;
  int8x16_t high;
  int8x16_t flip;
};

constexpr bool is_bytes(const Output& output) {
  return output.quantized && size_of(output.format.encoding) == 1;
}

/// Narrows each row of scaled sums to the first 4 V bytes of a vector. Each pass covers all rows,
/// which keeps an in-order core from waiting on the pass before.
template <int M, int V>
TRIGA_INLINE void narrow_sums(const I32 (&sums)[M][V], const ByteRange& range,
                              int8x16_t (&bytes)[M]) {
  constexpr int kHalves = (V + 1) / 2;
  int16x8_t halves[M][kHalves];
  each<M, kHalves>([&](int m, int h) TRIGA_LAMBDA {
    asm volatile("sqxtn %0.4h, %1.4s" : "=w"(halves[m][h]) : "w"(sums[m][2 * h]));
  });
  each<M, V / 2>([&](int m, int h) TRIGA_LAMBDA {
    asm volatile("sqxtn2 %0.8h, %1.4s" : "+w"(halves[m][h]) : "w"(sums[m][2 * h + 1]));
  });
  const int16x8_t zero = range.zero;
  each<M, kHalves>([&](int m, int h) TRIGA_LAMBDA {
    asm volatile("sqadd %0.8h, %0.8h, %1.8h" : "+w"(halves[m][h]) : "w"(zero));
  });
  each<M, 1>([&](int m, int) TRIGA_LAMBDA {
    asm volatile("sqxtn %0.8b, %1.8h" : "=w"(bytes[m]) : "w"(halves[m][0]));
  });
  each<M, kHalves - 1>([&](int m, int) TRIGA_LAMBDA {
    asm volatile("sqxtn2 %0.16b, %1.8h" : "+w"(bytes[m]) : "w"(halves[m][kHalves - 1]));
  });
  range.clamp(bytes);
}

/// Stores the first 4 V bytes of each row, or `count` if that is fewer.
template <int V, int M>
TRIGA_INLINE void store_rows(const int8x16_t (&bytes)[M], std::byte* to, ptrdiff_t pitch,
                             int count) {
  if (__builtin_expect(count < V * kLanes, 0)) {
    int8x16_t spilled[M];
    each<M, 1>([&](int m, int) TRIGA_LAMBDA { spilled[m] = bytes[m]; });
    for (int m = 0; m < M; ++m) copy_few(to + m * pitch, &spilled[m], count);
    return;
  }
  each<M, 1>([&](int m, int) TRIGA_LAMBDA {
    if constexpr (V == 4) store(to, bytes[m]);
    if constexpr (V == 2 || V == 3) store(to, vget_low_s8(bytes[m]));
    if constexpr (V % 2 == 1) store(to + kLanes * (V - 1), bit_cast<I32>(bytes[m])[V - 1]);
    to += pitch;
  });
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
