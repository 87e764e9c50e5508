// A product in an arithmetic of 16 bits.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "backend/cpu/stages/narrow_product.h"
#include "backend/cpu/stages/product.h"

namespace triga::cpu {
namespace {

class NarrowProductStage : public ProductStage {
 public:
  NarrowProductStage(const Filter& filter, const ir::Window& window)
      : ProductStage(filter, window), narrow_(*filter.narrow_kernel) {}

  void read(Builder& builder, ValueId value) override {
    const Encoding encoding = filter().reads_halves ? Encoding::kF16 : Encoding::kF32;
    input = builder.require(value, padded_for(window(), {.encoding = encoding}));
  }

  int channel_granule(const Chain& chain) const override {
    return narrow_.pairs_vectors ? 2 * chain.machine.kernels.lanes : 1;
  }

  Cost cost(const Chain& chain) const override {
    Cost cost = ProductStage::cost(chain);
    if (!filter().reads_halves)
      cost.cycles += chain[output].grid.pixels() * inputs_of(chain).cycles(chain.machine);
    return cost;
  }

  void prepare(const Chain& chain, backend::WeightCache& weights) override {
    const Machine& machine = chain.machine;
    const Columns matrix = columns(chain, parts_[0]);
    weights_ = weights.get<NarrowWeights>(
        {filter().weights->constant},
        fmt::format("cpu {} {} {} {}x{}", name(), machine.kernels.lanes, matrix.interleaved,
                    matrix.count, matrix.length()),
        [&] {
          return NarrowWeights(machine, narrow_, pack(chain)[0].data.as<float>(),
                               machine.vectors(matrix.count), static_cast<int>(matrix.length()));
        });
    prepare_epilogue(chain, weights, false);
    simd::Gemm& job = jobs_.emplace_back(
        simd::Gemm{.pitch = chain[input].pitch * window().x.stride, .epilogue = epilogue()});
    weights_->adapt(job);
    job.has_small_terms =
        std::ranges::all_of(weights_->scales, [](float scale) { return scale <= 2; }) &&
        std::all_of(real_bias(), real_bias() + matrix.count,
                    [](float bias) { return std::abs(bias) <= 1024; });
    // Segments are found where they lie, and joined only if they are rounded.
    job.segments = matrix.segments;
    if (filter().reads_halves) {
      job.steps /= matrix.segments;
    } else {
      inputs_.emplace(inputs_of(chain));
    }
  }

 private:
  const simd::ProductKernel& kernel(const simd::Kernels& /*kernels*/) const override {
    return narrow_.product;
  }

  size_t work_bytes(const Chain& chain, ptrdiff_t pixels) const override {
    return filter().reads_halves ? 0 : inputs_of(chain).scratch_bytes(pixels);
  }

  void ready_rows(const Frame& /*frame*/, Span /*rows*/, int /*part*/,
                  simd::Gemm& job) const override {
    const std::span<const simd::GemmRun> runs(job.runs, job.run_count);
    if (!inputs_) {
      for (const simd::GemmRun& run : runs)
        std::fill_n(run.terms, run.pixels, simd::RowTerms{0, 1});
      return;
    }
    inputs_->make(runs, job.pitch, job.work);
    job.pitch = inputs_->pitch();
    job.segments = 1;
  }

  NarrowInputs inputs_of(const Chain& chain) const {
    const Columns matrix = columns(chain, parts_[0]);
    return {narrow_, matrix.segments, matrix.depth};
  }

  const simd::NarrowKernel& narrow_;
  std::shared_ptr<const NarrowWeights> weights_;
  std::optional<NarrowInputs> inputs_;
};

}  // namespace

std::unique_ptr<ProductStage> make_product(const Filter& filter, const ir::Window& window) {
  if (filter.narrow_kernel != nullptr) return std::make_unique<NarrowProductStage>(filter, window);
  return std::make_unique<ProductStage>(filter, window);
}

}  // namespace triga::cpu
