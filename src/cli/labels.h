#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "triga/session.h"

namespace triga::cli {

struct RankedClass {
  /// Which item of the batch it is for.
  size_t row = 0;
  size_t index = 0;
  std::string label;
  /// Dequantized.
  double score = 0;
};

/// A text file with a label on each line.
std::vector<std::string> read_labels(const std::string& path);

/// The five best classes of each row of the first output that has a score per label. The list may
/// start with a "background" that the model lacks. Throws if no output fits.
std::vector<RankedClass> best_classes(const Session& session, std::vector<std::string> labels);
/// The same with the labels in the model's metadata. None if no output has any that fit.
std::vector<RankedClass> best_classes(const Session& session);

}  // namespace triga::cli
