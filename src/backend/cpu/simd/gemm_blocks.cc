#include "backend/cpu/simd/prefetcher.h"
#include "backend/cpu/simd/tile.h"

// Floats times 4-bit weights, in integers. Each row is rounded to bytes, with a scale for every 32.
// A block's products are summed exactly, scaled, and added to the row's float sums.
//
//   rounded rows   [tile of rows][block][row of the tile] of RoundedBlock
//   weights        see BlockGemm::weights
//   loops          panel of two vectors > tile of rows > block > word > row
//
// So the weights pass once, in address order, and the rounded rows are reread from cache.
namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {
namespace {

// A BlockDot sums products of nibbles with signed bytes, four to a lane, over one block:
//
//   kRows                 of the register tile, which is two vectors wide
//   start_word(offset)    a RoundedBlock::start that adds `offset` to each lane's total
//   start(word)
//   left(values, index)   word `index` of a block's values
//   add(sum, nibbles, left)
//   total(sum)            as 32-bit lanes
#if TRIGA_HAS_DOT_PRODUCT

struct BlockDot {
  using Sum = I32;
  static constexpr int kRows = kLanes == 8 ? 5 : 6;

  static TRIGA_INLINE int32_t start_word(int offset) { return offset; }
  static TRIGA_INLINE Sum start(int32_t word) { return word - I32{}; }
  static TRIGA_INLINE I32 total(Sum sum) { return sum; }
#if defined(__aarch64__)
  // The compiler merges the loads of one half, and the copy of a lane into the SDOT.
  static TRIGA_INLINE I32 left(const int8_t* values, int index) {
    return load<I32>(values + index / 4 * 16)[index % 4] - I32{};
  }
  static TRIGA_INLINE Sum add(Sum sum, U32 nibbles, I32 left) {
    return vdotq_laneq_s32(sum, bit_cast<int8x16_t>(nibbles), bit_cast<int8x16_t>(left), 0);
  }
#else
  static TRIGA_INLINE I32 left(const int8_t* values, int index) {
    return load<int32_t>(values + 4 * index) - I32{};
  }
  static TRIGA_INLINE Sum add(Sum sum, U32 nibbles, I32 left) {
#if defined(__AVX512VNNI__)
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(nibbles), "v"(left));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(nibbles), "x"(left));
#endif
    return sum;
  }
#endif
};

#elif defined(__aarch64__)

/// Widening multiplies, into four 16-bit sums for each column.
struct BlockDot {
  struct Sum {
    int16x8_t low;
    int16x8_t high;
  };
  static constexpr int kRows = 4;

  static TRIGA_INLINE int32_t start_word(int offset) { return offset / 4; }
  static TRIGA_INLINE Sum start(int32_t word) {
    const int16x8_t quarters = vdupq_n_s16(static_cast<int16_t>(word));
    return {quarters, quarters};
  }
  static TRIGA_INLINE int8x16_t left(const int8_t* values, int index) {
    return bit_cast<int8x16_t>(load<int32_t>(values + 4 * index) - I32{});
  }
  static TRIGA_INLINE Sum add(Sum sum, U32 nibbles, int8x16_t left) {
    const auto weights = bit_cast<int8x16_t>(nibbles);
    return {vmlal_s8(sum.low, vget_low_s8(weights), vget_low_s8(left)),
            vmlal_high_s8(sum.high, weights, left)};
  }
  static TRIGA_INLINE I32 total(Sum sum) { return vpaddlq_s16(vpaddq_s16(sum.low, sum.high)); }
};

#else

/// Two 16-bit sums for each column. Each has 16 products and half of the offset, and so stays
/// within (11 + 4) * 16 * 127: PMADDUBSW cannot saturate here, and one widening serves a block.
struct BlockDot {
  using Sum = int16_t __attribute__((vector_size(kVectorBytes)));
  static constexpr int kRows = kLanes == 16 ? 6 : kLanes == 8 ? 5 : 3;

  static TRIGA_INLINE int32_t start_word(int offset) {
    return static_cast<int32_t>(static_cast<uint16_t>(offset / 2) * 0x10001U);
  }
  static TRIGA_INLINE Sum start(int32_t word) { return bit_cast<Sum>(word - I32{}); }
  static TRIGA_INLINE I32 left(const int8_t* values, int index) {
    return load<int32_t>(values + 4 * index) - I32{};
  }
#if defined(__AVX2__)
  static TRIGA_INLINE Sum add(Sum sum, U32 nibbles, I32 left) {
    // As one statement, or GCC makes all the products first and spills them.
    Sum pairs;
    asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
        : "+v"(sum), "=&v"(pairs)
        : "v"(nibbles), "v"(left));
    return sum;
  }
  static TRIGA_INLINE I32 total(Sum sum) {
    I32 totals;
    asm("vpmaddwd %2, %1, %0" : "=v"(totals) : "v"(sum), "vm"(Sum{} + 1));
    return totals;
  }
