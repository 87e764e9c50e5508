#include "backend/cpu/simd/tile.h"

// A tile of up to four rows by two columns, with the depth along the lanes. Each lane sums pairs of
// products in 32 bits, and is emptied into a 64-bit total before it can overflow.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

using Shorts = int16_t __attribute__((vector_size(kVectorBytes)));

constexpr int kShorts = 2 * kLanes;
/// A pair of products is at most 2^23.
constexpr int kSafeSteps = 255;

TRIGA_INLINE Shorts load_widened(const int8_t* from) {
#if defined(__AVX512F__)
  return bit_cast<Shorts>(_mm512_cvtepi8_epi16(load<__m256i>(from)));
#elif defined(__AVX2__)
  return bit_cast<Shorts>(_mm256_cvtepi8_epi16(load<__m128i>(from)));
#else
  using Narrow = int8_t __attribute__((vector_size(kShorts)));
  return __builtin_convertvector(load<Narrow>(from), Shorts);
#endif
}

/// The products, added in pairs.
TRIGA_INLINE I32 pair_sums(Shorts a, Shorts b) {
#if defined(__AVX512F__)
  return bit_cast<I32>(_mm512_madd_epi16(bit_cast<__m512i>(a), bit_cast<__m512i>(b)));
#elif defined(__AVX2__)
  return bit_cast<I32>(_mm256_madd_epi16(bit_cast<__m256i>(a), bit_cast<__m256i>(b)));
#elif defined(__x86_64__)
  return bit_cast<I32>(_mm_madd_epi16(bit_cast<__m128i>(a), bit_cast<__m128i>(b)));
#elif defined(__aarch64__)
  return vmlal_high_s16(vmull_s16(vget_low_s16(a), vget_low_s16(b)), a, b);
#else
  I32 sums;
  for (int i = 0; i < kLanes; ++i) sums[i] = a[i] * b[i] + a[i + kLanes] * b[i + kLanes];
  return sums;
#endif
}

template <int M>
void dot_tile(const WideDots& job, int column) {
  const ptrdiff_t depth = job.depth;
  int64_t totals[M][2] = {};
  for (int first = 0; first < depth; first += kSafeSteps * kShorts) {
    I32 sums[M][2] = {};
    const int last = smaller(job.depth, first + kSafeSteps * kShorts);
    for (int i = first; i < last; i += kShorts) {
      const Shorts weights[2] = {load_widened(job.columns + column * depth + i),
                                 load_widened(job.columns + (column + 1) * depth + i)};
      each<M, 2>([&](int m, int c) TRIGA_LAMBDA {
        sums[m][c] += pair_sums(load<Shorts>(job.rows + m * depth + i), weights[c]);
      });
    }
    each<M, 2>([&](int m, int c) TRIGA_LAMBDA {
      const I32 lanes = sums[m][c];
      TRIGA_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) totals[m][c] += lanes[lane];
    });
  }
  each<M, 2>([&](int m, int c)
                 TRIGA_LAMBDA { job.sums[m * job.column_count + column + c] = totals[m][c]; });
}

}  // namespace

void wide_dots(const WideDots& job) {
  with_constant<kWideDotRows>(job.row_count, [&](auto rows) TRIGA_LAMBDA {
    for (int column = 0; column < job.column_count; column += 2) dot_tile<rows>(job, column);
  });
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
