#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <new>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/file_lease.h"
#include "base/fork.h"
#include "base/math.h"

namespace triga {
namespace {

/// Pages [first, last) of a mapping.
struct PageRange {
  size_t first = 0;
  size_t last = 0;
};

/// Calls `body` with each longest range of the `count` pages for which `holds`.
template <typename Holds, typename Body>
void for_each_range(size_t count, const Holds& holds, const Body& body) {
  for (size_t page = 0; page < count; ++page) {
    const size_t first = page;
    while (page < count && holds(page)) ++page;
    if (page > first) body(PageRange{first, page});
  }
}

struct UnmapPages {
  size_t size;
  void operator()(std::byte* start) const { munmap(start, size); }
};
using Pages = std::unique_ptr<std::byte, UnmapPages>;

/// Fresh pages that lie within huge pages as `target` does. Huge pages fill about twice as fast,
/// and so aligned they stay whole when they are moved there.
Pages allocate_like(const std::byte* target, size_t size) {
  constexpr size_t kHugePage = 2 << 20;
  void* const room =
      mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) throw std::bad_alloc();
  const size_t before =
      (reinterpret_cast<uintptr_t>(target) - reinterpret_cast<uintptr_t>(room)) % kHugePage;
  std::byte* const start = static_cast<std::byte*>(room) + before;
  if (before > 0) munmap(room, before);
  munmap(start + size, kHugePage - before);
  if (size >= kHugePage) madvise(start, size, MADV_HUGEPAGE);
  return {start, {size}};
}

class Mapping {
 public:
  using Pin = std::list<PageRange>::iterator;

