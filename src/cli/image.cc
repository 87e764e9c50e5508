#include "cli/image.h"

#include <libexif/exif-data.h>
#include <stb_image.h>
#include <stb_image_resize.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "base/error.h"
#include "ir/types.h"

namespace triga::cli {
namespace {

constexpr int kMaxChannels = 4;

/// Rows from the top, with the channels of a pixel side by side.
struct Pixels {
  int height = 0;
  int width = 0;
  int channels = 0;
  std::vector<float> values;
};

/// Where an input has its height, which its width follows.
struct ImageAxes {
  size_t height = 0;
  int channels = 1;
  bool channels_first = false;
};

ImageAxes image_axes(const TensorInfo& input) {
  const Dims& shape = input.shape;
  const size_t rank = shape.size();
  const auto is_channels = [](int64_t dim) { return dim >= 1 && dim <= kMaxChannels; };
  if (rank == 2) return {};
  if (rank == 3 || (rank == 4 && shape[0] == 1)) {
    if (is_channels(shape.back())) return {rank - 3, static_cast<int>(shape.back()), false};
    if (is_channels(shape[rank - 3])) return {rank - 2, static_cast<int>(shape[rank - 3]), true};
  }
  fail(ErrorCode::kInvalidArgument, "{} is not the shape of one image",
       describe(input.type, shape));
}

Pixels decode_pixels(std::string_view content, int channels) {
  // The decoder knows further formats, some with no signature to tell them from noise.
  if (!has_image_signature(content)) {
    fail(ErrorCode::kInvalidArgument, "not a PNG, JPEG or BMP image");
  }
  if (content.size() > INT_MAX) fail(ErrorCode::kLimitExceeded, "the image is over 2 GiB");
  Pixels image{.channels = channels};
  int stored_channels = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> decoded(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(content.data()),
                            static_cast<int>(content.size()), &image.width, &image.height,
                            &stored_channels, channels),
      stbi_image_free);
  if (!decoded || image.width <= 0 || image.height <= 0) {
    const char* reason = stbi_failure_reason();
    fail(ErrorCode::kInvalidArgument, "cannot decode the image: {}", reason ? reason : "damaged");
  }
  image.values.assign(decoded.get(), decoded.get() + size_t(image.height) * image.width * channels);
  return image;
}

/// EXIF's number for how the stored pixels lie. 1 is upright.
int orientation_of(std::string_view content) {
  std::string chunk;
  if (content.starts_with("\x89PNG")) {
    // A PNG has the same data in a chunk, without the header that it has in a JPEG.
    constexpr std::string_view kType = "eXIf";
    const size_t start = std::min(content.find(kType), content.size() - kType.size());
    chunk = std::string("Exif\0\0", 6).append(content.substr(start + kType.size(), UINT16_MAX));
    content = chunk;
  }
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(content.data()),
                              content.size()),
      exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
}

Pixels upright(Pixels stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool is_transposed = orientation >= 5;
  const bool columns_reversed =
      orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool rows_reversed =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Pixels result = stored;
  if (is_transposed) std::swap(result.height, result.width);
  for (int row = 0; row < stored.height; ++row) {
    for (int column = 0; column < stored.width; ++column) {
      size_t y = rows_reversed ? stored.height - 1 - row : row;
      size_t x = columns_reversed ? stored.width - 1 - column : column;
      if (is_transposed) std::swap(x, y);
      std::copy_n(&stored.values[(size_t(row) * stored.width + column) * stored.channels],
                  stored.channels, &result.values[(y * result.width + x) * stored.channels]);
    }
  }
  return result;
}

Pixels stretch(Pixels image, int height, int width) {
  if (height == image.height && width == image.width) return image;
  Pixels result{height, width, image.channels,
                std::vector<float>(size_t(height) * width * image.channels)};
  if (!result.values.empty() &&
      !stbir_resize_float_generic(image.values.data(), image.width, image.height, 0,
                                  result.values.data(), width, height, 0, image.channels,
                                  STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP,
                                  STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr)) {
    throw std::bad_alloc();
  }
  return result;
}

/// stored = pixel * gain + offset
struct PixelMap {
  double gain = 1;
  double offset = 0;
};

double for_channel(const std::vector<float>& values, int channel, int channels, double absent) {
  if (values.size() > 1 && values.size() != channels) {
    fail(ErrorCode::kInvalidArgument,
         "--mean and --std take one value, or one for each of the input's {} channels, not {}",
         channels, values.size());
  }
  return values.empty() ? absent : values[channel % values.size()];
}

PixelMap pixel_map(const TensorInfo& input, const Normalization& given, int channel, int channels) {
  if (given.means.empty() && given.deviations.empty()) {
    if (ir::is_float(input.type)) return {1 / 127.5, -1};
    return {1, input.type == DataType::kInt8 ? -128.0 : 0.0};
  }
  const bool quantized = input.scales.size() == 1 && input.type != DataType::kFloat32;
  const double step =
      for_channel(given.deviations, channel, channels, 1) * (quantized ? input.scales[0] : 1);
  const double mean = for_channel(given.means, channel, channels, 0);
  return {1 / step, (quantized ? input.zero_points[0] : 0) - mean / step};
}

}  // namespace

bool has_image_signature(std::string_view content) {
  return content.starts_with("\x89PNG") || content.starts_with("\xFF\xD8\xFF") ||
         content.starts_with("BM");
}

Array decode_image(std::string_view content, const TensorInfo& input, bool keep_size,
                   const Normalization& normalization) {
  const ImageAxes axes = image_axes(input);
  Pixels image = decode_pixels(content, axes.channels);
  image = upright(std::move(image), orientation_of(content));
  Dims shape = input.shape;
  int64_t& height = shape[axes.height];
  int64_t& width = shape[axes.height + 1];
  if (keep_size && input.declared_shape[axes.height] < 0 &&
      input.declared_shape[axes.height + 1] < 0) {
    height = image.height;
    width = image.width;
  }
  image = stretch(std::move(image), static_cast<int>(height), static_cast<int>(width));

  const size_t area = height * width;
  std::vector<double> values(image.values.size());
  for (int channel = 0; channel < axes.channels; ++channel) {
    const PixelMap map = pixel_map(input, normalization, channel, axes.channels);
    for (size_t pixel = 0; pixel < area; ++pixel) {
      const size_t from = pixel * axes.channels + channel;
      values[axes.channels_first ? channel * area + pixel : from] =
          image.values[from] * map.gain + map.offset;
    }
  }
  return array_of(input.type, shape, values);
}

}  // namespace triga::cli