#else
  static TRIGA_INLINE Sum add(Sum sum, U32 nibbles, I32 left) {
    const auto weights = bit_cast<Sum>(nibbles);
    const auto even = bit_cast<Sum>(bit_cast<U32>(left) << 8) >> 8;
    return sum + (weights & 0xff) * even + (weights >> 8) * (bit_cast<Sum>(left) >> 8);
  }
  static TRIGA_INLINE I32 total(Sum sum) {
    return (bit_cast<I32>(bit_cast<U32>(sum) << 16) >> 16) + (bit_cast<I32>(sum) >> 16);
  }
#endif
};

#endif

constexpr int kTileRows = BlockDot::kRows;
static_assert(kTileRows <= kMostBlockRows);
constexpr int kBlockBytes = kBlockWords * kVectorBytes;

TRIGA_INLINE F32 load_halves(const std::byte* from) {
#if defined(__AVX512F__)
  return _mm512_cvtph_ps(load<__m256i>(from));
#elif defined(__F16C__)
  return _mm256_cvtph_ps(load<__m128i>(from));
#elif defined(__aarch64__)
  return vcvt_f32_f16(load<float16x4_t>(from));
#else
  const I32 bits = load_integers<Encoding::kI16>(from, kLanes);
  const I32 magnitude = bits & 0x7fff;
  const F32 value = magnitude < 0x400 ? to_float(magnitude) * 0x1p-24F
                                      : bit_cast<F32>((magnitude << 13) + ((127 - 15) << 23));
  return bits < 0 ? -value : value;
#endif
}

/// A NaN or an infinity makes the block's scale NaN.
TRIGA_INLINE void round_block(const std::byte* from, int count, RoundedBlock& block) {
  constexpr int kVectors = kBlockDepth / kLanes;
  // Below this, 127 times the reciprocal could overflow.
  constexpr float kLeastMagnitude = 1e-35F;
  F32 x[kVectors];
  F32 magnitudes = splat(kLeastMagnitude);
  each<kVectors, 1>([&](int i, int) TRIGA_LAMBDA {
    const int lanes = smaller(kLanes, count - i * kLanes);
    x[i] = lanes > 0 ? load_first(from + i * kVectorBytes, lanes) : F32{};
    magnitudes = max(abs(x[i]), magnitudes);
  });
  const float largest =
      reduce_lanes(magnitudes, [](F32 a, F32 b) TRIGA_LAMBDA { return max(a, b); });
  const F32 inverse = splat(127 / largest);
  F32 sums{};
  each<kVectors, 1>([&](int i, int) TRIGA_LAMBDA {
    x[i] = fma(x[i], inverse, splat(kRounder));
    sums += x[i] - kRounder;
  });
  each<kVectors / 2, 1>([&](int i, int) TRIGA_LAMBDA {
    int8_t* const even = block.values + i * kLanes;
    store_integers<Encoding::kS8>(even, bit_cast<I32>(alternate_lanes<0>(x[2 * i], x[2 * i + 1])),
                                  kLanes);
    store_integers<Encoding::kS8>(
        even + kBlockDepth / 2, bit_cast<I32>(alternate_lanes<1>(x[2 * i], x[2 * i + 1])), kLanes);
  });
  const float sum = reduce_lanes(sums, [](F32 a, F32 b) TRIGA_LAMBDA { return a + b; });
  block.start = BlockDot::start_word(-kNibbleOffset *
                                     static_cast<int16_t>(bit_cast<uint32_t>(sum + kRounder)));
  block.scale = largest * (1.0F / 127) + 0 * sum;
}

