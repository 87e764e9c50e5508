#include "backend/cpu/simd/gemm_blocking.h"

#if TRIGA_HAS_OUTLIER_PRODUCT

// An exact 8-bit product on PMADDUBSW, which is a third faster than 16-bit pairs.
//
// That instruction adds two products of an unsigned and a signed byte, and saturates at 16 bits.
// Weights are stored plus 128, as the unsigned side, so a pair of inputs is safe with any weights
// if both are signed bytes and their sum is within 128. Activations crowd round one value, and
// measured from there nearly all pairs are. The few values that are not, the outliers, are taken
// out of their row and multiplied one by one. An input with too many goes to the 16-bit kernel,
// which gives the same sums.
//
//   weights   [vector of columns][segment][step][lane][4]
//   work      the tiles; each pixel's bytes, with its segments joined; the outliers
//   loops     all pixels are narrowed; then panel of two vectors > tile > step > pixel
namespace triga::cpu::simd::TRIGA_SIMD {
namespace {

/// With two vectors of weights, an input, a product and the ones, the sums fill 15 registers.
constexpr int kPixels = 5;
constexpr int kGroup = 4;
constexpr int kWeightOffset = 128;
/// 255 times this is the most that 16 bits hold.
constexpr int kLargestPair = 128;
/// Tiles' worth of outliers that are allowed before the rate counts, so that a few odd pixels at
/// the start do not decide for all.
constexpr int kTilesOfCredit = 3;
/// The 16-bit kernel gets its weights in portions of about this size, which stay in L1.
constexpr ptrdiff_t kPortionBytes = 16 << 10;

struct Outlier {
  int16_t value;
  /// Its place in the pixel's joined segments.
  uint16_t index;
};

struct Tile {
  const GemmRun* run;
  const std::byte* bytes;
  /// [outlier][pixel of kPixels]. A pixel that has fewer than the others has zeros.
  Outlier* outliers;
  Outlier* outliers_end;
  int first;
  /// 0 ends the list.
  int pixels;
  /// For each pixel, what undoes kWeightOffset.
  int32_t starts[kPixels];
};

/// Room for a vector to be stored at any place, in an odd number of lines, so that the pixels of a
/// tile fall into different sets of the cache.
constexpr ptrdiff_t byte_pitch(ptrdiff_t length) {
  return ((length + kVectorBytes + kLineBytes - 1) / kLineBytes | 1) * kLineBytes;
}

constexpr ptrdiff_t tile_list_bytes(ptrdiff_t pixels) {
  return (static_cast<ptrdiff_t>(sizeof(Tile)) * (pixels + 1) / kLineBytes + 1) * kLineBytes;
}

/// A quarter of an outlier for each step is the most that is ever allowed.
constexpr ptrdiff_t outlier_room(ptrdiff_t pixels, ptrdiff_t length) {
  return (pixels / kPixels + kTilesOfCredit) * (length / kGroup / 4 + 1) * kPixels;
}

size_t work_bytes(ptrdiff_t pixels, ptrdiff_t length) {
  const ptrdiff_t narrowed = tile_list_bytes(pixels) + pixels * byte_pitch(length) +
                             outlier_room(pixels, length) * ptrdiff_t{sizeof(Outlier)};
  const ptrdiff_t portion = kPortionBytes + 2 * kLanes * length;
  return narrowed > portion ? narrowed : portion;
}

/// Narrows one pixel of a tile, and moves its outliers to the tile's list.
class Narrower {
 public:
  TRIGA_INLINE Narrower(Tile& tile, int pixel, int8_t* bytes, int center, const Outlier* limit)
      : tile_(tile), next_(tile.outliers + pixel), bytes_(bytes), center_(center), limit_(limit) {}

  /// Takes a multiple of 4 values. False if the list has reached its limit.
  TRIGA_INLINE bool append(const std::byte* from, int count) {
    const __m256i centers = _mm256_set1_epi16(static_cast<int16_t>(center_));
    const int end = at_ + count;
    for (; at_ + kVectorBytes <= end; at_ += kVectorBytes, from += 2 * kVectorBytes) {
      if (!narrow(from, _mm256_sub_epi16(load<__m256i>(from), centers),
                  _mm256_sub_epi16(load<__m256i>(from + kVectorBytes), centers)))
        return false;
    }
    if (at_ == end) return true;
    const auto part = [&](int first) TRIGA_LAMBDA {
      const __m256i mask = first_lanes((end - at_ - first) / 2);
      const auto* words = reinterpret_cast<const int*>(from + 2 * first);
      return _mm256_sub_epi16(_mm256_maskload_epi32(words, mask), centers & mask);
    };
    const bool fits = narrow(from, part(0), part(kVectorBytes / 2));
    at_ = end;
    return fits;
  }

