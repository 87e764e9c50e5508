#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/mapped_file.h"

namespace triga {
namespace {

[[noreturn]] void fail_io(std::string_view action, const std::string& path, int number) {
  fail(ErrorCode::kIo, "cannot {} {}: {}", action, path, std::generic_category().message(number));
}

struct Descriptor {
  explicit Descriptor(int opened) : number(opened) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) close(number);
  }

  int number;
};

bool write_all(int descriptor, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = write(descriptor, content.data(), content.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) content.remove_prefix(written);
  }
  return true;
}

/// The standard output or error if it writes to this file, as after `> FILE`; otherwise -1.
int standard_stream_of(const struct stat& file) {
  for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat stream {};
    if (fstat(number, &stream) == 0 && stream.st_dev == file.st_dev && stream.st_ino == file.st_ino)
      return number;
  }
  return -1;
}

}  // namespace

Bytes map_file(const std::string& path) {
  // O_NONBLOCK, because opening a pipe would otherwise wait for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (file.number < 0 || fstat(file.number, &status) != 0) fail_io("read", path, errno);
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::kIo, "cannot read {}: not a regular file", path);
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  // Reading a file this small costs about as much as mapping it, and needs no lasting descriptor.
  constexpr size_t kMostReadBytes = 256 << 10;
  if (size > kMostReadBytes) return map_descriptor(file.number, path);
  AlignedBuffer content(size);
  size_t done = 0;
  while (done < size) {
    const ssize_t count = read(file.number, content.data() + done, size - done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_io("read", path, errno);
    if (count > 0) done += count;
  }
  return Bytes(std::move(content)).slice(0, done);
}

std::string text_of(const Bytes& bytes) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string_view text(bytes.as<char>().data(), bytes.size());
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return std::string(text);
}

void make_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) fail_io("create the folder", path, error.value());
}

std::string link_target(const std::string& path) {
  constexpr int kMostLinks = 40;  // As in Linux.
  std::filesystem::path target = path;
  for (int links = 0; links < kMostLinks; ++links) {
    std::error_code not_a_link;
    const std::filesystem::path next = std::filesystem::read_symlink(target, not_a_link);
    if (not_a_link) return target;
    target = target.parent_path() / next;
  }
  fail_io("write", path, ELOOP);
}

PendingFile::PendingFile(std::string path, std::string_view content) : path_(std::move(path)) {
  struct stat old {};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists ? access(path_.c_str(), W_OK) != 0 : errno != ENOENT) fail_io("write", path_, errno);
  if (exists && S_ISDIR(old.st_mode)) fail_io("write", path_, EISDIR);
  if (exists && (!S_ISREG(old.st_mode) || standard_stream_of(old) >= 0)) {
    content_ = content;
    return;
  }
  target_ = link_target(path_);
  hidden_ = std::filesystem::path(target_).replace_filename(
      fmt::format(".{:08x}.partial", std::random_device()()));
  const Descriptor file(
      open(hidden_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666));
  if (file.number < 0) fail_io("write", path_, errno);
  if (exists) {
    // Only root may give a file away, and some file systems have no permissions.
    std::ignore = fchown(file.number, old.st_uid, old.st_gid);
    fchmod(file.number, old.st_mode & ACCESSPERMS);
  }
  if (!write_all(file.number, content) || fsync(file.number) != 0) {
    const int cause = errno;
    unlink(hidden_.c_str());
    fail_io("write", path_, cause);
  }
}

TemporaryFile::TemporaryFile(std::string_view name, const Bytes& content) {
  const char* const chosen = std::getenv("TMPDIR");
  folder_ = fmt::format("{}/triga-XXXXXX", chosen != nullptr && *chosen != '\0' ? chosen : "/tmp");
  if (mkdtemp(folder_.data()) == nullptr) fail_io("write", folder_, errno);
  path_ = fmt::format("{}/{}", folder_, name);
  const Descriptor file(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR));
  if (file.number >= 0 && write_all(file.number, {content.as<char>().data(), content.size()}))
    return;
  const int cause = errno;
  unlink(path_.c_str());
  rmdir(folder_.c_str());
  fail_io("write", path_, cause);
}

TemporaryFile::~TemporaryFile() {
  unlink(path_.c_str());
  rmdir(folder_.c_str());
}

PendingFile::~PendingFile() {
  if (!hidden_.empty()) unlink(hidden_.c_str());
}

void PendingFile::commit() {
  if (!target_.empty()) {
    if (std::rename(hidden_.c_str(), target_.c_str()) != 0) fail_io("write", path_, errno);
    hidden_.clear();
    return;
  }
  struct stat status {};
  const int stream = stat(path_.c_str(), &status) == 0 ? standard_stream_of(status) : -1;
  const Descriptor file(stream >= 0 ? dup(stream) : open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  if (file.number < 0 || !write_all(file.number, content_)) fail_io("write", path_, errno);
}

}  // namespace triga
