#pragma once

#include <utility>

#include "backend/cpu/simd/target.h"

// One vector of the instruction set being compiled. Arithmetic is the compiler's own on vector
// types; intrinsics appear only where it has no operator, or makes slow code of one.
namespace triga::cpu::simd::TRIGA_SIMD {

using I32 = int32_t __attribute__((vector_size(kVectorBytes)));
using U32 = uint32_t __attribute__((vector_size(kVectorBytes)));
using Bytes = uint8_t __attribute__((vector_size(kVectorBytes)));

/// Four floats, whatever the width of a vector.
using Quad = float __attribute__((vector_size(16)));

TRIGA_INLINE F32 splat(float value) { return value - F32{}; }
TRIGA_INLINE F32 to_float(I32 value) { return __builtin_convertvector(value, F32); }
TRIGA_INLINE F32 abs(F32 x) { return bit_cast<F32>(bit_cast<I32>(x) & 0x7fffffff); }

/// Stops the compiler from loading a value again for each of its uses.
template <typename Vector>
TRIGA_INLINE void keep_in_register([[maybe_unused]] Vector& value) {
#if defined(__AVX2__)
  asm("" : "+v"(value));
#endif
}

/// Has a value made here, in its turn among others. An in-order core waits for one that is made
/// just before its use.
template <typename Vector>
TRIGA_INLINE Vector in_turn(Vector value) {
#if defined(__aarch64__)
  asm volatile("" : "+w"(value));
#endif
  return value;
}

TRIGA_INLINE I32 lane_indices() {
  static constexpr int32_t kIndices[kMaxLanes] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                  8, 9, 10, 11, 12, 13, 14, 15};
  return load<I32>(kIndices);
}

// Each instruction set defines the following. `count` is in [1, kLanes], and only that many values
// are touched; the other lanes of a load are zero.
//
//   min, max      give their second operand if it is NaN
//   fma(a, b, c)  a * b + c, rounded once if the processor can
//   load_first, store_first
//   load_integers<E>, store_integers<E>  widen to 32 bits, and keep the low bits

#if defined(__AVX512F__)

TRIGA_INLINE F32 min(F32 a, F32 b) { return _mm512_min_ps(a, b); }
TRIGA_INLINE F32 max(F32 a, F32 b) { return _mm512_max_ps(a, b); }
TRIGA_INLINE F32 fma(F32 a, F32 b, F32 c) { return _mm512_fmadd_ps(a, b, c); }
TRIGA_INLINE F32 sqrt(F32 x) { return _mm512_sqrt_ps(x); }

TRIGA_INLINE __mmask16 first_lanes(int count) { return static_cast<__mmask16>((1U << count) - 1); }

TRIGA_INLINE F32 load_first(const void* from, int count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), from);
}

TRIGA_INLINE void store_first(void* to, F32 value, int count) {
  _mm512_mask_storeu_ps(to, first_lanes(count), value);
}

/// The compiler is not told of this extension, and must not move it to where it may be missing.
TRIGA_INLINE __m256i to_bfloat16(F32 x) {
  __m256i halves;
  asm volatile("vcvtneps2bf16 %1, %0" : "=v"(halves) : "v"(x));
  return halves;
}

template <Encoding E>
TRIGA_INLINE I32 load_integers(const void* from, int count) {
  const __mmask16 mask = first_lanes(count);
  if constexpr (E == Encoding::kI16) {
    return bit_cast<I32>(_mm512_cvtepi16_epi32(_mm256_maskz_loadu_epi16(mask, from)));
  } else {
    const __m128i bytes = _mm_maskz_loadu_epi8(mask, from);
    return bit_cast<I32>(E == Encoding::kS8 ? _mm512_cvtepi8_epi32(bytes)
                                            : _mm512_cvtepu8_epi32(bytes));
  }
}

template <Encoding E>
TRIGA_INLINE void store_integers(void* to, I32 value, int count) {
  // Narrowing in a register first is much faster than a narrowing store with a mask.
  const auto lanes = bit_cast<__m512i>(value);
  if constexpr (E == Encoding::kI16) {
    _mm256_mask_storeu_epi16(to, first_lanes(count), _mm512_cvtepi32_epi16(lanes));
  } else {
    _mm_mask_storeu_epi8(to, first_lanes(count), _mm512_cvtepi32_epi8(lanes));
  }
}

#else

/// Copies fewer than 32 bytes without a call, which would spill the caller's register tile.
TRIGA_INLINE void copy_few(void* to, const void* from, int bytes) {
  auto* target = static_cast<uint8_t*>(to);
  const auto* source = static_cast<const uint8_t*>(from);
  for (int i = 0; i < bytes; ++i) {
    target[i] = source[i];
    asm("" : "+r"(i));
  }
}

