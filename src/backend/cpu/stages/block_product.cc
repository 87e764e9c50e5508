#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/cpu/stages/product.h"
#include "base/half.h"
#include "base/math.h"

namespace triga::cpu {
namespace {

using simd::kBlockDepth;

/// Rows of floats times int4 or int2 weights, on simd::BlockGemm. The packing depends on the
/// weights alone, so a language model's prefill and its decoding share it.
class BlockStage : public FilterStage {
 public:
  BlockStage(const Filter& filter, bool has_interleaved_weights)
      : FilterStage(filter),
        depth_(static_cast<int>(filter.weights->shape.elements() / filter.channels)),
        blocks_(ceil_div(depth_, kBlockDepth)),
        block_size_(filter.weights->quantization.block_size),
        is_interleaved_(has_interleaved_weights) {}

  std::string name() const override { return "gemm_int4"; }
  Mixing mixing() const override { return Mixing::kProduct; }

  Cost cost(const Chain& chain) const override {
    // For one block, measured with AVX2 on Zen 3: a vector of columns for each row, unpacking that
    // vector for a tile of rows, and rounding a row.
    constexpr double kCyclesPerRow = 4.5;
    constexpr double kCyclesPerTile = 3.5;
    constexpr double kCyclesToRound = 20;
    constexpr int kRowsPerTile = 5;
    // Enough rows to hide the weights' way from memory, which then pass once for a usual prompt.
    constexpr int kLeastPixels = 128;
    const double pixels = chain[output].grid.pixels();
    const double per_vector =
        kCyclesPerRow * pixels + kCyclesPerTile * std::ceil(pixels / kRowsPerTile);
    return {blocks_ * (chain.machine.vectors(filter().channels) * per_vector +
                       kCyclesToRound * pixels) +
                epilogue_cycles(chain),
            static_cast<double>(filter().weights->shape.elements()) / 2, kLeastPixels};
  }

  size_t scratch_bytes(const Chain& chain, int rows) const override {
    return sizeof(simd::RoundedBlock) * blocks_ *
           (size_t{1} * rows * chain[output].grid.width + simd::kMostBlockRows);
  }

  void prepare(const Chain& chain, backend::WeightCache& weights) override {
    const ir::Tensor& tensor = *filter().weights;
    const int lanes = chain.machine.kernels.lanes;
    packed_ = weights.get<Packed>({tensor.constant},
                                  fmt::format("cpu int4 {} {} {} {}", lanes, depth_,
                                              is_interleaved_, quantization_key(tensor)),
                                  [&] { return pack(lanes); });
    prepare_epilogue(chain, weights, false);
    job_ = {.weights = packed_->data.data(),
            .vector_stride = packed_->vector_stride,
            .blocks_per_scale = block_size_ > 0 ? block_size_ / kBlockDepth : blocks_,
            .has_half_scales = packed_->has_half_scales,
            .pitch = chain[input].pitch,
            .depth = depth_,
            .epilogue = epilogue()};
  }

  void run(const Frame& frame, Span rows, Span channels) const override {
    const int width = frame[output].value->grid.width;
    simd::BlockGemm job = job_;
    job.columns = channels;
    job.work = reinterpret_cast<simd::RoundedBlock*>(frame.scratch);
    for (int y = rows.begin, count = 0; y < rows.end; y += count) {
      count = frame[input].run_of_rows(y, y + run_of_rows(frame, y, rows.end), width);
      job.pixels = count * width;
      job.left = frame[input].row(y);
      job.to = destination(frame, y);
      frame.kernels.gemm_blocks(job);
    }
    apply_after(frame, rows, channels);
  }

 private:
  struct Packed {
    AlignedBuffer data;
    ptrdiff_t vector_stride = 0;
    bool has_half_scales = false;
  };

