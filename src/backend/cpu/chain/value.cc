#include "backend/cpu/chain/value.h"

#include <cstring>

namespace triga::cpu {

std::optional<Grid> grid_of(const ir::Shape& shape, GridMapping mapping) {
  // So that the bytes of any run of pixels fit in an int.
  constexpr int64_t kMaxElements = int64_t{1} << 28;
  if (shape.elements() == 0 || shape.elements() > kMaxElements) return {};
  const int rank = shape.rank();
  const auto dim = [&](int from_right) {
    return from_right < rank ? shape[rank - 1 - from_right] : 1;
  };
  const auto before = [&](int kept) { return static_cast<int>(shape.elements(0, rank - kept)); };
  switch (mapping) {
    case GridMapping::kFlat: return Grid{1, before(1), 1, dim(0)};
    case GridMapping::kMatrices: return Grid{before(2), dim(1), 1, dim(0)};
    case GridMapping::kSequence:
      if (dim(1) != 1) return {};
      return Grid{before(3), 1, dim(2), dim(0)};
    case GridMapping::kImage: return Grid{before(3), dim(2), dim(1), dim(0)};
  }
  return {};
}

std::optional<simd::Format> format_of(const ir::Tensor& tensor) {
  if (tensor.type == DataType::kFloat32) return simd::Format{};
  if (!tensor.quantization.per_tensor()) return {};
  const int zero = tensor.quantization.zero_point();
  if (tensor.type == DataType::kInt8) return simd::Format{Encoding::kS8, zero};
  if (tensor.type == DataType::kUInt8) return simd::Format{Encoding::kU8, zero};
  if (tensor.type == DataType::kInt16 && zero == 0) return simd::Format{Encoding::kI16};
  return {};
}

void Plane::fill_borders(int zero) const {
  const Value& ring = *value;
  const ptrdiff_t left = ring.left * ring.pitch;
  if (ring.has_zero_row) std::memset(zero_row() - left, zero, ring.row_pitch);
  if (ring.left + ring.right == 0) return;
  for (int slot = 0; slot < ring.rows_held; ++slot) {
    std::byte* row = data + slot * ring.row_pitch;
    std::memset(row - left, zero, left);
    std::memset(row + ring.grid.width * ring.pitch, zero, ring.right * ring.pitch);
  }
}

}  // namespace triga::cpu