/// Reads `count` of the kLanes values in a T.
template <typename T>
TRIGA_INLINE T load_part(const void* from, int count) {
  if (__builtin_expect(count == kLanes, 1)) return load<T>(from);
  T value{};
  copy_few(&value, from, count * static_cast<int>(sizeof(T) / kLanes));
  return value;
}

template <typename T>
TRIGA_INLINE void store_part(void* to, T value, int count) {
  if (__builtin_expect(count == kLanes, 1)) return store(to, value);
  const T spilled = value;
  copy_few(to, &spilled, count * static_cast<int>(sizeof(T) / kLanes));
}

#if defined(__AVX2__)

TRIGA_INLINE F32 min(F32 a, F32 b) { return _mm256_min_ps(a, b); }
TRIGA_INLINE F32 max(F32 a, F32 b) { return _mm256_max_ps(a, b); }
TRIGA_INLINE F32 fma(F32 a, F32 b, F32 c) { return _mm256_fmadd_ps(a, b, c); }
TRIGA_INLINE F32 sqrt(F32 x) { return _mm256_sqrt_ps(x); }

TRIGA_INLINE __m256i first_lanes(int count) { return bit_cast<__m256i>(lane_indices() < count); }

TRIGA_INLINE F32 load_first(const void* from, int count) {
  if (count == kLanes) return load(from);
  return _mm256_maskload_ps(static_cast<const float*>(from), first_lanes(count));
}

TRIGA_INLINE void store_first(void* to, F32 value, int count) {
  if (count == kLanes) return store(to, value);
  _mm256_maskstore_ps(static_cast<float*>(to), first_lanes(count), value);
}

template <Encoding E>
TRIGA_INLINE I32 load_integers(const void* from, int count) {
  if constexpr (E == Encoding::kI16) {
    return bit_cast<I32>(_mm256_cvtepi16_epi32(load_part<__m128i>(from, count)));
  } else {
    const __m128i bytes = _mm_cvtsi64_si128(load_part<int64_t>(from, count));
    return bit_cast<I32>(E == Encoding::kS8 ? _mm256_cvtepi8_epi32(bytes)
                                            : _mm256_cvtepu8_epi32(bytes));
  }
}

template <Encoding E>
TRIGA_INLINE void store_integers(void* to, I32 value, int count) {
  const auto lanes = bit_cast<__m256i>(value);
  if constexpr (E == Encoding::kI16) {
    const __m256i halves = _mm256_shuffle_epi8(lanes, _mm256_set1_epi64x(0x0d0c090805040100));
    store_part(to, _mm256_castsi256_si128(_mm256_permute4x64_epi64(halves, 0b1000)), count);
  } else {
    const __m256i halves = _mm256_shuffle_epi8(lanes, _mm256_set1_epi32(0x0c080400));
    const __m256i joined = _mm256_permutevar8x32_epi32(halves, _mm256_set1_epi64x(4LL << 32));
    store_part(to, _mm_cvtsi128_si64(_mm256_castsi256_si128(joined)), count);
  }
}

#else

TRIGA_INLINE F32 load_first(const void* from, int count) { return load_part<F32>(from, count); }
TRIGA_INLINE void store_first(void* to, F32 value, int count) { store_part(to, value, count); }

#if defined(__aarch64__)

TRIGA_INLINE F32 min(F32 a, F32 b) { return vminq_f32(a, b); }
TRIGA_INLINE F32 max(F32 a, F32 b) { return vmaxq_f32(a, b); }
TRIGA_INLINE F32 fma(F32 a, F32 b, F32 c) { return vfmaq_f32(c, a, b); }
TRIGA_INLINE F32 sqrt(F32 x) { return vsqrtq_f32(x); }

template <Encoding E>
TRIGA_INLINE I32 load_integers(const void* from, int count) {
  if constexpr (E == Encoding::kI16) {
    return vmovl_s16(load_part<int16x4_t>(from, count));
  } else {
    const uint8x8_t bytes = vcreate_u8(load_part<uint32_t>(from, count));
    return vmovl_s16(vget_low_s16(E == Encoding::kS8 ? vmovl_s8(vreinterpret_s8_u8(bytes))
                                                     : vreinterpretq_s16_u16(vmovl_u8(bytes))));
  }
}

template <Encoding E>
TRIGA_INLINE void store_integers(void* to, I32 value, int count) {
  const int16x4_t halves = vmovn_s32(value);
  if constexpr (E == Encoding::kI16) {
    store_part(to, halves, count);
  } else {
    const int8x8_t bytes = vmovn_s16(vcombine_s16(halves, halves));
    store_part(to, vget_lane_s32(vreinterpret_s32_s8(bytes), 0), count);
  }
}

#else

TRIGA_INLINE F32 min(F32 a, F32 b) { return a < b ? a : b; }
TRIGA_INLINE F32 max(F32 a, F32 b) { return a > b ? a : b; }
TRIGA_INLINE F32 fma(F32 a, F32 b, F32 c) { return a * b + c; }

