#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "base/bytes.h"

namespace triga::ir {

/// The value of a constant tensor: dense, row-major, and aligned for its element type. Copies
/// share one value, and all methods are safe to call from several threads.
class Constant {
 public:
  Constant() = default;
  explicit Constant(Bytes bytes);

  /// A value that `compute` makes when it is pinned, and that is freed when the last pin goes.
  /// Unpacked weights (float16, sparse) so take memory only while a kernel packs or uses them.
  static Constant deferred(std::function<Bytes()> compute, float density = 1);

  explicit operator bool() const { return state_ != nullptr; }

  /// The bytes, which stay valid while the result lives.
  Bytes pin() const;

  /// The share of its values that a sparse file stores, and else 1. It is known without reading
  /// them, and only says what is likely to be fast.
  float density() const;

  /// Equal among the copies of one constant, and unique while any of them lives.
  const void* identity() const { return state_.get(); }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace triga::ir
