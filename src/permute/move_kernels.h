#pragma once

#include <cstring>

#include "permute/kernels.h"
#include "permute/shuffles.h"

// Kernels that move elements unchanged. Compiled once per instruction set: see base/simd.h.
namespace triga::permute {
namespace {

/// Turns kCount planes of values into pixels of kCount channels and back, within each block.
template <typename T, int kCount>
struct Weave {
  using S = Shuffles<T>;
  using Vector = typename S::Vector;
  static constexpr int kPerBlock = S::kPerBlock;

  static void to_pixels(Vector (&v)[kCount]) {
    if constexpr (kCount == 3) {
      const Vector a = spread<0>(v[0]), b = spread<1>(v[1]), c = spread<2>(v[2]);
      v[0] = pick<0, 1>(a, b, c);
      v[1] = pick<kPerBlock, 1>(a, b, c);
      v[2] = pick<2 * kPerBlock, 1>(a, b, c);
    } else {
      riffle<kCount>(v);
    }
  }

  static void to_planes(Vector (&v)[kCount]) {
    if constexpr (kCount == 3) {
      const Vector a = plane<0>(v), b = plane<1>(v), c = plane<2>(v);
      v[0] = a, v[1] = b, v[2] = c;
    } else {
      riffle<kPerBlock>(v);
    }
  }

 private:
  /// A perfect shuffle rotates the bits of an element's index by one, so log2(kWays) of them
  /// interleave kWays runs.
  template <int kWays>
  [[gnu::always_inline]] static void riffle(Vector (&v)[kCount]) {
    if constexpr (kWays > 1) {
      Vector next[kCount];
#pragma GCC unroll 8
      for (int i = 0; i < kCount / 2; ++i) {
        const Vector a = v[i], b = v[i + kCount / 2];
        next[2 * i] = S::shuffle(a, b, [](int p) { return p / 2 + p % 2 * kPerBlock; });
        next[2 * i + 1] =
            S::shuffle(a, b, [](int p) { return (p + kPerBlock) / 2 + p % 2 * kPerBlock; });
      }
#pragma GCC unroll 16
      for (int i = 0; i < kCount; ++i) v[i] = next[i];
      riffle<kWays / 2>(v);
    }
  }

  // Three is coprime to the block's size, so the values of one channel all have different places
  // in the three vectors of pixels: two blends collect them, and one shuffle sorts them.

  /// Place p comes from `a`, `b` or `c` as (kFirst + p) * kFactor is 0, 1 or 2 modulo three.
  template <int kFirst, int kFactor>
  static Vector pick(Vector a, Vector b, Vector c) {
    const Vector ab =
        S::shuffle(a, b, [](int p) { return (kFirst + p) * kFactor % 3 == 1 ? p + kPerBlock : p; });
    return S::shuffle(ab, c,
                      [](int p) { return (kFirst + p) * kFactor % 3 == 2 ? p + kPerBlock : p; });
  }

  template <int kChannel>
  static Vector plane(const Vector (&v)[kCount]) {
    const Vector mixed = pick<3 - kChannel, 2 * kPerBlock>(v[0], v[1], v[2]);
    return S::shuffle(mixed, mixed, [](int p) { return (3 * p + kChannel) % kPerBlock; });
  }

  template <int kChannel>
  static Vector spread(Vector plane) {
    constexpr int kThird = 11;  // 3 * 11 is one modulo 16.
    return S::shuffle(plane, plane, [](int p) { return (p + 16 - kChannel) * kThird % kPerBlock; });
  }
};

/// Calls `body` with the start of each block of kBlock in [0, size). The last block overlaps the
/// one before it, which does no harm to a copy.
template <int kBlock, typename Body>
[[gnu::always_inline]] inline void for_each_block(int64_t size, const Body& body) {
  for (int64_t at = 0; at < size; at += kBlock) body(at + kBlock <= size ? at : size - kBlock);
}

/// Calls `body<i>()` for each i below kCount.
template <int kCount, typename Body>
[[gnu::always_inline]] inline void unrolled(const Body& body) {
  [&]<int... i>(std::integer_sequence<int, i...>) { (body.template operator()<i>(), ...); }
  (std::make_integer_sequence<int, kCount>());
}

/// Asks for a line that will soon be wanted. The hardware follows only a few streams, and a
/// transposition has one for each plane. The address may be past the buffer, and is never read.
inline void prefetch(const std::byte* base, int64_t ahead) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(base) + ahead));
}

