#include "api/port.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "api/tensor_info.h"
#include "base/error.h"
#include "ir/validate.h"

namespace triga::api {
namespace {

constexpr std::array kNchwFromNhwc = {0, 3, 1, 2};
constexpr std::array kNhwcFromNchw = {0, 2, 3, 1};

Dims reordered(std::span<const int64_t> dims, const std::array<int, 4>& order) {
  if (dims.size() != order.size()) return {dims.begin(), dims.end()};
  return {dims[order[0]], dims[order[1]], dims[order[2]], dims[order[3]]};
}

bool stands_for_floats(const ir::Tensor& tensor) {
  const bool quantized_type = tensor.type == DataType::kInt8 || tensor.type == DataType::kUInt8 ||
                              tensor.type == DataType::kInt16;
  return tensor.type == DataType::kFloat16 || (quantized_type && !tensor.quantization.empty());
}

size_t alignment_of(DataType type) {
  const bool complex = type == DataType::kComplex64 || type == DataType::kComplex128;
  return std::max(bits_of(type) / (complex ? 16 : 8), 1);
}

}  // namespace

Port::Port(std::string label, const TensorInfo& declared, const ir::Tensor& tensor,
           exec::MemoryBudget& budget)
    : label_(std::move(label)),
      declared_(declared),
      info_(declared),
      bytes_(declared.byte_size()),
      tensor_{.type = tensor.type,
              .shape = shape_of(declared.shape),
              .quantization = tensor.quantization},
      storage_(budget),
      value_(budget) {}

void Port::configure(const ir::Shape& shape, TensorFormat format, bool toward_model) {
  const bool to_float = format.as_float && stands_for_floats(tensor_);
  const bool to_nchw = format.channels_first && shape.rank() == 4;
  std::optional<permute::Copy> conversion;
  if (to_float || to_nchw) {
    ir::Tensor model = tensor_;
    model.shape = shape;
    const ir::Tensor held = to_float ? ir::Tensor{.shape = shape} : model;
    if (!permute::can_convert(model, held)) {
      fail(ErrorCode::kUnsupported, "{} is {}, which cannot be converted", label_, describe(model));
    }
    const ir::Layout layout = to_nchw ? ir::Layout::kPlanar : ir::Layout::kPlain;
    conversion = toward_model ? permute::convert(held, layout, model, ir::Layout::kPlain)
                              : permute::convert(model, ir::Layout::kPlain, held, layout);
    if (conversion->is_identity()) conversion.reset();
  }
  conversion_ = std::move(conversion);
  tensor_.shape = shape;
  format_ = format;

  // Assigned in place, so that an output whose shape varies allocates nothing for it.
  info_ = declared_;
  info_.shape.assign(shape.begin(), shape.end());
  if (to_nchw) {
    info_.shape = reordered(info_.shape, kNchwFromNhwc);
    info_.declared_shape = reordered(info_.declared_shape, kNchwFromNhwc);
    if (info_.scales.size() > 1) info_.quantized_axis = kNhwcFromNchw[info_.quantized_axis];
  }
  if (to_float) {
    info_.type = DataType::kFloat32;
    info_.scales.clear();
    info_.zero_points.clear();
  }
  bytes_ = info_.byte_size();
}

void Port::bind_memory(const void* data, size_t capacity) {
  if (data == nullptr && capacity != 0) {
    fail(ErrorCode::kInvalidArgument, "{} is bound to {} bytes at a null address", label_,
         capacity);
  }
  bound_ = {static_cast<std::byte*>(const_cast<void*>(data)), capacity};
}

void Port::check_bound_alignment() const {
  if (reinterpret_cast<uintptr_t>(bound_.data()) % alignment_of(info_.type) != 0) {
    fail(ErrorCode::kInvalidArgument, "{} is {}, so its memory must be aligned to {} bytes", label_,
         name_of(info_.type), alignment_of(info_.type));
  }
}

void Port::check_bound_size() const {
  if (bound_.size() < bytes_) {
    fail(ErrorCode::kInvalidArgument, "{} needs {} bytes for {}{}, but is bound to {}", label_,
         bytes_, name_of(info_.type), to_string(shape_of(info_.shape)), bound_.size());
  }
}

InputPort::InputPort(size_t index, const TensorInfo& declared, const ir::Tensor& tensor,
                     exec::MemoryBudget& budget)
    : Port(fmt::format("input {} ('{}')", index, declared.name), declared, tensor, budget) {}

bool InputPort::is_resized() const { return shape() != shape_of(declared_.shape); }

bool InputPort::resize(std::span<const int64_t> dims, const Limits& limits) {
  const bool changed = take_shape(dims, limits);
  if (carried_ != nullptr && !carried_->is_like(info_)) carried_->start_as(info_);
  return changed;
}

bool InputPort::follow_carried(const Limits& limits) {
  if (carried_ == nullptr || !carried_->has_shape() || carried_->is_like(info_)) return false;
  const bool changed = take_shape(carried_->shape(), limits);
  if (!carried_->is_like(info_)) {
    fail(ErrorCode::kInvalidArgument, "{} is {}, but {} is carried into it", label_,
         name_of(info_.type), name_of(carried_->type()));
  }
  return changed;
}

bool InputPort::take_shape(std::span<const int64_t> dims, const Limits& limits) {
  ir::Tensor resized{.type = tensor_.type};
  with_context([&] { return label_; },
               [&] {
                 resized.shape = format_.channels_first ? shape_of(reordered(dims, kNhwcFromNchw))
                                                        : shape_of(dims);
                 ir::check_size(resized, limits);
               });
  if (resized.shape == shape()) return false;
  reconfigure(resized.shape, format_);
  return true;
}

void InputPort::set_format(TensorFormat format) { reconfigure(shape(), format); }

void InputPort::reconfigure(const ir::Shape& shape, TensorFormat format) {
  const size_t before = bytes_;
  configure(shape, format, true);
  has_content_ = has_content_ && bytes_ == before;
}

std::byte* InputPort::own_bytes() {
  if (carried_ != nullptr) return carried_->as(info_);
  std::byte* data = storage_.reserve(bytes_);
  if (!std::exchange(has_content_, true)) std::fill_n(data, bytes_, std::byte{0});
  return data;
}

MutableTensorView InputPort::own_buffer() {
  bound_ = {};
  return {info_.type, info_.shape, own_bytes(), bytes_};
}

Bytes InputPort::converted(const TensorView& given) const {
  if (given.type != info_.type || !std::ranges::equal(given.shape, info_.shape)) {
    fail(ErrorCode::kInvalidArgument, "{} is {}[{}], and the tensor is {}[{}]", label_,
         name_of(info_.type), fmt::join(info_.shape, ","), name_of(given.type),
         fmt::join(given.shape, ","));
  }
  if (given.bytes != bytes_ || (given.data == nullptr && bytes_ > 0))
    fail(ErrorCode::kInvalidArgument, "{} takes {} bytes, and {} are given", label_, bytes_,
         given.data != nullptr ? given.bytes : 0);
  Bytes aligned = Bytes::copy_of(given.data, given.bytes);
  if (!conversion_) return aligned;
  AlignedBuffer buffer(tensor_.byte_size());
  conversion_->run(aligned.data(), buffer.data());
  return Bytes(std::move(buffer));
}

void InputPort::load(ThreadGroup& threads) {
  if (bound_.data() != nullptr) {
    check_bound_alignment();
    check_bound_size();
  }
  const std::byte* data = bound_.data() != nullptr ? bound_.data() : own_bytes();
  if (!conversion_) return value_.refer_to(data, tensor_.shape, tensor_.byte_size());
  value_.lend(nullptr, 0);
  value_.resize(tensor_);
  conversion_->run(data, value_.data(), threads);
}

OutputPort::OutputPort(size_t index, const TensorInfo& declared, const ir::Tensor& tensor,
                       exec::MemoryBudget& budget)
    : Port(fmt::format("output {} ('{}')", index, declared.name), declared, tensor, budget) {}

void OutputPort::expect(const ir::Tensor& planned) {
  shape_known_ = planned.shape_known;
  if (shape_known_ && planned.shape != tensor_.shape) reconfigure(planned.shape, format_);
}

void OutputPort::set_format(TensorFormat format) {
  if (format != format_) reconfigure(tensor_.shape, format);
}

void OutputPort::reconfigure(const ir::Shape& shape, TensorFormat format) {
  result_ = nullptr;
  configure(shape, format, false);
}

void OutputPort::bind(void* data, size_t capacity) {
  if (result_ == bound_.data()) result_ = nullptr;
  bind_memory(data, capacity);
}

TensorView OutputPort::result() const {
  const std::byte* data = result_;
  if (data != nullptr && carried_ != nullptr && bound_.data() == nullptr) {
    // Another entry point may have moved it since.
    data = carried_->is_like(info_) ? carried_->as(info_) : nullptr;
  }
  if (data == nullptr) {
    fail(ErrorCode::kInvalidArgument, "{} has no result: the session must run first", label_);
  }
  return {info_.type, info_.shape, data, bytes_};
}

void OutputPort::release_memory() {
  result_ = nullptr;
  value_.release();
  storage_.release();
}

void OutputPort::open() {
  result_ = nullptr;
  if (bound_.data() != nullptr) {
    check_bound_alignment();
    if (shape_known_) check_bound_size();
  }
  target_ = bound_;
  if (bound_.data() == nullptr && carried_ != nullptr && shape_known_ && carried_->is_like(info_)) {
    target_ = {carried_->as(info_), bytes_};
  }
  // With a shape that only the run shows, a conversion may turn out to be needed.
  const bool direct = shape_known_ ? !conversion_ : format_ == TensorFormat{};
  value_.lend(direct ? target_.data() : nullptr, direct ? target_.size() : 0);
}

void OutputPort::note_shape() {
  if (value_.shape() != tensor_.shape) reconfigure(value_.shape(), format_);
}

void OutputPort::store(ThreadGroup& threads) {
  if (bound_.data() != nullptr) check_bound_size();
  std::byte* data = target_.data();
  if (data == nullptr) data = conversion_ ? storage_.reserve(bytes_) : value_.data();
  if (conversion_) {
    conversion_->run(value_.data(), data, threads);
  } else if (data != value_.data()) {
    std::copy_n(value_.data(), bytes_, data);
  }
  result_ = data;
}

void OutputPort::hand_on() {
  if (carried_ == nullptr) return;
  std::byte* data = carried_->as(info_);
  if (data != result_) std::copy_n(result_, bytes_, data);
}

}  // namespace triga::api