/// M rows from `first` on, by V vectors. Each block fetches its own size from `ahead` on,
/// and moves it by `ahead_step`.
template <int M, int V>
__attribute__((noinline)) void block_tile(const BlockGemm& job, const RoundedBlock* rows, int first,
                                          int column, Prefetcher ahead) {
  constexpr int kLines = (V * (kBlockBytes + kVectorBytes) + kLineBytes - 1) / kLineBytes;
  const int blocks = (job.depth + kBlockDepth - 1) / kBlockDepth;
  const ptrdiff_t stride = job.vector_stride;
  const std::byte* weights = job.weights + column / kLanes * stride;
  const std::byte* const end = weights + ptrdiff_t{blocks} * kBlockBytes;
  const std::byte* scales = end;
  const auto* bias = static_cast<const float*>(job.epilogue.bias) + column;

  F32 x[M][V];
  each<M, V>([&](int m, int v) TRIGA_LAMBDA { x[m][v] = load(bias + v * kLanes); });
  // With 16 registers the float sums, which are touched once in a block, stay in memory.
  if constexpr (kLanes == 8 && M > 2) asm("" : : "r"(x) : "memory");
  for (int left_of_scale = job.blocks_per_scale; weights != end;
       weights += kBlockBytes, rows += kTileRows, ahead.address += ahead.step) {
    each<kLines, 1>([&](int line, int) TRIGA_LAMBDA {
      __builtin_prefetch(reinterpret_cast<const void*>(ahead.address + line * kLineBytes), 0, 2);
    });
    BlockDot::Sum sums[M][V];
    each<M, V>([&](int m, int v) TRIGA_LAMBDA { sums[m][v] = BlockDot::start(rows[m].start); });
    each<kBlockWords, 2>([&](int word, int half) TRIGA_LAMBDA {
      U32 nibbles[V];
      each<1, V>([&](int, int v) TRIGA_LAMBDA {
        nibbles[v] = load<U32>(weights + v * stride + word * kVectorBytes) >> 4 * half & 0x0f0f0f0f;
      });
      each<M, 1>([&](int m, int) TRIGA_LAMBDA {
        const auto left = BlockDot::left(rows[m].values, half * kBlockWords + word);
        each<1, V>([&](int, int v)
                       TRIGA_LAMBDA { sums[m][v] = BlockDot::add(sums[m][v], nibbles[v], left); });
      });
      // Keeps the next loads, and the registers that they take, from moving up.
      if constexpr (kLanes == 8 && M > 2) asm("" : : : "memory");
    });
    F32 factors[V];
    each<1, V>([&](int, int v) TRIGA_LAMBDA {
      factors[v] =
          job.has_half_scales ? load_halves(scales + v * stride) : load(scales + v * stride);
    });
    each<M, V>([&](int m, int v) TRIGA_LAMBDA {
      x[m][v] = fma(to_float(BlockDot::total(sums[m][v])), factors[v] * rows[m].scale, x[m][v]);
    });
    if (--left_of_scale == 0) {
      left_of_scale = job.blocks_per_scale;
      scales += job.has_half_scales ? kVectorBytes / 2 : kVectorBytes;
    }
  }
  finish(x, job.epilogue, job.to, first, column,
         smaller(kLanes, job.columns.end - column - (V - 1) * kLanes));
}

}  // namespace

void gemm_blocks(const BlockGemm& job) {
  const int blocks = (job.depth + kBlockDepth - 1) / kBlockDepth;
  for (int row = 0; row < job.pixels; ++row) {
    RoundedBlock* to = job.work + (row - row % kTileRows) * blocks + row % kTileRows;
    const std::byte* from = job.left + row * job.pitch;
    int left = job.depth;
    for (; left >= kBlockDepth; left -= kBlockDepth, from += 4 * kBlockDepth, to += kTileRows)
      round_block(from, kBlockDepth, *to);
    if (left > 0) round_block(from, left, *to);
  }

  // The tiles of one panel share the fetching of the next.
  const int tiles = (job.pixels + kTileRows - 1) / kTileRows;
  const int turns = tiles * blocks;
  const ptrdiff_t step = (2 * job.vector_stride + turns - 1) / turns;
  for (int column = job.columns.begin; column < job.columns.end; column += 2 * kLanes) {
    Prefetcher ahead = prefetch_weights(job, column / kLanes + 2, step, turns);
    for (int first = 0; first < job.pixels;
         first += kTileRows, ahead.address += blocks * ahead.step) {
      with_constant<2>(column + kLanes < job.columns.end ? 2 : 1, [&](auto v) TRIGA_LAMBDA {
        with_constant<kTileRows>(job.pixels - first, [&](auto m) TRIGA_LAMBDA {
          block_tile<m, v>(job, job.work + first * blocks, first, column, ahead);
        });
      });
    }
  }
}

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