  Mapping(int descriptor, std::string path) : path_(std::move(path)) {
    if (fstat(descriptor, &status_) != 0) fail_to_read();
    void* const start = mmap(nullptr, size(), PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (start == MAP_FAILED) fail_to_read();
    pages_ = {static_cast<std::byte*>(start), {size()}};
    is_copied_.resize(ceil_div(size(), page_size_));
    descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (descriptor_ < 0) fail_to_read();
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    lease_.reset();
    close(descriptor_);
  }

  const std::byte* data() const { return pages_.get(); }
  size_t size() const { return static_cast<size_t>(status_.st_size); }

  void check_unchanged() const {
    if (!has_changed()) return;
    fail(ErrorCode::kIo, "{} was overwritten after it was opened: open it again", path_);
  }

  Pin pin(const Bytes& bytes) {
    const auto offset = static_cast<size_t>(bytes.data() - data());
    const PageRange range{offset / page_size_, ceil_div(offset + bytes.size(), page_size_)};
    const std::lock_guard lock(mutex_);
    for (size_t page = range.first; page < range.last; ++page) {
      if (is_copied_[page]) continue;
      check_unchanged();
      was_read_ = true;
      break;
    }
    return pins_.insert(pins_.end(), range);
  }

  void unpin(Pin pin) {
    const std::lock_guard lock(mutex_);
    was_unpinned_ = true;
    pages_let_go_ += pin->last - pin->first;
    pins_.erase(pin);
  }

  void copy_pinned() {
    const std::lock_guard lock(mutex_);
    if (!was_read_ && (!was_unpinned_ || has_changed())) return;
    check_unchanged();
    if (!can_wait_to_copy()) copy_pinned_now();
  }

  void release() {
    // A new shape reads only a few biases. Dropping a table's pages for those would have the next
    // run fault its rows in again.
    constexpr size_t kLeastPages = 256;
    const std::lock_guard lock(mutex_);
    if (pages_let_go_ < kLeastPages) return;
    pages_let_go_ = 0;
    for_each_range(
        is_copied_.size(), [&](size_t page) { return !is_copied_[page]; },
        [&](PageRange range) { madvise(start_of(range), size_of(range), MADV_DONTNEED); });
  }

 private:
  static void mark(std::vector<bool>& pages, PageRange range, bool value) {
    std::fill_n(pages.begin() + static_cast<std::ptrdiff_t>(range.first), range.last - range.first,
                value);
  }

  std::vector<bool> pinned_pages() const {
    std::vector<bool> is_pinned(is_copied_.size());
    for (const PageRange& range : pins_) mark(is_pinned, range, true);
    return is_pinned;
  }

  /// Whether a lease will tell of a writer in time. A table of embeddings then costs no start-up
  /// time, and only the memory of the rows that are read.
  bool can_wait_to_copy() {
    // Less than this is copied as fast as a thread starts and takes a lease.
    constexpr size_t kLeastLeasedBytes = 1 << 20;
    if (lease_generation_ == fork_generation()) return lease_ && lease_->is_held();
    const std::vector<bool> is_pinned = pinned_pages();
    if (std::ranges::count(is_pinned, true) * page_size_ < kLeastLeasedBytes) return false;
    lease_generation_ = fork_generation();
    lease_ = FileLease::take(descriptor_, [this] {
      const std::lock_guard lock(mutex_);
      try {
        // The writer is still waiting, so the content is as it was even if the file was touched.
        copy_pinned_now(/*is_intact=*/true);
      } catch (const std::exception&) {
        // With no memory for the copy, or a file that cannot be read, nothing more can be done.
      }
    });
    check_unchanged();
    return lease_ != nullptr;
  }

  void copy_pinned_now(bool is_intact = false) {
    const std::vector<bool> is_pinned = pinned_pages();
    for_each_range(
        is_pinned.size(), [&](size_t page) { return is_copied_[page] && !is_pinned[page]; },
        [&](PageRange range) { map_again(range); });
    for_each_range(
        is_pinned.size(), [&](size_t page) { return is_pinned[page] && !is_copied_[page]; },
        [&](PageRange range) { copy(range, is_intact); });
    was_read_ = was_unpinned_ = false;
  }

  size_t offset_of(PageRange range) const { return range.first * page_size_; }
  std::byte* start_of(PageRange range) const { return pages_.get() + offset_of(range); }
  size_t size_of(PageRange range) const { return (range.last - range.first) * page_size_; }

  [[noreturn]] void fail_to_read() const {
    fail(ErrorCode::kIo, "cannot read {}: {}", path_, std::generic_category().message(errno));
  }

  /// Not by st_ctime, which also moves when the file is renamed, linked or replaced.
  bool has_changed() const {
    struct stat now {};
    return fstat(descriptor_, &now) != 0 || now.st_size != status_.st_size ||
           now.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec;
  }

  /// Other threads may read the range meanwhile: mremap swaps the pages in one step. Writing to the
  /// private mapping would not do, since truncating a file drops even such copies of its pages.
  void copy(PageRange range, bool is_intact) {
    const size_t bytes = size_of(range);
    madvise(start_of(range), bytes, MADV_DONTNEED);
    Pages fresh = allocate_like(start_of(range), bytes);
    for (size_t done = 0; done < bytes;) {
      const ssize_t count = pread(descriptor_, fresh.get() + done, bytes - done,
                                  static_cast<off_t>(offset_of(range) + done));
      if (count == 0) break;
      if (count < 0 && errno != EINTR) fail_to_read();
      if (count > 0) done += count;
    }
    if (!is_intact) check_unchanged();
    if (mremap(fresh.get(), bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start_of(range)) ==
        MAP_FAILED) {
      fail_to_read();
    }
    std::ignore = fresh.release();
    mark(is_copied_, range, true);
  }

  void map_again(PageRange range) {
    if (mmap(start_of(range), size_of(range), PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor_,
             static_cast<off_t>(offset_of(range))) == MAP_FAILED) {
      fail_to_read();
    }
    mark(is_copied_, range, false);
  }

  const std::string path_;
  const size_t page_size_ = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  struct stat status_ {};
  int descriptor_ = -1;
  Pages pages_{nullptr, {0}};

  ForkSafeMutex mutex_;
  std::list<PageRange> pins_;
  /// By page.
  std::vector<bool> is_copied_;
  /// Since the last copy.
  bool was_read_ = false;
  bool was_unpinned_ = false;
  /// Unpinned since the last release. Reading the file's structure counts as many.
  size_t pages_let_go_ = SIZE_MAX / 2;
  std::unique_ptr<FileLease> lease_;
  /// Of the process that asked for it. Each asks once.
  int lease_generation_ = -1;
};

/// The type of its deleter tells a mapping from other owners of bytes.
struct DeleteMapping {
  Mapping* mapping;
  void operator()(const void* /*owned*/) const { delete mapping; }
};

Mapping* mapping_of(const Bytes& bytes) {
  const DeleteMapping* const deleter = std::get_deleter<DeleteMapping>(bytes.owner());
  return deleter == nullptr ? nullptr : deleter->mapping;
}

}  // namespace

Bytes map_descriptor(int descriptor, const std::string& path) {
  auto* const mapping = new Mapping(descriptor, path);
  std::shared_ptr<const void> owner(mapping, DeleteMapping{mapping});
  return {std::move(owner), {mapping->data(), mapping->size()}};
}

bool is_mapped(const Bytes& bytes) { return mapping_of(bytes) != nullptr; }

void check_unchanged(const Bytes& bytes) {
  if (const Mapping* const mapping = mapping_of(bytes)) mapping->check_unchanged();
}

Bytes pin_range(const Bytes& bytes) {
  Mapping* const mapping = mapping_of(bytes);
  if (mapping == nullptr) return bytes;
  auto unpin = [mapping, owner = bytes.owner(), pin = mapping->pin(bytes)](const void*) {
    mapping->unpin(pin);
  };
  return {std::shared_ptr<const void>(mapping, std::move(unpin)), bytes.as<std::byte>()};
}

void copy_pinned_ranges(const Bytes& bytes) {
  if (Mapping* const mapping = mapping_of(bytes)) mapping->copy_pinned();
}

void release_pages(const Bytes& bytes) {
  if (Mapping* const mapping = mapping_of(bytes)) mapping->release();
}

}  // namespace triga