TRIGA_INLINE F32 sqrt(F32 x) {
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
}

using I16x4 = int16_t __attribute__((vector_size(8)));
using S8x4 = int8_t __attribute__((vector_size(4)));
using U8x4 = uint8_t __attribute__((vector_size(4)));

template <Encoding E>
TRIGA_INLINE I32 load_integers(const void* from, int count) {
  if constexpr (E == Encoding::kI16) {
    return __builtin_convertvector(load_part<I16x4>(from, count), I32);
  } else if constexpr (E == Encoding::kS8) {
    return __builtin_convertvector(load_part<S8x4>(from, count), I32);
  } else {
    return __builtin_convertvector(load_part<U8x4>(from, count), I32);
  }
}

template <Encoding E>
TRIGA_INLINE void store_integers(void* to, I32 value, int count) {
  if constexpr (E == Encoding::kI16) {
    store_part(to, __builtin_convertvector(value, I16x4), count);
  } else {
    store_part(to, __builtin_convertvector(value, U8x4), count);
  }
}

#endif
#endif
#endif

#if defined(__aarch64__) || defined(__AVX512F__)
inline constexpr bool kStoresHalves = true;
#else
inline constexpr bool kStoresHalves = false;
#endif

/// Rounds `count` floats to kStoredHalves, if `kStoresHalves`.
TRIGA_INLINE void store_halves([[maybe_unused]] void* to, [[maybe_unused]] F32 x,
                               [[maybe_unused]] int count) {
#if defined(__aarch64__)
  store_part(to, vcvt_f16_f32(x), count);
#elif defined(__AVX512F__)
  _mm256_mask_storeu_epi16(to, first_lanes(count), to_bfloat16(x));
#endif
}

/// Neighbouring floats, each of which is to multiply whole vectors, as the left side of a product
/// does. NEON holds four in a register and multiplies by a lane; x86 broadcasts each from memory as
/// it is wanted. A tile that steps by kFactors therefore suits both, if it leaves a register for
/// each row's Factors on NEON.
#if defined(__aarch64__)
inline constexpr int kFactors = 4;
#else
inline constexpr int kFactors = 1;
#endif

struct Factors {
  F32 lanes;
};

/// Reads `Count` floats, and no more: kFactors, or 1 at the end of a row.
template <int Count = kFactors>
TRIGA_INLINE Factors load_factors(const void* from) {
  static_assert(Count == 1 || Count == kFactors);  // NOLINT(misc-redundant-expression)
#if defined(__aarch64__)
  if constexpr (Count == kFactors) return {load(from)};
  Factors first;
  asm("ldr %s0, %1" : "=w"(first.lanes) : "m"(*static_cast<const float*>(from)));
  return first;
#else
  return {splat(load<float>(from))};
#endif
}

/// a * (factor number `Lane`) + sum, with the bits of `fma`. `for_constants` gives a constant lane.
template <int Lane>
TRIGA_INLINE F32 fma_lane(F32 a, Factors factors, F32 sum) {
  static_assert(Lane < kFactors);
#if defined(__aarch64__)
  // GCC 12 turns the intrinsic into a DUP and a plain FMLA when a lane has several uses.
  asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(a), "w"(factors.lanes), "i"(Lane));
  return sum;
#else
  return fma(factors.lanes, a, sum);
#endif
}

/// Reads `count` bytes, or a whole vector if there are more.
TRIGA_INLINE Bytes load_bytes(const std::byte* from, int count) {
  if (count >= kVectorBytes) return load<Bytes>(from);
#if defined(__AVX512F__)
  return bit_cast<Bytes>(_mm512_maskz_loadu_epi8((uint64_t{1} << count) - 1, from));
#else
  Bytes value{};
  copy_few(&value, from, count);
  return value;
#endif
}

TRIGA_INLINE void store_bytes(std::byte* to, Bytes value, int count) {
  if (count >= kVectorBytes) return store(to, value);
#if defined(__AVX512F__)
  _mm512_mask_storeu_epi8(to, (uint64_t{1} << count) - 1, bit_cast<__m512i>(value));
#else
  const Bytes spilled = value;
  copy_few(to, &spilled, count);
#endif
}

/// Every second lane of `a` and then of `b`, from lane First on.
template <int First, typename Vector>
TRIGA_INLINE Vector alternate_lanes(Vector a, Vector b) {
#if defined(__clang__)
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) TRIGA_LAMBDA {
    return __builtin_shufflevector(a, b, (2 * Lane + First)...);
  }
  (std::make_integer_sequence<int, kLanes>());
#else
  return __builtin_shuffle(a, b, 2 * lane_indices() + First);
#endif
}

