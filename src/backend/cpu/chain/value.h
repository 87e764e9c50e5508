#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include "backend/cpu/simd/kernels.h"
#include "ir/tensor.h"

namespace triga::cpu {

using simd::Encoding;
using simd::size_of;
using simd::Span;

/// A tensor seen as images. Chains are cut into bands of rows and stream through cache by rows.
struct Grid {
  int batch = 1;
  int height = 1;
  int width = 1;
  int channels = 1;

  double pixels() const { return static_cast<double>(batch) * height * width; }
  bool operator==(const Grid&) const = default;
};

/// How all the shapes of one chain become grids. Channels are always the innermost axis.
enum class GridMapping {
  kFlat,      ///< Every other axis is height: for operators that treat each pixel alike.
  kMatrices,  ///< The axis before the channels is height, and those before it are the batch.
  kSequence,  ///< NHWC of width 1, with height and width swapped, so that rows are long.
  kImage,     ///< NHWC, aligned to the right.
};

/// Nothing for an empty or a huge tensor, or one that the mapping does not suit.
std::optional<Grid> grid_of(const ir::Shape& shape, GridMapping mapping);

/// For float32, for int8 and uint8 with one scale, and for int16 with one scale and no zero point.
std::optional<simd::Format> format_of(const ir::Tensor& tensor);

/// An index into Chain::values.
using ValueId = int;
inline constexpr ValueId kNoValue = -1;

/// What a stage reads or writes.
struct Value {
  enum class Place {
    kInput,
    kConstant,
    kOutput,
    /// The last few rows, in the scratch memory of the thread that makes and uses them.
    kRing,
  };

  Place place = Place::kRing;
  ir::TensorId tensor = ir::kNoTensor;
  Grid grid;
  simd::Format format;
  bool quantized = false;
  float scale = 1;
  /// The stored value of a quantized tensor that means 0, counted from the lowest of its type.
  int unsigned_zero = 0;
  /// The highest value of its type, counted likewise.
  int unsigned_max = 255;

  // What its readers have asked of a ring.
  bool has_fixed_format = false;
  bool has_whole_vectors = false;
  /// Pixels of zeros on each side, and one more row of nothing else.
  int left = 0;
  int right = 0;
  bool has_zero_row = false;

  // Set when the chain is laid out. A lone row or image has a pitch of 0, and so repeats.
  ptrdiff_t pitch = 0;
  ptrdiff_t row_pitch = 0;
  ptrdiff_t batch_pitch = 0;
  int rows_held = 0;
  size_t scratch_offset = 0;

  double bytes() const { return grid.pixels() * grid.channels * size_of(format.encoding); }
};

/// Where a value's rows are while one band of one image is computed.
struct Plane {
  std::byte* data;
  const Value* value;
  /// The row that lies at `data`.
  int origin;
  /// For an image that is rounded as it runs: the stored value that means 0, and the size of a
  /// step.
  simd::RowTerms rounding{};

  std::byte* row(int y) const { return data + slot(y) * value->row_pitch; }
  std::byte* zero_row() const { return data + value->rows_held * value->row_pitch; }

  /// Writes the zeros round a ring. `zero` is 0 for a wide encoding, so one byte serves for all.
  void fill_borders(int zero) const;

  /// Channel `channel` of the first pixel of row y.
  std::byte* at(int y, int channel) const {
    return row(y) + (value->grid.channels > 1 ? channel * size_of(value->format.encoding) : 0);
  }

  /// How many of the rows [y, end), at `width` pixels each, are one run of equally spaced pixels.
  int run_of_rows(int y, int end, int width) const {
    return run_of_rows(y, end, width, value->pitch);
  }

  int run_of_rows(int y, int end, int width, ptrdiff_t pitch) const {
    if (value->row_pitch != width * pitch) return 1;
    return value->place == Value::Place::kRing ? std::min(end - y, value->rows_held - slot(y))
                                               : end - y;
  }

  simd::Source source(int y, int channel = 0) const {
    return {at(y, channel), value->pitch, value->format, false, value->scale};
  }

 private:
  int slot(int y) const {
    const int index = y - origin;
    return index < value->rows_held || value->place != Value::Place::kRing
               ? index
               : index % value->rows_held;
  }
};

}  // namespace triga::cpu
