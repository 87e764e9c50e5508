#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>

namespace triga {

/// A read lease (see fcntl(2)): whoever opens the file for writing, or truncates it, waits until a
/// thread of ours has had its say. A forked child does not hold it.
class FileLease {
 public:
  /// Null if the system grants none: to another user than the file's owner, while the file is open
  /// for writing, or on some file systems. `before_change` is called at most once, and the lease
  /// ends when it returns.
  static std::unique_ptr<FileLease> take(int descriptor, std::function<void()> before_change);

  FileLease(const FileLease&) = delete;
  FileLease& operator=(const FileLease&) = delete;
  /// Waits for `before_change`, if that is running.
  ~FileLease();

  /// Whether `before_change` is yet to be called, and will be.
  bool is_held() const;

 private:
  FileLease() = default;
  bool acquire(int descriptor);
  void release();

  int generation_ = 0;
  int descriptor_ = -1;
  std::atomic<bool> is_held_{false};
  std::atomic<bool> is_ending_{false};
  std::unique_ptr<std::thread> watcher_;
};

}  // namespace triga
