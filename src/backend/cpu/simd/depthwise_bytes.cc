#include "backend/cpu/simd/multiplier.h"
#include "backend/cpu/simd/tile.h"

#if TRIGA_HAS_DOT_PRODUCT

// The quantized depthwise convolution, for sets whose `Multiplier` has a dot product of four bytes.
// Four taps are interleaved so that a lane holds all four of one channel. On x86 that works within
// each 16 bytes and so shuffles the channels, and narrowing the results puts them back.
namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {
namespace {

#if defined(__x86_64__)

#if defined(__AVX512F__)
#define TRIGA_X86(name, a, b) \
  bit_cast<I32>(_mm512_##name(bit_cast<__m512i>(a), bit_cast<__m512i>(b)))
#else
#define TRIGA_X86(name, a, b) \
  bit_cast<I32>(_mm256_##name(bit_cast<__m256i>(a), bit_cast<__m256i>(b)))
#endif

TRIGA_INLINE void interleave(I32 (&x)[4]) {
  const I32 low[] = {TRIGA_X86(unpacklo_epi8, x[0], x[1]), TRIGA_X86(unpacklo_epi8, x[2], x[3])};
  const I32 high[] = {TRIGA_X86(unpackhi_epi8, x[0], x[1]), TRIGA_X86(unpackhi_epi8, x[2], x[3])};
  x[0] = TRIGA_X86(unpacklo_epi16, low[0], low[1]);
  x[1] = TRIGA_X86(unpackhi_epi16, low[0], low[1]);
  x[2] = TRIGA_X86(unpacklo_epi16, high[0], high[1]);
  x[3] = TRIGA_X86(unpackhi_epi16, high[0], high[1]);
}

TRIGA_INLINE Bytes saturate(const I32 (&x)[4]) {
  return bit_cast<Bytes>(TRIGA_X86(packus_epi16, TRIGA_X86(packs_epi32, x[0], x[1]),
                                   TRIGA_X86(packs_epi32, x[2], x[3])));
}

#undef TRIGA_X86

#else

TRIGA_INLINE void interleave(I32 (&x)[4]) {
  const auto halves = [](uint8x16_t bytes) TRIGA_LAMBDA { return vreinterpretq_u16_u8(bytes); };
  const uint8x16x2_t first = vzipq_u8(vreinterpretq_u8_s32(x[0]), vreinterpretq_u8_s32(x[1]));
  const uint8x16x2_t second = vzipq_u8(vreinterpretq_u8_s32(x[2]), vreinterpretq_u8_s32(x[3]));
  each<2, 2>([&](int half, int quarter) TRIGA_LAMBDA {
    const uint16x8x2_t zipped = vzipq_u16(halves(first.val[half]), halves(second.val[half]));
    x[2 * half + quarter] = vreinterpretq_s32_u16(zipped.val[quarter]);
  });
}

TRIGA_INLINE Bytes saturate(const I32 (&x)[4]) {
  return vqmovun_high_s16(vqmovun_s16(vqmovn_high_s32(vqmovn_s32(x[0]), x[1])),
                          vqmovn_high_s32(vqmovn_s32(x[2]), x[3]));
}

#endif

/// Halves go to even.
TRIGA_INLINE I32 round_to_integers(F32 x) {
#if defined(__AVX512F__)
  return bit_cast<I32>(_mm512_cvtps_epi32(x));
#elif defined(__AVX2__)
  return bit_cast<I32>(_mm256_cvtps_epi32(x));
#else
  return vcvtnq_s32_f32(x);
#endif
}

/// With `Groups` 0, the job says how many there are.
template <int Rows, int Parts, int Groups>
__attribute__((noinline)) void depthwise_blocks(const ByteDepthwise& given) {
  const ByteDepthwise job = given;
  // Results are made as uint8, and their top bit is flipped for int8.
  const int flip = job.output.format.encoding == Encoding::kS8 ? 128 : 0;
  const int zero = job.output.format.zero + flip;
  const auto bytes_of = [](int value)
                            TRIGA_LAMBDA { return static_cast<uint8_t>(value) - Bytes{}; };
  const Bytes low = bytes_of(zero + static_cast<int>(job.output.min));
  const Bytes high = bytes_of(zero + static_cast<int>(job.output.max));
  const F32 shift = splat(static_cast<float>(zero));

  const std::byte* known_taps[4 * larger(Groups, 1)];
  each<Groups, 4>([&](int g, int tap)
                      TRIGA_LAMBDA { known_taps[4 * g + tap] = job.taps[4 * g + tap]; });

  for (int start = job.bytes.begin; start < job.bytes.end; start += kVectorBytes) {
    const std::byte* const block = job.weights + start / kVectorBytes * job.block_stride;
    I32 bias[4];
    F32 scale[4];
    each<1, 4>([&](int, int v) TRIGA_LAMBDA {
      bias[v] = load<I32>(job.bias + start + v * kLanes);
      scale[v] = load(job.scale + start + v * kLanes);
    });
    ptrdiff_t from = start;
    for (int to = start; to < job.row_bytes; to += job.period, from += job.input_step) {
      I32 sums[Rows][4];
      each<Rows, 4>([&](int row, int v) TRIGA_LAMBDA { sums[row][v] = bias[v]; });
      const std::byte* weights = block;
      const auto add_group = [&](const std::byte* const* taps) TRIGA_LAMBDA {
        I32 x[4];
        each<1, 4>([&](int, int tap) TRIGA_LAMBDA {
          x[tap] = load<I32>(taps[tap] + from);
          keep_in_register(x[tap]);
        });
        interleave(x);
        each<Rows * Parts, 4>([&](int i, int v) TRIGA_LAMBDA {
          sums[i / Parts][v] =
              Multiplier::add_from(sums[i / Parts][v], x[v], weights + (4 * i + v) * kVectorBytes);
        });
        weights += job.group_stride;
      };
      each<Groups, 1>([&](int g, int) TRIGA_LAMBDA { add_group(known_taps + 4 * g); });
      for (int g = 0; Groups == 0 && g < job.groups; ++g) add_group(job.taps + 4 * g);

      const int count = smaller(job.bytes.end - start, job.row_bytes - to);
      each<Rows, 1>([&](int row, int) TRIGA_LAMBDA {
        each<1, 4>([&](int, int v) TRIGA_LAMBDA {
          sums[row][v] = round_to_integers(fma(to_float(sums[row][v]), scale[v], shift));
        });
        Bytes result = saturate(sums[row]);
        result = result < low ? low : result;
        result = result > high ? high : result;
        store_bytes(job.rows[row] + to, result ^ bytes_of(flip), count);
      });
    }
  }
}

}  // namespace

void depthwise_bytes(const ByteDepthwise& job) {
  with_constant<2>(job.rows[1] != nullptr ? 2 : 1, [&](auto rows) TRIGA_LAMBDA {
    with_constant<2>(job.parts, [&](auto parts) TRIGA_LAMBDA {
      // What 3x3 windows need, with strides of 1 and 2.
      if (job.groups == 3) return depthwise_blocks<rows, parts, 3>(job);
      if (job.groups == 4) return depthwise_blocks<rows, parts, 4>(job);
      depthwise_blocks<rows, parts, 0>(job);
    });
  });
}

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT

#endif
