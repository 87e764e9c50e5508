#pragma once

#include "format/onnx/value.h"

namespace triga::format::onnx {

/// The geometry of a convolution or pool, with a value in each list for each spatial axis.
struct Window {
  /// Reads the strides, dilations and pads. The input is channels-first.
  Window(const Options& options, Value x, Dims sizes);

  /// Sets `output`, and the pads that auto_pad and ceil_mode ask for.
  void slide(const Options& options);

  int rank() const { return static_cast<int>(kernel.size()); }
  int64_t extent(int axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  bool is_dilated() const;
  /// Whether TFLite's SAME pads so.
  bool pads_same() const;

  /// `x` with its channels last, and at least two spatial axes.
  Value to_image(Value x) const;
  /// The reverse, for a result.
  Value from_image(Value image) const;
  /// Pads such an image.
  Value padded(Value image, Value fill = {}) const;
  /// A value for each spatial axis of such an image; `unit` is that of an added axis.
  Dims for_image(const Dims& values, int64_t unit) const;
  /// The strides and dilations of an operator on such an image.
  ir::Attributes attributes(bool same) const;

  Dims input;
  Dims kernel;
  Dims strides;
  Dims dilations;
  Dims before;
  Dims after;
  /// What ceil_mode has added to `after`.
  Dims overhang;
  Dims output;
};

}  // namespace triga::format::onnx
