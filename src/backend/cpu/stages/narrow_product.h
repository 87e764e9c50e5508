#pragma once

#include <vector>

#include "backend/cpu/stages/filter.h"

// Running a product of floats in a narrower arithmetic, where its operator allows one.
namespace triga::cpu {

/// Gives the filter the operator's precision, if the chain is the narrow variation and this
/// machine has a kernel that the layer is large enough for. Each sum takes `depth` input channels
/// from each of `taps` pixels.
void take_precision(Builder& builder, const ir::Op& op, Filter& filter, int taps, int depth);

/// Null if one is too large.
Table<uint16_t> float16_biases(backend::WeightCache& cache, std::span<const float> biases);

/// The columns of a product, rounded for a simd::NarrowKernel.
struct NarrowWeights {
  /// From the `vectors` vectors of `length` steps that `pack_floats` made.
  NarrowWeights(const Machine& machine, const simd::NarrowKernel& kernel, const float* packed,
                int vectors, int length);

  /// Makes a job for the floats into one for these, from vector `first` on. It has one segment.
  void adapt(simd::Gemm& job, int first = 0) const;

  AlignedBuffer data;
  int lanes;
  int steps;
  bool is_out_of_range;
  /// For each column; both are empty but for int16.
  std::vector<float> scales;
  std::vector<float> zeros;
};

/// The left rows of a product in int16. Each has a scale of its own, so they lie side by side, with
/// the segments of each joined.
class ScaledRows {
 public:
  ScaledRows(const simd::NarrowKernel& kernel, int segments, int depth)
      : kernel_(kernel), segments_(segments), depth_(depth) {}

  ptrdiff_t pitch() const;
  size_t scratch_bytes(size_t pixels) const;
  /// What making one row costs.
  double cycles(const Machine& machine) const;
  /// Narrows the runs' pixels, which lie `from_pitch` apart, and points the runs at the results.
  void make(std::span<const simd::GemmRun> runs, ptrdiff_t from_pitch, std::byte* scratch) const;

 private:
  ptrdiff_t joined_pitch() const;
  size_t joined_bytes() const;

  const simd::NarrowKernel& kernel_;
  int segments_;
  int depth_;
};

}  // namespace triga::cpu
