#include "format/onnx/window.h"

#include <algorithm>

#include "base/math.h"
#include "format/onnx/builder.h"

namespace triga::format::onnx {
namespace {

int64_t same_padding(const Window& window, int axis) {
  const int64_t steps = ceil_div(window.input[axis], window.strides[axis]) - 1;
  return std::max<int64_t>(steps * window.strides[axis] + window.extent(axis) - window.input[axis],
                           0);
}

}  // namespace

Window::Window(const Options& options, Value x, Dims sizes) : kernel(std::move(sizes)) {
  require(!kernel.empty() && x.rank() == 2 + std::ssize(kernel),
          "a window of {} axes does not suit shape {}", kernel.size(), x.tensor().shape);
  input = x.dims(2, x.rank());
  strides = options.integers("strides", Dims(rank(), 1));
  dilations = options.integers("dilations", Dims(rank(), 1));
  const Dims pads = options.integers("pads", Dims(2 * kernel.size()));
  require(strides.size() == kernel.size() && dilations.size() == kernel.size() &&
              pads.size() == 2 * kernel.size(),
          "strides, dilations and pads must suit {} axes", rank());
  require(std::ranges::min(pads) >= 0, "pads must not be negative");
  for (int axis = 0; axis < rank(); ++axis) {
    ir::require_step(kernel[axis], "the window size");
    ir::require_step(strides[axis], "a stride");
    ir::require_step(dilations[axis], "a dilation");
    ir::require_step(extent(axis), "the window's extent");
  }
  before.assign(pads.begin(), pads.begin() + rank());
  after.assign(pads.begin() + rank(), pads.end());
  overhang.resize(rank());
}

void Window::slide(const Options& options) {
  const std::string_view mode =
      options.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  for (int axis = 0; axis < rank(); ++axis) {
    const int64_t stride = strides[axis];
    if (mode != "NOTSET") {
      const int64_t total = mode == "VALID" ? 0 : same_padding(*this, axis);
      before[axis] = (total + (mode == "SAME_LOWER" ? 1 : 0)) / 2;
      after[axis] = total - before[axis];
    }
    const int64_t room = input[axis] + before[axis] + after[axis] - extent(axis);
    // A last window that is cut short counts, unless it would start in the padding.
    const int64_t short_by = (stride - room % stride) % stride;
    if (options.flag("ceil_mode") && room + short_by < input[axis] + before[axis])
      overhang[axis] = short_by;
    require(room + overhang[axis] >= 0, "a window spanning {} does not fit in an input of {}",
            extent(axis), input[axis]);
    after[axis] += overhang[axis];
    output.push_back((room + overhang[axis]) / stride + 1);
  }
}

bool Window::is_dilated() const { return std::ranges::count(dilations, 1) != rank(); }

bool Window::pads_same() const {
  for (int axis = 0; axis < rank(); ++axis) {
    if (output[axis] != ceil_div(input[axis], strides[axis]) ||
        before[axis] != same_padding(*this, axis) / 2) {
      return false;
    }
  }
  return true;
}

// A sequence becomes a column, since kernels work on a few rows of an image at a time.
Dims Window::for_image(const Dims& values, int64_t unit) const {
  return rank() == 1 ? Dims{values[0], unit} : values;
}

Value Window::to_image(Value x) const {
  const Value image = move_axis(x, 1, -1);
  return rank() == 1 ? unsqueeze(image, 2) : image;
}

Value Window::from_image(Value image) const {
  if (rank() == 1) image = reshape(image, {image.dim(0), image.size(1, 3), image.dim(3)});
  return move_axis(image, -1, 1);
}

Value Window::padded(Value image, Value fill) const {
  const auto all_axes = [&](const Dims& values) {
    return joined(joined({0}, for_image(values, 0)), {0});
  };
  return pad(image, all_axes(before), all_axes(after), fill);
}

ir::Attributes Window::attributes(bool same) const {
  ir::Attributes result{{"padding", int64_t{same ? 0 : 1}}};
  const Dims steps = for_image(strides, 1);
  const Dims gaps = for_image(dilations, 1);
  for (size_t axis = 0; axis < steps.size(); ++axis) {
    const char letter = "whd"[steps.size() - 1 - axis];
    result.set(fmt::format("stride_{}", letter), steps[axis]);
    if (gaps[axis] != 1) result.set(fmt::format("dilation_{}_factor", letter), gaps[axis]);
  }
  return result;
}

}  // namespace triga::format::onnx
