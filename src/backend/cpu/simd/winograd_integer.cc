#include "backend/cpu/simd/multiplier.h"
#include "backend/cpu/simd/prefetcher.h"
#include "backend/cpu/simd/tile.h"

#if TRIGA_HAS_INTEGER_WINOGRAD

// Winograd's F(4x4, 3x3) on 16-bit pairs: a quarter of the direct form's products, and its very
// sums.
//
// At the points 0, 1, -1, 2, -2 and infinity, the transform of the inputs grows them 10 times each
// way, and that of the weights, with its fractions cleared, 12 times: both stay within 16 bits. The
// products' sums then wrap round, but all that follows is addition, so the results are 24 * 24
// times the true ones modulo 2^32. The 9 in that has an inverse, and the 64 costs six bits, which
// is why the input channels go in passes.
//
// The weights stay 8-bit and untransformed in memory, where transformed they would take 8 times
// the room. Each call transforms them again, one row of positions at a time, into the cache.
//
//   loops   block of columns > pass > row of positions > position > tile > pair of channels
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

using plain::Multiplier;
using Words = uint16_t __attribute__((vector_size(kVectorBytes)));

constexpr int kPoints = kIntegerPoints;
constexpr int kPositions = kPoints * kPoints;
constexpr int kTile = kIntegerTile;
constexpr int kBlock = kIntegerWinogradVectors;
constexpr int kTaps = 9;
constexpr int kPairBytes = kVectorBytes / 2;

TRIGA_INLINE void transform_inputs(const Words (&x)[kPoints], Words (&y)[kPoints]) {
  const Words even_one = x[4] - (x[2] << 2);
  const Words odd_one = x[3] - (x[1] << 2);
  const Words even_two = x[4] - x[2];
  const Words odd_two = x[3] - x[1];
  y[0] = ((x[0] - x[2]) << 2) + even_two;
  y[1] = even_one + odd_one;
  y[2] = even_one - odd_one;
  y[3] = even_two + (odd_two + odd_two);
  y[4] = even_two - (odd_two + odd_two);
  y[5] = x[5] - x[3] - (odd_two << 2);
}

/// 24 times the usual transform, but 6 times at infinity, and with the signs of 1 and -1 reversed.
template <int Point>
TRIGA_INLINE Words transform_weights(Words a, Words b, Words c) {
  if constexpr (Point == 0) return a * 6;
  if constexpr (Point == 1) return (a + c + b) << 2;
  if constexpr (Point == 2) return (a + c - b) << 2;
  if constexpr (Point == 3) return a + (c << 2) + (b + b);
  if constexpr (Point == 4) return a + (c << 2) - (b + b);
  if constexpr (Point == 5) return c * 6;
}

TRIGA_INLINE void transform_sums(const U32 (&x)[kPoints], U32 (&y)[kTile]) {
  const U32 even_one = x[1] + x[2];
  const U32 odd_one = x[1] - x[2];
  const U32 even_two = x[3] + x[4];
  const U32 odd_two = (x[3] - x[4]) << 1;
  y[0] = x[0] + even_two - even_one;
  y[1] = odd_two - odd_one;
  y[2] = (even_two << 2) - even_one;
  y[3] = ((odd_two + x[5]) << 2) - odd_one;
}

/// From 576 times a sum, modulo 2^32.
TRIGA_INLINE U32 unscaled(U32 x) {
  constexpr uint32_t kInverseOfNine = 0x38e38e39;
  static_assert(kInverseOfNine * 9 == 1);
  return bit_cast<U32>(bit_cast<I32>(x * kInverseOfNine) >> 6);
}

/// `load_pixel(j, i)` gives row j and column i of the tile.
template <typename Load>
TRIGA_INLINE void transform_tile(const Load& load_pixel, std::byte* to, ptrdiff_t stride) {
  Words columns[kPoints][kPoints];
  for (int i = 0; i < kPoints; ++i) {
    Words column[kPoints];
    each<kPoints, 1>([&](int j, int) TRIGA_LAMBDA { column[j] = load_pixel(j, i); });
    transform_inputs(column, columns[i]);
  }
  for (int j = 0; j < kPoints; ++j, to += kPoints * stride) {
    Words row[kPoints];
    Words transformed[kPoints];
    each<kPoints, 1>([&](int i, int) TRIGA_LAMBDA { row[i] = columns[i][j]; });
    transform_inputs(row, transformed);
    each<kPoints, 1>([&](int i, int) TRIGA_LAMBDA { store(to + i * stride, transformed[i]); });
  }
}

