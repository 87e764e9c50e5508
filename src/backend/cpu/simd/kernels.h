#pragma once

#include "backend/cpu/simd/jobs/depthwise.h"
#include "backend/cpu/simd/jobs/fourier.h"
#include "backend/cpu/simd/jobs/gemm.h"
#include "backend/cpu/simd/jobs/map.h"
#include "backend/cpu/simd/jobs/reduce.h"
#include "backend/cpu/simd/jobs/resize.h"
#include "backend/cpu/simd/jobs/winograd.h"

// The inner loops, which are compiled once per instruction set. Each takes a job: plain data that
// describes its work. They know nothing of graphs or threads. Strides count bytes, and nothing is
// read or written outside what a job describes unless its comment says so.
namespace triga::cpu::simd {

/// The kernels of one instruction set.
struct Kernels {
  int lanes;
  /// The largest register tile of a product: pixels by vectors.
  int tile_pixels;
  int tile_vectors;
  /// The largest Gemm::fold.
  int max_fold;
  /// What the integer product takes on its left, and the 8-bit weights per lane and step.
  Encoding operand;
  int group;

  void (*gemm_float)(const Gemm&);
  void (*gemm_integer)(const Gemm&);
  void (*gemm_nibbles)(const NibbleGemm&);
  void (*gemm_sparse)(const SparseGemm&);
  void (*depthwise)(const Depthwise&);
  /// Null without a dot product.
  void (*depthwise_bytes)(const ByteDepthwise&);
  void (*map)(const Map&);
  void (*lookup)(const Lookup&);
  /// Changes the encoding of `count` values. The source is 8-bit, or both are floats.
  void (*recode)(const std::byte* from, Format from_format, std::byte* to, Format to_format,
                 int count);
  void (*pool)(const Pool&);
  void (*pool_with_taps)(const IndexedPool&);
  /// False if a tap is outside its window.
  bool (*unpool)(const IndexedPool&);
  void (*resize)(const Resize&);
  void (*fourier)(const Fourier&);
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
