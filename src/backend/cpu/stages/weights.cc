#include "backend/cpu/stages/weights.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <span>

#include "backend/cpu/chain/value.h"
#include "base/math.h"
#include "ir/types.h"
#include "reference/packed.h"

namespace triga::cpu {
namespace {

bool is_signed_and_narrow(DataType type) {
  return type == DataType::kInt8 || type == DataType::kInt4 || type == DataType::kInt2;
}

bool has_scale_per_channel(const ir::Tensor& weights, int channel_axis) {
  const ir::Quantization& quantization = weights.quantization;
  if (quantization.per_tensor()) return true;
  return quantization.block_size == 0 && quantization.axis == channel_axis &&
         std::all_of(quantization.zero_points.begin(), quantization.zero_points.end(),
                     [](int32_t zero) { return zero == 0; });
}

/// The consecutive elements that share a scale.
int64_t scale_run(const ir::Tensor& tensor) {
  const ir::Quantization& quantization = tensor.quantization;
  if (quantization.block_size > 0) return quantization.block_size;
  if (quantization.per_tensor()) return tensor.shape.elements();
  return tensor.shape.elements(quantization.axis + 1, tensor.shape.rank());
}

int32_t sum_of(const int8_t* values, int64_t count) {
  // Eight at a time, as unsigned bytes that are added in 16-bit fields. Compilers leave a plain
  // loop scalar at -O2, where it takes longer than all the rest of packing.
  constexpr uint64_t kEvenBytes = 0x00ff00ff00ff00ff;
  constexpr int64_t kLongestRun = 256;
  int32_t sum = 0;
  int64_t at = 0;
  while (at + 8 <= count) {
    uint64_t fields = 0;
    const int64_t first = at;
    for (; at + 8 <= std::min(count, first + kLongestRun); at += 8) {
      uint64_t word = 0;
      std::memcpy(&word, values + at, sizeof word);
      word ^= 0x8080808080808080;
      fields += (word & kEvenBytes) + (word >> 8 & kEvenBytes);
    }
    sum += static_cast<int32_t>(fields * 0x0001000100010001 >> 48) -
           128 * static_cast<int32_t>(at - first);
  }
  return std::accumulate(values + at, values + count, sum);
}

/// The columns one after another, with zeros that bring each segment to `depth`.
template <typename T>
std::vector<T> tidied(const Machine& machine, const T* values, DataType type,
                      const Columns& columns, int64_t depth) {
  const int64_t length = depth * columns.segments;
  std::vector<T> tidy(length * columns.count);
  const int64_t step = columns.interleaved ? columns.count : 1;
  const permute::Region region{{{columns.count, columns.interleaved ? 1 : columns.length(), length},
                                {columns.segments, columns.depth * step, depth},
                                {columns.depth, step, 1}}};
  permute::Copy({region}, {type}, {type}, machine.isa).run(values, tidy.data());
  return tidy;
}

}  // namespace

std::optional<Numerics> numerics_of(const ir::Tensor& input, const ir::Tensor& weights,
                                    int channel_axis, const ir::Tensor* bias,
                                    const ir::Tensor& output) {
  if (!weights.is_constant() || (bias != nullptr && !bias->is_constant())) return {};
  if (weights.shape.elements() == 0 || !format_of(input) || input.type != output.type) return {};
  const bool is_float = input.type == DataType::kFloat32;
  const bool is_wide = input.type == DataType::kInt16;
  if (bias != nullptr && bias->type != (is_float ? DataType::kFloat32 : DataType::kInt32) &&
      !(is_wide && bias->type == DataType::kInt64))
    return {};
  if (weights.type == DataType::kFloat32)
    return is_float ? std::optional(Numerics::kFloat) : std::nullopt;

  const bool is_narrow = is_signed_and_narrow(weights.type);
  if (!ir::is_quantized(weights) || (!is_narrow && weights.type != DataType::kUInt8)) return {};
  if (is_float && is_narrow && weights.quantization.block_size > 0) return Numerics::kFloat;
  if (!has_scale_per_channel(weights, channel_axis)) return {};
  // Beyond this depth a sum could leave an int32.
  constexpr int64_t kMaxDepth = 1 << 15;
  const int64_t depth = weights.shape.elements() / weights.shape[channel_axis];
  if (is_float) {
    return is_narrow && depth <= 2 * kMaxDepth && weights.quantization.zero_point() == 0
               ? std::optional(Numerics::kHybrid)
               : std::nullopt;
  }
  if (is_wide) return is_narrow ? std::optional(Numerics::kWide) : std::nullopt;
  if (depth > kMaxDepth) return {};
  if (!is_narrow && !weights.quantization.per_tensor()) return {};
  return Numerics::kQuantized;
}

Bytes int8_of(const ir::Tensor& weights) {
  Bytes stored = weights.constant.pin();
  if (weights.type == DataType::kInt8) return stored;
  const int64_t count = weights.shape.elements();
  AlignedBuffer buffer(count);
  auto* values = buffer.as<int8_t>();
  if (weights.type == DataType::kUInt8) {
    const uint8_t* bytes = stored.as<uint8_t>().data();
    for (int64_t i = 0; i < count; ++i) values[i] = static_cast<int8_t>(bytes[i] - 128);
  } else {
    const int bits = bits_of(weights.type);
    const unsigned sign = 1U << (bits - 1);
    for (int64_t i = 0; i < count; ++i) {
      values[i] =
          static_cast<int8_t>((reference::get_packed(stored.data(), i, bits) ^ sign) - sign);
    }
  }
  return Bytes(std::move(buffer));
}

int int8_zero_point(const ir::Tensor& weights, size_t group) {
  return weights.quantization.zero_point(group) - (weights.type == DataType::kUInt8 ? 128 : 0);
}

Bytes floats_of(const ir::Tensor& tensor, bool centered) {
  if (tensor.type == DataType::kFloat32) return tensor.constant.pin();
  const Bytes narrow = int8_of(tensor);
  const std::span<const int8_t> values = narrow.as<int8_t>();
  AlignedBuffer buffer(values.size() * sizeof(float));
  auto* floats = buffer.as<float>();
  const size_t run = scale_run(tensor);
  const size_t groups = tensor.quantization.scales.size();
  for (size_t first = 0, group = 0; first < values.size(); first += run) {
    const int zero = int8_zero_point(tensor, group);
    const float scale = centered ? 1 : tensor.quantization.scale(group);
    const size_t end = std::min(first + run, values.size());
    for (size_t i = first; i < end; ++i) floats[i] = static_cast<float>(values[i] - zero) * scale;
    group = group + 1 < groups ? group + 1 : 0;
  }
  return Bytes(std::move(buffer));
}

std::string quantization_key(const ir::Tensor& weights) {
  const auto hash = [](const auto& values) {
    return std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(values.data()), std::span(values).size_bytes()});
  };
  return fmt::format("{} {:x} {:x}", name_of(weights.type), hash(weights.quantization.scales),
                     hash(weights.quantization.zero_points));
}

