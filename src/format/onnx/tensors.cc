#include "format/onnx/tensors.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <utility>

#include "base/file.h"
#include "format/onnx/wire.h"
#include "ir/validate.h"

namespace triga::format::onnx {
namespace {

struct ElementType {
  std::string_view name;
  DataType type = DataType::kOpaque;
};

/// By the value of TensorProto.DataType.
constexpr ElementType kElementTypes[] = {
    {"an undefined type"},
    {"float32", DataType::kFloat32},
    {"uint8", DataType::kUInt8},
    {"int8", DataType::kInt8},
    {"uint16", DataType::kUInt16},
    {"int16", DataType::kInt16},
    {"int32", DataType::kInt32},
    {"int64", DataType::kInt64},
    {"string"},
    {"bool", DataType::kBool},
    {"float16", DataType::kFloat16},
    {"float64", DataType::kFloat64},
    {"uint32", DataType::kUInt32},
    {"uint64", DataType::kUInt64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DataType::kBFloat16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", DataType::kUInt4},
    {"int4", DataType::kInt4},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2", DataType::kInt2},
};

constexpr std::string_view kHighRank = "a rank above 8";

ElementType element_type(int64_t code) {
  return code >= 0 && code < std::ssize(kElementTypes) ? kElementTypes[code]
                                                       : ElementType{"an unknown type"};
}

struct TensorFields {
  std::string_view name;
  int64_t type = 0;
  std::vector<int64_t> dims;
  std::optional<std::string_view> raw;
  bool is_external = false;
  std::vector<Encoded> external;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;
};

TensorFields decode_tensor(Encoded message) {
  TensorFields fields;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case tensor_field::kName: fields.name = field.bytes(); break;
      case tensor_field::kType: fields.type = field.integer(); break;
      case tensor_field::kDims: field.add_integers(fields.dims); break;
      case tensor_field::kRaw: fields.raw = field.bytes(); break;
      case tensor_field::kLocation: fields.is_external = field.integer() != 0; break;
      case tensor_field::kExternal: fields.external.push_back(field.bytes()); break;
      case tensor_field::kFloats: field.add_floats(fields.floats); break;
      case tensor_field::kDoubles: field.add_doubles(fields.doubles); break;
      case tensor_field::kInt32s:
      case tensor_field::kInt64s:
      case tensor_field::kUInt64s: field.add_integers(fields.integers); break;
      default: break;
    }
  });
  return fields;
}

/// Every type but the two widest floats is listed as integers, which hold its bits. Those narrower
/// than a byte are listed a packed byte at a time.
Bytes listed_data(const TensorFields& fields, DataType type) {
  if (type == DataType::kFloat32) return Bytes::copy_of<float>(fields.floats);
  if (type == DataType::kFloat64) return Bytes::copy_of<double>(fields.doubles);
  const size_t width = std::max(bits_of(type) / 8, 1);
  AlignedBuffer buffer(fields.integers.size() * width);
  for (size_t i = 0; i < fields.integers.size(); ++i) {
    std::memcpy(buffer.data() + i * width, &fields.integers[i], width);
  }
  return Bytes(std::move(buffer));
}

/// Protobuf aligns nothing, so most weights are copied, but only while a kernel packs or uses them.
ir::Constant aligned_constant(Bytes data, DataType type) {
  constexpr size_t kSmall = 256;
  if (reinterpret_cast<uintptr_t>(data.data()) % std::max(bits_of(type) / 8, 1) == 0) {
    return ir::Constant(std::move(data));
  }
  if (data.size() <= kSmall) return ir::Constant(Bytes::copy_of(data.data(), data.size()));
  return ir::Constant::deferred([stored = ir::Constant(std::move(data))] {
    const Bytes bytes = stored.pin();
    return Bytes::copy_of(bytes.data(), bytes.size());
  });
}

uint64_t parse_count(std::string_view key, std::string_view text) {
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail(ErrorCode::kInvalidModel, "the {} of its external data is '{}', not a number", key, text);
  }
  return count;
}

bool lies_within(const std::filesystem::path& file, const std::filesystem::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
         folder.end();
}

}  // namespace

DataType type_from_code(int64_t code) { return element_type(code).type; }

std::string_view name_of_code(int64_t code) { return element_type(code).name; }

int64_t code_of_type(DataType type) {
  const auto* found = std::ranges::find(kElementTypes, type, &ElementType::type);
  return found == std::end(kElementTypes) ? 0 : found - kElementTypes;
}

