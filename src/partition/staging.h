#pragma once

#include <deque>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace triga::partition {

/// Files that appear in a folder together. All are written before any is replaced, so a full disk
/// costs nothing that was there.
class Staging {
 public:
  explicit Staging(std::filesystem::path folder) : folder_(std::move(folder)) {}
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  /// Unless they were committed, removes the files and the folders that were made for them.
  ~Staging();

  /// `name` is relative to the folder, which is made if need be.
  void add(const std::string& name, std::string_view content);
  /// Has `commit` first remove a file that joins the old parts. If the process is then killed
  /// midway, nothing runs old and new parts together.
  void withdraw(const std::string& name);
  /// Puts the files in place in the order of `add`, and gives their names.
  std::vector<std::string> commit();

 private:
  void make_folders(const std::filesystem::path& folder);

  std::filesystem::path folder_;
  std::vector<std::filesystem::path> made_;
  std::vector<std::filesystem::path> withdrawn_;
  std::deque<PendingFile> files_;
  std::vector<std::string> names_;
};

}  // namespace triga::partition
