#include "format/read_tensor.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/half.h"
#include "format/ggml.h"
#include "format/sparsity.h"
#include "format/tensor_type.h"
#include "ir/validate.h"

namespace triga::format {
namespace {

bool is_real(DataType type) {
  return type == DataType::kFloat32 || type == DataType::kFloat16 || type == DataType::kBFloat16 ||
         type == DataType::kFloat64;
}

const Record* details_of(const Record& record) {
  const Record* quantization = record.child("quantization");
  return quantization ? quantization->child("details") : nullptr;
}

/// What keeps Triga from computing with a tensor; empty if nothing does.
std::string obstacle_of(const Record& record) {
  const int64_t code = record.integer("type");
  const std::string_view type = tensor_type_name(code);
  if (data_type_of(code) == DataType::kOpaque && !is_ggml(type)) {
    return fmt::format("tensors of type {} are not supported", type);
  }
  if (const size_t rank = record.bytes("shape").size() / sizeof(int32_t); rank > ir::kMaxRank) {
    return fmt::format("rank {} is above the highest supported, {}", rank, ir::kMaxRank);
  }
  const auto is_set = [&](std::string_view name) {
    return record.find(name) && record.integer(name) != 0;
  };
  if (is_set("compression_type")) return "compressed weights are not supported";
  if (is_set("external_buffer")) return "weights in external files are not supported";
  const Record* details = details_of(record);
  if (details && (details->type().name != "BlockwiseQuantization" || !details->complete())) {
    return fmt::format("this form of quantization is not supported: {}", details->type().name);
  }
  return {};
}

void read_shape(const Record& record, ir::Tensor& tensor) {
  tensor.shape = ir::Shape(record.integers("shape"));
  const std::vector<int64_t> signature = record.integers("shape_signature");
  for (int axis = 0; axis < tensor.shape.rank() && axis < std::ssize(signature); ++axis) {
    if (signature[axis] < 0) tensor.free_dims |= 1 << axis;
  }
}

int32_t checked_zero_point(int64_t value, DataType type) {
  const bool is_unsigned =
      type == DataType::kUInt4 || type == DataType::kUInt8 || type == DataType::kUInt16;
  const int64_t span = int64_t{1} << std::min(bits_of(type), 32);
  const int64_t lowest = is_unsigned ? 0 : -span / 2;
  if (value < lowest || value >= lowest + span) {
    fail(ErrorCode::kInvalidModel, "zero point {} is outside the range of {}", value,
         name_of(type));
  }
  return static_cast<int32_t>(value);
}

int channel_axis(int64_t declared, const ir::Shape& shape, size_t scales) {
  // Converters give a bias the axis of its weights.
  const int64_t axis = shape.rank() == 1 && declared > 0 ? 0 : declared;
  if (axis < 0 || axis >= shape.rank()) {
    fail(ErrorCode::kInvalidModel, "quantized_dimension {} is not an axis of shape {}", declared,
         to_string(shape));
  }
  if (scales != static_cast<size_t>(shape[static_cast<int>(axis)])) {
    fail(ErrorCode::kInvalidModel, "{} scales do not match axis {} of shape {}", scales, axis,
         to_string(shape));
  }
  return static_cast<int>(axis);
}

ir::Quantization affine(const Record& parameters, const ir::Tensor& tensor, bool is_constant) {
  std::vector<float> scales = parameters.reals("scale");
  const size_t count = scales.size();
  // Some writers spell "not quantized" as a scale of zero on indices and masks.
  const bool placeholder = count == 1 && scales[0] == 0 && bits_of(tensor.type) > 16;
  if (count == 0 || placeholder) return {};

  for (float& scale : scales) {
    if (scale < 0 || !std::isfinite(scale)) {
      fail(ErrorCode::kInvalidModel, "a scale must be finite and not negative, not {}", scale);
    }
    // Converters give a tensor or channel of zeros a scale that is zero or denormal. Kernels divide
    // by the scale of what they compute, and take denormals as zero, so there it is raised.
    constexpr float kLeastNormal = std::numeric_limits<float>::min();
    if (scale < kLeastNormal) scale = is_constant ? 0 : kLeastNormal;
  }
  ir::Quantization result{.scales = std::move(scales)};
  std::vector<int64_t> zero_points = parameters.integers("zero_point");
  if (zero_points.size() <= 1) zero_points.resize(count, zero_points.empty() ? 0 : zero_points[0]);
  if (zero_points.size() != count) {
    fail(ErrorCode::kInvalidModel, "{} zero points do not match {} scales", zero_points.size(),
         count);
  }
  for (const int64_t value : zero_points) {
    result.zero_points.push_back(checked_zero_point(value, tensor.type));
  }
  if (count > 1) {
    result.axis = channel_axis(parameters.integer("quantized_dimension"), tensor.shape, count);
  }
  return result;
}

float real_at(const Bytes& data, DataType type, size_t index) {
  if (type == DataType::kFloat32) return load_unaligned<float>(data.data() + 4 * index);
  const auto bits = load_unaligned<uint16_t>(data.data() + 2 * index);
  return type == DataType::kFloat16 ? float_from_half(bits) : float_from_bfloat16(bits);
}

/// The stored bytes themselves, if kernels can read them where they are.
ir::Constant dense_constant(const Bytes& data, DataType type) {
  if (type == DataType::kBool) {
    return ir::Constant::deferred([data] {
      AlignedBuffer truths(data.size());
      for (size_t i = 0; i < data.size(); ++i) truths.as<bool>()[i] = data.as<uint8_t>()[i] != 0;
      return Bytes(std::move(truths));
    });
  }
  const size_t alignment = std::clamp(bits_of(type) / 8, 1, 8);
  if (reinterpret_cast<uintptr_t>(data.data()) % alignment == 0) return ir::Constant(data);
  return ir::Constant::deferred([data] { return Bytes::copy_of(data.data(), data.size()); });
}

}  // namespace

int checked_index(int64_t index, size_t count, std::string_view what) {
  if (index < 0 || static_cast<uint64_t>(index) >= count) {
    fail(ErrorCode::kInvalidModel, "{} index {} is out of range: there are {}", what, index, count);
  }
  return static_cast<int>(index);
}

TensorReader::TensorReader(const Document& document, const Limits& limits) : limits_(limits) {
  for (const Record& buffer : document.model.children("buffers")) {
    with_context([&] { return fmt::format("buffer {}", buffers_.size()); },
                 [&] { buffers_.push_back(document.data_of(buffer)); });
    scales_left_ += 8 * static_cast<int64_t>(buffers_.back().size());
  }
}

Bytes TensorReader::data_of(const Record& record) const {
  const int64_t index = record.integer("buffer");
  if (index == 0 && buffers_.empty()) return {};
  return buffers_[checked_index(index, buffers_.size(), "buffer")];
}

ir::Quantization TensorReader::blockwise(const Record& details, const ir::Tensor& tensor,
                                         std::span<const Record> siblings) {
  const int64_t block_size = details.integer("block_size");
  if (block_size <= 0 || tensor.shape.back() % block_size != 0) {
    fail(ErrorCode::kInvalidModel, "block size {} does not divide the last axis of shape {}",
         block_size, to_string(tensor.shape));
  }
  const size_t count = tensor.shape.elements() / block_size;
  const auto stored = [&](std::string_view field) {
    const Record& record = siblings[checked_index(details.integer(field), siblings.size(), field)];
    return std::pair(data_of(record), data_type_of(record.integer("type")));
  };
  const auto holds_one_per_block = [&](std::string_view field) {
    const auto [data, type] = stored(field);
    const bool fits = field == "scales" ? is_real(type) && bits_of(type) <= 32
                                        : type == DataType::kInt8 || type == DataType::kInt32;
    return fits && data.size() * 8 == count * bits_of(type);
  };
  const auto operand = [&](std::string_view field) {
    auto result = stored(field);
    if (!holds_one_per_block(field)) {
      fail(ErrorCode::kInvalidModel, "{} blocks do not match {} of {} bytes of {}", count, field,
           result.first.size(), name_of(result.second));
    }
    return result;
  };

  const auto [scales, scale_type] = operand("scales");
  if ((scales_left_ -= static_cast<int64_t>(count)) < 0) {
    fail(ErrorCode::kLimitExceeded, "shared blockwise scales expand far beyond the file's size");
  }
  std::vector<float> reals(count);
  for (size_t i = 0; i < count; ++i) {
    // Half precision rounds the scale of a near-empty block to zero, which is harmless.
    reals[i] = real_at(scales, scale_type, i);
    if (!std::isfinite(reals[i])) {
      fail(ErrorCode::kInvalidModel, "a scale must be finite, not {}", reals[i]);
    }
  }
  ir::Quantization result{.scales = std::move(reals), .block_size = static_cast<int>(block_size)};
  // Writers that have no zero points give -1, or leave the field at 0, which names any tensor.
  const int64_t named = details.integer("zero_points");
  if (named < 0 || (named == 0 && !holds_one_per_block("zero_points"))) {
    if (zeros_.size() < count) zeros_ = std::vector<int32_t>(count);
    result.zero_points = zeros_.first(count);
    return result;
  }
  const auto [zero_points, type] = operand("zero_points");
  const ScalarType scalar{bits_of(type) / 8, true};
  for (size_t i = 0; i < count; ++i) {
    const int64_t value = load_integer(zero_points.data() + i * scalar.size, scalar);
    result.zero_points.push_back(checked_zero_point(value, tensor.type));
  }
  return result;
}

ir::Constant TensorReader::constant(const Record& record, ir::Tensor& tensor) {
  Bytes data = data_of(record);
  const Record* sparsity = record.child("sparsity");
  if (sparsity && !sparsity->children("dim_metadata").empty()) {
    return with_context([] { return "sparsity"; },
                        [&] { return sparse_constant(*sparsity, tensor, data); });
  }
  if (const std::string_view type = tensor_type_name(record.integer("type")); is_ggml(type)) {
    return ggml_constant(type, tensor.shape, data);
  }
  if (data.empty()) return {};
  if (data.size() < tensor.byte_size()) {
    fail(ErrorCode::kInvalidModel, "{} needs {} bytes, but its buffer has {}", describe(tensor),
         tensor.byte_size(), data.size());
  }
  data = data.slice(0, tensor.byte_size());
  const auto [entry, is_first] = first_users_.try_emplace(record.integer("buffer"), tensor);
  ir::Tensor& first = entry->second;
  if (is_first) first.constant = dense_constant(data, tensor.type);
  const bool is_twin = first.type == tensor.type && first.shape == tensor.shape &&
                       first.quantization == tensor.quantization;
  if (!is_twin) return dense_constant(data, tensor.type);
  tensor.quantization = first.quantization;
  return first.constant;
}

ReadTensor TensorReader::read(const Record& record, std::span<const Record> siblings) {
  ReadTensor result{.obstacle = obstacle_of(record)};
  ir::Tensor& tensor = result.tensor;
  tensor.name = record.text("name");
  tensor.is_variable = record.integer("is_variable") != 0;
  if (record.bytes("shape").size() <= ir::kMaxRank * sizeof(int32_t)) read_shape(record, tensor);
  if (!result.obstacle.empty()) {
    tensor.type = DataType::kOpaque;
    ir::check_size(tensor, limits_);
    const bool external = record.find("external_buffer") && record.integer("external_buffer") != 0;
    if (!data_of(record).empty() || external) tensor.constant = ir::Constant(data_of(record));
    return result;
  }

  const int64_t code = record.integer("type");
  tensor.type = is_ggml(tensor_type_name(code)) ? DataType::kFloat32 : data_type_of(code);
  if (tensor.type == DataType::kResource) tensor.shape = {};
  ir::check_size(tensor, limits_);
  const Record* parameters = record.child("quantization");
  if (parameters && !is_real(tensor.type) && tensor.type != DataType::kBool) {
    const Record* details = details_of(record);
    tensor.quantization = details ? blockwise(*details, tensor, siblings)
                                  : affine(*parameters, tensor, !data_of(record).empty());
  }
  tensor.constant = constant(record, tensor);
  if (tensor.is_constant() && (tensor.is_variable || tensor.type == DataType::kResource)) {
    fail(ErrorCode::kInvalidModel, "a variable or resource must not have constant data");
  }
  return result;
}

}  // namespace triga::format
