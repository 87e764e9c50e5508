#include "backend/cpu/stages/filter.h"

#include <algorithm>
#include <cmath>

#include "backend/cpu/chain/map_stage.h"

namespace triga::cpu {
namespace {

/// `value(channel % period)` for each of `channels`, with room for a vector to start at any.
template <typename T, typename Function>
std::vector<T> per_channel(int channels, int period, const Function& value) {
  std::vector<T> values(channels + simd::kMaxLanes);
  for (int first = 0; first < channels; first += period) {
    for (int channel = 0; channel < period; ++channel) values[first + channel] = value(channel);
  }
  return values;
}

}  // namespace

Bytes Filter::int8_weights() const {
  Bytes stored = int8_of(*weights);
  if (joined_groups == 1) return stored;
  const size_t depth = weights->shape.back();
  const size_t taps = stored.size() / channels / depth;
  AlignedBuffer joined(stored.size() * joined_groups);
  std::fill_n(joined.as<int8_t>(), joined.size(), static_cast<int8_t>(int8_zero_point(*weights)));
  for (size_t run = 0; run < channels * taps; ++run) {
    const size_t place = run / taps / group_outputs % joined_groups;
    std::copy_n(stored.data() + run * depth, depth,
                joined.data() + (run * joined_groups + place) * depth);
  }
  return Bytes(std::move(joined));
}

std::string Filter::with_precision(std::string name) const {
  if (precision != Precision::kDefault) name.append("_").append(ir::name_of(precision));
  return name;
}

std::optional<Filter> filter_of(const ir::Graph& graph, const ir::Op& op, size_t input,
                                int channel_axis, size_t bias) {
  Filter filter{&graph.input(op, 1), op.has_input(bias) ? &graph.input(op, bias) : nullptr};
  const std::optional<Numerics> numerics = numerics_of(graph.input(op, input), *filter.weights,
                                                       channel_axis, filter.bias, graph.output(op));
  if (!numerics) return {};
  filter.numerics = *numerics;
  filter.channels = filter.weights->shape[channel_axis];
  return filter;
}

bool FilterStage::takes_activation() const {
  return !filter_.is_quantized() && activation == simd::Activation::kNone &&
         !std::isfinite(bounds.min) && takes_bounds();
}

bool FilterStage::has_float16_after() const {
  using enum simd::MapOp;
  return has_float16_sums && (after == kSwish || after == kGelu || after == kGeluTanh);
}

double FilterStage::epilogue_cycles(const Chain& chain) const {
  // For each vector of results, counted from the instructions of x86.
  constexpr double kCyclesToStore = 1.5;
  constexpr double kCyclesToRequantize = 3.5;
  constexpr double kCyclesForResidual = 0.5;
  constexpr double kCyclesForActivation = 1.5;
  double cycles = filter_.is_quantized() ? kCyclesToRequantize : kCyclesToStore;
  if (other != kNoValue) cycles += kCyclesForResidual;
  if (activation != simd::Activation::kNone) cycles += kCyclesForActivation;
  if (takes_float16_residual()) cycles /= 2;
  if (after != simd::MapOp::kCopy)
    cycles += cycles_per_vector(after) / (has_float16_after() ? 2 : 1);
  return cycles * chain.vectors_in(output);
}

void FilterStage::prepare_epilogue(const Chain& chain, backend::WeightCache& cache,
                                   bool has_integer_sums, std::span<const int32_t> extra_bias,
                                   std::span<const float> weight_scales) {
  const Value& result = chain[output];
  const int channels = result.grid.channels;
  const int period = filter_.channels;
  const bool is_quantized = filter_.is_quantized();
  const Bytes bias = filter_.bias != nullptr ? filter_.bias->constant.pin() : Bytes();
  const auto whole_bias = [&](int channel) -> int64_t {
    if (!is_quantized || bias.empty()) return 0;
    return filter_.bias->type == DataType::kInt64 ? bias.as<int64_t>()[channel]
                                                  : bias.as<int32_t>()[channel];
  };

  if (!has_integer_sums || !is_quantized) {
    real_bias_ = share(cache, per_channel<float>(channels, period, [&](int channel) {
                         return is_quantized || bias.empty()
                                    ? static_cast<float>(whole_bias(channel))
                                    : bias.as<float>()[channel];
                       }));
    epilogue_.bias = real_bias_->data();
  }
  if (has_integer_sums) {
    std::vector<int32_t> sums = per_channel<int32_t>(channels, period, whole_bias);
    for (size_t channel = 0; channel < extra_bias.size(); ++channel) {
      sums[channel] = static_cast<int32_t>(int64_t{sums[channel]} + extra_bias[channel]);
    }
    integer_bias_ = share(cache, std::move(sums));
    epilogue_.bias = integer_bias_->data();
  }
  if (is_quantized || has_integer_sums) {
    const double ratio = static_cast<double>(chain[input].scale) / result.scale;
    scales_ =
        share(cache, per_channel<float>(channels, period, [&](int channel) {
                return static_cast<float>(
                    ratio * (weight_scales.empty() ? filter_.weights->quantization.scale(channel)
                                                   : weight_scales[channel]));
              }));
    epilogue_.scale = scales_->data();
  }
  if (activation == simd::Activation::kSlope) {
    const Bytes given = slopes != nullptr ? slopes->constant.pin() : Bytes();
    const std::span<const float> values =
        given.empty() ? std::span<const float>(&slope, 1) : given.as<float>();
    slopes_ = share(cache, per_channel<float>(channels, static_cast<int>(values.size()),
                                              [&](int channel) { return values[channel]; }));
    epilogue_.slope = slopes_->data();
  }
  epilogue_.activation = activation;
  epilogue_.output = output_to(result);
  epilogue_.pitch = result.pitch;
  if (other != kNoValue) {
    epilogue_.residual_channels = chain[other].grid.channels;
    epilogue_.has_float16_residual = chain[other].format.encoding == Encoding::kF16;
    epilogue_.residual_pitch = chain[other].pitch;
  }
}

simd::Epilogue FilterStage::epilogue_from(int first, int count) const {
  simd::Epilogue part = epilogue_;
  // Both kinds of bias are four bytes wide.
  part.bias = static_cast<const int32_t*>(part.bias) + first;
  if (part.scale != nullptr) part.scale += first;
  if (part.slope != nullptr) part.slope += first;
  part.residual_channels = std::min(part.residual_channels - first, count);
  return part;
}

simd::Destination FilterStage::destination(const Frame& frame, int y, int channel) const {
  const int element = epilogue_.has_float16_residual ? sizeof(uint16_t) : sizeof(float);
  return {frame[output].at(y, channel),
          other != kNoValue ? frame[other].row(y) + channel * element : nullptr};
}

int FilterStage::run_of_rows(const Frame& frame, int y, int end) const {
  const int width = frame[output].value->grid.width;
  const int count = frame[output].run_of_rows(y, end, width);
  return other != kNoValue ? frame[other].run_of_rows(y, y + count, width) : count;
}

void FilterStage::apply_after(const Frame& frame, Span rows, Span channels) const {
  if (after == simd::MapOp::kCopy) return;
  const Plane& plane = frame[output];
  const int width = plane.value->grid.width;
  for (int y = rows.begin, count = 0; y < rows.end; y += count) {
    count = plane.run_of_rows(y, rows.end, width);
    const simd::Map job{.op = after,
                        .a = plane.source(y, channels.begin),
                        .to = {plane.at(y, channels.begin), plane.value->pitch},
                        .pixels = count * width,
                        .channels = channels.end - channels.begin};
    has_float16_after() ? frame.kernels.activate_float16(job) : run_map(frame.kernels, job);
  }
}

}  // namespace triga::cpu
