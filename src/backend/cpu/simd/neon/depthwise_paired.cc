#include "backend/cpu/simd/neon/kernels.h"
#include "backend/cpu/simd/neon/requantize.h"

// The int8 depthwise convolution in widening multiplications, which need no shuffles: SMULL and
// SMLAL take two taps of eight channels, and two SADDW add their 16-bit sum to the 32-bit ones. For
// each block of channels, for each row, a tile moves along the row.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

struct Tap {
  int y;
  int x;
};

constexpr Tap tap_at(int size, int place) {
  for (int y = 0; y < size; ++y) {
    for (int x = 0; x < size; ++x) {
      if (paired_place(size, y, x) == place) return {y, x};
    }
  }
  return {};
}

/// The sums of one tile. Each input is loaded once, a turn before its first use.
template <int Size, int Stride>
TRIGA_INLINE void sum_tile(I32 (&sums)[kPairedPixels][2], const I32 (&bias)[2],
                           const std::byte* (&from)[Size], ptrdiff_t pitch,
                           const std::byte* weights) {
  constexpr int kTaps = Size * Size;
  constexpr int kColumns = (kPairedPixels - 1) * Stride + Size;
  int8x8_t inputs[Size][kColumns];
  int8x8_t factors[kTaps];
  const auto load_tap = [&](auto place) TRIGA_LAMBDA {
    constexpr int kPlace = place;
    constexpr Tap kTap = tap_at(Size, kPlace);
    constexpr int kEnd = kColumns - Size + kTap.x + 1;
    constexpr int kBegin = kTap.x == 0 ? 0 : kEnd - 1;
    asm volatile("ldr %d0, [%1, %2]"
                 : "=w"(factors[kPlace])
                 : "r"(weights), "i"(kPlace * kPairedChannels));
    each<kEnd - kBegin, 1>([&](int i, int) TRIGA_LAMBDA {
      asm volatile("ld1 {%0.8b}, [%1], %2"
                   : "=w"(inputs[kTap.y][kBegin + i]), "+r"(from[kTap.y])
                   : "r"(pitch));
    });
  };
  unroll<2>(load_tap);
  unroll<(kTaps + 1) / 2>([&](auto turn) TRIGA_LAMBDA {
    constexpr int kFirst = 2 * turn;
    I32 products[kPairedPixels];
    unroll<smaller(2, kTaps - kFirst)>([&](auto second) TRIGA_LAMBDA {
      constexpr int kPlace = kFirst + second;
      constexpr Tap kTap = tap_at(Size, kPlace);
      each<kPairedPixels, 1>([&](int m, int) TRIGA_LAMBDA {
        const int8x8_t input = inputs[kTap.y][m * Stride + kTap.x];
        const int8x8_t factor = factors[kPlace];
        if constexpr (kPlace == kFirst) {
          asm volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(products[m]) : "w"(input), "w"(factor));
        } else {
          asm volatile("smlal %0.8h, %1.8b, %2.8b" : "+w"(products[m]) : "w"(input), "w"(factor));
        }
      });
      if constexpr (kPlace + 2 < kTaps) load_tap(Int<kPlace + 2>{});
    });
    each<kPairedPixels, 1>([&](int m, int) TRIGA_LAMBDA {
      const I32 low = kFirst == 0 ? bias[0] : sums[m][0];
      const I32 high = kFirst == 0 ? bias[1] : sums[m][1];
      asm volatile("saddw %0.4s, %1.4s, %2.4h" : "=w"(sums[m][0]) : "w"(low), "w"(products[m]));
      asm volatile("saddw2 %0.4s, %1.4s, %2.8h" : "=w"(sums[m][1]) : "w"(high), "w"(products[m]));
    });
  });
}

template <int Size, int Stride>
__attribute__((noinline)) void paired_blocks(const PairedDepthwise& job) {
  const ByteRange range(job.epilogue.output);
  const ptrdiff_t pitch = job.pitch;
  const ptrdiff_t output_pitch = job.epilogue.pitch;
  const int last = job.width - kPairedPixels;
  for (int channel = job.channels.begin; channel < job.channels.end; channel += kPairedChannels) {
    const int count = job.channels.end - channel;
    const std::byte* const weights = job.weights + channel * Size * Size;
    const auto* const biases = static_cast<const int32_t*>(job.epilogue.bias) + channel;
    const I32 bias[2] = {load<I32>(biases), load<I32>(biases + kLanes)};
    const ChannelScales<2> scales(job.epilogue.scale + channel);
    for (int row = 0; row < job.rows; ++row) {
      const std::byte* starts[Size];
      each<Size, 1>([&](int y, int)
                        TRIGA_LAMBDA { starts[y] = job.inputs[row * Size + y] + channel; });
      std::byte* const output = job.outputs[row] + channel;
      // The last tile overlaps the one before, and writes the same values again.
      for (int x = 0;; x = smaller(x + kPairedPixels, last)) {
        const std::byte* from[Size];
        each<Size, 1>([&](int y, int) TRIGA_LAMBDA { from[y] = starts[y] + x * Stride * pitch; });
        I32 sums[kPairedPixels][2];
        sum_tile<Size, Stride>(sums, bias, from, pitch, weights);
        scales.apply(sums);
        int8x16_t bytes[kPairedPixels];
        narrow_sums(sums, range, bytes);
        store_rows<2>(bytes, output + x * output_pitch, output_pitch, count);
        if (x == last) break;
      }
    }
  }
}

}  // namespace

void depthwise_paired(const PairedDepthwise& job) {
  if (job.size == 3) return job.stride == 1 ? paired_blocks<3, 1>(job) : paired_blocks<3, 2>(job);
  job.stride == 1 ? paired_blocks<5, 1>(job) : paired_blocks<5, 2>(job);
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
