#include "backend/cpu/stages/paired_depthwise.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "base/math.h"

namespace triga::cpu {
namespace {

bool suits_row_pairs(const Machine& machine, const ir::Window& window) {
  return machine.kernels.depthwise_row_pairs != nullptr && window.x.size == 3 &&
         window.x.stride == 1 && window.y.stride == 1 && window.y.dilation == 1;
}

class PairedDepthwiseStage : public FilterStage {
 public:
  PairedDepthwiseStage(const Filter& filter, const ir::Window& window, const Machine& machine)
      : FilterStage(filter), window_(window), pairs_rows_(suits_row_pairs(machine, window)) {
    rows = window.y;
  }

  std::string name() const override { return pairs_rows_ ? "depthwise8rows" : "depthwise8pairs"; }
  Mixing mixing() const override { return Mixing::kNone; }
  int channel_granule(const Chain& /*chain*/) const override { return simd::kPairedChannels; }

  Cost cost(const Chain& /*chain*/) const override {
    // For two vector pipes.
    constexpr double kCyclesPerInstruction = 0.5;
    // Vector instructions for a block of one pixel.
    constexpr int kToRequantize = 10;
    const int instructions = (pairs_rows_ ? 1 : 2) * taps() + kToRequantize;
    const double pixels =
        1.0 * window_.batch * window_.y.output * round_up(window_.x.output, simd::kPairedPixels);
    return {kCyclesPerInstruction * instructions * pixels * blocks(),
            1.0 * channel_weights() * window_.input_channels,
            pairs_rows_ ? 2 * window_.x.output : 1};
  }

  void prepare(const Chain& chain, backend::WeightCache& weights) override {
    const ir::Tensor& tensor = *filter().weights;
    const Bytes stored = int8_of(tensor);
    const auto weight = [&](int tap, int channel) {
      return stored.as<int8_t>()[filter().index(tap, channel)];
    };
    weights_ = weights.get<std::vector<int8_t>>(
        {tensor.constant},
        fmt::format("cpu {} {} {}", name(), to_string(tensor.shape), quantization_key(tensor)),
        [&] { return pack(weight); });
    // The kernel multiplies stored inputs, so their zero point comes off with the bias.
    std::vector<int32_t> corrections(window_.input_channels);
    for (int channel = 0; channel < window_.input_channels; ++channel) {
      for (int tap = 0; tap < taps(); ++tap)
        corrections[channel] -= chain[input].format.zero * weight(tap, channel);
    }
    prepare_epilogue(chain, weights, true, corrections);
  }

  void run(const Frame& frame, Span span, Span channels) const override {
    // Each block of channels passes over all the rows of a call. This many pixels repay setting a
    // block up, and the lines of their inputs still fit a first-level cache of 32 KiB.
    constexpr int kPixelsPerCall = 56;
    constexpr int kMostRows = kPixelsPerCall / simd::kPairedPixels;
    const int rows_per_call =
        round_up(std::max(1, kPixelsPerCall / window_.x.output), pairs_rows_ ? 2 : 1);
    const Plane& from = frame[input];
    const std::byte* inputs[kMostRows * kLargestSize];
    std::byte* outputs[kMostRows];
    simd::PairedDepthwise job{.inputs = inputs,
                              .outputs = outputs,
                              .size = rows.size,
                              .stride = window_.x.stride,
                              .width = window_.x.output,
                              .pitch = from.value->pitch,
                              .weights = reinterpret_cast<const std::byte*>(weights_->data()),
                              .channels = channels,
                              .epilogue = epilogue()};
    for (int y = span.begin; y < span.end; y += job.rows) {
      job.rows = std::min(rows_per_call, span.end - y);
      for (int i = 0; i < job.rows; ++i) {
        outputs[i] = frame[output].row(y + i);
        for (int tap = 0; tap < rows.size; ++tap) {
          const int at = (y + i) * rows.stride - rows.pad + tap * rows.dilation;
          const std::byte* row = at >= 0 && at < rows.input ? from.row(at) : from.zero_row();
          inputs[i * rows.size + tap] = row - window_.x.pad * job.pitch;
        }
      }
      (pairs_rows_ ? frame.kernels.depthwise_row_pairs : frame.kernels.depthwise_paired)(job);
    }
  }

 private:
  static constexpr int kLargestSize = 5;

  int taps() const { return window_.y.size * window_.x.size; }
  int blocks() const { return ceil_div(window_.input_channels, simd::kPairedChannels); }
  int channel_weights() const { return pairs_rows_ ? simd::kRowPairWeights : taps(); }

  template <typename Weight>
  std::vector<int8_t> pack(const Weight& weight) const {
    constexpr int kBlock = simd::kPairedChannels;
    const int size = window_.x.size;
    std::vector<int8_t> packed(size_t{1} * blocks() * kBlock * channel_weights());
    for (int channel = 0; channel < window_.input_channels; ++channel) {
      const int lane = channel % kBlock;
      int8_t* const block = packed.data() + ptrdiff_t{channel - lane} * channel_weights();
      for (int tap = 0; tap < taps(); ++tap) {
        const int y = tap / size;
        const int x = tap % size;
        if (pairs_rows_) {
          for (const int row : {0, 1})
            block[((row * size + x) * kBlock + lane) * (size + 1) + row + y] = weight(tap, channel);
        } else {
          block[simd::paired_place(size, y, x) * kBlock + lane] = weight(tap, channel);
        }
      }
    }
    return packed;
  }

  ir::Window window_;
  bool pairs_rows_;
  std::shared_ptr<const std::vector<int8_t>> weights_;
};

}  // namespace

bool suits_paired_depthwise(const Machine& machine, const Filter& filter,
                            const ir::Window& window) {
  const ir::WindowAxis& x = window.x;
  if (machine.kernels.depthwise_paired == nullptr || filter.numerics != Numerics::kQuantized ||
      int8_zero_point(*filter.weights) != 0 || window.y.size != x.size ||
      (x.size != 3 && x.size != 5) || x.stride > 2 || x.dilation != 1 ||
      x.output < simd::kPairedPixels) {
    return false;
  }
  if (suits_row_pairs(machine, window)) return true;
  // SDOT needs its taps shuffled together. That pays on a core that loads while it shuffles, where
  // a window is large and two output rows share most of it.
  const bool prefers_dot = machine.kernels.depthwise_bytes != nullptr &&
                           !machine.core.is_in_order && x.size == 5 && window.y.stride == 1;
  const Bytes stored = int8_of(*filter.weights);
  return !prefers_dot && std::ranges::count(stored.as<int8_t>(), INT8_MIN) == 0;
}

bool add_paired_depthwise(Builder& builder, const ir::Op& op, const Filter& filter,
                          const ir::Window& window, ValueId input) {
  auto stage = std::make_unique<PairedDepthwiseStage>(filter, window, builder.chain.machine);
  stage->input =
      builder.require(input, padded_for(window, {.encoding = Encoding::kS8, .overreads = true}));
  if (!builder.add(std::move(stage), op,
                   {window.batch, window.y.output, window.x.output, window.output_channels})) {
    return false;
  }
  builder.require_bytes(builder.chain.stages.back()->output);
  return true;
}

}  // namespace triga::cpu
