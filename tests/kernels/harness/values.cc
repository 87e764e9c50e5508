#include "kernels/harness/values.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "base/error.h"
#include "ir/types.h"
#include "reference/error_bounds.h"
#include "reference/packed.h"

namespace triga::testing {
namespace {

/// Calls `body` with a value of the C++ type for `type`.
template <typename Body>
auto with_type(DataType type, const Body& body) {
  switch (type) {
    case DataType::kFloat32:
    case DataType::kComplex64: return body(float{});
    case DataType::kInt8: return body(int8_t{});
    case DataType::kInt16: return body(int16_t{});
    case DataType::kInt32: return body(int32_t{});
    case DataType::kInt64: return body(int64_t{});
    case DataType::kUInt8:
    case DataType::kBool: return body(uint8_t{});
    default: fail(ErrorCode::kUnsupported, "the kernel suite has no {} values", name_of(type));
  }
}

}  // namespace

std::map<ir::TensorId, Bytes> evaluate(const ir::Graph& graph, const ir::Op& op, Values& values) {
  if (const std::string refusal = reference::refusal(graph, op); !refusal.empty()) {
    fail(ErrorCode::kUnsupported, "{}: {}", describe(op), refusal);
  }
  std::vector<void*> inputs, outputs;
  std::map<ir::TensorId, Bytes> states;
  for (const ir::TensorId id : op.inputs) {
    Bytes bytes = id == ir::kNoTensor ? Bytes() : values[id];
    if (id != ir::kNoTensor && graph.tensors[id].is_variable) {
      bytes = states[id] = Bytes::copy_of(bytes.data(), bytes.size());
    }
    inputs.push_back(const_cast<std::byte*>(bytes.data()));
  }
  for (const ir::TensorId id : op.outputs) {
    AlignedBuffer buffer(graph.tensors[id].byte_size());
    outputs.push_back(buffer.data());
    values[id] = Bytes(std::move(buffer));
  }
  const reference::Routine routine = reference::bind_unrounded(graph, op);
  const AlignedBuffer scratch(routine.scratch_bytes);
  routine.run({inputs, outputs, scratch.data()});
  return states;
}

std::vector<double> stored_values(const ir::Tensor& tensor, const Bytes& bytes) {
  if (const int bits = bits_of(tensor.type); bits < 8) {
    const int sign = 1 << (bits - 1);
    std::vector<double> values(tensor.shape.elements());
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = static_cast<int>(reference::get_packed(bytes.data(), i, bits) ^ sign) - sign;
    }
    return values;
  }
  return with_type(tensor.type, [&]<typename T>(T) {
    const auto values = bytes.as<T>();
    return std::vector<double>(values.begin(), values.end());
  });
}

std::vector<double> real_values(const ir::Tensor& tensor, const Bytes& bytes) {
  std::vector<double> values = stored_values(tensor, bytes);
  const ir::Quantization& quantization = tensor.quantization;
  if (!ir::is_quantized(tensor)) return values;
  const size_t run = quantization.block_size > 0
                         ? quantization.block_size
                         : tensor.shape.elements(quantization.axis + 1, tensor.shape.rank());
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t group = quantization.per_tensor() ? 0 : i / run % quantization.scales.size();
    values[i] = quantization.scale(group) * (values[i] - quantization.zero_point(group));
  }
  return values;
}

Bytes store(DataType type, std::span<const double> values) {
  const auto whole = [&](double value) {
    const ir::Range<int64_t> range = ir::range_of(type);
    return std::clamp<int64_t>(std::llround(value), range.min, range.max);
  };
  if (const int bits = bits_of(type); bits < 8) {
    std::vector<uint8_t> packed((values.size() * bits + 7) / 8);
    for (size_t i = 0; i < values.size(); ++i) {
      reference::set_packed(packed.data(), i, bits, static_cast<unsigned>(whole(values[i])));
    }
    return Bytes::copy_of<uint8_t>(packed);
  }
  return with_type(type, [&]<typename T>(T) {
    AlignedBuffer buffer(values.size() * sizeof(T));
    std::transform(values.begin(), values.end(), buffer.as<T>(), [&](double value) {
      return std::is_integral_v<T> ? static_cast<T>(whole(value)) : static_cast<T>(value);
    });
    return Bytes(std::move(buffer));
  });
}

}  // namespace triga::testing
