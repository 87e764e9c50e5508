#include "reference/values.h"

#include <functional>
#include <vector>

#include "base/error.h"
#include "base/half.h"
#include "ir/types.h"
#include "reference/packed.h"

namespace triga::reference {
namespace {

/// Calls `body` with a value of the C++ type for a whole-byte integer type.
template <typename Body>
void with_integer_type(DataType type, const Body& body) {
  switch (type) {
    case DataType::kInt8: return body(int8_t{});
    case DataType::kInt16: return body(int16_t{});
    case DataType::kResource:
    case DataType::kInt32: return body(int32_t{});
    case DataType::kInt64: return body(int64_t{});
    case DataType::kUInt8: return body(uint8_t{});
    case DataType::kUInt16: return body(uint16_t{});
    case DataType::kUInt32: return body(uint32_t{});
    case DataType::kUInt64: return body(uint64_t{});
    default: fail(ErrorCode::kUnsupported, "{} is not supported", name_of(type));
  }
}

template <typename T, typename W, typename Convert = std::identity>
void load_as(const void* data, int64_t first, std::span<W> to, int64_t step, Convert convert = {}) {
  const T* from = static_cast<const T*>(data);
  const int64_t count = std::ssize(to);
  // NOLINTBEGIN(bugprone-signed-char-misuse): an int8 here is a number.
  if (step == 1) {
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<W>(convert(from[first + i]));
  } else {
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<W>(convert(from[first + i * step]));
  }
  // NOLINTEND(bugprone-signed-char-misuse)
}

template <typename T, typename W, typename Convert>
void store_as(std::span<const W> from, void* data, int64_t first, int64_t step, Convert convert) {
  T* to = static_cast<T*>(data);
  for (int64_t i = 0; i < std::ssize(from); ++i) to[first + i * step] = convert(from[i]);
}

template <typename W>
void load_whole(DataType type, const void* data, int64_t first, std::span<W> to, int64_t step) {
  if (type == DataType::kBool) {
    load_as<uint8_t>(data, first, to, step, [](uint8_t value) { return value != 0; });
  } else if (const int bits = bits_of(type); bits < 8 && ir::is_integer(type)) {
    const int sign = type == DataType::kUInt4 ? 0 : 1 << (bits - 1);
    for (int64_t i = 0; i < std::ssize(to); ++i) {
      to[i] = (static_cast<int>(get_packed(data, first + i * step, bits)) ^ sign) - sign;
    }
  } else {
    with_integer_type(type, [&]<typename T>(T) { load_as<T>(data, first, to, step); });
  }
}

template <typename T>
T narrowed(double value) {
  return saturate<T>(value);
}

template <typename T>
T narrowed(int64_t value) {
  return static_cast<T>(value);
}

template <typename W>
void store_any(DataType type, std::span<const W> from, void* data, int64_t first, int64_t step) {
  const auto as = [&]<typename T>(T (*convert)(W)) {
    store_as<T>(from, data, first, step, convert);
  };
  switch (type) {
    case DataType::kFloat32:
      return store_as<float>(from, data, first, step, [](W v) { return static_cast<float>(v); });
    case DataType::kFloat64: return as(+[](W v) { return static_cast<double>(v); });
    case DataType::kFloat16: return as(+[](W v) { return half_from_float(static_cast<float>(v)); });
    case DataType::kBFloat16:
      return as(+[](W v) { return bfloat16_from_float(static_cast<float>(v)); });
    case DataType::kBool: return as(+[](W v) { return static_cast<uint8_t>(v != 0); });
    case DataType::kInt2:
    case DataType::kInt4:
    case DataType::kUInt4:
      for (int64_t i = 0; i < std::ssize(from); ++i) {
        const ir::Range<int64_t> range = ir::range_of(type);
        const int64_t value = std::clamp(narrowed<int64_t>(from[i]), range.min, range.max);
        set_packed(data, first + i * step, bits_of(type), static_cast<unsigned>(value));
      }
      return;
    default:
      with_integer_type(type, [&]<typename T>(T) {
        store_as<T>(from, data, first, step, [](W v) { return narrowed<T>(v); });
      });
  }
}

/// The consecutive elements that share a scale; 0 if all do.
int64_t run_of(const ir::Tensor& tensor) {
  const ir::Quantization& quantization = tensor.quantization;
  if (quantization.scales.size() <= 1) return 0;
  if (quantization.block_size > 0) return quantization.block_size;
  return tensor.shape.elements(quantization.axis + 1, tensor.shape.rank());
}

/// Calls `body(part, scale, zero_point)` for each part of `values` that shares its parameters.
template <typename Body>
void by_scale(const ir::Quantization& quantization, int64_t run, int64_t first, int64_t step,
              std::span<double> values, const Body& body) {
  if (run == 0) return body(values, quantization.scale(), quantization.zero_point());
  for (int64_t done = 0; done < std::ssize(values);) {
    const int64_t index = first + done * step;
    const int64_t count = step == 1 ? std::min(run - index % run, std::ssize(values) - done) : 1;
    const size_t group = index / run % quantization.scales.size();
    body(values.subspan(done, count), quantization.scales[group], quantization.zero_points[group]);
    done += count;
  }
}

/// Parameters on a tensor wider than 16 bits count only if they are usable, as no rule checks them.
bool has_scales(const ir::Tensor& tensor) {
  if (!ir::is_quantized(tensor)) return false;
  const ir::Quantization& quantization = tensor.quantization;
  return bits_of(tensor.type) <= 16 ||
         (quantization.zero_points.size() == quantization.scales.size() &&
          (quantization.per_tensor() ||
           (quantization.axis >= 0 && quantization.axis < tensor.shape.rank())));
}

}  // namespace

void load(DataType type, const void* data, int64_t first, std::span<double> to, int64_t step) {
  switch (type) {
    case DataType::kFloat32: return load_as<float>(data, first, to, step);
    case DataType::kFloat64: return load_as<double>(data, first, to, step);
    case DataType::kFloat16: return load_as<uint16_t>(data, first, to, step, float_from_half);
    case DataType::kBFloat16: return load_as<uint16_t>(data, first, to, step, float_from_bfloat16);
    default: return load_whole(type, data, first, to, step);
  }
}

void load(DataType type, const void* data, int64_t first, std::span<int64_t> to, int64_t step) {
  load_whole(type, data, first, to, step);
}

int64_t load_integer(DataType type, const void* data, int64_t index) {
  int64_t value = 0;
  load(type, data, index, std::span(&value, 1));
  return value;
}

void store(DataType type, std::span<const double> from, void* data, int64_t first, int64_t step) {
  store_any(type, from, data, first, step);
}

void store(DataType type, std::span<const int64_t> from, void* data, int64_t first, int64_t step) {
  store_any(type, from, data, first, step);
}

void store_integer(DataType type, int64_t value, void* data, int64_t index) {
  store(type, std::span<const int64_t>(&value, 1), data, index);
}

Reader::Reader(const ir::Tensor& tensor, As as)
    : type_(tensor.type),
      as_(has_scales(tensor) ? as : As::kStored),
      quantization_(&tensor.quantization),
      run_(as_ == As::kStored ? 0 : run_of(tensor)) {}

Reader Reader::of_hybrid_weights(const ir::Tensor& weights) {
  Reader reader(weights);
  const SharedArray<int32_t>& zero_points = weights.quantization.zero_points;
  const bool is_symmetric =
      std::count(zero_points.begin(), zero_points.end(), 0) == std::ssize(zero_points);
  if (weights.type == DataType::kUInt8 && is_symmetric) reader.type_ = DataType::kInt8;
  return reader;
}

void Reader::read(const void* data, int64_t first, std::span<double> to, int64_t step) const {
  load(type_, data, first, to, step);
  if (as_ == As::kStored) return;
  by_scale(*quantization_, run_, first, step, to,
           [this](std::span<double> part, float scale, double zero_point) {
             const double factor = as_ == As::kReal ? scale : 1;
             for (double& value : part) value = (value - zero_point) * factor;
           });
}

double Reader::at(const void* data, int64_t index) const {
  double value = 0;
  read(data, index, {&value, 1});
  return value;
}

double Reader::largest(const void* data, int64_t first, std::span<double> room) const {
  if ((type_ != DataType::kUInt8 && type_ != DataType::kInt8) || run_ != 0) {
    read(data, first, room);
    return *std::max_element(room.begin(), room.end());
  }
  // With one scale, bytes are in the order of what they mean.
  const uint8_t flip = type_ == DataType::kInt8 ? 0x80 : 0;
  uint8_t best = 0;
  for (const uint8_t byte : std::span(static_cast<const uint8_t*>(data) + first, room.size()))
    best = std::max<uint8_t>(best, byte ^ flip);
  best ^= flip;
  return at(&best, 0);
}

Writer::Writer(const ir::Tensor& tensor, ir::Activation activation, As as)
    : tensor_(&tensor),
      activation_(activation),
      as_(has_scales(tensor) ? as : As::kStored),
      run_(as_ == As::kStored ? 0 : run_of(tensor)) {}

void Writer::write(std::span<double> from, void* data, int64_t first, int64_t step) const {
  if (as_ == As::kStored && ir::is_integer(tensor_->type)) {
    for (double& value : from) value = std::round(value);
    if (activation_ != ir::Activation::kNone) {
      const ir::Range<int32_t> range = ir::clamp_of(activation_, *tensor_);
      for (double& value : from) value = std::clamp<double>(value, range.min, range.max);
    }
  } else {
    activate(activation_, from);
  }
  if (as_ == As::kReal) {
    by_scale(tensor_->quantization, run_, first, step, from,
             [](std::span<double> part, float scale, double zero_point) {
               for (double& value : part) {
                 // In float, as LiteRT has it.
                 const float steps = std::round(static_cast<float>(value) / scale);
                 value = std::isnan(steps) ? zero_point : steps + zero_point;
               }
             });
  }
  store(tensor_->type, from, data, first, step);
}

void activate(ir::Activation activation, std::span<double> values) {
  if (activation == ir::Activation::kTanh) {
    for (double& value : values) value = std::tanh(value);
  } else if (activation == ir::Activation::kSignBit) {
    for (double& value : values) value = std::signbit(value);
  } else if (activation != ir::Activation::kNone) {
    const ir::Range<float> range = ir::clamp_of(activation);
    for (double& value : values) value = std::clamp<double>(value, range.min, range.max);
  }
}

}  // namespace triga::reference
