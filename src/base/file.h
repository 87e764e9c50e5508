#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"

namespace triga {

/// The content of a regular file. A large one is mapped: see base/mapped_file.h.
Bytes map_file(const std::string& path);

/// A text file's content, without a leading UTF-8 byte-order mark.
std::string text_of(const Bytes& bytes);
inline std::string read_text(const std::string& path) { return text_of(map_file(path)); }

/// New content for a path, which waits in a hidden file beside it until `commit`. A file is so
/// replaced whole or not at all, even if the process is killed, and keeps its permissions. A link
/// is followed, and a pipe or device is written to.
class PendingFile {
 public:
  PendingFile(std::string path, std::string_view content);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  void commit();

 private:
  std::string path_;
  /// Both are empty where `path_` is written to, and not replaced.
  std::string target_;
  std::string hidden_;
  std::string content_;
};

inline void write_file(const std::string& path, std::string_view content) {
  PendingFile(path, content).commit();
}

/// A file that only this user can reach, for a library that reads nothing but files. It is removed
/// with this object.
class TemporaryFile {
 public:
  TemporaryFile(std::string_view name, const Bytes& content);
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  const std::string& path() const { return path_; }

 private:
  std::string folder_;
  std::string path_;
};

/// With those above it, unless it is there.
void make_folder(const std::string& path);

/// The end of the links that `path` leads through. It need not exist.
std::string link_target(const std::string& path);

}  // namespace triga
