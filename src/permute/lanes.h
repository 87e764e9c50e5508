#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

// Vectors as rows of 16-byte lanes. Shuffles of elements stay inside a lane, where every
// instruction set has cheap ones, and only whole lanes move between lanes.
//
// Like the kernels over it, this header is compiled once per instruction set. All of it therefore
// has internal linkage and calls no inline function from elsewhere, of which the linker might keep
// the copy that the processor cannot run.
namespace triga::permute {
namespace {

#if defined(__AVX512BW__)
inline constexpr int kLanes = 4;
#elif defined(__AVX2__)
inline constexpr int kLanes = 2;
#else
inline constexpr int kLanes = 1;
#endif
inline constexpr int kLaneBytes = 16;
inline constexpr int kVectorBytes = kLanes * kLaneBytes;

template <typename T>
struct Lanes {
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;
  static constexpr int kPerLane = kLaneBytes / sizeof(T);
  static constexpr int kPerVector = kLanes * kPerLane;

  static Vector load(const std::byte* from) {
    Vector vector;
    std::memcpy(&vector, from, sizeof vector);
    return vector;
  }

  static void store(std::byte* to, Vector vector) { std::memcpy(to, &vector, sizeof vector); }

  /// Past the caches, which saves reading the line first. For a vector that is one whole line.
  static void stream([[maybe_unused]] std::byte* to, [[maybe_unused]] Vector vector) {
#if defined(__AVX512BW__)
    _mm512_stream_si512((__m512i*)to, (__m512i)vector);
#endif
  }

  /// Orders what was streamed before later stores.
  static void end_streaming() {
#if defined(__AVX512BW__)
    _mm_sfence();
#endif
  }

  /// Lane i comes from `address(i)`.
  template <typename Address>
  static Vector load_lanes(const Address& address) {
#if defined(__AVX2__)
    const auto lane = [&](int i) { return _mm_loadu_si128((const __m128i*)address(i)); };
#endif
#if defined(__AVX512BW__)
    const __m512i two = _mm512_mask_broadcast_i32x4(_mm512_castsi128_si512(lane(0)), 0xf0, lane(1));
    const __m512i three = _mm512_mask_broadcast_i32x4(two, 0xf00, lane(2));
    return (Vector)_mm512_mask_broadcast_i32x4(three, 0xf000, lane(3));
#elif defined(__AVX2__)
    return (Vector)_mm256_set_m128i(lane(1), lane(0));
#else
    return load(address(0));
#endif
  }

  /// Lane i goes to `to + i * step`.
  static void store_lanes(std::byte* to, int64_t step, Vector vector) {
    using Lane [[gnu::vector_size(kLaneBytes)]] = T;
#pragma GCC unroll 4
    for (int i = 0; i < kLanes; ++i) {
      Lane lane;
      std::memcpy(&lane, reinterpret_cast<const std::byte*>(&vector) + i * kLaneBytes, kLaneBytes);
      std::memcpy(to + i * step, &lane, kLaneBytes);
    }
  }

  /// Place p of each lane gets place `Pick(p)` of that lane of `a`, or of `b` counted on from
  /// kPerLane.
  template <typename Pick>
  static Vector shuffle(Vector a, Vector b, Pick) {
    return shuffle<Pick>(a, b, std::make_integer_sequence<int, kPerVector>());
  }

  /// Lane i is lane `Pick(i)` of `v`, counted through all its vectors.
  template <int kCount, typename Pick>
  [[gnu::always_inline]] static Vector pick_lanes(const Vector (&v)[kCount], Pick) {
    Words result = (Words)v[Pick()(0) / kLanes];
    [&]<int... kFrom>(std::integer_sequence<int, kFrom...>) {
      ((result = take_lanes<Pick, kFrom>(result, (Words)v[kFrom],
                                         std::make_integer_sequence<int, 2 * kLanes>())),
       ...);
    }
    (std::make_integer_sequence<int, kCount>());
    return (Vector)result;
  }

  /// Lane j of vector i changes places with lane i of vector j.
  [[gnu::always_inline]] static void transpose_lanes(Vector (&v)[kLanes]) {
#pragma GCC unroll 2
    for (int round = 1; round < kLanes; round *= 2) {
      Vector next[kLanes];
#pragma GCC unroll 2
      for (int i = 0; i < kLanes / 2; ++i) {
        const Vector pair[] = {v[2 * i], v[2 * i + 1]};
        next[i] = pick_lanes(pair, [](int lane) { return 2 * lane; });
        next[i + kLanes / 2] = pick_lanes(pair, [](int lane) { return 2 * lane + 1; });
      }
#pragma GCC unroll 4
      for (int i = 0; i < kLanes; ++i) v[i] = next[i];
    }
  }

 private:
  using Words [[gnu::vector_size(kVectorBytes)]] = int64_t;

  /// One step of `pick_lanes`: the lanes that come from vector kFrom, which is `b`, join those that
  /// `a` has. Before the first such step, `a` is the vector that lane 0 comes from, as it was.
  template <typename Pick, int kFrom, int... kWords>
  [[gnu::always_inline]] static Words take_lanes(Words a, Words b,
                                                 std::integer_sequence<int, kWords...>) {
    constexpr int kFirst = Pick()(0) / kLanes;
    constexpr auto lanes_from = [](int from) {
      int count = 0;
      for (int lane = 0; lane < kLanes; ++lane) count += Pick()(lane) / kLanes == from;
      return count;
    };
    constexpr auto source = [lanes_from](int word) {
      bool is_sorted = false;
      for (int from = 0; from < kFrom; ++from) is_sorted |= from != kFirst && lanes_from(from) > 0;
      const int vector = Pick()(word / 2) / kLanes;
      const int place = Pick()(word / 2) % kLanes * 2 + word % 2;
      return vector == kFrom ? 2 * kLanes + place : is_sorted ? word : place;
    };
    if constexpr (kFrom == kFirst ? lanes_from(kFrom) < kLanes : lanes_from(kFrom) == 0) return a;
#if defined(__clang__)
    return __builtin_shufflevector(a, b, source(kWords)...);
#else
    constexpr Words kIndices = {source(kWords)...};
    return __builtin_shuffle(a, b, kIndices);
#endif
  }

  template <typename Pick>
  static constexpr int index(int place) {
    const int picked = Pick()(place % kPerLane);
    return picked / kPerLane * kPerVector + place / kPerLane * kPerLane + picked % kPerLane;
  }

  template <typename Pick, int... kPlaces>
  static Vector shuffle(Vector a, Vector b, std::integer_sequence<int, kPlaces...>) {
#if defined(__clang__)
    return __builtin_shufflevector(a, b, index<Pick>(kPlaces)...);
#else
    constexpr Vector kIndices = {static_cast<T>(index<Pick>(kPlaces))...};
    return __builtin_shuffle(a, b, kIndices);
#endif
  }
};

}  // namespace
}  // namespace triga::permute
