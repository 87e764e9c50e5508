#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/simd.h"

// Vectors as rows of 16-byte blocks. Shuffles of elements stay inside a block, where every
// instruction set has cheap ones, and only whole blocks move between blocks.
namespace triga::permute {
namespace {

using namespace triga::TRIGA_SIMD;

inline constexpr int kBlockBytes = 16;
inline constexpr int kBlocks = kVectorBytes / kBlockBytes;

template <typename T>
struct Shuffles {
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;
  static constexpr int kPerBlock = kBlockBytes / sizeof(T);
  static constexpr int kPerVector = kBlocks * kPerBlock;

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

  /// Block i comes from `address(i)`.
  template <typename Address>
  static Vector load_blocks(const Address& address) {
#if defined(__AVX2__)
    const auto block = [&](int i) { return _mm_loadu_si128((const __m128i*)address(i)); };
#endif
#if defined(__AVX512BW__)
    const __m512i two =
        _mm512_mask_broadcast_i32x4(_mm512_castsi128_si512(block(0)), 0xf0, block(1));
    const __m512i three = _mm512_mask_broadcast_i32x4(two, 0xf00, block(2));
    return (Vector)_mm512_mask_broadcast_i32x4(three, 0xf000, block(3));
#elif defined(__AVX2__)
    return (Vector)_mm256_set_m128i(block(1), block(0));
#else
    return load<Vector>(address(0));
#endif
  }

  /// Block i goes to `to + i * step`.
  static void store_blocks(std::byte* to, int64_t step, Vector vector) {
    using Block [[gnu::vector_size(kBlockBytes)]] = T;
#pragma GCC unroll 4
    for (int i = 0; i < kBlocks; ++i) {
      store(to + i * step,
            load<Block>(reinterpret_cast<const std::byte*>(&vector) + i * kBlockBytes));
    }
  }

  /// Place p of each block gets place `Pick(p)` of that block of `a`, or of `b` counted on from
  /// kPerBlock.
  template <typename Pick>
  static Vector shuffle(Vector a, Vector b, Pick) {
    return shuffle<Pick>(a, b, std::make_integer_sequence<int, kPerVector>());
  }

  /// Block i is block `Pick(i)` of `v`, counted through all its vectors.
  template <int kCount, typename Pick>
  [[gnu::always_inline]] static Vector pick_blocks(const Vector (&v)[kCount], Pick) {
    Words result = (Words)v[Pick()(0) / kBlocks];
    [&]<int... kFrom>(std::integer_sequence<int, kFrom...>) {
      ((result = take_blocks<Pick, kFrom>(result, (Words)v[kFrom],
                                          std::make_integer_sequence<int, 2 * kBlocks>())),
       ...);
    }
    (std::make_integer_sequence<int, kCount>());
    return (Vector)result;
  }

  /// Block j of vector i changes places with block i of vector j.
  [[gnu::always_inline]] static void transpose_blocks(Vector (&v)[kBlocks]) {
#pragma GCC unroll 2
    for (int round = 1; round < kBlocks; round *= 2) {
      Vector next[kBlocks];
#pragma GCC unroll 2
      for (int i = 0; i < kBlocks / 2; ++i) {
        const Vector pair[] = {v[2 * i], v[2 * i + 1]};
        next[i] = pick_blocks(pair, [](int block) { return 2 * block; });
        next[i + kBlocks / 2] = pick_blocks(pair, [](int block) { return 2 * block + 1; });
      }
#pragma GCC unroll 4
      for (int i = 0; i < kBlocks; ++i) v[i] = next[i];
    }
  }

 private:
  using Words [[gnu::vector_size(kVectorBytes)]] = int64_t;

  /// One step of `pick_blocks`: the blocks that come from vector kFrom, which is `b`, join those
  /// that `a` has. Before the first such step, `a` is the vector that block 0 comes from, as it
  /// was.
  template <typename Pick, int kFrom, int... kWords>
  [[gnu::always_inline]] static Words take_blocks(Words a, Words b,
                                                  std::integer_sequence<int, kWords...>) {
    constexpr int kFirst = Pick()(0) / kBlocks;
    constexpr auto blocks_from = [](int from) {
      int count = 0;
      for (int block = 0; block < kBlocks; ++block) count += Pick()(block) / kBlocks == from;
      return count;
    };
    constexpr auto source = [blocks_from](int word) {
      bool is_sorted = false;
      for (int from = 0; from < kFrom; ++from) is_sorted |= from != kFirst && blocks_from(from) > 0;
      const int vector = Pick()(word / 2) / kBlocks;
      const int place = Pick()(word / 2) % kBlocks * 2 + word % 2;
      return vector == kFrom ? 2 * kBlocks + place : is_sorted ? word : place;
    };
    if constexpr (kFrom == kFirst ? blocks_from(kFrom) < kBlocks : blocks_from(kFrom) == 0)
      return a;
#if defined(__clang__)
    return __builtin_shufflevector(a, b, source(kWords)...);
#else
    constexpr Words kIndices = {source(kWords)...};
    return __builtin_shuffle(a, b, kIndices);
#endif
  }

  template <typename Pick>
  static constexpr int index(int place) {
    const int picked = Pick()(place % kPerBlock);
    return picked / kPerBlock * kPerVector + place / kPerBlock * kPerBlock + picked % kPerBlock;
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
