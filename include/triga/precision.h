#pragma once

namespace triga {

/// The arithmetic that a float layer may use. A layer that has no faster kernel in it keeps the
/// default. See docs/precision.md.
enum class Precision {
  kDefault,  ///< The file's types.
  kExact,    ///< Those, with no Winograd and no rewrite that changes the order of a sum.
  kBFloat16,
  kFloat16,
  kInt16,  ///< Products of 16-bit integers, with ranges that are found at run time.
  kInt8,   ///< The same with 8 bits.
};

}  // namespace triga
