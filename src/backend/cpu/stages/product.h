#pragma once

#include <memory>
#include <vector>

#include "backend/cpu/stages/filter.h"

namespace triga::cpu {

/// A convolution or a matrix product with constant weights, on simd::Gemm.
class ProductStage : public FilterStage {
 public:
  ProductStage(const Filter& filter, const ir::Window& window);

  /// The weights are stored with the output channels innermost.
  bool has_interleaved_weights = false;
  /// For Numerics::kHybrid, one of two: each pixel is quantized by its own range, with a zero point
  /// or without, or the input is from `round_image`.
  std::optional<bool> quantizes_asymmetrically;
  bool has_rounded_input = false;

  /// Takes `value` as the input, in the form that the kernel needs.
  void read(Builder& builder, ValueId value);

  std::string name() const override { return "gemm"; }
  Mixing mixing() const override { return Mixing::kProduct; }
  bool can_overwrite(ValueId operand) const override { return operand != input; }
  int channel_granule(const Chain& chain) const override;
  Cost cost(const Chain& chain) const override;
  size_t scratch_bytes(const Chain& chain, int rows) const override;
  void prepare(const Chain& chain, backend::WeightCache& weights) override;
  void run(const Frame& frame, Span rows, Span channels) const override;

 protected:
  /// The weights as [output channel][y][x][input channel], given those of the file. `zero` is the
  /// byte that every byte of a zero weight equals.
  virtual Bytes arrange(Bytes stored, size_t /*element_bytes*/, std::byte /*zero*/) const {
    return stored;
  }
  /// Tells apart the results of `arrange` on one constant.
  virtual std::string arrangement() const { return {}; }

  const ir::Window& window() const { return window_; }

 private:
  struct Scratch;

  bool has_integer_sums() const;
  const simd::ProductKernel& kernel(const simd::Kernels& kernels) const;
  /// The weights that a lane takes in one step.
  int group(const Chain& chain) const;
  /// The most pixels that can be one run.
  int run_pixels() const;
  /// The columns of one group.
  Columns columns(const Chain& chain) const;
  std::vector<PackedWeights> pack(const Chain& chain) const;
  void prepare_corrections(const Chain& chain);
  Scratch scratch_for(int rows, int segments) const;
  int find_runs(const Frame& frame, Span rows, const Scratch& scratch, int group) const;
  /// Picks the largest thing that the next rows will want from outside the chain.
  void look_ahead(const Frame& frame, Span rows, simd::Gemm& job) const;
  void sum_rows(const Frame& frame, const simd::Gemm& job) const;
  void quantize_input(const Frame& frame, const simd::Gemm& job, std::byte* to) const;

  ir::Window window_;
  /// All but the runs and the columns.
  simd::Gemm job_;
  std::shared_ptr<const std::vector<PackedWeights>> packed_;
  std::vector<float> column_terms_;
  /// For weights with a zero point: a column of ones, whose product with a row is its sum.
  PackedWeights ones_;
  int ones_fold_ = 1;
  std::vector<int32_t> ones_bias_;
};

/// Null unless the weights are blockwise int4, stored by output channel, and the rows are few.
std::unique_ptr<Stage> make_nibble_product(Builder& builder, const Filter& filter, ValueId input);

/// A pointwise float convolution whose file stores few of its weights.
bool is_sparse_layer(const ir::Graph& graph, const ir::Op& op);
std::unique_ptr<Stage> make_sparse_product(Builder& builder, const Filter& filter, ValueId input);

/// Adds the stage for a convolution in Winograd's form, if `builder.variation` has one that fits.
bool add_winograd(Builder& builder, const ir::Op& op, const Filter& filter,
                  const ir::Window& window, ValueId input);

}  // namespace triga::cpu
