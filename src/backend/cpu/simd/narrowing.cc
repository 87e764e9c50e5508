#include "backend/cpu/simd/tile.h"

// Rounding rows of floats to 16 bits, as the operands of a NarrowKernel.
//
// The formats with a small range scale each row to a fixed length as a vector. By the
// Cauchy-Schwarz inequality no sum of products of two such rows, whole or partial, exceeds that
// length squared. So nothing overflows, however deep the product and whatever its values.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

/// Rows that are measured together, to hide the latency of reducing each one.
constexpr int kMeasuredRows = 4;

struct Int16 {
  /// The rest of int16's range is room for the roundings, which may all lengthen a row.
  static constexpr float kLength = 32000;
  static TRIGA_INLINE void store_vector(std::byte* to, F32 x, F32 factor) {
    store_integers<Encoding::kI16>(to, bit_cast<I32>(fma(x, factor, splat(kRounder))), kLanes);
  }
};

struct BFloat16 {
  static constexpr float kLength = 0;
  static TRIGA_INLINE void store_vector(std::byte* to, F32 x, F32 /*factor*/) {
    constexpr uint32_t kQuietNan = 0x7fc0;
    const auto bits = bit_cast<U32>(x);
    const U32 nearest_even = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    const U32 result = abs(x) <= kInfinity ? nearest_even : kQuietNan - U32{};
    store_integers<Encoding::kI16>(to, bit_cast<I32>(result), kLanes);
  }
};

#if defined(__aarch64__)
struct Float16 {
  /// Its square is a quarter of the largest float16.
  static constexpr float kLength = 128;
  static TRIGA_INLINE void store_vector(std::byte* to, F32 x, F32 factor) {
    store(to, vcvt_f16_f32(x * factor));
  }
};
#endif

/// No less than a row's length, where the sum of its squares has left the range of floats.
__attribute__((noinline)) double bound_length(const std::byte* row, int count) {
  F32 largest{};
  for (int at = 0; at < count; at += kLanes)
    largest = max(abs(load_first(row + at * sizeof(float), smaller(kLanes, count - at))), largest);
  return reduce_lanes(largest, [](F32 a, F32 b) TRIGA_LAMBDA { return max(a, b); }) *
         __builtin_sqrt(count);
}

/// A row with a NaN or an infinity gets such a scale, which then reaches all of its results.
template <int M>
TRIGA_INLINE void find_scales(const std::byte* rows, ptrdiff_t pitch, int count, float length,
                              RowTerms* terms) {
  // Far enough above the smallest float that the squares which were flushed do not count.
  constexpr float kLeastSquares = 1e-24F;
  F32 squares[M] = {};
  for (int at = 0; at < count; at += kLanes) {
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      const F32 x = load_first(rows + m * pitch + at * sizeof(float), smaller(kLanes, count - at));
      squares[m] = fma(x, x, squares[m]);
    });
  }
  each<M, 1>([&](int m, int) TRIGA_LAMBDA {
    const float sum = reduce_lanes(squares[m], [](F32 a, F32 b) TRIGA_LAMBDA { return a + b; });
    float scale = __builtin_sqrtf(sum) * (1 / length);
    if (sum < kLeastSquares || sum == kInfinity) {
      scale = static_cast<float>(bound_length(rows + m * pitch, count) / length);
      if (scale < __FLT_MIN__) scale = __FLT_MIN__;
    }
    terms[m] = {0, scale};
  });
}

template <typename Format, int M>
TRIGA_INLINE void narrow_some(const NarrowRows& job, int first) {
  const ptrdiff_t from_pitch = job.from.pitch;
  const ptrdiff_t to_pitch = job.pitch;
  const int count = job.length;
  const std::byte* const from = job.from.data + first * from_pitch;
  std::byte* const to = job.to + first * to_pitch;
  F32 factors[M] = {};
  if constexpr (Format::kLength > 0) {
    find_scales<M>(from, from_pitch, count, Format::kLength, job.terms + first);
    each<M, 1>([&](int m, int)
                   TRIGA_LAMBDA { factors[m] = splat(1 / job.terms[first + m].scale); });
  }
  for (int at = 0; at < count; at += kLanes) {
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      const F32 x =
          load_first(from + m * from_pitch + at * sizeof(float), smaller(kLanes, count - at));
      Format::store_vector(to + m * to_pitch + at * sizeof(int16_t), x, factors[m]);
    });
  }
}

template <typename Format>
void narrow_rows(const NarrowRows& job) {
  int first = 0;
  for (; first + kMeasuredRows <= job.rows; first += kMeasuredRows)
    narrow_some<Format, kMeasuredRows>(job, first);
  for (; first < job.rows; ++first) narrow_some<Format, 1>(job, first);
}

}  // namespace

void narrow_to_int16(const NarrowRows& job) { narrow_rows<Int16>(job); }
void narrow_to_bfloat16(const NarrowRows& job) { narrow_rows<BFloat16>(job); }
#if defined(__aarch64__)
void narrow_to_float16(const NarrowRows& job) { narrow_rows<Float16>(job); }
#endif

}  // namespace triga::cpu::simd::TRIGA_SIMD