void transform_input(const IntegerWinogradInput& given) {
  const IntegerWinogradInput job = given;
  const bool has_all_rows = job.rows[0] != nullptr && job.rows[kPoints - 1] != nullptr;
  const int bytes = 2 * job.channels;
  for (int tile = 0; tile < job.tiles; ++tile) {
    const int first = tile * kTile - job.pad;
    const bool is_inside = has_all_rows && first >= 0 && first + kPoints <= job.input_width;
    for (int at = 0; at < bytes; at += kVectorBytes) {
      std::byte* const to = job.to + tile * job.tile_stride + at;
      const ptrdiff_t offset = first * job.pitch + at;
      if (is_inside && at + kVectorBytes <= bytes) {
        transform_tile(
            [&](int j, int i)
                TRIGA_LAMBDA { return load<Words>(job.rows[j] + offset + i * job.pitch); },
            to, job.position_stride);
        continue;
      }
      const int pairs = smaller(kLanes, (bytes - at) / 4);
      transform_tile(
          [&](int j, int i) TRIGA_LAMBDA {
            if (job.rows[j] == nullptr || first + i < 0 || first + i >= job.input_width)
              return Words{};
            return bit_cast<Words>(load_first(job.rows[j] + (offset + i * job.pitch), pairs));
          },
          to, job.position_stride);
    }
  }
}

/// The layout of IntegerWinograd::work, for V vectors of columns.
struct Work {
  /// [pair][position of the row][V]
  Words* weights;
  /// [tile][position][V]
  U32* sums;
  /// [tile][row][column][V], from the passes so far.
  U32* totals;
};

/// An odd number of lines, so that a tile's rows fall into different sets of the cache.
template <int V>
constexpr int kSumsPerTile = V* kPositions + 64 / kVectorBytes;

size_t work_bytes(ptrdiff_t tiles, int pairs) {
  const int totals = pairs > kLongestPass / 4 ? kBlock * kTile * kTile : 0;
  return size_t{kVectorBytes} * (kPoints * kBlock * smaller(pairs, kLongestPass / 2) +
                                 tiles * (kSumsPerTile<kBlock> + totals));
}

/// Row `Row` of the positions, for `pairs` pairs of input channels.
template <int Row, int V>
void transform_filter_row(const IntegerWinograd& job, const std::byte* from, int pairs, Words* to) {
  constexpr int kRowSums[kPoints] = {6, 12, 4, 7, 3, 6};
  const ptrdiff_t stride = job.vector_stride;
  const Words zero = Words{} + static_cast<uint16_t>(job.weight_zero * kRowSums[Row]);
  const bool has_zero = job.weight_zero != 0;
  for (int pair = 0; pair < pairs; ++pair, from += kTaps * kPairBytes, to += kPoints * V) {
    each<1, V>([&](int, int v) TRIGA_LAMBDA {
      const auto tap = [&](int index) TRIGA_LAMBDA {
        return bit_cast<Words>(Multiplier::right(from + v * stride + index * kPairBytes));
      };
      Words row[3];
      each<3, 1>([&](int i, int) TRIGA_LAMBDA {
        row[i] = transform_weights<Row>(tap(i), tap(3 + i), tap(6 + i));
      });
      if (has_zero) each<3, 1>([&](int i, int) TRIGA_LAMBDA { row[i] -= zero; });
      for_constants<kPoints>([&](auto i) TRIGA_LAMBDA {
        to[i * V + v] = transform_weights<i>(row[0], row[1], row[2]);
      });
    });
  }
}