  /// The weights as int4, one column after another, each in whole blocks.
  Bytes nibbles() const {
    const ir::Tensor& tensor = *filter().weights;
    if (tensor.type == DataType::kInt4 && !is_interleaved_ && depth_ % kBlockDepth == 0)
      return tensor.constant.pin();
    const Bytes values = int8_of(tensor);
    const size_t columns = filter().channels;
    const size_t column_bytes = size_t{1} * blocks_ * kBlockDepth / 2;
    AlignedBuffer nibbles(columns * column_bytes);
    std::memset(nibbles.data(), 0, nibbles.size());
    for (size_t column = 0; column < columns; ++column) {
      for (size_t k = 0; k < depth_; ++k) {
        const std::byte value =
            values.data()[is_interleaved_ ? k * columns + column : column * depth_ + k];
        nibbles.data()[column * column_bytes + k / 2] |= (value & std::byte{15}) << 4 * (k % 2);
      }
    }
    return Bytes(std::move(nibbles));
  }

  Packed pack(size_t lanes) const {
    const ir::Quantization& quantization = filter().weights->quantization;
    const bool has_half_scales =
        std::all_of(quantization.scales.begin(), quantization.scales.end(),
                    [](float scale) { return float_from_half(half_from_float(scale)) == scale; });
    const size_t words = size_t{1} * blocks_ * simd::kBlockWords;
    const size_t scales = block_size_ > 0 ? depth_ / block_size_ : 1;
    const size_t stride =
        round_up(lanes * (4 * words + (has_half_scales ? 2 : 4) * scales), 4 * lanes);
    const size_t columns = filter().channels;
    AlignedBuffer data(ceil_div(columns, lanes) * stride);
    std::memset(data.data() + data.size() - stride, 0, stride);

    const Bytes stored = nibbles();
    for (size_t column = 0; column < columns; ++column) {
      auto* const to = reinterpret_cast<uint32_t*>(data.data() + column / lanes * stride);
      const size_t lane = column % lanes;
      for (size_t i = 0; i < words; ++i) {
        uint32_t word = 0;
        std::memcpy(&word, stored.data() + 4 * (column * words + i), sizeof word);
        // Flipping a nibble's sign bit adds kNibbleOffset.
        to[i * lanes + lane] = word ^ 0x88888888;
      }
      for (size_t i = 0; i < scales; ++i) {
        const float scale = quantization.scale(column * scales + i);
        if (has_half_scales) {
          reinterpret_cast<uint16_t*>(to + words * lanes)[i * lanes + lane] =
              half_from_float(scale);
        } else {
          reinterpret_cast<float*>(to + words * lanes)[i * lanes + lane] = scale;
        }
      }
    }
    return {std::move(data), static_cast<ptrdiff_t>(stride), has_half_scales};
  }

  int depth_;
  int blocks_;
  /// 0 where a column has one scale.
  int block_size_;
  bool is_interleaved_;
  std::shared_ptr<const Packed> packed_;
  simd::BlockGemm job_;
};

}  // namespace

std::unique_ptr<Stage> make_block_product(Builder& builder, const Filter& filter, ValueId input,
                                          bool has_interleaved_weights) {
  const ir::Quantization& quantization = filter.weights->quantization;
  const bool is_narrow =
      filter.weights->type == DataType::kInt4 || filter.weights->type == DataType::kInt2;
  const bool has_whole_blocks =
      quantization.block_size == 0 ||
      (!has_interleaved_weights && quantization.block_size % kBlockDepth == 0 &&
       builder.chain[input].grid.channels % quantization.block_size == 0);
  if (!is_narrow || filter.is_quantized() || !has_whole_blocks ||
      std::any_of(quantization.zero_points.begin(), quantization.zero_points.end(),
                  [](int32_t zero) { return zero != 0; })) {
    return nullptr;
  }
  auto stage = std::make_unique<BlockStage>(filter, has_interleaved_weights);
  stage->input = builder.require(input, {});
  return stage;
}

}  // namespace triga::cpu
