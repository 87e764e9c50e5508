#include "partition/staging.h"

#include <utility>

#include "base/error.h"

namespace triga::partition {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path, const std::error_code& error) {
  fail(ErrorCode::kIo, "cannot write {}: {}", path.string(), error.message());
}

}  // namespace

Staging::~Staging() {
  files_.clear();
  // This removes only empty folders, and so none that a commit has filled.
  std::error_code ignored;
  for (auto made = made_.rbegin(); made != made_.rend(); ++made) fs::remove(*made, ignored);
}

void Staging::make_folders(const fs::path& folder) {
  fs::path path;
  for (const fs::path& step : folder) {
    path /= step;
    std::error_code error;
    if (fs::is_directory(path, error)) continue;
    if (fs::create_directory(path, error)) made_.push_back(path);
    if (error) fail_to_write(path, error);
  }
}

void Staging::add(const std::string& name, std::string_view content) {
  const fs::path target = folder_ / name;
  make_folders(target.parent_path());
  files_.emplace_back(target, content);
  names_.push_back(name);
}

void Staging::withdraw(const std::string& name) { withdrawn_.push_back(folder_ / name); }

std::vector<std::string> Staging::commit() {
  for (const fs::path& path : withdrawn_) {
    std::error_code error;
    if (!fs::is_regular_file(path, error)) continue;
    if (!fs::remove(link_target(path), error) && error) fail_to_write(path, error);
  }
  for (PendingFile& file : files_) file.commit();
  return std::move(names_);
}

}  // namespace triga::partition
