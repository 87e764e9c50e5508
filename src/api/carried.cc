#include "api/carried.h"

#include <algorithm>

#include "api/tensor_info.h"
#include "base/error.h"

namespace triga::api {

std::byte* Carried::as(const TensorInfo& info) {
  if (data_ != nullptr && is_like(info)) return data_;
  if (!has_shape_) first_shape_ = info.shape;
  data_ = storage_.reserve(info.byte_size());
  std::fill_n(data_, info.byte_size(), std::byte{0});
  has_shape_ = true;
  type_ = info.type;
  shape_ = info.shape;
  return data_;
}

void Carried::start_as(const TensorInfo& info) {
  as(info);
  first_shape_ = info.shape;
}

void Carried::reset() {
  data_ = nullptr;
  shape_ = first_shape_;
}

void Carries::add(std::string_view output, std::string_view input,
                  std::span<const EntryPoint> points) {
  const auto check_exists = [&](std::string_view name, std::string_view side, auto ports) {
    const auto has_it = [&](const EntryPoint& point) {
      return position_of(name, point.*ports).has_value();
    };
    if (std::any_of(points.begin(), points.end(), has_it)) return;
    fail(ErrorCode::kInvalidArgument, "no signature of the model has an {} '{}'", side, name);
  };
  check_exists(output, "output", &EntryPoint::outputs);
  check_exists(input, "input", &EntryPoint::inputs);
  for (const auto& [other, its_input] : input_of_output_) {
    if (other == output && its_input != input) {
      fail(ErrorCode::kInvalidArgument, "output '{}' is already carried into input '{}'", output,
           its_input);
    }
    if (other == output || its_input != input) continue;
    for (const EntryPoint& point : points) {
      if (!position_of(output, point.outputs) || !position_of(other, point.outputs)) continue;
      fail(ErrorCode::kInvalidArgument, "one run would carry both '{}' and '{}' into input '{}'",
           other, output, input);
    }
  }
  by_input_.try_emplace(std::string(input), budget_);
  input_of_output_.emplace(output, input);
}

void Carries::reset() {
  for (auto& entry : by_input_) entry.second.reset();
}

void Carries::for_each_port(const EntryPoint& point,
                            FunctionRef<void(bool, size_t, Carried&)> attach) {
  for (const auto& [output, input] : input_of_output_) {
    Carried& carried = by_input_.at(input);
    if (const auto position = position_of(input, point.inputs)) attach(true, *position, carried);
    if (const auto position = position_of(output, point.outputs)) attach(false, *position, carried);
  }
}

}  // namespace triga::api
