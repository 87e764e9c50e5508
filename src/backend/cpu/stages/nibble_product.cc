#include <fmt/core.h>

#include <cmath>

#include "backend/cpu/stages/product.h"

namespace triga::cpu {
namespace {

constexpr int kNibblesPerWord = 8;

/// A few rows times int4 weights with a scale for each block. The time goes to reading the weights,
/// so they stay packed, and are widened in registers.
class NibbleStage : public FilterStage {
 public:
  using FilterStage::FilterStage;

  std::string name() const override { return "gemv_int4"; }
  Mixing mixing() const override { return Mixing::kProduct; }

  Cost cost(const Chain& chain) const override {
    const double pixels = chain[output].grid.pixels();
    const double steps =
        1.0 * chain[input].grid.channels * chain.machine.vectors(filter().channels);
    return {steps * (2 * std::ceil(pixels / simd::kNibblePixels) + 0.6 * pixels),
            static_cast<double>(filter().weights->byte_size()), simd::kNibblePixels};
  }

  void prepare(const Chain& chain, backend::WeightCache& weights) override {
    const ir::Tensor& tensor = *filter().weights;
    const int depth = chain[input].grid.channels;
    const int block = tensor.quantization.block_size;
    packed_ = weights.get<Packed>(
        {tensor.constant},
        fmt::format("cpu int4 {} {} {}", chain.machine.kernels.lanes, depth,
                    quantization_key(tensor)),
        [&] {
          const Bytes stored = tensor.constant.pin();
          // Words need not be aligned in the file, and move as floats do.
          const Bytes words = Bytes::copy_of(stored.data(), stored.size());
          return Packed{pack_floats(chain.machine, words.as<float>().data(),
                                    {filter().channels, 1, depth / kNibblesPerWord}),
                        pack_floats(chain.machine, tensor.quantization.scales.data(),
                                    {filter().channels, 1, depth / block})};
        });
    prepare_epilogue(chain, false);
    job_ = {.weights = packed_->words.data.as<uint32_t>(),
            .scales = packed_->scales.data.as<float>(),
            .blocks = depth / block,
            .block_words = block / kNibblesPerWord,
            .pitch = chain[input].pitch,
            .epilogue = epilogue()};
  }

  void run(const Frame& frame, Span rows, Span channels) const override {
    simd::NibbleGemm job = job_;
    job.columns = channels;
    for (int y = rows.begin; y < rows.end; y += job.pixels) {
      const int end = std::min(rows.end, y + simd::kNibblePixels);
      job.pixels = frame[input].run_of_rows(y, y + run_of_rows(frame, y, end), 1);
      job.left = frame[input].row(y);
      job.to = destination(frame, y);
      frame.kernels.gemm_nibbles(job);
    }
    apply_after(frame, rows, channels);
  }

 private:
  struct Packed {
    PackedWeights words;
    PackedWeights scales;
  };

  std::shared_ptr<const Packed> packed_;
  simd::NibbleGemm job_;
};

}  // namespace

std::unique_ptr<Stage> make_nibble_product(Builder& builder, const Filter& filter, ValueId input) {
  // With more rows, widening the weights once is faster.
  constexpr int kMostRows = 16;
  const ir::Quantization& quantization = filter.weights->quantization;
  const Grid grid = builder.chain[input].grid;
  if (filter.weights->type != DataType::kInt4 || quantization.block_size == 0 ||
      quantization.per_tensor() || quantization.block_size % kNibblesPerWord != 0 ||
      grid.channels % quantization.block_size != 0 || grid.width > 1 || grid.pixels() > kMostRows ||
      std::any_of(quantization.zero_points.begin(), quantization.zero_points.end(),
                  [](int32_t zero) { return zero != 0; })) {
    return nullptr;
  }
  auto stage = std::make_unique<NibbleStage>(filter);
  stage->input = builder.require(input, {});
  return stage;
}

}  // namespace triga::cpu
