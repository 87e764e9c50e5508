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

/// The sum of each vector's lanes. Spare elements repeat the last.
template <int M>
TRIGA_INLINE Quad sums_of(const F32 (&x)[M]) {
  const auto at = [&](int m) TRIGA_LAMBDA { return x[smaller(m, M - 1)]; };
#if defined(__aarch64__)
  return vpaddq_f32(vpaddq_f32(at(0), at(1)), vpaddq_f32(at(2), at(3)));
#else
  const auto sum = [&](int m) TRIGA_LAMBDA {
    return reduce_lanes(at(m), [](F32 a, F32 b) TRIGA_LAMBDA { return a + b; });
  };
  return Quad{sum(0), sum(1), sum(2), sum(3)};
#endif
}

/// A row with a NaN or an infinity gets such a scale, which then reaches all of its results.
template <int M>
TRIGA_INLINE Quad find_scales(const std::byte* rows, ptrdiff_t pitch, int count, float length) {
  // Far enough above the smallest float that the squares which were flushed do not count.
  constexpr float kLeastSquares = 1e-24F;
  F32 squares[M] = {};
  each_vector(count, [&](int at, int lanes) TRIGA_LAMBDA {
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      const F32 x = load_first(rows + m * pitch + at * sizeof(float), lanes);
      squares[m] = fma(x, x, squares[m]);
    });
  });
  const Quad sums = sums_of(squares);
  Quad scales;
  each<kMeasuredRows, 1>([&](int m, int) TRIGA_LAMBDA { scales[m] = __builtin_sqrtf(sums[m]); });
  scales *= 1 / length;
  const auto is_extreme = (sums < kLeastSquares) | (sums == kInfinity);
  if (__builtin_expect(bit_cast<__int128_t>(is_extreme) == 0, 1)) return scales;
  for (int m = 0; m < M; ++m) {
    if (is_extreme[m] == 0) continue;
    const auto scale = static_cast<float>(bound_length(rows + m * pitch, count) / length);
    scales[m] = scale < __FLT_MIN__ ? __FLT_MIN__ : scale;
  }
  return scales;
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
    const Quad scales = find_scales<M>(from, from_pitch, count, Format::kLength);
    const Quad inverses = 1.0F / scales;
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      job.terms[first + m] = {0, scales[m]};
      factors[m] = splat(inverses[m]);
    });
  }
  each_vector(count, [&](int at, int lanes) TRIGA_LAMBDA {
    F32 x[M];
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      x[m] = load_first(from + m * from_pitch + at * sizeof(float), lanes);
    });
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      Format::store_vector(to + m * to_pitch + at * sizeof(int16_t), x[m], factors[m]);
    });
  });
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
