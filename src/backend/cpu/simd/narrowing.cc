#include "backend/cpu/simd/tile.h"

// Rounding floats to 16 bits, as the operands of a NarrowKernel.
//
// For int16, each row and each column is scaled to a fixed length as a vector. By the
// Cauchy-Schwarz inequality no sum of their products, whole or partial, exceeds that length
// squared. So nothing overflows, however deep the product and whatever its values.
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

/// The rest of int16's range is room for the roundings, which may all lengthen a row.
constexpr float kInt16Length = 32000;
/// Far enough above the smallest float that the squares which were flushed do not count.
constexpr float kLeastSquares = 1e-24F;
/// Rows that go together, to hide the latency of each one.
constexpr int kNarrowedAtOnce = 4;

/// The 16 bits of each value, in the low half of its lane. `factor` is for int16.
template <Encoding E>
TRIGA_INLINE U32 round_lanes(F32 x, F32 factor) {
  if constexpr (E == Encoding::kI16) return bit_cast<U32>(fma(x, factor, splat(kRounder)));
  constexpr uint32_t kQuietNan = 0x7fc0;
  const auto bits = bit_cast<U32>(x);
  const U32 nearest_even = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return abs(x) <= kInfinity ? nearest_even : kQuietNan - U32{};
}

template <Encoding E>
TRIGA_INLINE void store_rounded(std::byte* to, F32 x, F32 factor, int count) {
  if constexpr (E == kStoredHalves) {
    store_halves(to, x, count);
  } else {
    store_integers<Encoding::kI16>(to, bit_cast<I32>(round_lanes<E>(x, factor)), count);
  }
}

/// Each lane has the value of `first` and then that of `second`.
template <Encoding E>
TRIGA_INLINE U32 round_pairs(F32 first, F32 second, F32 factor) {
#if defined(__AVX512F__)
  if constexpr (E == Encoding::kBF16) {
    const auto words = [](F32 x) TRIGA_LAMBDA { return _mm512_castsi256_si512(to_bfloat16(x)); };
    const I32 order = lane_indices() | (lane_indices() + 2 * kLanes) << 16;
    return bit_cast<U32>(
        _mm512_permutex2var_epi16(words(first), bit_cast<__m512i>(order), words(second)));
  }
#endif
  return (round_lanes<E>(first, factor) & 0xffff) | round_lanes<E>(second, factor) << 16;
}

/// The scale for `count` values up to `largest`, where the sum of their squares has left the range
/// of floats.
TRIGA_INLINE float bounding_scale(float largest, int count) {
  const auto scale = static_cast<float>(largest * __builtin_sqrt(count) / kInt16Length);
  return scale < __FLT_MIN__ ? __FLT_MIN__ : scale;
}

__attribute__((noinline)) float bounding_scale_of_row(const std::byte* row, int count) {
  F32 largest{};
  for (int at = 0; at < count; at += kLanes)
    largest = max(abs(load_first(row + at * sizeof(float), smaller(kLanes, count - at))), largest);
  return bounding_scale(reduce_lanes(largest, [](F32 a, F32 b) TRIGA_LAMBDA { return max(a, b); }),
                        count);
}

/// A row with a NaN or an infinity gets such a scale, which then reaches all of its results.
template <int M>
TRIGA_INLINE Quad scales_of_rows(const std::byte* rows, ptrdiff_t pitch, int count) {
  F32 squares[M] = {};
  each_vector(count, [&](int at, int lanes) TRIGA_LAMBDA {
    each<M, 1>([&](int m, int) TRIGA_LAMBDA {
      const F32 x = load_first(rows + m * pitch + at * sizeof(float), lanes);
      squares[m] = fma(x, x, squares[m]);
    });
  });
  const Quad sums = reduce_each(squares, [](auto a, auto b) TRIGA_LAMBDA { return a + b; });
  Quad scales = sqrt_of_quad(sums) * (1 / kInt16Length);
  const auto is_extreme = (sums < kLeastSquares) | (sums == kInfinity);
  if (__builtin_expect(bit_cast<__int128_t>(is_extreme) == 0, 1)) return scales;
  for (int m = 0; m < M; ++m) {
    if (is_extreme[m] != 0) scales[m] = bounding_scale_of_row(rows + m * pitch, count);
  }
  return scales;
}

