#include "backend/cpu/stages/byte_depthwise.h"

#include <fmt/core.h>

#include <numeric>

#include "base/math.h"

namespace triga::cpu {
namespace {

constexpr int kGroupTaps = 4;
/// A bias that scales to this saturates whatever is added to it, and still leaves room in an int32.
constexpr double kFarOut = 1 << 30;

int period_for(const ir::Window& window, int block_bytes) {
  // Each block of a period has weights of its own, which only a long row repays.
  constexpr int kMostBlocks = 16;
  const int channels = window.input_channels;
  const int64_t whole = std::lcm<int64_t>(channels, block_bytes);
  const bool wastes = round_up(channels, block_bytes) > channels * 9 / 8;
  const bool is_short = whole <= kMostBlocks * block_bytes && whole <= channels * window.x.output;
  return window.x.stride == 1 && wastes && is_short ? static_cast<int>(whole) : channels;
}

}  // namespace

std::unique_ptr<ByteDepthwiseStage> ByteDepthwiseStage::make(const Builder& builder,
                                                             const ir::Op& op, const Filter& filter,
                                                             const ir::Window& window) {
  const Machine& machine = builder.chain.machine;
  if (machine.kernels.depthwise_bytes == nullptr || filter.numerics != Numerics::kQuantized ||
      int8_zero_point(*filter.weights) == INT8_MIN) {
    return nullptr;
  }
  const std::vector<float>& scales = filter.weights->quantization.scales;
  const double largest_scale = 1.0 * *std::max_element(scales.begin(), scales.end()) *
                               builder.describe(op.inputs[0]).scale /
                               builder.describe(op.outputs[0]).scale;
  if (largest_scale * window.y.size * window.x.size * 255 * 255 > kFarOut / 2) return nullptr;
  return std::make_unique<ByteDepthwiseStage>(filter, window, machine);
}

ByteDepthwiseStage::ByteDepthwiseStage(const Filter& filter, const ir::Window& window,
                                       const Machine& machine)
    : FilterStage(filter),
      window_(window),
      block_bytes_(4 * machine.kernels.lanes),
      rows_at_once_(window.y.dilation == 1 && window.y.stride < window.y.size ? 2 : 1),
      parts_(int8_zero_point(*filter.weights) == 0 ? 1 : 2),
      period_(period_for(window, block_bytes_)) {
  rows = window.y;
}

bool ByteDepthwiseStage::add(std::unique_ptr<ByteDepthwiseStage> stage, Builder& builder,
                             const ir::Op& op, ValueId value) {
  const ir::Window window = stage->window_;
  const Encoding operand = builder.chain.machine.kernels.operand;
  stage->input =
      builder.require(value, padded_for(window, {.encoding = operand, .overreads = true}));
  if (!builder.add(std::move(stage), op,
                   {window.batch, window.y.output, window.x.output, window.output_channels})) {
    return false;
  }
  builder.require_bytes(builder.chain.stages.back()->output);
  return true;
}

int ByteDepthwiseStage::groups(int rows) const {
  return ceil_div((window_.y.size + (rows - 1) * window_.y.stride) * window_.x.size, kGroupTaps);
}

int ByteDepthwiseStage::blocks() const { return ceil_div(period_, block_bytes_); }

int ByteDepthwiseStage::channel_at(int place) const {
  const int lanes = block_bytes_ / 4;
  const int vector = place % block_bytes_ / lanes;
  const int lane = place % lanes;
  const int byte = place - place % block_bytes_ + lane / 4 * 16 + vector * 4 + lane % 4;
  return byte % window_.input_channels;
}

double ByteDepthwiseStage::cycles() const {
  // Vector instructions on x86, for a block of four vectors of sums: to load and interleave a group
  // of four taps, for its products, and to requantize one output row.
  constexpr int kToInterleave = 8;
  constexpr int kToMultiply = 4;
  constexpr int kToRequantize = 18;
  constexpr double kCyclesPerOperation = 0.55;
  const double operations =
      groups(rows_at_once_) * (kToInterleave + kToMultiply * rows_at_once_ * parts_) +
      kToRequantize * rows_at_once_;
  const double periods = 1.0 * window_.x.output * window_.input_channels / period_;
  return kCyclesPerOperation * operations * periods * blocks() * window_.batch * window_.y.output /
         rows_at_once_;
}

int ByteDepthwiseStage::channel_granule(const Chain& /*chain*/) const {
  return period_ == window_.input_channels ? block_bytes_ : window_.input_channels;
}

Cost ByteDepthwiseStage::cost(const Chain& /*chain*/) const {
  return {
      cycles(),
      1.0 * blocks() * block_bytes_ * groups(rows_at_once_) * kGroupTaps * rows_at_once_ * parts_,
      rows_at_once_ * window_.x.output};
}

size_t ByteDepthwiseStage::scratch_bytes(const Chain& /*chain*/, int /*rows*/) const {
  return sizeof(std::byte*) * kGroupTaps * groups(rows_at_once_);
}

AlignedBuffer ByteDepthwiseStage::pack() const {
  const Bytes stored = int8_of(*filter().weights);
  const std::span<const int8_t> values = stored.as<int8_t>();
  const auto offset = static_cast<int8_t>(-int8_zero_point(*filter().weights));
  const int taps = window_.y.size * window_.x.size;
  const size_t plane = size_t{1} * block_bytes_ * kGroupTaps;
  const size_t block_size = plane * groups(rows_at_once_) * rows_at_once_ * parts_;
  AlignedBuffer packed(blocks() * block_size);
  std::fill_n(packed.data(), packed.size(), std::byte{});
  std::vector<int> channels(block_bytes_);
  for (int block = 0; block < blocks(); ++block) {
    for (int i = 0; i < block_bytes_; ++i) channels[i] = channel_at(block * block_bytes_ + i);
    for (int row = 0; row < rows_at_once_; ++row) {
      for (int tap = 0; tap < taps; ++tap) {
        const int at = tap + row * window_.y.stride * window_.x.size;
        int8_t* to = packed.as<int8_t>() + block * block_size +
                     plane * (at / kGroupTaps * rows_at_once_ + row) * parts_ + at % kGroupTaps;
        for (const int channel : channels) {
          to[0] = values[filter().index(tap, channel)];
          if (parts_ > 1) to[plane] = offset;
          to += kGroupTaps;
        }
      }
    }
  }
  return packed;
}

void ByteDepthwiseStage::prepare(const Chain& chain, backend::WeightCache& weights) {
  const ir::Tensor& tensor = *filter().weights;
  weights_ = weights.get<AlignedBuffer>(
      {tensor.constant},
      fmt::format("cpu depthwise8 {} {} {} {} {} {}", block_bytes_, period_, rows_at_once_,
                  window_.y.stride, to_string(tensor.shape), quantization_key(tensor)),
      [&] { return pack(); });

  // The kernel multiplies stored inputs, so their zero point comes off with the bias.
  const int channels = window_.input_channels;
  const Bytes stored = int8_of(tensor);
  const int weight_zero = int8_zero_point(tensor);
  const int input_zero = chain[input].format.zero;
  std::vector<int32_t> corrections(channels);
  for (int tap = 0; tap < window_.y.size * window_.x.size; ++tap) {
    for (int channel = 0; channel < channels; ++channel)
      corrections[channel] -=
          input_zero * (stored.as<int8_t>()[filter().index(tap, channel)] - weight_zero);
  }
  prepare_epilogue(chain, weights, true, corrections);
  for (int place = 0; place < blocks() * block_bytes_; ++place) {
    const int channel = channel_at(place);
    const double bias = static_cast<const int32_t*>(epilogue().bias)[channel];
    const double limit = kFarOut / epilogue().scale[channel];
    bias_.push_back(static_cast<int32_t>(std::clamp(bias, -limit, limit)));
    scales_.push_back(epilogue().scale[channel]);
  }
}

void ByteDepthwiseStage::run(const Frame& frame, Span span, Span channels) const {
  const Plane& from = frame[input];
  const ir::WindowAxis& x = window_.x;
  const ptrdiff_t pitch = window_.input_channels;
  const ptrdiff_t group_stride = ptrdiff_t{block_bytes_} * kGroupTaps * rows_at_once_ * parts_;
  auto* const taps = reinterpret_cast<const std::byte**>(frame.scratch);
  simd::ByteDepthwise job{.taps = taps,
                          .weights = weights_->data(),
                          .block_stride = group_stride * groups(rows_at_once_),
                          .group_stride = group_stride,
                          .parts = parts_,
                          .bias = bias_.data(),
                          .scale = scales_.data(),
                          .period = period_,
                          .input_step = ptrdiff_t{period_} * x.stride,
                          .bytes = period_ == pitch ? channels : Span{0, period_},
                          .row_bytes = x.output * window_.input_channels,
                          .output = epilogue().output};
  for (int y = span.begin; y < span.end; y += rows_at_once_) {
    const int count = std::min(rows_at_once_, span.end - y);
    const std::byte** tap = taps;
    for (int j = 0; j < rows.size + (count - 1) * rows.stride; ++j) {
      const int at = y * rows.stride - rows.pad + j * rows.dilation;
      const std::byte* row = at >= 0 && at < rows.input ? from.row(at) : from.zero_row();
      for (int i = 0; i < x.size; ++i) *tap++ = row + (i * x.dilation - x.pad) * pitch;
    }
    job.groups = groups(count);
    std::fill(tap, taps + kGroupTaps * job.groups, taps[0]);
    job.rows[0] = frame[output].row(y);
    job.rows[1] = count > 1 ? frame[output].row(y + 1) : nullptr;
    frame.kernels.depthwise_bytes(job);
  }
}

}  // namespace triga::cpu
