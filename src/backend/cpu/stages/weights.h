#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/cpu/machine/machine.h"
#include "backend/weight_cache.h"
#include "base/bytes.h"
#include "ir/tensor.h"
#include "permute/permute.h"

// Reading the weights of a convolution or product in whatever type they are stored, and packing
// them as simd::Gemm takes them.
namespace triga::cpu {

/// How the input and the weights of an operator combine.
enum class Numerics {
  kFloat,      ///< A float input, with weights that are floats or are taken as such.
  kQuantized,  ///< An 8-bit input, 8-bit weights and an 8-bit output.
  kWide,       ///< A 16-bit input and output with 8-bit weights, which are summed as floats.
  kHybrid,     ///< A float input that is quantized to 8 bits on the way, and 8-bit weights.
};

/// Nothing for a combination that has no kernel here. `channel_axis` is the weights' axis of
/// output channels, and `bias` may be null.
std::optional<Numerics> numerics_of(const ir::Tensor& input, const ir::Tensor& weights,
                                    int channel_axis, const ir::Tensor* bias,
                                    const ir::Tensor& output);

/// A constant's values as floats: real numbers, or if `centered` the stored values less their zero
/// point.
Bytes floats_of(const ir::Tensor& tensor, bool centered = false);

/// Quantized weights as int8, with uint8 moved down by 128.
Bytes int8_of(const ir::Tensor& weights);

/// A zero point of `int8_of(weights)`.
int int8_zero_point(const ir::Tensor& weights, size_t group = 0);

/// For a WeightCache's key, since tensors that share a constant need not share its meaning.
std::string quantization_key(const ir::Tensor& weights);

/// A matrix with a column for each output channel, where each is `segments` runs of `depth` values.
struct Columns {
  int count = 0;
  int segments = 1;
  int depth = 0;
  /// Whether the columns are interleaved, and not one after another.
  bool interleaved = false;
  /// For simd::Gemm::depth_split.
  int depth_split = 1;

  int64_t length() const { return int64_t{segments} * depth; }
};

/// Makes [vector][depth][lane] of a matrix whose elements are `from`, with zeros in spare lanes.
permute::Copy plan_packing(const Machine& machine, const Columns& columns, permute::Element from,
                           DataType to);

struct PackedWeights {
  AlignedBuffer data;
  ptrdiff_t vector_stride = 0;
  /// Of each column of 8-bit weights.
  std::vector<int32_t> sums;
  /// For simd::Gemm.
  bool has_lowest_weight = true;
  /// Of each column that `pack_as_int8` quantized.
  std::vector<float> scales;
};

/// A value for each channel, such as biases.
template <typename T>
using Table = std::shared_ptr<const std::vector<T>>;

/// The one copy of these values, for the kernels of all shapes and sessions.
template <typename T>
Table<T> share(backend::WeightCache& cache, std::vector<T> values) {
  std::string key = std::is_integral_v<T> ? "cpu integers " : "cpu floats ";
  key.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
  return cache.get<std::vector<T>>({}, std::move(key), [&] { return std::move(values); });
}

PackedWeights pack_floats(const Machine& machine, const float* values, const Columns& columns);
PackedWeights pack_int8(const Machine& machine, const simd::ProductKernel& kernel,
                        const int8_t* values, const Columns& columns);
/// Quantizes each column by its own largest magnitude.
PackedWeights pack_as_int8(const Machine& machine, const simd::ProductKernel& kernel,
                           const float* values, Columns columns);

}  // namespace triga::cpu