/// The same for a vector of columns.
TRIGA_INLINE F32 scales_of_columns(const float* from, ptrdiff_t stride, int count) {
  F32 squares[kNarrowedAtOnce] = {};
  const auto add = [&](int part, int at) TRIGA_LAMBDA {
    const F32 x = load(from + at * stride);
    squares[part] = fma(x, x, squares[part]);
  };
  int at = 0;
  for (; at + kNarrowedAtOnce <= count; at += kNarrowedAtOnce)
    each<kNarrowedAtOnce, 1>([&](int part, int) TRIGA_LAMBDA { add(part, at + part); });
  for (; at < count; ++at) add(0, at);
  const F32 sums = (squares[0] + squares[1]) + (squares[2] + squares[3]);
  F32 scales = sqrt(sums) * (1 / kInt16Length);
  const F32 is_extreme = (sums < kLeastSquares) | (sums == kInfinity) ? splat(1) : F32{};
  if (reduce_lanes(is_extreme, [](F32 a, F32 b) TRIGA_LAMBDA { return a + b; }) == 0) return scales;
  F32 largest{};
  for (at = 0; at < count; ++at) largest = max(abs(load(from + at * stride)), largest);
  for (int lane = 0; lane < kLanes; ++lane) {
    if (is_extreme[lane] != 0) scales[lane] = bounding_scale(largest[lane], count);
  }
  return scales;
}

template <Encoding E, int M>
TRIGA_INLINE void narrow_some_rows(const NarrowRows& job, int first) {
  const ptrdiff_t from_pitch = job.from.pitch;
  const ptrdiff_t to_pitch = job.pitch;
  const int count = job.length;
  const std::byte* const from = job.from.data + first * from_pitch;
  std::byte* const to = job.to + first * to_pitch;
  F32 factors[M] = {};
  if constexpr (E == Encoding::kI16) {
    const Quad scales = scales_of_rows<M>(from, from_pitch, count);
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
      store_rounded<E>(to + m * to_pitch + at * sizeof(int16_t), x[m], factors[m],
                       E == Encoding::kI16 ? kLanes : (lanes + 1) & ~1);
    });
  });
}

#if defined(__aarch64__)
TRIGA_INLINE float16x8_t round_to_float16(F32 low, F32 high) {
  return vcvt_high_f16_f32(vcvt_f16_f32(low), high);
}

/// Rounds the first rows in whole vectors where they are dense, and says how many. NEON has no
/// partial loads, so pixels of three channels are read with the next value, which is then cleared.
int narrow_dense_rows(const NarrowRows& job) {
  constexpr int kVectors = 8;
  const int length = job.length;
  const int even = (length + 1) & ~1;
  if (job.from.pitch != length * ptrdiff_t{4} || job.pitch != even * ptrdiff_t{2}) return 0;
  const auto* from = reinterpret_cast<const float*>(job.from.data);
  std::byte* to = job.to;
  const auto round_vectors = [&](auto count, int step, I32 kept) TRIGA_LAMBDA {
    F32 x[count];
    each<count, 1>([&](int i, int) TRIGA_LAMBDA { x[i] = load(from + i * step); });
    each<count, 1>([&](int i, int)
                       TRIGA_LAMBDA { x[i] = bit_cast<F32>(bit_cast<I32>(x[i]) & kept); });
    float16x4_t lows[count / 2];
    each<count / 2, 1>([&](int i, int) TRIGA_LAMBDA { lows[i] = vcvt_f16_f32(x[2 * i]); });
    float16x8_t halves[count / 2];
    each<count / 2, 1>([&](int i, int)
                           TRIGA_LAMBDA { halves[i] = vcvt_high_f16_f32(lows[i], x[2 * i + 1]); });
    each<count / 2, 1>([&](int i, int) TRIGA_LAMBDA { store(to + i * kVectorBytes, halves[i]); });
    from += count * step;
    to += count / 2 * kVectorBytes;
  };
  if (length == 3) {
    int done = 0;
    for (; done + kVectors < job.rows; done += kVectors)
      round_vectors(Int<kVectors>{}, 3, I32{-1, -1, -1, 0});
    return done;
  }
  if (length % (2 * kLanes) != 0) return 0;
  int vectors = job.rows * length / kLanes;
  for (; vectors >= kVectors; vectors -= kVectors) round_vectors(Int<kVectors>{}, kLanes, ~I32{});
  for (; vectors > 0; vectors -= 2) round_vectors(Int<2>{}, kLanes, ~I32{});
  return job.rows;
}
#endif

}  // namespace

