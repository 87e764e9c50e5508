#include "backend/cpu/broadcast_reader.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace triga::cpu {

BroadcastReader::BroadcastReader(const ir::Shape& operand, const ir::Shape& result,
                                 int element_bytes)
    : element_bytes_(element_bytes) {
  int64_t stride = 1;
  for (int axis = result.rank() - 1, own = operand.rank() - 1; axis >= 0; --axis, --own) {
    if (result[axis] == 1) continue;
    const bool repeats = own < 0 || operand[own] == 1;
    if (axes_.empty() || repeats != (axes_.back().stride == 0))
      axes_.push_back({1, repeats ? 0 : stride});
    axes_.back().size *= result[axis];
    if (!repeats) stride *= result[axis];
  }
  if (axes_.size() < 2) axes_.resize(2);
}

int64_t BroadcastReader::offset_of(int64_t position) const {
  int64_t offset = 0;
  for (const Axis& axis : axes_) {
    if (position < axis.size) return offset + position * axis.stride;
    offset += position % axis.size * axis.stride;
    position /= axis.size;
  }
  return offset;
}

/// Goes through the two innermost axes in loops, and finds its place afresh after each pass.
template <typename T>
void BroadcastReader::expand(const T* data, int64_t first, int64_t count, T* to) const {
  constexpr int64_t kPerChunk = 32 / sizeof(T);
  const auto [width, step] = axes_[0];
  const auto [height, row_step] = axes_[1];
  for (const int64_t end = first + count; first < end;) {
    int64_t column = first % width;
    const T* row = data + offset_of(first - column);
    for (int64_t y = first / width % height, at = 0; y < height && first < end;
         ++y, at += row_step, column = 0) {
      const int64_t length = std::min(width - column, end - first);
      const T* from = row + at + column * step;
      if (length < kPerChunk) {
        for (int64_t i = 0; i < length; ++i) to[i] = from[i * step];
      } else if (step == 1) {
        std::memcpy(to, from, length * sizeof(T));
      } else {
        std::array<T, kPerChunk> chunk;
        chunk.fill(*from);
        for (int64_t i = 0; i < length; i += kPerChunk)
          std::memcpy(to + std::min(i, length - kPerChunk), chunk.data(), sizeof chunk);
      }
      to += length;
      first += length;
    }
  }
}

const std::byte* BroadcastReader::read(const std::byte* data, int64_t first, int count,
                                       std::byte* room) const {
  if (axes_[0].stride == 1 && first % axes_[0].size + count <= axes_[0].size)
    return data + offset_of(first) * element_bytes_;
  const auto expand_as = [&]<size_t Bytes>() {
    using T = std::array<std::byte, Bytes>;
    expand(reinterpret_cast<const T*>(data), first, count, reinterpret_cast<T*>(room));
    return room;
  };
  switch (element_bytes_) {
    case 1: return expand_as.operator()<1>();
    case 2: return expand_as.operator()<2>();
    case 4: return expand_as.operator()<4>();
    default: return expand_as.operator()<8>();
  }
}

}  // namespace triga::cpu
