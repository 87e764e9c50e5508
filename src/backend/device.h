#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace triga::backend {

/// What drivers ask of the address and size of host memory that a device is to work in.
inline constexpr size_t kPageBytes = 4096;

/// A place in some memory space. On the host `base` is a pointer; on a device it is a handle from
/// Device::allocate, which only that device's backend can read.
struct Address {
  void* base = nullptr;
  size_t offset = 0;

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(base) + offset);
  }
};

/// A session's queue on a device. Work runs in the order given, so a buffer that only the device
/// touches can be reused without waiting. One thread uses a stream at a time.
class Stream {
 public:
  virtual ~Stream() = default;

  /// Neither transfer need block: the host memory must be left alone until `wait` returns.
  virtual void upload(Address to, const void* from, size_t bytes) = 0;
  virtual void download(void* to, Address from, size_t bytes) = 0;
  /// Returns when all work has ended, and throws if any of it failed. The stream stays usable.
  virtual void wait() = 0;
  /// Waits for the work that `enqueue` adds, and returns its time by the device's own clock.
  virtual double time_us(const std::function<void()>& enqueue) = 0;
};

/// A memory space other than the host's.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::shared_ptr<void> allocate(size_t bytes) = 0;
  virtual std::unique_ptr<Stream> open_stream() = 0;
  /// The largest allocation; an arena above it is split.
  virtual size_t max_allocation() const = 0;

  /// Whether the device can work in the host's memory, so that `share` saves a copy.
  virtual bool shares_host_memory() const { return false; }
  /// A buffer that lies in whole pages of the host's, which must outlive it. Transfers between the
  /// two are still made, at equal offsets, but only hand the bytes over.
  virtual std::shared_ptr<void> share(void* /*pages*/, size_t bytes) { return allocate(bytes); }
};

}  // namespace triga::backend
