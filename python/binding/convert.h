#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "triga/tensor.h"

// Values on their way between C++ and Python.
namespace triga::python {

namespace nb = nanobind;

/// The Python layer has given it the right element type and alignment.
using InputArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

using OutputArray = nb::ndarray<nb::c_contig, nb::device::cpu>;

template <typename Array>
Dims shape_of(const Array& array) {
  return {array.shape_ptr(), array.shape_ptr() + array.ndim()};
}

/// An array over memory that `owner` keeps alive. bfloat16 comes as its bits in uint16, and packed
/// integers as a vector of bytes.
nb::object to_numpy(const MutableTensorView& tensor, nb::handle owner);

/// A tensor that can be made and filled without the GIL, and then given to NumPy with no copy.
class OwnedTensor {
 public:
  OwnedTensor() = default;
  /// Uninitialised.
  OwnedTensor(DataType type, Dims shape, size_t bytes);
  explicit OwnedTensor(const TensorView& source);

  void* data() const { return data_.get(); }
  nb::object release_to_numpy();

 private:
  DataType type_ = DataType::kFloat32;
  Dims shape_;
  size_t bytes_ = 0;
  std::unique_ptr<void, void (*)(void*)> data_{nullptr, std::free};
};

/// Names in a model need not be UTF-8.
nb::str to_text(std::string_view text);
nb::list to_texts(const std::vector<std::string>& texts);

/// The fields of triga.TensorInfo.
nb::dict to_fields(const TensorInfo& info);

/// Keeps a Python object alive for C++, which may copy and drop the pointer without the GIL.
std::shared_ptr<nb::object> share(nb::object object);

}  // namespace triga::python
