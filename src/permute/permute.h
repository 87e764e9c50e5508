#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/isa.h"
#include "base/thread_group.h"
#include "ir/layout.h"
#include "ir/parameters.h"

// Copies that change axis order, layout, padding or element type, all in one pass over memory.
namespace triga::permute {

/// How one side of a copy stores its values: real = scale * (stored - zero_point).
struct Element {
  DataType type = DataType::kFloat32;
  float scale = 1;
  int32_t zero_point = 0;

  bool operator==(const Element&) const = default;
};

/// A tensor with a scale per channel gives its first, so it can be moved but not converted.
Element element_of(const ir::Tensor& tensor);

/// Whether the two store values alike, or are both among float32, float16, and int8, uint8 and
/// int16 with one scale. Types narrower than a byte are never copied.
bool can_convert(const ir::Tensor& from, const ir::Tensor& to);

/// One loop of a copy. Strides count elements; the source's may be zero or negative.
struct Axis {
  int64_t size = 1;
  int64_t from_stride = 0;
  int64_t to_stride = 0;
};

/// A box of elements, with its axes in any order. No two of them may go to the same place.
struct Region {
  std::vector<Axis> axes;
  /// Where the first element lies, in elements.
  int64_t from_offset = 0;
  int64_t to_offset = 0;
  /// Writes zero bytes and reads nothing.
  bool zeros = false;
};

/// A copy, planned once and run any number of times, from several threads at once. Cheap to copy.
/// Quantizing rounds halves away from zero, saturates, and takes NaN to the lowest value.
class Copy {
 public:
  /// Copies nothing.
  Copy() = default;
  /// Throws for a pair of elements that it cannot convert.
  Copy(const std::vector<Region>& regions, Element from, Element to, Isa isa = selected_isa());

  /// Allocates nothing, and touches no byte outside the regions. The buffers must not overlap,
  /// unless they are the same and `is_identity()`.
  void run(const void* from, void* to, ThreadGroup& threads) const;
  void run(const void* from, void* to) const;

  /// Whether it copies one run of bytes unchanged from the start of one buffer to the start of the
  /// other, so that the source can stand for the result.
  bool is_identity() const;
  /// The most threads that are worth waking for it.
  int max_threads() const;
  /// A guess at its time on one core.
  double estimate_us() const;

 private:
  struct Plan;
  std::shared_ptr<const Plan> plan_;
};

/// The same tensor in another layout. Plain to plain works for every type.
Copy relayout(const ir::Tensor& tensor, ir::Layout from, ir::Layout to, Isa isa = selected_isa());

/// The same values in another layout, type or quantization. The shape is that of `from`.
Copy convert(const ir::Tensor& from, ir::Layout from_layout, const ir::Tensor& to,
             ir::Layout to_layout, Isa isa = selected_isa());

// The rest are for tensors in plain layout.

/// Axis i of the result is axis `order[i]` of the tensor.
Copy transpose(const ir::Tensor& tensor, std::span<const int> order, Isa isa = selected_isa());

/// A strided part of the tensor, made dense.
Copy extract(const ir::Tensor& tensor, const ir::Slice& slice, Isa isa = selected_isa());

/// All of `part` into the box of `whole` that starts at index `begin`, converted if the two differ
/// in type or quantization: one input of a concatenation, or the middle of a padding.
Copy insert(const ir::Tensor& part, const ir::Tensor& whole, std::span<const int> begin,
            Isa isa = selected_isa());

}  // namespace triga::permute
