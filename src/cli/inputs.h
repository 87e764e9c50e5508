#pragma once

#include <string>
#include <vector>

#include "cli/array.h"
#include "cli/command.h"
#include "cli/image.h"
#include "triga/session.h"

namespace triga::cli {

/// The options that give a session's inputs their formats, shapes and values.
class Inputs {
 public:
  OptionList options();

  /// Inputs that no file fills get seeded noise.
  void fill(Session& session) const;

  /// One sample from each file of the folder, in the order of their names. The session, which must
  /// have been filled, takes the shapes of the first.
  std::vector<std::vector<Array>> read_samples(const std::string& folder, Session& session) const;

  size_t file_count() const { return files_.size(); }

 private:
  Normalization normalization() const;
  /// The file of each input, or an empty path.
  std::vector<std::string> assign_files(const Session& session) const;
  /// Returns which inputs it resized.
  std::vector<bool> apply_shapes(Session& session) const;

  std::vector<std::string> files_;
  std::vector<std::string> shapes_;
  std::string means_;
  std::string deviations_;
  TensorFormat format_;
};

}  // namespace triga::cli