  /// Of all the values, each less the center.
  TRIGA_INLINE int32_t sum() const {
    const __m128i half = _mm_add_epi32(_mm256_castsi256_si128(sums_),  //
                                       _mm256_extracti128_si256(sums_, 1));
    const __m128i quarter = _mm_add_epi32(half, _mm_unpackhi_epi64(half, half));
    return _mm_cvtsi128_si32(quarter) + _mm_extract_epi32(quarter, 1) + clipped_;
  }

 private:
  TRIGA_INLINE bool narrow(const std::byte* from, __m256i first, __m256i second) {
    const __m256i bytes = _mm256_permute4x64_epi64(_mm256_packs_epi16(first, second), 0b11011000);
    store(bytes_ + at_, bytes);
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), bytes);
    sums_ = _mm256_add_epi32(sums_, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
    // A byte at either end of its range may have been clipped.
    const __m256i excess =
        _mm256_subs_epu16(_mm256_abs_epi16(pairs), _mm256_set1_epi16(kLargestPair)) |
        _mm256_subs_epu8(_mm256_abs_epi8(bytes), _mm256_set1_epi8(126));
    auto unsafe = ~static_cast<uint32_t>(
        _mm256_movemask_epi8(_mm256_cmpeq_epi16(excess, _mm256_setzero_si256())));
    for (; __builtin_expect(unsafe != 0, 0); unsafe &= unsafe - 1, unsafe &= unsafe - 1) {
      const int place = __builtin_ctz(unsafe);
      if (!split_pair(from + 2 * place, at_ + place)) return false;
    }
    return true;
  }

  /// Takes out the larger of a pair. The other is safe alone, if it is a byte.
  TRIGA_INLINE bool split_pair(const std::byte* from, int index) {
    const int values[2] = {static_cast<int16_t>(load<int16_t>(from) - center_),
                           static_cast<int16_t>(load<int16_t>(from + 2) - center_)};
    const int large = __builtin_abs(values[1]) > __builtin_abs(values[0]) ? 1 : 0;
    const int small = 1 - large;
    return take_out(index + large, values[large]) &&
           (values[small] == bytes_[index + small] || take_out(index + small, values[small]));
  }

  TRIGA_INLINE bool take_out(int index, int value) {
    if (next_ >= tile_.outliers_end) {
      if (limit_ - tile_.outliers_end < kPixels) return false;
      __builtin_memset(tile_.outliers_end, 0, kPixels * sizeof(Outlier));
      tile_.outliers_end += kPixels;
    }
    *next_ = {static_cast<int16_t>(value), static_cast<uint16_t>(index)};
    next_ += kPixels;
    clipped_ += value - bytes_[index];
    bytes_[index] = 0;
    return true;
  }