// The transpositions. All touch the planes, whose stride is the larger, with whole vectors. With
// fewer channels than a block holds, the pixels must be dense.

/// Pixels to planes: the tile's rows are channels.
template <typename T, int kCount>
[[gnu::flatten]] void split(const std::byte* from, std::byte* to, const Tile& shared) {
  using S = Shuffles<T>;
  const Tile tile = shared;

  const int64_t block_step = S::kPerBlock * tile.from_column;

  for_each_block<kCount>(tile.rows, [&](int64_t channel) {
    for_each_block<S::kPerVector>(tile.columns, [&](int64_t pixel) {
      const std::byte* pixels = from + pixel * tile.from_column + channel * sizeof(T);
      typename S::Vector v[kCount];
      if constexpr (kCount < S::kPerBlock) {
        typename S::Vector whole[kCount];
        unrolled<kCount>(
            [&]<int i>() { whole[i] = load<typename S::Vector>(pixels + i * kVectorBytes); });
        unrolled<kCount>([&]<int i>() {
          v[i] = S::pick_blocks(whole, [](int block) { return block * kCount + i; });
        });
      } else {
#pragma GCC unroll 16
        for (int i = 0; i < kCount; ++i, pixels += tile.from_column) {
          v[i] = S::load_blocks([&](int block) { return pixels + block * block_step; });
        }
      }
      Weave<T, kCount>::to_planes(v);
      std::byte* plane = to + channel * tile.to_row + pixel * sizeof(T);
#pragma GCC unroll 16
      for (int i = 0; i < kCount; ++i, plane += tile.to_row) {
        prefetch(plane, 2 * kLineBytes);
        store(plane, v[i]);
      }
    });
  });
}

/// Loads a vector from each of kCount planes, and makes pixels of them within each block.
template <typename T, int kCount>
void load_as_pixels(const std::byte* plane, int64_t stride,
                    typename Shuffles<T>::Vector (&v)[kCount]) {
#pragma GCC unroll 16
  for (int i = 0; i < kCount; ++i, plane += stride) {
    v[i] = load<typename Shuffles<T>::Vector>(plane);
    if (kCount > 3) prefetch(plane, kLineBytes);
  }
  Weave<T, kCount>::to_pixels(v);
}

/// Planes to dense pixels of kCount channels, which are the tile's columns.
template <typename T, int kCount>
[[gnu::flatten]] void merge_dense(const std::byte* from, std::byte* to, const Tile& shared) {
  using S = Shuffles<T>;
  const Tile tile = shared;
  for_each_block<S::kPerVector>(tile.rows, [&](int64_t pixel) {
    typename S::Vector v[kCount];
    load_as_pixels<T>(from + pixel * sizeof(T), tile.from_column, v);
    unrolled<kCount>([&]<int i>() {
      store(to + pixel * tile.to_row + i * kVectorBytes, S::pick_blocks(v, [](int block) {
              const int nth = i * kBlocks + block;
              return nth % kCount * kBlocks + nth / kCount;
            }));
    });
  });
}

/// Planes to pixels of at least a block, stored block by block.
template <typename T>
[[gnu::flatten]] void merge_blocks(const std::byte* from, std::byte* to, const Tile& shared) {
  using S = Shuffles<T>;
  const Tile tile = shared;
  for_each_block<S::kPerVector>(tile.rows, [&](int64_t pixel) {
    for_each_block<S::kPerBlock>(tile.columns, [&](int64_t channel) {
      typename S::Vector v[S::kPerBlock];
      load_as_pixels<T>(from + channel * tile.from_column + pixel * sizeof(T), tile.from_column, v);
      std::byte* pixels = to + pixel * tile.to_row + channel * sizeof(T);
#pragma GCC unroll 16
      for (int i = 0; i < S::kPerBlock; ++i, pixels += tile.to_row) {
        S::store_blocks(pixels, S::kPerBlock * tile.to_row, v[i]);
      }
    });
  });
}

