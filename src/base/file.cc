#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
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

std::string read_text(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const Bytes bytes = map_file(path);
  std::string_view text(bytes.as<char>().data(), bytes.size());
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return std::string(text);
}

void write_file(const std::string& path, std::string_view content) {
  const std::string partial = fmt::format("{}.{:08x}.partial", path, std::random_device()());
  const Descriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.number < 0) fail_io("write", path, errno);
  if (!write_all(file.number, content) || fsync(file.number) != 0 ||
      std::rename(partial.c_str(), path.c_str()) != 0) {
    const int cause = errno;
    unlink(partial.c_str());
    fail_io("write", path, cause);
  }
}

}  // namespace triga