/// One position of `count` times M tiles.
template <int M, int V>
__attribute__((noinline)) void multiply_tiles(const std::byte* inputs, ptrdiff_t pitch,
                                              const Words* weights, int pairs, U32* to, int count,
                                              Prefetcher& prefetcher) {
  const Words* const end = weights + pairs * kPoints * V;
  ptrdiff_t three_pitches = 3 * pitch;
  Prefetcher ahead = prefetcher;
  for (; count > 0; --count, inputs += M * pitch, to += M * kSumsPerTile<V>) {
    I32 sums[M][V];
    each<M, V>([&](int m, int v) TRIGA_LAMBDA { sums[m][v] = I32{}; });
    const std::byte* low = inputs;
    const std::byte* high = M > 4 ? low + 4 * pitch : low;
    const Words* right = weights;
    do {
      asm("" : "+r"(low), "+r"(high), "+r"(right), "+r"(pitch), "+r"(three_pitches));
      Multiplier::I16 columns[V];
      each<1, V>([&](int, int v) TRIGA_LAMBDA { columns[v] = load<Multiplier::I16>(right + v); });
      each<M, 1>([&](int m, int) TRIGA_LAMBDA {
        const std::byte* row = (m < 4 ? low : high) + (m % 4 == 3 ? three_pitches : m % 4 * pitch);
        const auto left = Multiplier::left(load<int32_t>(row) - I32{});
        each<1, V>([&](int, int v) TRIGA_LAMBDA {
          sums[m][v] = Multiplier::add(sums[m][v], left, columns[v]);
        });
      });
      __builtin_prefetch(reinterpret_cast<const void*>(ahead.address), 0, 2);
      ahead.address += ahead.step;
      low += 4;
      if constexpr (M > 4) high += 4;
      right += kPoints * V;
    } while (right != end);
    each<M, V>([&](int m, int v) TRIGA_LAMBDA { store(to + m * kSumsPerTile<V> + v, sums[m][v]); });
  }
  prefetcher = ahead;
}

/// One row of one tile, from its pixel `first` on.
template <int V>
TRIGA_INLINE void finish_pixels(const IntegerWinograd& job, const U32* totals,
                                const Destination& to, int first, int column) {
  const int count = smaller(kLanes, job.columns.end - column - (V - 1) * kLanes);
  const auto finish_from = [&](auto pixels, int from) TRIGA_LAMBDA {
    F32 x[pixels][V];
    each<pixels, V>([&](int m, int v) TRIGA_LAMBDA {
      const auto* bias = static_cast<const int32_t*>(job.epilogue.bias) + column + v * kLanes;
      x[m][v] = to_float(bit_cast<I32>(totals[(from + m) * V + v] + load<U32>(bias)));
    });
    if (job.offsets != nullptr) {
      each<pixels, V>([&](int m, int v) TRIGA_LAMBDA {
        const int at = column + v * kLanes;
        x[m][v] =
            fma(x[m][v] * job.input_scale, load(job.epilogue.scale + at), load(job.offsets + at));
      });
    }
    finish(x, job.epilogue, to, first + from, column, count);
  };
  if (first + kTile <= job.width) return finish_from(Int<kTile>{}, 0);
  for (int from = 0; first + from < job.width; ++from) finish_from(Int<1>{}, from);
}