template <Encoding E>
void narrow_rows(const NarrowRows& job) {
  int first = 0;
#if defined(__aarch64__)
  if constexpr (E == Encoding::kF16) first = narrow_dense_rows(job);
#endif
  for (; first + kNarrowedAtOnce <= job.rows; first += kNarrowedAtOnce)
    narrow_some_rows<E, kNarrowedAtOnce>(job, first);
  for (; first < job.rows; ++first) narrow_some_rows<E, 1>(job, first);
}

template <Encoding E>
void narrow_columns(const NarrowColumns& job) {
  const ptrdiff_t stride = job.value_stride;
  const int length = job.length;
  std::byte* to = job.to;
  for (int vector = 0; vector < job.vectors; ++vector) {
    const float* from = job.from + vector * job.vector_stride;
    F32 factor{};
    if constexpr (E == Encoding::kI16) {
      const F32 scales = scales_of_columns(from, stride, length);
      store(job.scales + vector * kLanes, scales);
      factor = 1.0F / scales;
    }
    for (int pairs = length / 2; pairs > 0; --pairs, from += 2 * stride, to += kVectorBytes)
      store(to, round_pairs<E>(load(from), load(from + stride), factor));
    if (length % 2 == 0) continue;
    store(to, round_pairs<E>(load(from), F32{}, factor));
    to += kVectorBytes;
  }
}

#if defined(__aarch64__)
/// Two vectors share their columns: one has the first value of each step, and the other the second.
template <>
void narrow_columns<Encoding::kF16>(const NarrowColumns& job) {
  const ptrdiff_t stride = job.value_stride;
  const ptrdiff_t high = job.vector_stride;
  const int length = job.length;
  const ptrdiff_t second = (length + 1) / 2 * ptrdiff_t{kVectorBytes};
  for (int vector = 0; vector < job.vectors; vector += 2) {
    const float* from = job.from + vector * high;
    std::byte* to = job.to + vector * second;
    for (int pairs = length / 2; pairs > 0; --pairs, from += 2 * stride, to += kVectorBytes) {
      const F32 x[] = {load(from), load(from + stride), load(from + high),
                       load(from + stride + high)};
      const float16x8_t halves[] = {round_to_float16(x[0], x[2]), round_to_float16(x[1], x[3])};
      store(to, halves[0]);
      store(to + second, halves[1]);
    }
    if (length % 2 == 0) continue;
    store(to, round_to_float16(load(from), load(from + high)));
    store(to + second, F32{});
  }
}

template void narrow_rows<Encoding::kF16>(const NarrowRows&);
#else
template void narrow_rows<Encoding::kI16>(const NarrowRows&);
template void narrow_columns<Encoding::kI16>(const NarrowColumns&);
#endif
#if defined(__aarch64__) || defined(__AVX512F__)
template void narrow_rows<Encoding::kBF16>(const NarrowRows&);
template void narrow_columns<Encoding::kBF16>(const NarrowColumns&);
#endif

}  // namespace triga::cpu::simd::TRIGA_SIMD
