#include "backend/cpu/cell_parts.h"

#include <fmt/core.h>

#include <cmath>

#include "backend/cpu/chain/map_stage.h"
#include "ir/types.h"

namespace triga::cpu {

Storage::Storage(const ir::Tensor& tensor, float limit) : bytes(bits_of(tensor.type) / 8) {
  if (limit > 0) output = {{}, false, true, -limit, limit};
  if (!ir::is_quantized(tensor)) return;
  const int zero = tensor.quantization.zero_point();
  const auto [least, most] = ir::range_of(tensor.type);
  scale = tensor.quantization.scale();
  const float steps = limit > 0 ? std::round(limit / scale) : INFINITY;
  output = {{bytes == 1 ? Encoding::kS8 : Encoding::kI16, zero},
            true,
            true,
            std::max(static_cast<float>(least - zero), -steps),
            std::min(static_cast<float>(most - zero), steps)};
}

bool is_usual_bias(const ir::Tensor& bias, const ir::Tensor& input) {
  return bias.is_constant() &&
         bias.type == (input.type == DataType::kFloat32 ? DataType::kFloat32 : DataType::kInt32);
}

std::vector<float> real_bias(const ir::Tensor& bias, double integer_scale) {
  if (bias.type == DataType::kFloat32) {
    const Bytes values = bias.constant.pin();
    return {values.as<float>().begin(), values.as<float>().end()};
  }
  std::vector<float> reals;
  for (const int64_t value : ir::integers_of(bias))
    reals.push_back(static_cast<float>(integer_scale * static_cast<double>(value)));
  return reals;
}

CellProduct::CellProduct(const Machine& machine, const ir::Graph& graph, const ir::Op& op,
                         const std::vector<size_t>& weight_inputs, backend::WeightCache& cache,
                         bool unscaled)
    : kernels_(machine.kernels) {
  const ir::Tensor& first = graph.input(op, weight_inputs[0]);
  depth_ = first.shape[1];
  width_ = first.shape[0] * static_cast<int>(weight_inputs.size());
  zeros_.resize(width_ + simd::kMaxLanes);
  if (!ir::is_quantized(graph.input(op)) && ir::is_quantized(first))
    rounds_asymmetrically_ = op.attributes.flag("asymmetric_quantize_inputs");

  std::vector<ir::Constant> sources;
  std::string key =
      fmt::format("cpu cell {} {} {}", kernels_.lanes, unscaled, to_string(first.shape));
  for (const size_t input : weight_inputs) {
    sources.push_back(graph.input(op, input).constant);
    key += quantization_key(graph.input(op, input));
  }
  weights_ = cache.get<PackedWeights>(std::move(sources), key, [&] {
    std::vector<float> joined;
    for (const size_t input : weight_inputs) {
      const Bytes values = floats_of(graph.input(op, input), unscaled);
      joined.insert(joined.end(), values.as<float>().begin(), values.as<float>().end());
    }
    return pack_floats(machine, joined.data(), {width_, 1, depth_});
  });
}

void CellProduct::read(const simd::Source& left, int count, float* to) const {
  simd::Map job{.a = left, .to = float_target(to, depth_), .pixels = count, .channels = depth_};
  if (!rounds_asymmetrically_) return run_map(kernels_, job);
  for (job.pixels = 1; count > 0; --count, job.a.data += job.a.pitch, job.to.data += job.to.pitch) {
    round_floats(kernels_, kernels_.choose_rounding(job.a.data, depth_, *rounds_asymmetrically_),
                 job);
  }
}

void CellProduct::run(const simd::Source& left, int count, float* room, const float* bias,
                      const simd::Target& sums) const {
  read(left, count, room);
  simd::Source rows = float_source(room, depth_);
  const simd::GemmRun run{&rows.data, {sums.data, bias ? nullptr : sums.data}, nullptr, count};
  kernels_.gemm_float({.weights = weights_->data.data(),
                       .vector_stride = weights_->vector_stride,
                       .steps = depth_,
                       .pitch = rows.pitch,
                       .columns = {0, width_},
                       .epilogue = {.bias = bias ? bias : zeros_.data(),
                                    .residual_channels = width_,
                                    .pitch = sums.pitch,
                                    .residual_pitch = sums.pitch},
                       .runs = &run,
                       .run_count = 1});
}

}  // namespace triga::cpu
