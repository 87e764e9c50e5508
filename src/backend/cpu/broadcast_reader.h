#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ir/shape.h"

namespace triga::cpu {

/// Reads an operand as if it had been broadcast to the result's shape, some elements at a time.
class BroadcastReader {
 public:
  /// For elements of 1, 2, 4 or 8 bytes.
  BroadcastReader(const ir::Shape& operand, const ir::Shape& result, int element_bytes);

  /// Elements [first, first + count) in the result's order: where they lie if they are adjacent in
  /// the operand, and else copied to `room`.
  const std::byte* read(const std::byte* data, int64_t first, int count, std::byte* room) const;

  /// Whether all of its elements are the same one.
  bool is_uniform() const { return axes_[0].stride == 0 && axes_[1].size == 1; }
  /// The elements over which it either runs on or repeats.
  int64_t run() const { return axes_[0].size; }

 private:
  struct Axis {
    int64_t size = 1;
    int64_t stride = 0;
  };

  int64_t offset_of(int64_t position) const;
  template <typename T>
  void expand(const T* data, int64_t first, int64_t count, T* to) const;

  /// Merged where they can be, innermost first, and at least two.
  std::vector<Axis> axes_;
  int element_bytes_;
};

}  // namespace triga::cpu