permute::Copy plan_packing(const Machine& machine, const Columns& columns, permute::Element from,
                           DataType to) {
  const int64_t depth_split = columns.depth_split;
  const int64_t lanes = machine.kernels.lanes;
  const int64_t width = lanes / depth_split;
  const int64_t length = columns.length();
  const int64_t whole = columns.count / width;
  const int64_t rest = columns.count % width;
  const int64_t column_stride = columns.interleaved ? 1 : length;
  const int64_t depth_stride = columns.interleaved ? columns.count : 1;
  const permute::Axis along{length / depth_split, depth_stride * depth_split, lanes};
  const permute::Axis within{depth_split, depth_stride, 1};
  std::vector<permute::Region> regions;
  if (whole > 0) {
    regions.push_back({{{whole, width * column_stride, width * length},
                        along,
                        {width, column_stride, depth_split},
                        within}});
  }
  if (rest > 0) {
    const int64_t last = whole * width * length;
    regions.push_back(
        {{along, {rest, column_stride, depth_split}, within}, whole * width * column_stride, last});
    regions.push_back({{{length / depth_split, 0, lanes}, {lanes - rest * depth_split, 0, 1}},
                       0,
                       last + rest * depth_split,
                       true});
  }
  return {regions, from, {to}, machine.isa};
}