/// Transposes a square of a vector's side, and prefetches so far ahead of each side's rows. Narrow
/// elements pass through the stack, and have no loads to spare for that.
template <typename T>
[[gnu::always_inline]] inline void transpose_square(const std::byte* from, int64_t from_stride,
                                                    int64_t from_ahead, std::byte* to,
                                                    int64_t to_stride, int64_t to_ahead,
                                                    bool may_stream) {
  using S = Shuffles<T>;
  const bool streams = kVectorBytes == kLineBytes && may_stream &&
                       (reinterpret_cast<uintptr_t>(to) | to_stride) % kLineBytes == 0;
  typename S::Vector groups[kBlocks][S::kPerBlock];
#pragma GCC unroll 4
  for (auto& group : groups) {
#pragma GCC unroll 16
    for (int i = 0; i < S::kPerBlock; ++i, from += from_stride) {
      group[i] = load<typename S::Vector>(from);
      if (sizeof(T) >= 4) prefetch(from, from_ahead);
      asm("" : "+r"(from));
    }
    Weave<T, S::kPerBlock>::to_pixels(group);
  }
#pragma GCC unroll 4
  for (int i = 0; i < S::kPerBlock; ++i, to += to_stride) {
    typename S::Vector rows[kBlocks];
    unrolled<kBlocks>([&]<int block>() { rows[block] = groups[block][i]; });
    S::transpose_blocks(rows);
    unrolled<kBlocks>([&]<int block>() {
      std::byte* row = to + block * S::kPerBlock * to_stride;
      if (streams) return S::stream(row, rows[block]);
      prefetch(row, to_ahead);
      store(row, rows[block]);
    });
    asm("" : "+r"(to));
  }
}

/// Planes to pixels of at least a vector.
template <typename T>
[[gnu::flatten]] void merge_vectors(const std::byte* from, std::byte* to, const Tile& shared) {
  constexpr int kSide = Shuffles<T>::kPerVector;
  const Tile tile = shared;
  for_each_block<kSide>(tile.rows, [&](int64_t pixel) {
    for_each_block<kSide>(tile.columns, [&](int64_t channel) {
      transpose_square<T>(from + channel * tile.from_column + pixel * sizeof(T), tile.from_column,
                          kLineBytes, to + pixel * tile.to_row + channel * sizeof(T), tile.to_row,
                          kSide * tile.to_row, tile.streams);
    });
  });
  if (tile.streams) Shuffles<T>::end_streaming();
}

/// Pixels of at least a vector to planes.
template <typename T>
[[gnu::flatten]] void split_vectors(const std::byte* from, std::byte* to, const Tile& shared) {
  constexpr int kSide = Shuffles<T>::kPerVector;
  const Tile tile = shared;
  for_each_block<kSide>(tile.rows, [&](int64_t channel) {
    for_each_block<kSide>(tile.columns, [&](int64_t pixel) {
      transpose_square<T>(from + pixel * tile.from_column + channel * sizeof(T), tile.from_column,
                          tile.columns * tile.from_column,
                          to + channel * tile.to_row + pixel * sizeof(T), tile.to_row,
                          2 * kLineBytes, tile.streams);
    });
  });
  if (tile.streams) Shuffles<T>::end_streaming();
}

/// The kernel for dense pixels of kCount channels or fewer, if there is one.
template <typename T, int kCount>
Kernel dense_weaver(bool splits, int64_t channels) {
  if (channels == kCount) return splits ? split<T, kCount> : merge_dense<T, kCount>;
  if constexpr (kCount > 2) {
    return dense_weaver < T, kCount <= 4 ? kCount - 1 : kCount / 2 > (splits, channels);
  }
  return nullptr;
}

template <typename T>
Kernel splitter(const Tile& tile) {
  using S = Shuffles<T>;
  if (tile.columns < S::kPerVector) return nullptr;
  if (tile.rows >= S::kPerVector) return split_vectors<T>;
  if (tile.rows >= S::kPerBlock) return split<T, S::kPerBlock>;
  const bool dense = tile.from_column == tile.rows * tile.bytes;
  return dense ? dense_weaver<T, S::kPerBlock>(true, tile.rows) : nullptr;
}

