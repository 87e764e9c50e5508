#pragma once

#include <cmath>
#include <span>

#include "kernels/harness/values.h"

namespace triga::testing {

/// How far a stored value may be from the reference's: `absolute + relative * |reference|`.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
  /// How far the values may be off on average, where there are enough of them to tell.
  double drift = HUGE_VAL;
};

/// What a kernel's arithmetic is allowed.
struct Arithmetic {
  /// The spacing of its floats at one.
  double epsilon = 0x1p-23;
  /// Winograd's transforms amplify the rounding of a convolution's sums.
  bool winograd = false;
  /// Whether products take the precision that their operators allow.
  bool is_narrow = false;

  auto operator<=>(const Arithmetic&) const = default;
};

/// The tolerance for the results of the last of `ops`, when one kernel computes them all.
///
/// One operator's own comes from its kind, the depth of its sums and the size of its operands; it
/// is one step for a quantized result, and nothing where values are only moved. For a fused set,
/// each inner result is then shifted at random by all of its own tolerance, and what that does to
/// the reference's last result is added. A worst-case bound would instead grow by the weights'
/// 1-norm at each layer, and soon admit any answer.
Tolerance tolerance_of(const ir::Graph& graph, const Values& values, std::span<const ir::OpId> ops,
                       Arithmetic arithmetic);

}  // namespace triga::testing
