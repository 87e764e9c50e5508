#pragma once

#include <string_view>
#include <vector>

#include "cli/array.h"

namespace triga::cli {

/// A pixel p, in [0, 255], stands for (p - mean) / deviation. Each list is empty, has one value, or
/// has one per channel.
struct Normalization {
  std::vector<float> means;
  std::vector<float> deviations;
};

/// Whether it starts as a PNG, JPEG or BMP file does.
bool has_image_signature(std::string_view content);

/// An image as the value of `input`: turned upright, converted to its channels, and stretched to
/// its size with a bilinear filter that widens when shrinking, as Pillow's does. With `keep_size`,
/// an input whose height and width are free takes the image's.
///
/// With no normalization, floats span [-1, 1], int8 spans its range, and other integers are the
/// pixels themselves. With one, a quantized input gets the quantized values.
Array decode_image(std::string_view content, const TensorInfo& input, bool keep_size,
                   const Normalization& normalization);

}  // namespace triga::cli