template <typename T>
Kernel merger(const Tile& tile) {
  using S = Shuffles<T>;
  if (tile.rows < S::kPerVector) return nullptr;
  if (tile.columns <= S::kPerBlock && tile.to_row == tile.columns * tile.bytes) {
    return dense_weaver<T, S::kPerBlock>(false, tile.columns);
  }
  if (tile.columns >= S::kPerVector && kBlocks > 1) return merge_vectors<T>;
  return tile.columns >= S::kPerBlock ? merge_blocks<T> : nullptr;
}

template <typename T>
Kernel transposer(const Tile& tile) {
  const Kernel splits = splitter<T>(tile), merges = merger<T>(tile);
  return splits && (!merges || tile.to_row >= tile.from_column) ? splits : merges;
}

/// Dense rows of at least kChunk bytes.
template <int kChunk>
void copy_rows(const std::byte* from, std::byte* to, const Tile& shared) {
  const Tile tile = shared;
  const int64_t last = tile.columns * tile.bytes - kChunk;
  for (int64_t row = 0; row < tile.rows; ++row) {
    const std::byte* source = from + row * tile.from_row;
    std::byte* target = to + row * tile.to_row;
    for (int64_t at = 0; at < last; at += kChunk) std::memcpy(target + at, source + at, kChunk);
    std::memcpy(target + last, source + last, kChunk);
  }
}

inline void copy_long_rows(const std::byte* from, std::byte* to, const Tile& tile) {
  for (int64_t row = 0; row < tile.rows; ++row) {
    std::memcpy(to + row * tile.to_row, from + row * tile.from_row, tile.columns * tile.bytes);
  }
}

template <int kChunk>
Kernel row_copier(int64_t bytes) {
  if constexpr (kChunk > 1) {
    if (bytes < kChunk) return row_copier<kChunk / 2>(bytes);
  }
  return copy_rows<kChunk>;
}

inline Kernel vector_move(const Tile& tile) {
  if (tile.to_column != tile.bytes) return nullptr;
  if (tile.from_column == tile.bytes) {
    const int64_t bytes = tile.columns * tile.bytes;
    return bytes >= 512 ? copy_long_rows : row_copier<kVectorBytes>(bytes);
  }
  if (tile.from_row != tile.bytes) return nullptr;
  switch (tile.bytes) {
    case 1: return transposer<uint8_t>(tile);
    case 2: return transposer<uint16_t>(tile);
    case 4: return transposer<uint32_t>(tile);
    default: return transposer<uint64_t>(tile);
  }
}

template <int kBytes>
void gather(const std::byte* from, std::byte* to, const Tile& shared) {
  const Tile tile = shared;
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t column = 0; column < tile.columns; ++column) {
      std::memcpy(to + row * tile.to_row + column * tile.to_column,
                  from + row * tile.from_row + column * tile.from_column, kBytes);
    }
  }
}

/// Dense rows of at least a line, each of which repeats one element.
template <int kBytes>
void repeat(const std::byte* from, std::byte* to, const Tile& shared) {
  const Tile tile = shared;
  for (int64_t row = 0; row < tile.rows; ++row) {
    std::byte line[kLineBytes];
    for (int at = 0; at < kLineBytes; at += kBytes)
      std::memcpy(line + at, from + row * tile.from_row, kBytes);
    for_each_block<kLineBytes>(tile.columns * kBytes, [&](int64_t at) {
      std::memcpy(to + row * tile.to_row + at, line, kLineBytes);
    });
  }
}

inline Kernel scalar_move(const Tile& tile) {
  const bool repeats = tile.from_column == 0 && tile.to_column == tile.bytes &&
                       tile.columns * tile.bytes >= kLineBytes;
  switch (tile.bytes) {
    case 1: return repeats ? repeat<1> : gather<1>;
    case 2: return repeats ? repeat<2> : gather<2>;
    case 4: return repeats ? repeat<4> : gather<4>;
    default: return repeats ? repeat<8> : gather<8>;
  }
}

inline void clear(const std::byte*, std::byte* to, const Tile& tile) {
  const int64_t run = tile.to_column == tile.bytes ? tile.columns : 1;
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t column = 0; column < tile.columns; column += run) {
      std::memset(to + row * tile.to_row + column * tile.to_column, 0, run * tile.bytes);
    }
  }
}

}  // namespace
}  // namespace triga::permute