/// Calls `body(at, lanes)` for each vector of `count` values. `lanes` is a constant in all but the
/// last call, so the loop has no test for a partial vector.
template <typename Body>
TRIGA_INLINE void each_vector(int count, const Body& body) {
  int at = 0;
  for (; at + kLanes <= count; at += kLanes) body(at, kLanes);
  if (at < count) body(at, count - at);
}

/// The lanes of four vectors, in order, saturated to int8.
TRIGA_INLINE Bytes saturate_to_bytes(const I32 (&x)[4]) {
#if defined(__AVX512F__)
  const auto at = [&](int i) TRIGA_LAMBDA { return bit_cast<__m512i>(x[i]); };
  const I32 order = lane_indices() % 4 * 4 + lane_indices() / 4;
  return bit_cast<Bytes>(_mm512_permutexvar_epi32(
      bit_cast<__m512i>(order),
      _mm512_packs_epi16(_mm512_packs_epi32(at(0), at(1)), _mm512_packs_epi32(at(2), at(3)))));
#elif defined(__AVX2__)
  const auto at = [&](int i) TRIGA_LAMBDA { return bit_cast<__m256i>(x[i]); };
  return bit_cast<Bytes>(_mm256_permutevar8x32_epi32(
      _mm256_packs_epi16(_mm256_packs_epi32(at(0), at(1)), _mm256_packs_epi32(at(2), at(3))),
      _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
#elif defined(__aarch64__)
  const auto halves = [&](int i)
                          TRIGA_LAMBDA { return vqmovn_high_s32(vqmovn_s32(x[i]), x[i + 1]); };
  return bit_cast<Bytes>(vqmovn_high_s16(vqmovn_s16(halves(0)), halves(2)));
#else
  Bytes bytes;
  for (int i = 0; i < kVectorBytes; ++i)
    bytes[i] = static_cast<uint8_t>(smaller(larger(x[i / kLanes][i % kLanes], -128), 127));
  return bytes;
#endif
}

/// Reduces the lanes into one value, by halves.
template <typename Combine>
TRIGA_INLINE float reduce_lanes(F32 x, const Combine& combine) {
#if defined(__AVX512F__)
  x = combine(x, F32(_mm512_shuffle_f32x4(x, x, 0b01001110)));
  x = combine(x, F32(_mm512_shuffle_f32x4(x, x, 0b10110001)));
  x = combine(x, F32(_mm512_permute_ps(x, 0b01001110)));
  return combine(x, F32(_mm512_permute_ps(x, 0b10110001)))[0];
#elif defined(__AVX2__)
  x = combine(x, F32(_mm256_permute2f128_ps(x, x, 1)));
  x = combine(x, F32(_mm256_permute_ps(x, 0b01001110)));
  return combine(x, F32(_mm256_permute_ps(x, 0b10110001)))[0];
#else
  x = combine(x, F32{x[2], x[3], x[0], x[1]});
  return combine(x, F32{x[1], x[0], x[3], x[2]})[0];
#endif
}

/// Reduces the lanes of up to four vectors at once, by a `combine` that takes a Quad too. Spare
/// elements repeat the last.
template <int M, typename Combine>
TRIGA_INLINE Quad reduce_each(const F32 (&x)[M], const Combine& combine) {
  const auto at = [&](int m) TRIGA_LAMBDA { return x[smaller(m, M - 1)]; };
  const auto halve = [&](F32 a, F32 b) TRIGA_LAMBDA {
#if defined(__AVX512F__)
    return combine(F32(_mm512_shuffle_ps(a, b, 0b10001000)),
                   F32(_mm512_shuffle_ps(a, b, 0b11011101)));
#elif defined(__AVX2__)
    return combine(F32(_mm256_shuffle_ps(a, b, 0b10001000)),
                   F32(_mm256_shuffle_ps(a, b, 0b11011101)));
#else
    return combine(alternate_lanes<0>(a, b), alternate_lanes<1>(a, b));
#endif
  };
  // Each four lanes now have a part of every result.
  const F32 parts = halve(halve(at(0), at(1)), halve(at(2), at(3)));
#if defined(__AVX512F__)
  return combine(
      combine(Quad(_mm512_extractf32x4_ps(parts, 0)), Quad(_mm512_extractf32x4_ps(parts, 1))),
      combine(Quad(_mm512_extractf32x4_ps(parts, 2)), Quad(_mm512_extractf32x4_ps(parts, 3))));
#elif defined(__AVX2__)
  return combine(Quad(_mm256_castps256_ps128(parts)), Quad(_mm256_extractf128_ps(parts, 1)));
#else
  return parts;
#endif
}

TRIGA_INLINE Quad sqrt_of_quad(Quad x) {
#if defined(__AVX2__)
  return _mm_sqrt_ps(x);
#else
  return sqrt(x);
#endif
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
