#pragma once

#include "backend/cpu/simd/gemm_blocking.h"
#include "backend/cpu/simd/neon/float_epilogue.h"
#include "backend/cpu/simd/neon/requantize.h"

// What all NEON products share: all but the arithmetic. The weights lie as on x86, as
// [vector][segment][step][lane][group]. The loops, outermost first:
//
//     a block of pixels > a panel of columns > a run > a tile > a segment > a step
//
// A `Loop` is the last of those:
//
//   Sum, kPixels, kGroup                 its vector of sums, its tallest tile, and its step
//   kRowsAtOnce                          2 if a vector of sums holds parts of two rows
//   kStepsPerPrefetch                    how often it calls Cursor::prefetch
//   kIsInOrder                           whether it is scheduled for an in-order core
//   Finish<V>                            FloatResults or IntegerResults
//   add(sums, cursor, steps, job)        adds one segment
//
// Loops are written as single instructions of `asm volatile`, which the compiler keeps in order
// while it still chooses the registers.
namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {

/// 16 columns, so that a row of 8-bit results is one store.
inline constexpr int kNeonTileVectors = 4;

/// Where a tile reads next.
template <int M, int V>
struct Cursor {
  /// Once in about 100 multiplications, which is as fast as memory can deliver.
  TRIGA_INLINE void prefetch() {
    asm volatile("prfm pldl2keep, [%0]" : : "r"(ahead.address));
    ahead.address += ahead.step;
  }

  const std::byte* left[M];
  const std::byte* right[V];
  Prefetcher ahead;
};

/// Loads `Size` bytes into the low end of a vector, and steps past them.
template <int Size, typename Vector>
TRIGA_INLINE void load_next(Vector& value, const std::byte*& from) {
  if constexpr (Size == 16) asm volatile("ldr %q0, [%1], #16" : "=w"(value), "+r"(from));
  if constexpr (Size == 8) asm volatile("ldr %d0, [%1], #8" : "=w"(value), "+r"(from));
  if constexpr (Size == 4) asm volatile("ldr %s0, [%1], #4" : "=w"(value), "+r"(from));
}

template <typename Vector>
TRIGA_INLINE void load_vector_in_turn(Vector& value, const int32_t* from) {
  asm volatile("ldr %q0, %1"
               : "=w"(value)
               : "m"(*reinterpret_cast<const int32_t(*)[kLanes]>(from)));
}

/// Finishes the float tiles of one panel.
template <int V>
class FloatResults {
 public:
  TRIGA_INLINE FloatResults(const Gemm& job, int column)
      : epilogue_(job.epilogue, job.runs->to.residual != nullptr, job.columns.end),
        column_(column) {}

  template <int M>
  TRIGA_INLINE void store_tile(F32 (&x)[M][V], const GemmRun& run, int first) const {
    epilogue_.store_tile(x, run.to, first, column_);
  }

 private:
  FloatEpilogue epilogue_;
  int column_;
};

/// For integer sums that have terms, or that end as floats. They wait in memory as [pixel][vector],
/// which costs little beside such a sum, and saves a copy of all this in each tile's code.
template <int V>
__attribute__((noinline)) void finish_as_floats(const I32* sums, int pixels, const Gemm& job,
                                                const GemmRun& run, int first, int column) {
  const FloatEpilogue epilogue(job.epilogue, run.to.residual != nullptr, job.columns.end);
  const Output& output = job.epilogue.output;
  const auto rows = [&](auto m, int done) TRIGA_LAMBDA {
    F32 x[m][V];
    each<m, V>([&](int i, int v) TRIGA_LAMBDA { x[i][v] = to_float(sums[(done + i) * V + v]); });
    correct_sums(x, job, run, first + done, column);
    if (!is_bytes(output)) return epilogue.store_tile(x, run.to, first + done, column);
    I32 scaled[m][V];
    each<m, V>([&](int i, int v) TRIGA_LAMBDA {
      scaled[i][v] = vcvtnq_s32_f32(x[i][v] * load(job.epilogue.scale + column + v * kLanes));
    });
    int8x16_t bytes[m];
    narrow_sums(scaled, ByteRange(output), bytes);
    const ptrdiff_t pitch = job.epilogue.pitch;
    store_rows<V>(bytes, run.to.data + (first + done) * pitch + column, pitch,
                  job.columns.end - column);
  };
  int done = 0;
  for (; done + 2 <= pixels; done += 2) rows(Int<2>{}, done);
  if (done < pixels) rows(Int<1>{}, done);
}

/// Finishes the integer tiles of one panel. What is the same for all of them is worked out once.
template <int V>
class IntegerResults {
 public:
  TRIGA_INLINE IntegerResults(const Gemm& job, int column)
      : job_(job),
        column_(column),
        is_common_(is_bytes(job.epilogue.output) && job.runs->terms == nullptr),
        range_(job.epilogue.output) {
    if (is_common_) scales_ = ChannelScales<V>(job.epilogue.scale + column);
  }

  template <int M>
  TRIGA_INLINE void store_tile(I32 (&sums)[M][V], const GemmRun& run, int first) const {
    if (__builtin_expect(!is_common_, 0)) return store_floats(sums, run, first);
    scales_.apply(sums);
    int8x16_t bytes[M];
    narrow_sums(sums, range_, bytes);
    const ptrdiff_t pitch = job_.epilogue.pitch;
    store_rows<V>(bytes, run.to.data + first * pitch + column_, pitch, job_.columns.end - column_);
  }

 private:
  template <int M>
  TRIGA_INLINE void store_floats(I32 (&sums)[M][V], const GemmRun& run, int first) const {
    // The full tile of a hybrid product stays in registers.
    if constexpr (M >= 5 && V == kNeonTileVectors) {
      if (job_.offsets != nullptr) {
        F32 x[M][V];
        dequantize(sums, x, run.terms + first);
        return FloatEpilogue(job_.epilogue, run.to.residual != nullptr, job_.columns.end)
            .store_tile(x, run.to, first, column_);
      }
    }
    I32 spilled[M * V];
    each<M, V>([&](int m, int v) TRIGA_LAMBDA {
      asm volatile("str %q1, %0" : "=m"(spilled[m * V + v]) : "w"(sums[m][v]));
    });
    finish_as_floats<V>(spilled, M, job_, run, first, column_);
  }

  /// `correct_sums`, with the same bits.
  template <int M>
  TRIGA_INLINE void dequantize(I32 (&sums)[M][V], F32 (&x)[M][V], const RowTerms* terms) const {
    // The term and the scale of two rows.
    F32 pairs[(M + 1) / 2];
    each<M / 2, 1>([&](int i, int) TRIGA_LAMBDA { pairs[i] = load(terms + 2 * i); });
    if constexpr (M % 2 == 1)
      pairs[M / 2] = vcombine_f32(load<float32x2_t>(terms + M - 1), float32x2_t{});
    each<1, V>([&](int, int v) TRIGA_LAMBDA {
      const int column = column_ + v * kLanes;
      const F32 column_term = load(job_.column_terms + column);
      each<M, 1>([&](int m, int) TRIGA_LAMBDA {
        asm volatile("scvtf %0.4s, %1.4s" : "=w"(x[m][v]) : "0"(sums[m][v]));
      });
      unroll<M>([&](auto m) TRIGA_LAMBDA {
        x[m][v] = fma_lane<m % 2 * 2>(column_term, {pairs[m / 2]}, x[m][v]);
      });
      unroll<M>([&](auto m) TRIGA_LAMBDA {
        asm volatile("fmul %0.4s, %0.4s, %1.s[%2]"
                     : "+w"(x[m][v])
                     : "w"(pairs[m / 2]), "i"(m % 2 * 2 + 1));
      });
      const F32 scale = load(job_.epilogue.scale + column);
      const F32 offset = load(job_.offsets + column);
      each<M, 1>([&](int m, int) TRIGA_LAMBDA {
        const F32 product = x[m][v];
        asm volatile("mov %0.16b, %3.16b\n\tfmla %0.4s, %1.4s, %2.4s"
                     : "=&w"(x[m][v])
                     : "w"(product), "w"(scale), "w"(offset));
      });
    });
  }

  const Gemm& job_;
  int column_;
  bool is_common_;
  ByteRange range_;
  ChannelScales<V> scales_;
};

/// Exchanges halves between two rows of sums, which makes them blocks of 2x2, or rows again.
template <int Rows, int V>
TRIGA_INLINE void exchange_halves(I32 (&sums)[Rows][V]) {
  each<Rows / 2, V>([&](int pair, int v) TRIGA_LAMBDA {
    const auto first = bit_cast<int64x2_t>(sums[2 * pair][v]);
    const auto second = bit_cast<int64x2_t>(sums[2 * pair + 1][v]);
    sums[2 * pair][v] = bit_cast<I32>(vzip1q_s64(first, second));
    sums[2 * pair + 1][v] = bit_cast<I32>(vzip2q_s64(first, second));
  });
}

/// Computes the tiles of one panel.
template <typename Loop, int V>
class Panel {
 public:
  TRIGA_INLINE Panel(const Gemm& job, int column, Prefetcher ahead)
      : ahead(ahead),
        job_(job),
        results_(job, column),
        weights_(job.weights + column / kLanes * job.vector_stride),
        bias_(static_cast<const int32_t*>(job.epilogue.bias) + column / kSharing) {}

  /// Three heights of tile cover any pixels nearly as well as all six would, in half the code.
  TRIGA_INLINE void cover(const GemmRun& run, int first, int end) {
    constexpr int kTall = Loop::kPixels;
    constexpr int kShort = 4;
    // Tall tiles give way to short ones where that leaves fewer single rows.
    int tall = (end - first) / kTall;
    const int single = (end - first) % kTall % kShort;
    const int fewer = (kTall - 1 - single) / (kTall - kShort);
    if (single > 1 && fewer <= tall) tall -= fewer;
    for (; tall > 0; --tall, first += kTall) tile<kTall>(run, first);
    for (; first + kShort <= end; first += kShort) tile<kShort>(run, first);
    for (; first < end; ++first) tile<1>(run, first);
  }

  Prefetcher ahead;

 private:
  using Sum = typename Loop::Sum;
  /// The vectors of sums that share their columns. The first of them starts from the bias.
  static constexpr int kSharing = std::is_same_v<Sum, float16x8_t> ? 2 : 1;

  template <int M>
  TRIGA_INLINE void tile(const GemmRun& run, int first) {
    constexpr int kRows = (M + Loop::kRowsAtOnce - 1) / Loop::kRowsAtOnce * Loop::kRowsAtOnce;
    // An in-order core copies a vector faster than it loads one. Any other has idle load units.
    Sum sums[kRows][V];
    each<kRows, V>([&](int m, int v) TRIGA_LAMBDA {
      if (v % kSharing != 0) return;
      if (Loop::kIsInOrder && m > 0) {
        asm volatile("mov %0.16b, %1.16b" : "=w"(sums[m][v]) : "w"(sums[0][v]));
      } else {
        load_vector_in_turn(sums[m][v], bias_ + v / kSharing * kLanes);
      }
    });
    each<kRows, V>([&](int m, int v) TRIGA_LAMBDA {
      if (v % kSharing != 0) asm volatile("movi %d0, #0" : "=w"(sums[m][v]));
    });
    if constexpr (Loop::kRowsAtOnce == 2) exchange_halves(sums);
    const ptrdiff_t pitch = job_.pitch;
    const ptrdiff_t stride = job_.vector_stride;
    const int steps = job_.steps;
    Cursor<M, V> at;
    at.ahead = ahead;
    each<1, V>([&](int, int v) TRIGA_LAMBDA { at.right[v] = weights_ + v * stride; });
    const std::byte* const* segment = run.segments;
    const std::byte* const* const end = segment + job_.segments;
    do {
      at.left[0] = *segment + first * pitch;
      each<M - 1, 1>([&](int m, int) TRIGA_LAMBDA {
        asm("add %0, %1, %2" : "=r"(at.left[m + 1]) : "r"(at.left[m]), "r"(pitch));
      });
      Loop::add(sums, at, steps, job_);
    } while (++segment != end);
    ahead = at.ahead;
    if constexpr (Loop::kRowsAtOnce == 2) exchange_halves(sums);

    Sum rows[M][V];
    each<M, V>([&](int m, int v) TRIGA_LAMBDA { rows[m][v] = sums[m][v]; });
    results_.store_tile(rows, run, first);
  }

  const Gemm& job_;
  typename Loop::template Finish<V> results_;
  const std::byte* weights_;
  const int32_t* bias_;
};

/// Some runs, and of each the pixels that lie within `pixels`.
struct PixelBlock {
  const GemmRun* begin;
  const GemmRun* end;
  Span pixels;
};

template <typename Loop, int V>
__attribute__((noinline)) void multiply_panel(const Gemm& job, const PixelBlock& block, int column,
                                              Prefetcher& ahead) {
  Panel<Loop, V> panel(job, column, ahead);
  for (const GemmRun* run = block.begin; run != block.end; ++run)
    panel.cover(*run, block.pixels.begin, smaller(block.pixels.end, run->pixels));
  ahead = panel.ahead;
}

template <typename Loop>
void multiply(const Gemm& job) {
  // Of a first-level cache of 32 KiB: weights that may stay in it, and the rows that pass them.
  constexpr ptrdiff_t kResidentWeightBytes = 12 << 10;
  constexpr ptrdiff_t kBlockBytes = 12 << 10;
  constexpr int kLeastBlockTiles = 4;
  const ptrdiff_t stride = job.vector_stride;
  const int vectors = (job.columns.end - job.columns.begin + kLanes - 1) / kLanes;
  const int panels = (vectors + kNeonTileVectors - 1) / kNeonTileVectors;
  const GemmRun* const end = job.runs + job.run_count;
  ptrdiff_t tiles = 0;
  for (const GemmRun* run = job.runs; run != end; ++run)
    tiles += (run->pixels + Loop::kPixels - 1) / Loop::kPixels;
  if (tiles == 0) return;

  // Each prefetch takes its share of what the caller wants next, or else of the next panel.
  const ptrdiff_t turns = tiles * job.segments * job.steps / Loop::kStepsPerPrefetch + 1;
  const ptrdiff_t wanted = job.next_weights != nullptr ? job.upcoming_bytes / larger(panels, 1)
                                                       : kNeonTileVectors * stride;
  const ptrdiff_t step = wanted / turns < kLineBytes ? wanted / turns : kLineBytes;
  Prefetcher ahead{reinterpret_cast<uintptr_t>(job.next_weights), static_cast<uintptr_t>(step)};
  const auto multiply_block = [&](const PixelBlock& block) {
    for (int done = 0; done < vectors;) {
      const int column = job.columns.begin + done * kLanes;
      const int left = vectors - done;
      const int width = left >= kNeonTileVectors ? kNeonTileVectors : smaller(left, 2);
      done += width;
      if (job.next_weights == nullptr)
        ahead = prefetch_weights(job, column / kLanes + width, step + (step < kLineBytes), turns,
                                 job.later_bytes);
      if (width == kNeonTileVectors) {
        multiply_panel<Loop, kNeonTileVectors>(job, block, column, ahead);
      } else {
        (width == 2 ? multiply_panel<Loop, 2> : multiply_panel<Loop, 1>)(job, block, column, ahead);
      }
    }
  };
  if (panels == 1 || vectors * stride > kResidentWeightBytes)
    return multiply_block({job.runs, end, {0, __INT_MAX__}});

  const auto block_tiles =
      static_cast<int>(kBlockBytes / (Loop::kPixels * (job.pitch + job.epilogue.pitch) + 1));
  const int most = Loop::kPixels * larger(block_tiles, kLeastBlockTiles);
  for (const GemmRun* run = job.runs; run != end;) {
    const GemmRun* next = run + 1;
    for (int held = run->pixels; next != end && (held += next->pixels) <= most;) ++next;
    // A last piece of less than half a block joins the one before.
    int first = 0;
    for (; run->pixels - first >= most + most / 2; first += most)
      multiply_block({run, next, {first, first + most}});
    multiply_block({run, next, {first, __INT_MAX__}});
    run = next;
  }
}

/// What the planner is told of a loop: see ProductKernel.
struct LoopCosts {
  double cycles_per_step;
  double load_bound_penalty;
  double latency_cycles;
};

template <typename Loop>
constexpr ProductKernel product_of(LoopCosts costs) {
  return {.run = multiply<Loop>,
          .tile_pixels = Loop::kPixels,
          .tile_vectors = kNeonTileVectors,
          .group = Loop::kGroup,
          .max_depth_split = 1,
          .cycles_per_step = costs.cycles_per_step,
          .load_bound_penalty = costs.load_bound_penalty,
          .latency_cycles = costs.latency_cycles};
}

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
