#include "backend/cpu/simd/neon/kernels.h"
#include "backend/cpu/simd/neon/requantize.h"

// The int8 depthwise convolution of 3x3 with a stride of 1, two output rows at a time. Each column
// of their four input rows is interleaved once, so that a lane holds one channel of all four. SDOT
// then adds a column of the window to a sum, and six outputs share the interleaving.
namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {
namespace {

constexpr int kWindow = 3;
constexpr int kInputRows = kWindow + 1;
constexpr int kTileColumns = kPairedPixels + kWindow - 1;

/// Each column is loaded while the one before is interleaved.
TRIGA_INLINE void interleave_columns(I32 (&columns)[kTileColumns][2],
                                     const std::byte* (&from)[kInputRows], ptrdiff_t pitch) {
  I32 bytes[kTileColumns][kInputRows];
  const auto load_one = [&](int x, int y) TRIGA_LAMBDA {
    if (x >= kTileColumns) return;
    asm volatile("ld1 {%0.8b}, [%1], %2" : "=w"(bytes[x][y]), "+r"(from[y]) : "r"(pitch));
  };
  each<1, kInputRows>(load_one);
  each<kTileColumns, 1>([&](int x, int) TRIGA_LAMBDA {
    I32 pairs[2];
    each<2, 1>([&](int i, int) TRIGA_LAMBDA {
      load_one(x + 1, i);
      asm volatile("zip1 %0.16b, %1.16b, %2.16b"
                   : "=w"(pairs[i])
                   : "w"(bytes[x][2 * i]), "w"(bytes[x][2 * i + 1]));
    });
    load_one(x + 1, 2);
    load_one(x + 1, 3);
    asm volatile("zip1 %0.8h, %2.8h, %3.8h\n\tzip2 %1.8h, %2.8h, %3.8h"
                 : "=&w"(columns[x][0]), "=w"(columns[x][1])
                 : "w"(pairs[0]), "w"(pairs[1]));
  });
}

/// Output row `Row` of the two.
template <int Row>
TRIGA_INLINE void sum_row(I32 (&sums)[kPairedPixels][2], const I32 (&columns)[kTileColumns][2],
                          const int32_t* bias, const std::byte* weights) {
  each<kPairedPixels, 2>([&](int m, int half) TRIGA_LAMBDA {
    asm volatile("ldr %q0, %1"
                 : "=w"(sums[m][half])
                 : "m"(*reinterpret_cast<const int32_t(*)[kLanes]>(bias + half * kLanes)));
  });
  I32 factors[kWindow][2];
  each<kWindow, 2>([&](int tap, int half) TRIGA_LAMBDA {
    factors[tap][half] = load<I32>(weights + ((Row * kWindow + tap) * 2 + half) * kVectorBytes);
  });
  each<kWindow, 2>([&](int tap, int half) TRIGA_LAMBDA {
    each<kPairedPixels, 1>([&](int m, int) TRIGA_LAMBDA {
      asm volatile("sdot %0.4s, %1.16b, %2.16b"
                   : "+w"(sums[m][half])
                   : "w"(columns[m + tap][half]), "w"(factors[tap][half]));
    });
  });
}

}  // namespace

void depthwise_row_pairs(const PairedDepthwise& job) {
  const ByteRange range(job.epilogue.output);
  const ptrdiff_t pitch = job.pitch;
  const ptrdiff_t output_pitch = job.epilogue.pitch;
  const int last = job.width - kPairedPixels;
  for (int channel = job.channels.begin; channel < job.channels.end; channel += kPairedChannels) {
    const int count = job.channels.end - channel;
    const std::byte* weights = job.weights + channel * kRowPairWeights;
    const auto* const bias = static_cast<const int32_t*>(job.epilogue.bias) + channel;
    const ChannelScales<2> scales(job.epilogue.scale + channel);
    for (int row = 0; row < job.rows; row += 2) {
      const int second = smaller(row + 1, job.rows - 1);
      const std::byte* starts[kInputRows];
      each<kInputRows, 1>([&](int y, int) TRIGA_LAMBDA {
        starts[y] =
            job.inputs[y < kWindow ? row * kWindow + y : second * kWindow + y - 1] + channel;
      });
      std::byte* const outputs[] = {job.outputs[row] + channel, job.outputs[second] + channel};
      // The last tile overlaps the one before, and writes the same values again.
      for (int x = 0;; x = smaller(x + kPairedPixels, last)) {
        const std::byte* from[kInputRows];
        each<kInputRows, 1>([&](int y, int) TRIGA_LAMBDA { from[y] = starts[y] + x * pitch; });
        I32 columns[kTileColumns][2];
        interleave_columns(columns, from, pitch);
        // There are no registers to keep the weights in from tile to tile.
        asm volatile("" : "+r"(weights));
        unroll<2>([&](auto y) TRIGA_LAMBDA {
          if (y > 0 && second == row) return;
          I32 sums[kPairedPixels][2];
          sum_row<y>(sums, columns, bias, weights);
          scales.apply(sums);
          int8x16_t bytes[kPairedPixels];
          narrow_sums(sums, range, bytes);
          store_rows<2>(bytes, outputs[y] + x * output_pitch, output_pitch, count);
        });
        if (x == last) break;
      }
    }
  }
}

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