  __m256i sums_{};
  Tile& tile_;
  Outlier* next_;
  int8_t* bytes_;
  int center_;
  const Outlier* limit_;
  int at_ = 0;
  int32_t clipped_ = 0;
};

/// Fills `job.work`, and returns the number of tiles, or 0 if there are too many outliers.
int narrow_input(const Gemm& job) {
  // A step here saves a third of its time, and an outlier costs a little over a step in each panel.
  // Finding one costs as much as it does in this many columns, on Zen 3.
  constexpr int kColumnsPerSearch = 80;
  const int depth = job.steps * kGroup;
  const int length = job.segments * depth;
  const ptrdiff_t pitch = byte_pitch(length);
  const ptrdiff_t columns = job.columns.end - job.columns.begin;
  const ptrdiff_t per_tile =
      length / kGroup * columns * kPixels / (columns + kColumnsPerSearch) / 4;
  const GemmRun* const end = job.runs + job.run_count;
  ptrdiff_t pixels = 0;
  for (const GemmRun* run = job.runs; run != end; ++run) pixels += run->pixels;

  auto* const tiles = reinterpret_cast<Tile*>(job.work);
  std::byte* bytes = job.work + tile_list_bytes(pixels);
  auto* const list = reinterpret_cast<Outlier*>(bytes + pixels * pitch);
  const ptrdiff_t room = outlier_room(pixels, length);
  Outlier* outliers = list;
  Tile* tile = tiles;
  for (const GemmRun* run = job.runs; run != end; ++run) {
    // The fewest tiles, of nearly equal heights.
    for (int first = 0, left = (run->pixels + kPixels - 1) / kPixels; left > 0; --left, ++tile) {
      const int rest = run->pixels - first;
      const int height = rest > (kPixels - 1) * left ? kPixels : (rest + left - 1) / left;
      *tile = {run, bytes, outliers, outliers, first, height, {}};
      const ptrdiff_t allowed = per_tile * (tile - tiles + kTilesOfCredit);
      const Outlier* const limit = list + (allowed < room ? allowed : room);
      for (int m = 0; m < height; ++m, ++first, bytes += pitch) {
        Narrower narrower(*tile, m, reinterpret_cast<int8_t*>(bytes), job.center, limit);
        for (int segment = 0; segment < job.segments; ++segment) {
          if (!narrower.append(run->segments[segment] + first * job.pitch, depth)) return 0;
        }
        tile->starts[m] =
            static_cast<int32_t>(-kWeightOffset * static_cast<uint32_t>(narrower.sum()));
      }
      outliers = tile->outliers_end;
    }
  }
  tile->pixels = 0;
  return static_cast<int>(tile - tiles);
}

/// sum + factors * (weights . bytes), as one statement, or GCC makes all the products first.
TRIGA_INLINE U32 add_products(U32 sum, U32 weights, U32 bytes, U32 factors) {
  U32 product;
  asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
      : "+x"(sum), "=&x"(product)
      : "x"(weights), "x"(bytes), "x"(factors));
  return sum;
}

/// The tiles of M pixels from `tile` on, by V vectors. Returns the first of another height.
template <int M, int V>
__attribute__((noinline)) const Tile* outlier_tiles(const Gemm& job, const Tile* tile, int column,
                                                    Prefetcher& prefetcher) {
  static constexpr uint32_t kSelectors[kGroup] = {1, 1 << 8, 1 << 16, 1 << 24};
  const ptrdiff_t steps = ptrdiff_t{job.segments} * job.steps;
  ptrdiff_t pitch = byte_pitch(steps * kGroup);
  ptrdiff_t three_pitches = 3 * pitch;
  ptrdiff_t stride = job.vector_stride;
  const std::byte* const panel = job.weights + column / kLanes * stride;
  const std::byte* const end = panel + steps * kVectorBytes;
  const int count = smaller(kLanes, job.columns.end - column - (V - 1) * kLanes);
  uintptr_t ahead = prefetcher.address;
  const uintptr_t ahead_step = prefetcher.step;
  U32 biases[V];
  each<1, V>([&](int, int v) TRIGA_LAMBDA {
    const int at = column + v * kLanes;
    biases[v] = load<U32>(static_cast<const int32_t*>(job.epilogue.bias) + at) +
                load<U32>(job.column_sums + at) * static_cast<uint32_t>(job.center);
  });

  for (; tile->pixels == M; ++tile) {
    U32 sums[M][V];
    each<M, V>([&](int m, int v) TRIGA_LAMBDA {
      sums[m][v] = biases[v] + static_cast<uint32_t>(tile->starts[m]);
    });
    const std::byte* left = tile->bytes;
    const std::byte* right = panel;
    const U32 ones = U32{} + 0x10001;
    do {
      asm("" : "+r"(left), "+r"(right), "+r"(pitch), "+r"(three_pitches), "+r"(stride));
      U32 weights[V];
      each<1, V>([&](int, int v) TRIGA_LAMBDA { weights[v] = load<U32>(right + v * stride); });
      each<M, 1>([&](int m, int) TRIGA_LAMBDA {
        const U32 bytes = U32{} + load<uint32_t>(left + (m == 3 ? three_pitches : m * pitch));
        each<1, V>([&](int, int v) TRIGA_LAMBDA {
          sums[m][v] = add_products(sums[m][v], weights[v], bytes, ones);
        });
      });
      __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
      ahead += ahead_step;
      left += kGroup;
      right += kVectorBytes;
    } while (right != end);

    for (const Outlier* outlier = tile->outliers; outlier != tile->outliers_end;
         outlier += kPixels) {
      each<M, 1>([&](int m, int) TRIGA_LAMBDA {
        const std::byte* weights = panel + outlier[m].index / kGroup * kVectorBytes;
        const U32 selector = U32{} + kSelectors[outlier[m].index % kGroup];
        const auto value = bit_cast<U32>(_mm256_set1_epi16(outlier[m].value));
        each<1, V>([&](int, int v) TRIGA_LAMBDA {
          sums[m][v] = add_products(sums[m][v], load<U32>(weights + v * stride), selector, value);
        });
      });
    }

    F32 x[M][V];
    each<M, V>([&](int m, int v) TRIGA_LAMBDA { x[m][v] = to_float(bit_cast<I32>(sums[m][v])); });
    correct_sums(x, job, *tile->run, tile->first, column);
    finish(x, job.epilogue, tile->run->to, tile->first, column, count);
  }
  prefetcher.address = ahead;
  return tile;
}