PackedWeights pack_floats(const Machine& machine, const float* values, const Columns& columns) {
  if (columns.depth % columns.depth_split != 0) {
    const Columns whole{columns.count, columns.segments,
                        round_up(columns.depth, columns.depth_split), false, columns.depth_split};
    return pack_floats(
        machine, tidied(machine, values, DataType::kFloat32, columns, whole.depth).data(), whole);
  }
  const ptrdiff_t stride =
      columns.length() / columns.depth_split * machine.kernels.lanes * sizeof(float);
  PackedWeights packed{AlignedBuffer(machine.vectors(columns.count * columns.depth_split) * stride),
                       stride};
  plan_packing(machine, columns, {}, DataType::kFloat32).run(values, packed.data.data());
  return packed;
}

PackedWeights pack_int8(const Machine& machine, const simd::ProductKernel& kernel,
                        const int8_t* values, const Columns& columns) {
  // A group is moved as one element, so first make each column one run of whole groups.
  const int group = kernel.group;
  const int64_t depth = round_up(columns.depth, group);
  const int64_t length = depth * columns.segments;
  std::vector<int8_t> tidy;
  if (columns.interleaved || depth != columns.depth) {
    tidy = tidied(machine, values, DataType::kInt8, columns, depth);
    values = tidy.data();
  }
  const ptrdiff_t stride = length / columns.depth_split * machine.kernels.lanes;
  PackedWeights packed{AlignedBuffer(machine.vectors(columns.count * columns.depth_split) * stride),
                       stride};
  const DataType element = group == 8   ? DataType::kInt64
                           : group == 4 ? DataType::kInt32
                                        : DataType::kInt16;
  plan_packing(machine,
               {columns.count, 1, static_cast<int>(length / group), false, columns.depth_split},
               {element}, element)
      .run(values, packed.data.data());
  if (kernel.weight_offset != 0) {
    // The only offset is 128, which flips the sign bit.
    for (uint64_t& word : std::span(packed.data.as<uint64_t>(), packed.data.size() / 8))
      word ^= 0x8080808080808080;
  }
  packed.sums.resize(columns.count);
  for (int column = 0; column < columns.count; ++column)
    packed.sums[column] = sum_of(values + column * length, length);
  packed.has_lowest_weight = std::memchr(values, 0x80, columns.count * length) != nullptr;
  return packed;
}

PackedWeights pack_as_int8(const Machine& machine, const simd::ProductKernel& kernel,
                           const float* values, Columns columns) {
  std::vector<float> tidy;
  if (columns.interleaved) {
    tidy = tidied(machine, values, DataType::kFloat32, columns, columns.depth);
    values = tidy.data();
    columns.interleaved = false;
  }
  const int64_t length = columns.length();
  std::vector<int8_t> rounded(length * columns.count);
  std::vector<float> scales;
  for (int64_t first = 0; first < rounded.size(); first += length) {
    const simd::Rounding rounding = machine.kernels.choose_rounding(
        reinterpret_cast<const std::byte*>(values + first), static_cast<int>(length), false);
    // The sum leaves the nearest integer in the low bits, whatever the value.
    constexpr float kRounder = 0x1.8p23F;
    for (int64_t i = first; i < first + length; ++i)
      rounded[i] =
          static_cast<int8_t>(std::bit_cast<int32_t>(values[i] * rounding.inverse + kRounder));
    scales.push_back(rounding.scale);
  }
  PackedWeights packed = pack_int8(machine, kernel, rounded.data(), columns);
  packed.scales = std::move(scales);
  return packed;
}

}  // namespace triga::cpu
