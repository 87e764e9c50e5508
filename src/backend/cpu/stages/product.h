#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/cpu/stages/filter.h"

namespace triga::cpu {

/// A convolution or a matrix product with constant weights, on simd::Gemm. No patches are gathered:
/// each row of the window, or each tap, is a segment that is read where it lies.
class ProductStage : public FilterStage {
 public:
  /// How the input of a Numerics::kHybrid product becomes integers.
  enum class Rounding {
    kNone,
    kEachPixel,  ///< By the pixel's own range, in this stage. The window must be one pixel.
    kImage,      ///< By `round_image`, before this stage.
  };

  ProductStage(const Filter& filter, const ir::Window& window);

  /// The weights are stored with the output channels innermost.
  bool has_interleaved_weights = false;
  Rounding rounding = Rounding::kNone;

  /// Takes `value` as the input, in the form that the kernel needs.
  virtual void read(Builder& builder, ValueId value);

  std::string name() const override { return filter().with_precision("gemm"); }
  Mixing mixing() const override { return Mixing::kProduct; }
  bool can_overwrite(ValueId operand) const override { return operand != input; }
  int channel_granule(const Chain& chain) const override;
  Cost cost(const Chain& chain) const override;
  size_t scratch_bytes(const Chain& chain, int rows) const override;
  void prepare(const Chain& chain, backend::WeightCache& weights) override;
  void run(const Frame& frame, Span rows, Span channels) const override;

 protected:
  /// Output channels that read the same inputs, and so are one product: a group of a convolution,
  /// or a phase of a transposed one. The parts divide the channels equally, in order.
  struct Part {
    int first_input = 0;
    /// The taps that it has, of the window's.
    Span y;
    Span x;
    /// Its one tap reads zeros, which leaves the bias.
    bool is_empty = false;
  };

  /// The weights as [output channel][y][x][input channel] over each part's taps, given those of the
  /// file. `zero` is the byte that every byte of a zero weight equals.
  virtual Bytes arrange(Bytes stored, size_t /*element_bytes*/, std::byte /*zero*/) const {
    return stored;
  }
  /// Tells apart the results of `arrange` on one constant.
  virtual std::string arrangement() const { return {}; }

  virtual const simd::ProductKernel& kernel(const simd::Kernels& kernels) const;
  /// The size of simd::Gemm::work.
  virtual size_t work_bytes(const Chain& chain, ptrdiff_t pixels) const;
  /// Gives the runs of a part's job the values and the RowTerms that the kernel takes.
  virtual void ready_rows(const Frame& frame, Span rows, int part, simd::Gemm& job) const;

  Columns columns(const Chain& chain, const Part& part) const;
  std::vector<PackedWeights> pack(const Chain& chain) const;
  const ir::Window& window() const { return window_; }
  bool has_integer_sums() const { return filter().has_integer_sums(); }

  std::vector<Part> parts_;
  /// For each part, all but the runs and the columns.
  std::vector<simd::Gemm> jobs_;

 private:
  struct Scratch;

  /// For weights with a zero point: a column of ones, whose product with a row is its sum.
  struct RowSums {
    PackedWeights ones;
    int depth_split = 1;
    std::vector<int32_t> bias;
  };

  int part_inputs() const { return window_.input_channels / window_.groups; }
  int part_outputs() const { return window_.output_channels / static_cast<int>(parts_.size()); }
  /// Whether the pixels of one output row and of the next are all equally far apart in the input.
  bool joins_rows() const;
  /// The most pixels that can be one run.
  int run_pixels() const;
  void prepare_corrections(const Chain& chain, backend::WeightCache& weights);
  simd::Gemm job_for(const Chain& chain, int part) const;
  Scratch scratch_for(int rows) const;
  int find_runs(const Frame& frame, Span rows, const Scratch& scratch, int part) const;
  /// Picks the largest thing that the next rows will want from outside the chain.
  void look_ahead(const Frame& frame, Span rows, simd::Gemm& job) const;
  void round_pixels(const Frame& frame, const simd::Gemm& job, std::byte* to) const;
  static void sum_rows(const Frame& frame, const simd::Gemm& job, const RowSums& sums, int group);

  ir::Window window_;
  std::shared_ptr<const std::vector<PackedWeights>> packed_;
  std::vector<RowSums> row_sums_;
  Table<int32_t> column_sums_;
  Table<float> column_terms_;
};

/// In the filter's precision.
std::unique_ptr<ProductStage> make_product(const Filter& filter, const ir::Window& window);

/// Null unless the input is float and the weights are int4 or int2, with no zero point, and with a
/// scale for the tensor, for each output channel, or for each block of a multiple of 32.
std::unique_ptr<Stage> make_block_product(Builder& builder, const Filter& filter, ValueId input,
                                          bool has_interleaved_weights);

/// A pointwise float convolution whose file stores few of its weights.
bool is_sparse_layer(const ir::Graph& graph, const ir::Op& op);
std::unique_ptr<Stage> make_sparse_product(Builder& builder, const Filter& filter, ValueId input);

/// Each adds the stage for a convolution in Winograd's form, if `builder.variation` has one that
/// fits. The second is for 8-bit weights, where there is a Kernels::integer_winograd.
bool add_winograd(Builder& builder, const ir::Op& op, const Filter& filter,
                  const ir::Window& window, ValueId input);
bool add_integer_winograd(Builder& builder, const ir::Op& op, const Filter& filter,
                          const ir::Window& window, ValueId input);

}  // namespace triga::cpu
