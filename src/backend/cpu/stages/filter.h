#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/cpu/chain/builder.h"
#include "backend/cpu/stages/weights.h"

namespace triga::cpu {

/// The weights and bias of a convolution or product.
struct Filter {
  const ir::Tensor* weights = nullptr;
  /// May be null.
  const ir::Tensor* bias = nullptr;
  Numerics numerics = Numerics::kFloat;
  /// The operator's output channels. A stage may have a multiple of them, which then repeat.
  int channels = 0;

  /// Set by `take_precision`. Under kInt8 the float weights are quantized for Numerics::kHybrid,
  /// and a precision of 16 bits has its kernel.
  Precision precision = Precision::kDefault;
  const simd::NarrowKernel* narrow_kernel = nullptr;

  /// For a depthwise convolution: whether it is a grouped CONV_2D, whose channels are outermost.
  bool is_grouped = false;
  /// For a grouped convolution with integer sums: this many neighbouring groups run as one, in
  /// which each output has zero weights for the inputs of the others.
  int joined_groups = 1;
  /// The output channels of a group, before any are joined.
  int group_outputs = 0;

  /// `int8_of` the weights, with the zeros of joined groups.
  Bytes int8_weights() const;
  /// "gemm_int16" for "gemm".
  std::string with_precision(std::string name) const;

  /// Where a depthwise convolution has a weight.
  size_t index(size_t tap, size_t channel) const {
    return is_grouped ? channel * weights->shape[1] * weights->shape[2] + tap
                      : tap * channels + channel;
  }

  bool has_integer_sums() const {
    return numerics == Numerics::kQuantized || numerics == Numerics::kHybrid;
  }

  /// Whether its results are quantized, and its sums count steps of the input and the weights.
  bool is_quantized() const {
    return numerics == Numerics::kQuantized || numerics == Numerics::kWide;
  }
};

/// For an operator whose weights are its input 1.
std::optional<Filter> filter_of(const ir::Graph& graph, const ir::Op& op, size_t input,
                                int channel_axis, size_t bias);

/// A stage that sums products, and so has the results in registers to do more to them. The steps
/// come in the order of the members, and each is open only until a later one is taken.
class FilterStage : public Stage {
 public:
  explicit FilterStage(const Filter& filter) : filter_(filter) {
    is_costly = true;
    has_float16_sums = filter.precision == Precision::kFloat16;
  }

  bool takes_residual() const { return other == kNoValue && takes_activation(); }
  bool takes_activation() const;
  bool takes_bounds() const override { return after == simd::MapOp::kCopy; }
  bool can_write_halves() const override {
    return filter_.numerics == Numerics::kFloat && (takes_bounds() || has_float16_after());
  }

  bool takes_float16_residual() const override { return has_float16_sums; }

  simd::Activation activation = simd::Activation::kNone;
  /// For Activation::kSlope: a constant with one value or one per channel; else `slope` for all.
  const ir::Tensor* slopes = nullptr;
  float slope = 0;
  /// A function too long for the epilogue, applied to the stored results while they are in cache.
  simd::MapOp after = simd::MapOp::kCopy;

 protected:
  const Filter& filter() const { return filter_; }
  double epilogue_cycles(const Chain& chain) const;

  /// Sets up `epilogue()`. For `has_integer_sums`, `extra_bias` has a value for each channel, and
  /// so has `weight_scales` where the weights are not quantized in the file.
  void prepare_epilogue(const Chain& chain, backend::WeightCache& cache, bool has_integer_sums,
                        std::span<const int32_t> extra_bias = {},
                        std::span<const float> weight_scales = {});
  const simd::Epilogue& epilogue() const { return epilogue_; }
  /// `epilogue()` for a job whose column 0 is channel `first`, and which has `count` columns.
  simd::Epilogue epilogue_from(int first, int count) const;
  /// What a hybrid product adds once its sums are real numbers.
  const float* real_bias() const { return real_bias_->data(); }

  simd::Destination destination(const Frame& frame, int y, int channel = 0) const;
  /// How many of the rows [y, end) are one run in the output and in the residual.
  int run_of_rows(const Frame& frame, int y, int end) const;
  void apply_after(const Frame& frame, Span rows, Span channels) const;

 private:
  /// Whether `after` is computed in float16 too.
  bool has_float16_after() const;

  Filter filter_;
  simd::Epilogue epilogue_;
  Table<float> real_bias_;
  Table<int32_t> integer_bias_;
  Table<float> scales_;
  Table<float> slopes_;
};

}  // namespace triga::cpu
