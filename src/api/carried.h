#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "api/model_core.h"
#include "base/function_ref.h"
#include "exec/value.h"
#include "triga/tensor.h"

namespace triga::api {

/// A tensor that one run leaves for the next, in the application's form. Outputs write it and
/// inputs read it, of any entry point.
class Carried {
 public:
  explicit Carried(exec::MemoryBudget& budget) : storage_(budget) {}

  /// False until a port has used it.
  bool has_shape() const { return has_shape_; }
  DataType type() const { return type_; }
  const Dims& shape() const { return shape_; }
  bool is_like(const TensorInfo& info) const {
    return has_shape_ && type_ == info.type && shape_ == info.shape;
  }

  /// The content, which becomes zeros if it has to take another type or shape to be like `info`.
  std::byte* as(const TensorInfo& info);
  /// The same, for the application's own choice of shape, which `reset` returns to.
  void start_as(const TensorInfo& info);
  void reset();

 private:
  exec::Storage storage_;
  /// Null while the content is to be zeros.
  std::byte* data_ = nullptr;
  bool has_shape_ = false;
  DataType type_ = DataType::kFloat32;
  Dims shape_;
  Dims first_shape_;
};

/// What a session carries, by the names of outputs and inputs.
class Carries {
 public:
  explicit Carries(exec::MemoryBudget& budget) : budget_(budget) {}

  /// Throws unless each name is in some entry point, and each input would have one source.
  void add(std::string_view output, std::string_view input, std::span<const EntryPoint> points);
  void reset();

  /// Calls `attach(is_input, position, carried)` for the ports of `point` that take part.
  void for_each_port(const EntryPoint& point, FunctionRef<void(bool, size_t, Carried&)> attach);

 private:
  exec::MemoryBudget& budget_;
  std::map<std::string, Carried, std::less<>> by_input_;
  std::map<std::string, std::string, std::less<>> input_of_output_;
};

}  // namespace triga::api
