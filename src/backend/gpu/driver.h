#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "backend/device.h"

// All that the GPU kernels need of an API such as OpenCL or CUDA. Every method throws on a status
// other than success.
namespace triga::gpu {

using backend::Address;

/// The most buffers that a kernel takes.
inline constexpr size_t kMaxBuffers = 8;

struct DeviceInfo {
  /// The device and its driver's version.
  std::string hardware;
  /// Whatever else a built program depends on.
  std::string compiler;
  bool is_cpu = false;
  /// Whether local memory is a store of its own, rather than a part of global memory.
  bool has_fast_local_memory = false;
  bool can_map = false;
  bool shares_host_memory = false;
  int compute_units = 1;
  /// The multiply-adds that one compute unit starts in a cycle. Only estimates use it.
  int lanes = 16;
  int clock_mhz = 1000;
  int max_group = 1;
  size_t local_memory = 0;
  size_t max_allocation = 0;
};

/// The text of a program with one kernel, which runs in groups of `group` work items.
struct Source {
  std::string kernel;
  int group = 1;
  std::string text;
};

/// A built kernel. Several queues may launch it at once.
class Function {
 public:
  virtual ~Function() = default;

  /// What Driver::load takes. Empty where the driver has none to give.
  virtual std::string binary() const = 0;
};

/// Runs work in the order given. One thread uses it at a time.
class Queue {
 public:
  virtual ~Queue() = default;

  /// Each buffer becomes two arguments, its base and its offset in words; `arguments` is the last.
  virtual void launch(const Function& function, int groups, std::span<const Address> buffers,
                      std::span<const std::byte> arguments) = 0;

  // Neither need block.
  virtual void write(Address to, const void* from, size_t bytes) = 0;
  virtual void read(void* to, Address from, size_t bytes) = 0;
  // The same through a mapping of the buffer, where DeviceInfo::can_map. Both block.
  virtual void write_mapped(Address to, const void* from, size_t bytes) { write(to, from, bytes); }
  virtual void read_mapped(void* to, Address from, size_t bytes) { read(to, from, bytes); }

  /// Whether the two are the same bytes of a buffer from Driver::share.
  virtual bool coincide(Address /*device*/, const void* /*host*/) { return false; }

  // As in backend::Stream.
  virtual void wait() = 0;
  virtual double time_us(const std::function<void()>& enqueue) = 0;
};

/// One open device. All methods may be called from several threads, and what they return may
/// outlive the driver.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual const DeviceInfo& info() const = 0;

  virtual std::shared_ptr<void> allocate(size_t bytes) = 0;
  /// As in backend::Device, where DeviceInfo::shares_host_memory.
  virtual std::shared_ptr<void> share(void* /*pages*/, size_t bytes) { return allocate(bytes); }
  /// Host memory that the device reads and writes without a copy in between.
  virtual std::shared_ptr<void> allocate_pinned(size_t bytes) = 0;
  virtual std::unique_ptr<Queue> open_queue() = 0;

  // Both throw if the kernel cannot run in groups of the source's size.
  virtual std::unique_ptr<Function> build(const Source& source) = 0;
  virtual std::unique_ptr<Function> load(const Source& source, std::string_view binary) = 0;
};

}  // namespace triga::gpu
