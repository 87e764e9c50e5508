#include "backend/cpu/stages/float16_depthwise.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/half.h"

namespace triga::cpu {
namespace {

/// The input is clamped to within this of 0, as by ReLU6, which bounds the sums.
constexpr float kLargestInput = 8;
/// Half of float16's range, which leaves room for the roundings.
constexpr float kLargestSum = 32768;

class Float16DepthwiseStage : public FilterStage {
 public:
  Float16DepthwiseStage(const Filter& filter, const ir::Window& window)
      : FilterStage(filter), window_(window) {
    rows = window.y;
  }

  std::string name() const override { return filter().with_precision("depthwise"); }
  Mixing mixing() const override { return Mixing::kNone; }
  int channel_granule(const Chain& chain) const override { return 2 * chain.machine.kernels.lanes; }

  Cost cost(const Chain& chain) const override {
    // For each tap, its product and its share of the loads. A vector holds twice the channels.
    const double cycles_per_tap = 0.55 + 0.15 * window_.x.stride;
    return {(chain.vectors_in(output) * taps() * cycles_per_tap + epilogue_cycles(chain)) / 2,
            1.0 * taps() * window_.input_channels * sizeof(uint16_t)};
  }

  size_t scratch_bytes(const Chain& /*chain*/, int /*rows*/) const override {
    return sizeof(simd::DepthwiseRow) * window_.y.size;
  }

  void prepare(const Chain& chain, backend::WeightCache& weights) override {
    prepare_epilogue(chain, weights, false);
    std::vector<ir::Constant> sources = {filter().weights->constant};
    if (filter().bias != nullptr) sources.push_back(filter().bias->constant);
    packed_ = weights.get<Packed>(
        std::move(sources), fmt::format("cpu {} {}", name(), to_string(filter().weights->shape)),
        [&] { return pack(); });
  }

  void run(const Frame& frame, Span span, Span channels) const override {
    const ir::WindowAxis& x = window_.x;
    auto* const lines = reinterpret_cast<simd::DepthwiseRow*>(frame.scratch);
    simd::Depthwise job{.rows = lines,
                        .taps = x.size,
                        .stride = x.stride,
                        .input_width = x.input,
                        .width = x.output,
                        .pitch = frame[input].value->pitch,
                        .tap_stride = window_.input_channels * ptrdiff_t{sizeof(uint16_t)},
                        .channels = channels,
                        .epilogue = epilogue(),
                        .gain = packed_->gain};
    const auto* const weights = reinterpret_cast<const std::byte*>(packed_->values.data());
    job.epilogue.bias = weights + taps() * job.tap_stride;
    for (int y = span.begin; y < span.end; ++y) {
      job.to = destination(frame, y);
      job.row_count = 0;
      for (int tap = 0, at = y * rows.stride - rows.pad; tap < rows.size; ++tap, ++at) {
        if (at < 0 || at >= rows.input) continue;
        lines[job.row_count++] = {frame[input].row(at), weights + job.tap_stride * tap * x.size,
                                  -x.pad};
      }
      frame.kernels.depthwise_float16(job);
      apply_after(frame, {y, y + 1}, channels);
    }
  }

 private:
  struct Packed {
    /// [tap][channel], and then the biases.
    std::vector<uint16_t> values;
    /// The power of two that they were divided by, so that no sum overflows.
    float gain = 1;
  };

  int taps() const { return window_.y.size * window_.x.size; }

  Packed pack() const {
    const Bytes stored = floats_of(*filter().weights);
    const size_t channels = window_.input_channels;
    const auto value = [&](int tap, size_t channel) {
      return tap < taps() ? stored.as<float>()[filter().index(tap, channel)] : real_bias()[channel];
    };
    Packed packed;
    for (size_t channel = 0; channel < channels; ++channel) {
      double sum = std::abs(value(taps(), channel));
      for (int tap = 0; tap < taps(); ++tap)
        sum += double{kLargestInput} * std::abs(value(tap, channel));
      while (std::isfinite(sum) && sum / packed.gain > kLargestSum) packed.gain *= 2;
    }
    for (int tap = 0; tap <= taps(); ++tap) {
      for (size_t channel = 0; channel < channels; ++channel)
        packed.values.push_back(half_from_float(value(tap, channel) / packed.gain));
    }
    return packed;
  }

  ir::Window window_;
  std::shared_ptr<const Packed> packed_;
};

/// Whether the window hangs over neither end by more than half its size.
bool is_centred(const ir::WindowAxis& axis) {
  const int last = (axis.output - 1) * axis.stride + axis.size - 1 - axis.pad;
  return axis.dilation == 1 && axis.pad <= axis.size / 2 && last - axis.size / 2 < axis.input;
}

}  // namespace

std::unique_ptr<Stage> make_float16_depthwise(Builder& builder, const ir::Op& op, Filter filter,
                                              const ir::Window& window, ValueId input) {
  const ir::WindowAxis& x = window.x;
  const bool has_loop =
      ((x.size == 3 || x.size == 5) && x.stride <= 2) || (x.size == 7 && x.stride == 1);
  if (filter.weights->type != DataType::kFloat32 || !has_loop ||
      x.output < simd::kNarrowestDepthwise || window.y.size % 2 == 0 || !is_centred(x) ||
      !is_centred(window.y) || !builder.can_take_halves(op, input, kLargestInput)) {
    return nullptr;
  }
  filter.precision = op.precision;
  auto stage = std::make_unique<Float16DepthwiseStage>(filter, window);
  stage->input = builder.require(input, {.encoding = Encoding::kF16});
  return stage;
}

}  // namespace triga::cpu
