#pragma once

#include <optional>
#include <vector>

#include "backend/backend.h"
#include "backend/cpu/stages/weights.h"

// What the recurrent kernels share. They compute all types in floats, and round where they store.
namespace triga::cpu {

/// How a tensor of float32, or of int8 or int16 with one scale, is read and written. Pitches count
/// elements.
struct Storage {
  /// A positive `limit` bounds the magnitude of what is written.
  explicit Storage(const ir::Tensor& tensor, float limit = 0);

  simd::Source source(const std::byte* data, ptrdiff_t pitch) const {
    return {data, pitch * bytes, output.format, false, scale};
  }
  simd::Target target(std::byte* data, ptrdiff_t pitch) const {
    return {data, pitch * bytes, output, simd::kTiesAway / scale};
  }

  int bytes;
  float scale = 1;
  simd::Output output;
};

inline simd::Source float_source(const float* data, ptrdiff_t pitch) {
  return {reinterpret_cast<const std::byte*>(data), pitch * static_cast<int>(sizeof(float))};
}

inline simd::Target float_target(float* data, ptrdiff_t pitch) {
  return {reinterpret_cast<std::byte*>(data), pitch * static_cast<int>(sizeof(float))};
}

/// Whether a bias is a constant that `real_bias` reads: float32 for a float input, else int32.
bool is_usual_bias(const ir::Tensor& bias, const ir::Tensor& input);

/// A bias as real numbers. An integer one counts steps of `integer_scale`.
std::vector<float> real_bias(const ir::Tensor& bias, double integer_scale);

/// Vectors times one matrix, which is some of an operator's weights one below the other.
class CellProduct {
 public:
  /// If `unscaled`, the weights count in steps of their scale.
  CellProduct(const Machine& machine, const ir::Graph& graph, const ir::Op& op,
              const std::vector<size_t>& weight_inputs, backend::WeightCache& cache,
              bool unscaled = false);

  /// Sets `count` vectors of sums to `bias` plus the products, or without one adds the products to
  /// them. `bias` is padded to whole vectors, and `room` holds the left side as floats.
  void run(const simd::Source& left, int count, float* room, const float* bias,
           const simd::Target& sums) const;

 private:
  void read(const simd::Source& left, int count, float* to) const;

  const simd::Kernels& kernels_;
  int depth_;
  int width_;
  /// Set if floats meet 8-bit weights, and are rounded to 8 bits on the way.
  std::optional<bool> rounds_asymmetrically_;
  std::shared_ptr<const PackedWeights> weights_;
  std::vector<float> zeros_;
};

}  // namespace triga::cpu
