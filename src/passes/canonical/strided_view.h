#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/attention.h"
#include "passes/canonical/editor.h"

// The algebra of operators that only pick elements at even distances. It has no shapes, so that a
// reshape is nothing at all, and any run of such operators is one list of sizes and strides.
namespace triga::passes {

/// Where the elements of one tensor, in row-major order, lie in another.
struct StridedView {
  struct Axis {
    int64_t size;
    /// In elements; 0 along a broadcast.
    int64_t stride;

    bool operator==(const Axis&) const = default;
  };

  /// Adds an innermost axis. One of size 1 is dropped, and one that continues the last is merged.
  void append(int64_t size, int64_t stride);
  /// The opposite view of one that reads each element once.
  StridedView inverse() const;

  ir::TensorId source = ir::kNoTensor;
  int64_t start = 0;
  /// Outermost first.
  std::vector<Axis> axes;
};

/// How an operand of this shape is read for each element of `result`.
StridedView broadcast_view(const ir::Shape& operand, const ir::Shape& result);

/// How `tensor` is a view of its writer's input, if that is a reshape, TRANSPOSE, BROADCAST_TO,
/// TILE, slice, split, a join of one tensor with itself, or a gather at even distances.
std::optional<StridedView> view_behind(const Editor& editor, ir::TensorId tensor);

/// A box of indices, and where each index lies in several tensors.
class IndexSpace {
 public:
  using Offsets = ir::Attention::Offsets;
  struct Axis {
    /// The caller's own, which the parts of a split axis inherit.
    int role = 0;
    int64_t size = 1;
    Offsets strides{};
  };

  /// Moves on from the tensor that `operand` addresses to the one that it is a view of, and splits
  /// the axes as needed. Gives false, and changes nothing, where strides cannot say that.
  bool follow(int operand, const StridedView& view);
  /// Makes `to` address what `from` does.
  void copy(int from, int to);
  /// The axes of one role, with those of size 1 dropped and neighbours merged where they can be.
  std::vector<Axis> merged(int role) const;

  /// Outermost first within a role.
  std::vector<Axis> axes;
  Offsets start{};

 private:
  bool split_at(int operand, int64_t boundary);
};

}  // namespace triga::passes
