#include "binding/convert.h"

#include <nanobind/stl/vector.h>

#include <cstring>
#include <new>
#include <utility>

#include "binding/gil.h"

namespace triga::python {
namespace {

constexpr size_t kCacheLine = 64;

nb::dlpack::dtype_code code_of(DataType type) {
  using Code = nb::dlpack::dtype_code;
  switch (type) {
    case DataType::kFloat16:
    case DataType::kFloat32:
    case DataType::kFloat64: return Code::Float;
    case DataType::kInt8:
    case DataType::kInt16:
    case DataType::kInt32:
    case DataType::kInt64:
    case DataType::kResource: return Code::Int;
    case DataType::kBool: return Code::Bool;
    case DataType::kComplex64:
    case DataType::kComplex128: return Code::Complex;
    default: return Code::UInt;
  }
}

}  // namespace

nb::object to_numpy(const MutableTensorView& tensor, nb::handle owner) {
  const bool packed = bits_of(tensor.type) < 8;
  const std::vector<size_t> shape =
      packed ? std::vector<size_t>{tensor.bytes}
             : std::vector<size_t>(tensor.shape.begin(), tensor.shape.end());
  const nb::dlpack::dtype element{static_cast<uint8_t>(code_of(tensor.type)),
                                  static_cast<uint8_t>(packed ? 8 : bits_of(tensor.type)), 1};
  return nb::ndarray<nb::numpy>(tensor.data, shape.size(), shape.data(), owner, nullptr, element)
      .cast();
}

OwnedTensor::OwnedTensor(DataType type, Dims shape, size_t bytes)
    : type_(type), shape_(std::move(shape)), bytes_(bytes) {
  data_.reset(std::aligned_alloc(kCacheLine, (bytes / kCacheLine + 1) * kCacheLine));
  if (!data_) throw std::bad_alloc();
}

OwnedTensor::OwnedTensor(const TensorView& source)
    : OwnedTensor(source.type, Dims(source.shape.begin(), source.shape.end()), source.bytes) {
  if (source.bytes > 0) std::memcpy(data(), source.data, source.bytes);
}

nb::object OwnedTensor::release_to_numpy() {
  const nb::capsule owner(data(), [](void* memory) noexcept { std::free(memory); });
  return to_numpy({type_, shape_, data_.release(), bytes_}, owner);
}

nb::str to_text(std::string_view text) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

nb::list to_texts(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(to_text(text));
  return list;
}

nb::dict to_fields(const TensorInfo& info) {
  nb::dict fields;
  fields["name"] = to_text(info.name);
  fields["signature_name"] = to_text(info.signature_name);
  fields["index"] = info.index;
  fields["type"] = to_text(name_of(info.type));
  fields["shape"] = nb::tuple(nb::cast(info.shape));
  fields["declared_shape"] = nb::tuple(nb::cast(info.declared_shape));
  fields["scales"] = nb::tuple(nb::cast(info.scales));
  fields["zero_points"] = nb::tuple(nb::cast(info.zero_points));
  fields["quantized_axis"] = info.quantized_axis;
  fields["is_variable"] = info.is_variable;
  fields["aliases"] = nb::tuple(to_texts(info.aliases));
  return fields;
}

std::shared_ptr<nb::object> share(nb::object object) {
  return {new nb::object(std::move(object)), [](nb::object* held) {
            const Locked locked;
            delete held;
          }};
}

}  // namespace triga::python
