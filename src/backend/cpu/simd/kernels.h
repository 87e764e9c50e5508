#pragma once

#include "backend/cpu/simd/jobs/arrays.h"
#include "backend/cpu/simd/jobs/block_gemm.h"
#include "backend/cpu/simd/jobs/depthwise.h"
#include "backend/cpu/simd/jobs/exact.h"
#include "backend/cpu/simd/jobs/fourier.h"
#include "backend/cpu/simd/jobs/gemm.h"
#include "backend/cpu/simd/jobs/integer_winograd.h"
#include "backend/cpu/simd/jobs/map.h"
#include "backend/cpu/simd/jobs/normalize.h"
#include "backend/cpu/simd/jobs/paired_depthwise.h"
#include "backend/cpu/simd/jobs/reduce.h"
#include "backend/cpu/simd/jobs/resize.h"
#include "backend/cpu/simd/jobs/winograd.h"

// The inner loops, which are compiled once per instruction set. Each takes a job: plain data that
// describes its work. They know nothing of graphs or threads. Strides count bytes, and nothing is
// read or written outside what a job describes unless its comment says so.
namespace triga::cpu::simd {

struct AttentionKernels;

/// A matrix product, with the tile and the packing that it works in, and what it costs.
struct ProductKernel {
  void operator()(const Gemm& job) const { run(job); }

  void (*run)(const Gemm&);
  /// The largest register tile: pixels by vectors.
  int tile_pixels;
  int tile_vectors;
  /// The weights that a lane takes in one step: see Gemm::weights.
  int group;
  /// The largest Gemm::depth_split.
  int max_depth_split;
  /// For one step of one vector of sums, in a full tile.
  double cycles_per_step;
  /// A factor on that for a tile of one vector, which waits on its loads.
  double load_bound_penalty;
  /// From one step of a sum to its next. A tile with few sums waits this long for each step.
  double latency_cycles;
  /// What is added to each 8-bit weight as it is packed: 0 or 128.
  int weight_offset = 0;
  /// For a kernel that first copies its input: the size of Gemm::work for pixels of `length` values
  /// each, and what the copy costs for each value.
  size_t (*work_bytes)(ptrdiff_t pixels, ptrdiff_t length) = nullptr;
  double cycles_per_input = 0;
  /// See Gemm::has_remainders.
  bool takes_remainders = false;
};

/// A product of floats that were rounded to 16 bits. A step takes two values from a row.
///
/// In int16, each row and each column is scaled into the range; the sums start from zero, and are
/// finished as Gemm::offsets says. In float16, columns come in pairs of vectors.
struct NarrowKernel {
  ProductKernel product;
  Encoding encoding;
  void (*narrow_rows)(const NarrowRows&);
  void (*narrow_columns)(const NarrowColumns&);
};

/// The kernels of one instruction set, for one kind of core. To add one, give it a member here, a
/// declaration in target.h and a line in table.cc.
struct Kernels {
  int lanes;
  /// What the 8-bit kernels take as their input.
  Encoding operand;

  const ProductKernel& gemm_float;
  const ProductKernel& gemm_integer;
  /// Null, or a faster way to the same sums for wide layers. Its segments are whole groups.
  const ProductKernel* gemm_outliers;
  /// Null where the set has none. Those of floats also need the processor's own word: see Machine.
  const NarrowKernel* gemm_int16;
  const NarrowKernel* gemm_bfloat16;
  const NarrowKernel* gemm_float16;
  /// Null where a dot product makes the direct form as fast.
  const IntegerWinogradKernel* integer_winograd;
  void (*gemm_blocks)(const BlockGemm&);
  void (*gemm_sparse)(const SparseGemm&);
  /// Null but on NEON, and the second also without a dot product.
  void (*depthwise_paired)(const PairedDepthwise&);
  void (*depthwise_row_pairs)(const PairedDepthwise&);
  void (*depthwise)(const Depthwise&);
  /// Null unless there is a `gemm_float16`. It takes what NEON's `convolve_windows` does.
  void (*depthwise_float16)(const Depthwise&);
  /// Likewise. Swish or GELU in place, on pairs of vectors of floats, or on as many float16.
  void (*activate_float16)(const Map&);
  /// Null without a dot product.
  void (*depthwise_bytes)(const ByteDepthwise&);
  /// Whether `map` adds 8-bit values faster as bytes than as floats.
  bool adds_bytes;
  void (*map)(const Map&);
  const ArrayKernels* arrays;
  void (*lookup)(const Lookup&);
  /// Changes the encoding of `count` values. The source is 8-bit, or both are floats.
  void (*recode)(const std::byte* from, Format from_format, std::byte* to, Format to_format,
                 int count);
  const AttentionKernels& attention;
  void (*normalize)(const Normalize&);
  void (*rotate)(const Rotate&);
  void (*pool)(const Pool&);
  void (*pool_with_taps)(const IndexedPool&);
  /// False if a tap is outside its window.
  bool (*unpool)(const IndexedPool&);
  void (*resize)(const Resize&);
  void (*fourier)(const Fourier&);
  void (*integer_lstm_step)(const IntegerLstmStep&);
  void (*wide_dots)(const WideDots&);
  void (*magnitudes)(const float* complex, float* to, int count);
  void (*reduce_channels)(const Reduce&);
  void (*reduce_pixels)(const Reduce&);
  void (*softmax)(const Softmax&);
  Rounding (*choose_rounding)(const std::byte* floats, int count, bool asymmetric);
  void (*quantize_rows)(const QuantizeRows&);
  /// Ends with a height of 0.
  const Winograd* winograd;
};

}  // namespace triga::cpu::simd