/// Transforms the sums of a pass, and adds them to the totals; after the last, stores those.
template <int V>
void transform_output(const IntegerWinograd& job, const Work& work, int column, bool is_first,
                      bool is_last) {
  const U32* sums = work.sums;
  U32 only[kTile * kTile * V];
  const bool is_only = is_first && is_last;
  U32* totals = is_only ? only : work.totals;
  for (int y = 0; y < job.row_count; y += kTile) {
    const int rows = smaller(kTile, job.row_count - y);
    for (int tile = 0; tile < job.tiles_per_row; ++tile, sums += kSumsPerTile<V>) {
      for (int v = 0; v < V; ++v) {
        U32 columns[kPoints][kTile];
        each<kPoints, 1>([&](int i, int) TRIGA_LAMBDA {
          U32 x[kPoints];
          each<kPoints, 1>([&](int j, int)
                               TRIGA_LAMBDA { x[j] = sums[(j * kPoints + i) * V + v]; });
          transform_sums(x, columns[i]);
        });
        for (int j = 0; j < rows; ++j) {
          U32 x[kPoints];
          U32 row[kTile];
          each<kPoints, 1>([&](int i, int) TRIGA_LAMBDA { x[i] = columns[i][j]; });
          transform_sums(x, row);
          U32* const to = totals + j * kTile * V + v;
          each<kTile, 1>([&](int i, int) TRIGA_LAMBDA { row[i] = unscaled(row[i]); });
          if (!is_first) each<kTile, 1>([&](int i, int) TRIGA_LAMBDA { row[i] += to[i * V]; });
          each<kTile, 1>([&](int i, int) TRIGA_LAMBDA { to[i * V] = row[i]; });
        }
      }
      for (int j = 0; is_last && j < rows; ++j)
        finish_pixels<V>(job, totals + j * kTile * V, job.rows[y + j], tile * kTile, column);
      if (!is_only) totals += kTile * kTile * V;
    }
  }
}

template <int V>
void convolve_block(const IntegerWinograd& job, int column) {
  const int tiles = (job.row_count + kTile - 1) / kTile * job.tiles_per_row;
  Work work;
  work.weights = reinterpret_cast<Words*>(job.work);
  work.sums = reinterpret_cast<U32*>(work.weights + kPoints * V * job.pairs_per_pass);
  work.totals = work.sums + tiles * kSumsPerTile<V>;
  // The fewest register tiles, of nearly equal heights.
  const int parts = (tiles + kTilePixels - 1) / kTilePixels;
  const int height = (tiles + parts - 1) / parts;
  const int shorter = height * parts - tiles;
  const std::byte* const weights = job.weights + column / kLanes * job.vector_stride;
  // The products of this block share the fetching of the next block's weights.
  const ptrdiff_t turns = ptrdiff_t{kPositions} * parts * job.pairs;
  Prefetcher ahead = prefetch_weights(job, column / kLanes + V,
                                      (V * job.vector_stride + turns - 1) / turns, turns);

  for (int first = 0; first < job.pairs; first += job.pairs_per_pass) {
    const int pairs = smaller(job.pairs_per_pass, job.pairs - first);
    for (int row = 0; row < kPoints; ++row) {
      with_constant<kPoints>(row + 1, [&](auto after) TRIGA_LAMBDA {
        transform_filter_row<after - 1, V>(job, weights + first * kTaps * kPairBytes, pairs,
                                           work.weights);
      });
      for (int i = 0, position = row * kPoints; i < kPoints; ++i, ++position) {
        const auto multiply = [&](int tile, int rows, int count) TRIGA_LAMBDA {
          with_constant<kTilePixels>(rows, [&](auto m) TRIGA_LAMBDA {
            multiply_tiles<m, V>(
                job.inputs + position * job.position_stride + tile * job.tile_stride + 4 * first,
                job.tile_stride, work.weights + i * V, pairs,
                work.sums + tile * kSumsPerTile<V> + position * V, count, ahead);
          });
        };
        multiply(0, height, parts - shorter);
        if (shorter > 0) multiply(height * (parts - shorter), height - 1, shorter);
      }
    }
    transform_output<V>(job, work, column, first == 0, first + pairs == job.pairs);
  }
}

void convolve(const IntegerWinograd& job) {
  static_assert(kBlock == 2);
  int column = job.columns.begin;
  for (; column + kLanes < job.columns.end; column += 2 * kLanes) convolve_block<2>(job, column);
  if (column < job.columns.end) convolve_block<1>(job, column);
}

}  // namespace

// Measured with AVX2 on Zen 3.
constinit const IntegerWinogradKernel kIntegerWinograd = {
    .input = transform_input,
    .convolve = convolve,
    .work_bytes = work_bytes,
    .cycles_per_step = 0.8,
    .cycles_per_input = 3,
    .cycles_per_sum = 3,
    .cycles_per_weight = 2,
};

}  // namespace triga::cpu::simd::TRIGA_SIMD

#endif
