#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace triga::format {

/// The files of a zip archive in memory. Other bytes may precede it, as a model does its labels.
class Zip {
 public:
  /// Throws ErrorCode::kInvalidModel if there is no archive, or it is damaged.
  explicit Zip(Bytes file);
  ~Zip();

  /// Without the folders.
  const std::vector<std::string>& names() const { return names_; }
  /// The content of `names()[index]`, or its first `most` bytes. One that is not compressed stays
  /// where it lies.
  Bytes read(size_t index, size_t most = SIZE_MAX);

 private:
  struct Reader;
  std::unique_ptr<Reader> reader_;
  std::vector<std::string> names_;
};

}  // namespace triga::format