ReadTensor declared_tensor(const ValueMessage& value) {
  ReadTensor result{{.name = std::string(value.name), .type = type_from_code(value.type)}};
  ir::Tensor& tensor = result.tensor;
  if (!value.is_tensor) {
    result.unsupported = "a sequence, map or optional";
  } else if (value.shape && value.shape->size() > ir::kMaxRank) {
    result.unsupported = kHighRank;
  } else if (tensor.type == DataType::kOpaque) {
    result.unsupported = name_of_code(value.type);
  }
  if (!result.unsupported.empty()) tensor.type = DataType::kOpaque;
  if (!value.shape || value.shape->size() > ir::kMaxRank) {
    tensor.free_dims = UINT8_MAX;
    return result;
  }
  for (const ValueMessage::Dimension& dimension : *value.shape) {
    if (dimension.size < 0) tensor.free_dims |= 1 << tensor.shape.rank();
    tensor.shape.push_back(dimension.size < 0 ? 1 : dimension.size);
  }
  return result;
}

std::pair<std::string_view, bool> name_and_place(Encoded tensor) {
  std::pair<std::string_view, bool> found;
  for_each_field(tensor, [&](Field& field) {
    if (field.number() == tensor_field::kName) found.first = field.bytes();
    if (field.number() == tensor_field::kLocation) found.second = field.integer() != 0;
  });
  return found;
}

TensorReader::TensorReader(Bytes file, std::string path, const Limits& limits)
    : file_(std::move(file)), path_(std::move(path)), limits_(limits) {}

ReadTensor TensorReader::read(Encoded message) {
  const TensorFields fields = decode_tensor(message);
  ir::Tensor tensor{.name = std::string(fields.name), .type = type_from_code(fields.type)};
  if (tensor.type == DataType::kOpaque || fields.dims.size() > ir::kMaxRank) {
    const std::string_view unsupported =
        tensor.type == DataType::kOpaque ? name_of_code(fields.type) : kHighRank;
    tensor.type = DataType::kOpaque;
    tensor.constant = ir::Constant(Bytes(AlignedBuffer(0)));
    tensor.shape = {0};
    return {std::move(tensor), unsupported, fields.name};
  }
  const auto load = [&] {
    tensor.shape = ir::Shape(fields.dims);
    ir::check_size(tensor, limits_);
    Bytes data;
    if (fields.is_external) {
      data = external_data(fields.external, tensor.byte_size());
    } else if (fields.raw) {
      data = {file_.owner(), std::as_bytes(std::span(*fields.raw))};
    } else {
      data = listed_data(fields, tensor.type);
    }
    if (data.size() != tensor.byte_size()) {
      fail(ErrorCode::kInvalidModel, "{} needs {} bytes, but its data has {}", describe(tensor),
           tensor.byte_size(), data.size());
    }
    tensor.constant = aligned_constant(std::move(data), tensor.type);
  };
  with_context([&] { return fmt::format("tensor '{}'", fields.name); }, load);
  return {std::move(tensor), {}, fields.name};
}

Bytes TensorReader::external_data(const std::vector<Encoded>& entries, size_t needed) {
  std::string_view location;
  uint64_t offset = 0;
  uint64_t length = needed;
  for (const Encoded entry : entries) {
    const auto [key, value] = decode_entry(entry);
    if (key == "location") location = value;
    if (key == "offset") offset = parse_count(key, value);
    if (key == "length") length = parse_count(key, value);
  }
  const Bytes& file = data_file(location);
  if (offset > file.size() || length > file.size() - offset) {
    fail(ErrorCode::kInvalidModel, "{} bytes at offset {} pass the end of '{}', which has {}",
         length, offset, location, file.size());
  }
  return file.slice(offset, length);
}

const Bytes& TensorReader::data_file(std::string_view location) {
  namespace fs = std::filesystem;
  if (path_.empty()) {
    fail(ErrorCode::kUnsupported, "its data is in '{}', so the model must be opened by its path",
         location);
  }
  const fs::path relative = fs::path(location).lexically_normal();
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(fs::absolute(path_, error).parent_path(), error);
  const fs::path file = fs::weakly_canonical(folder / relative, error);
  // A hub's cache links both the model and its data to files that lie side by side elsewhere.
  const bool is_inside = !relative.empty() && relative.is_relative() && *relative.begin() != ".." &&
                         !error && location.find('\0') == location.npos &&
                         (lies_within(file, folder) ||
                          file.parent_path() == fs::weakly_canonical(path_, error).parent_path());
  if (!is_inside) {
    fail(ErrorCode::kInvalidModel, "external data '{}' must lie in the model's folder", location);
  }
  auto found = data_files_.find(file.string());
  if (found == data_files_.end()) found = data_files_.emplace(file, map_file(file)).first;
  return found->second;
}

std::vector<Bytes> TensorReader::data_files() const {
  std::vector<Bytes> files;
  for (const auto& [path, bytes] : data_files_) files.push_back(bytes);
  return files;
}

}  // namespace triga::format::onnx