/// Repacks the weights for the 16-bit kernel, a portion at a time, and runs that.
void multiply_as_pairs(const Gemm& job) {
  const ptrdiff_t stride = job.vector_stride;
  const int portion = 2 * kLanes * static_cast<int>(kPortionBytes / (2 * stride) + 1);
  const __m256i order = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
  Gemm pairs = job;
  pairs.steps = 2 * job.steps;
  for (int column = job.columns.begin; column < job.columns.end; column += portion) {
    pairs.columns = {column, smaller(column + portion, job.columns.end)};
    const ptrdiff_t bytes = (pairs.columns.end - column + kLanes - 1) / kLanes * stride;
    const std::byte* const from = job.weights + column / kLanes * stride;
    for (ptrdiff_t at = 0; at < bytes; at += kVectorBytes) {
      const __m256i weights = load<__m256i>(from + at) ^ _mm256_set1_epi8(-kWeightOffset);
      store(job.work + at,
            _mm256_permute4x64_epi64(_mm256_shuffle_epi8(weights, order), 0b11011000));
    }
    pairs.weights = job.work - column / kLanes * stride;
    const bool is_last = pairs.columns.end == job.columns.end;
    pairs.next_weights = is_last ? from : from + bytes;
    pairs.upcoming_bytes = smaller(job.columns.end - pairs.columns.end, portion) / kLanes * stride;
    plain::kIntegerProduct.run(pairs);
  }
}

void gemm_outliers(const Gemm& job) {
  const int tiles = narrow_input(job);
  if (tiles == 0) return multiply_as_pairs(job);
  const int panels = (job.columns.end - job.columns.begin + 2 * kLanes - 1) / (2 * kLanes);
  const ptrdiff_t panel_turns = ptrdiff_t{tiles} * job.segments * job.steps;
  const ptrdiff_t turns = panels * panel_turns;
  Prefetcher prefetcher{
      reinterpret_cast<uintptr_t>(job.next_weights),
      static_cast<uintptr_t>(smaller(kLineBytes, static_cast<int>(job.upcoming_bytes / turns)))};
  each_panel(job.columns, 2, [&](int column, int vectors) {
    if (job.next_weights == nullptr) {
      // The tiles of one panel share the fetching of the next.
      prefetcher =
          prefetch_weights(job, column / kLanes + vectors, (2 * kVectorBytes + tiles - 1) / tiles,
                           panel_turns, job.later_bytes);
    }
    for (const Tile* tile = reinterpret_cast<const Tile*>(job.work); tile->pixels > 0;) {
      with_constant<2>(vectors, [&](auto v) TRIGA_LAMBDA {
        with_constant<kPixels>(tile->pixels, [&](auto m) TRIGA_LAMBDA {
          tile = outlier_tiles<m, v>(job, tile, column, prefetcher);
        });
      });
    }
  });
}

}  // namespace

// On Zen 3 a step is bound by its two multiplies, and takes 1.5 times a step of 16-bit pairs.
constinit const ProductKernel kOutlierProduct = {
    .run = gemm_outliers,
    .tile_pixels = kPixels,
    .tile_vectors = 2,
    .group = kGroup,
    .max_depth_split = 1,
    .cycles_per_step = 1.15,
    .load_bound_penalty = 1,
    .latency_cycles = 2,
    .weight_offset = kWeightOffset,
    .work_bytes = work_bytes,
    .cycles_per_input = 0.2,
};

}  // namespace triga::cpu::simd::TRIGA_SIMD

#endif
