#pragma once

#include "backend/cpu/simd/jobs/values.h"

// Matrix products, and the rounding of their inputs.
namespace triga::cpu::simd {

/// The largest ProductKernel::group.
inline constexpr int kMaxGroup = 8;

/// Corrects the integer sums of one pixel: see Gemm::column_terms.
struct RowTerms {
  float term;
  float scale;
};

/// Pixels at equal distances, in the input and in the output.
struct GemmRun {
  /// Where each segment of the first pixel starts.
  const std::byte** segments;
  Destination to;
  RowTerms* terms;
  int pixels;
};

/// A matrix product whose left rows come in equal segments, which makes it any convolution: a
/// segment is a row of the window, or one tap.
struct Gemm {
  /// For each vector of columns, for each segment, for each step, ProductKernel::group values per
  /// lane.
  const std::byte* weights = nullptr;
  ptrdiff_t vector_stride = 0;
  /// Integer kernels only. False promises that no weight is -128, so that two products of 8-bit
  /// values add up within 16 bits.
  bool has_lowest_weight = true;
  int segments = 1;
  /// A segment's depth in groups. The integer kernels read all of the last group.
  int steps = 0;
  /// For a few columns, which would leave lanes idle: each has this many neighbouring lanes, and a
  /// step takes as many groups. With 2 the columns fill at most a tile, and with 4 a vector.
  int depth_split = 1;
  /// With a depth_split of 2: a segment's last step has just one group, and zeros in the weights of
  /// the other.
  bool ends_in_half = false;
  ptrdiff_t pitch = 0;
  /// Starts on a vector.
  Span columns;
  Epilogue epilogue;
  /// Integer kernels only. If set, each sum gets RowTerms::term times its column's term, which
  /// undoes a zero point of the weights or of a row.
  const float* column_terms = nullptr;
  /// Integer kernels with a float output only: sums are multiplied by RowTerms::scale
  /// and Epilogue::scale, and these are added.
  const float* offsets = nullptr;
  /// For a kernel that `takes_remainders`: the one run is a pixel and its QuantizeRows::remainders.
  bool has_remainders = false;
  const GemmRun* runs = nullptr;
  int run_count = 0;
  /// If the weights are in cache already, what to fetch meanwhile.
  const std::byte* next_weights = nullptr;
  ptrdiff_t upcoming_bytes = 0;
  /// If they are not, how much of what follows the columns' weights the next jobs will read.
  ptrdiff_t later_bytes = 0;
  /// Room for ProductKernel::work_bytes.
  std::byte* work = nullptr;
  /// For a kernel with a ProductKernel::weight_offset: the sum of each column's weights, and the
  /// value that the inputs crowd round. Any `center` gives the same sums, but a good one sooner.
  const int32_t* column_sums = nullptr;
  int center = 0;
};

/// A sparse product takes this many input channels at a time, which then stay in the nearest cache.
inline constexpr int kSparseChunk = 96;
/// It sums for this many columns at once, of which one slab of columns has whole groups.
inline constexpr int kSparseGroup = 4;
inline constexpr int kSparseSlab = 64;
/// The pixels that it takes at a time, in vectors, where there are 32 registers.
inline constexpr int kSparseVectors = 4;

struct SparseTerm {
  /// The channel within the chunk, times the bytes of kSparseVectors vectors.
  int32_t offset;
  float weight;
};

/// Columns with about as many weights in one chunk.
struct SparseGroup {
  int32_t columns[kSparseGroup];
  /// Each step has a term for each column.
  const SparseTerm* terms;
  int32_t steps;
};

/// A product of floats that skips the zeros of its weights. Pixels are transposed into the lanes,
/// so that any weight multiplies a whole vector.
struct SparseGemm {
  /// For each chunk, a group for every kSparseGroup columns. A slab's groups hold that slab's
  /// columns.
  const SparseGroup* groups = nullptr;
  int chunk_groups = 0;
  int depth = 0;
  /// Starts on a slab.
  Span columns;
  Epilogue epilogue;
  /// Of one segment each.
  const GemmRun* runs = nullptr;
  int run_count = 0;
  ptrdiff_t pitch = 0;
  /// Room for kSparseVectors vectors for each channel of a chunk, and each column up to a whole
  /// vector.
  std::byte* work = nullptr;
};

/// How a hybrid operator takes floats to int8: round(x * inverse + zero).
struct Rounding {
  float scale;
  float inverse;
  float zero;
};

/// Quantizes each pixel of floats for a product with 8-bit weights, in steps of at most a 255th of
/// its own range.
struct QuantizeRows {
  Source from;
  /// In Kernels::operand's encoding.
  std::byte* to = nullptr;
  ptrdiff_t pitch = 0;
  /// The stored value that means 0, and the size of a step.
  RowTerms* terms = nullptr;
  int pixels = 0;
  int channels = 0;
  /// For one pixel of uint8: if set, gets what the rounding has left of each value, in 256ths of a
  /// step and plus 128.
  std::byte* remainders = nullptr;
};

/// Rounds rows of floats to 16 bits, as the left side of a NarrowKernel. A zero completes an odd
/// length, and in int16 zeros complete the last vector. A row may replace its floats.
struct NarrowRows {
  Source from;
  std::byte* to = nullptr;
  ptrdiff_t pitch = 0;
  /// For int16: gets what each row's values must be multiplied by.
  RowTerms* terms = nullptr;
  int rows = 0;
  int length = 0;
};

/// Rounds vectors of columns likewise, and lays them out as that kernel's Gemm::weights.
struct NarrowColumns {
  const float* from = nullptr;
  /// In floats: from one vector to the next, and from one value of its columns to their next.
  ptrdiff_t vector_stride = 0;
  ptrdiff_t value_stride = 0;
  std::byte* to = nullptr;
  /// For int16: gets what each column's values must be multiplied by.
  float* scales = nullptr;
  int vectors = 0;
  int length = 0;
};

}  // namespace triga::cpu::simd
