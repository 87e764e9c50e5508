#pragma once

#include <optional>
#include <string>

namespace triga {

/// The arithmetic that a float layer may use. A layer that has no faster kernel in it keeps the
/// default. See docs/precision.md.
enum class Precision {
  kDefault,  ///< The file's types.
  kExact,    ///< Those, and each convolution by its definition, without Winograd.
  kBFloat16,
  kFloat16,
  kInt16,  ///< Products of 16-bit integers, with ranges that are found at run time.
  kInt8,   ///< The same with 8 bits.
};

/// What tuning on samples has traded.
struct PrecisionResult {
  /// The time of the tuned plan in the default arithmetic, over that of the chosen plan.
  double gain = 1;
  /// The largest error of any output, on the samples that were kept out of the choice.
  double error = 0;
  /// The name of that output.
  std::string output;
  int samples = 0;
  int held_out = 0;
  /// For a model whose one output is a vector of scores: the samples whose best class changed.
  std::optional<int> changed_classes;
  /// The layers that have a narrower arithmetic, and those that now run in one.
  int layers = 0;
  int narrowed_layers = 0;
};

}  // namespace triga
