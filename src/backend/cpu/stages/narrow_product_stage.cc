// Products in an arithmetic of 16 bits.

#include <fmt/core.h>

#include <cstring>
#include <optional>

#include "backend/cpu/stages/narrow_product.h"
#include "backend/cpu/stages/product.h"
#include "base/math.h"

namespace triga::cpu {
namespace {

class NarrowProductStage : public ProductStage {
 public:
  using ProductStage::ProductStage;

  void prepare(const Chain& chain, backend::WeightCache& weights) override {
    const Machine& machine = chain.machine;
    const Columns matrix = columns(chain, parts_[0]);
    weights_ = weights.get<NarrowWeights>(
        {filter().weights->constant},
        fmt::format("cpu {} {} {} {}x{}", name(), machine.kernels.lanes, matrix.interleaved,
                    matrix.count, matrix.length()),
        [&] {
          return NarrowWeights(machine, narrow(), pack(chain)[0].data.as<float>(),
                               machine.vectors(matrix.count), static_cast<int>(matrix.length()));
        });
    is_out_of_range = weights_->is_out_of_range;
    prepare_epilogue(chain, weights, false);
    simd::Gemm& job = jobs_.emplace_back(
        simd::Gemm{.pitch = chain[input].pitch * window().x.stride, .epilogue = epilogue()});
    weights_->adapt(job);
    job.segments = matrix.segments;
  }

 protected:
  const simd::NarrowKernel& narrow() const { return *filter().narrow_kernel; }

 private:
  const simd::ProductKernel& kernel(const simd::Kernels& /*kernels*/) const override {
    return narrow().product;
  }

  std::shared_ptr<const NarrowWeights> weights_;
};

/// Reads floats, and rounds each pixel's window by its own scale.
class Int16ProductStage : public NarrowProductStage {
 public:
  using NarrowProductStage::NarrowProductStage;

  Cost cost(const Chain& chain) const override {
    Cost cost = ProductStage::cost(chain);
    cost.cycles += chain[output].grid.pixels() * rows_of(chain).cycles(chain.machine);
    return cost;
  }

  void prepare(const Chain& chain, backend::WeightCache& weights) override {
    NarrowProductStage::prepare(chain, weights);
    rows_.emplace(rows_of(chain));
  }

 private:
  size_t work_bytes(const Chain& chain, ptrdiff_t pixels) const override {
    return rows_of(chain).scratch_bytes(pixels);
  }

  void ready_rows(const Frame& /*frame*/, Span /*rows*/, int /*part*/,
                  simd::Gemm& job) const override {
    rows_->make(std::span(job.runs, job.run_count), job.pitch, job.work);
    job.pitch = rows_->pitch();
    job.segments = 1;
  }

  ScaledRows rows_of(const Chain& chain) const {
    const Columns matrix = columns(chain, parts_[0]);
    return {narrow(), matrix.segments, matrix.depth};
  }

  std::optional<ScaledRows> rows_;
};

/// Reads float16 or bfloat16 where they lie. A step takes two channels, so an odd number gets one
/// more, with zeros for its weights and its values.
class HalfProductStage : public NarrowProductStage {
 public:
  HalfProductStage(const Filter& filter, const ir::Window& window)
      : NarrowProductStage(filter, with_even_inputs(window)),
        stored_channels_(window.input_channels) {}

  void read(Builder& builder, ValueId value) override {
    input = value;
    builder.require_halves(*this, narrow(), padded_for(window(), {}));
  }

  int channel_granule(const Chain& chain) const override {
    return has_float16_sums ? 2 * chain.machine.kernels.lanes : 1;
  }

  void prepare(const Chain& chain, backend::WeightCache& weights) override {
    NarrowProductStage::prepare(chain, weights);
    simd::Gemm& job = jobs_[0];
    job.steps /= job.segments;
    if (!has_float16_sums) return;
    biases_ = float16_biases(weights, std::span(real_bias(), filter().channels));
    is_out_of_range |= !biases_;
    if (biases_) job.epilogue.bias = biases_->data();
  }

 private:
  static ir::Window with_even_inputs(ir::Window window) {
    window.input_channels = round_up(window.input_channels, 2);
    return window;
  }

  Bytes arrange(Bytes stored, size_t element_bytes, std::byte /*zero*/) const override {
    if (stored_channels_ % 2 == 0) return stored;
    const size_t channel_bytes = element_bytes * (has_interleaved_weights ? filter().channels : 1);
    const size_t run = stored_channels_ * channel_bytes;
    AlignedBuffer arranged(stored.size() / run * (run + channel_bytes));
    std::byte* to = arranged.data();
    for (size_t at = 0; at < stored.size(); at += run, to += run + channel_bytes) {
      std::memcpy(to, stored.data() + at, run);
      std::memset(to + run, 0, channel_bytes);
    }
    return Bytes(std::move(arranged));
  }

  int stored_channels_;
  Table<uint16_t> biases_;
};

}  // namespace

std::unique_ptr<ProductStage> make_product(const Filter& filter, const ir::Window& window) {
  if (filter.narrow_kernel == nullptr) return std::make_unique<ProductStage>(filter, window);
  if (filter.precision == Precision::kInt16)
    return std::make_unique<Int16ProductStage>(filter, window);
  return std::make_unique<HalfProductStage>(filter, window);
}

}  // namespace triga::cpu
