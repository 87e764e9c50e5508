#include "backend/plugin/instance.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <utility>

#include "base/error.h"

namespace triga::plugin {
namespace {

const triga_plugin& checked(const triga_plugin& table) {
  if (table.abi < 1 || table.abi > TRIGA_PLUGIN_ABI) {
    fail(ErrorCode::kUnsupported, "it was built for version {} of triga/plugin.h, not 1 to {}",
         table.abi, TRIGA_PLUGIN_ABI);
  }
  const triga_plugin_device* device = table.device;
  const bool whole_device =
      !device || (device->allocate && device->free_buffer && device->open_queue &&
                  device->close_queue && device->upload && device->download && device->wait);
  if (!table.open || !table.close || !table.offer || !table.release || !table.launch ||
      !whole_device) {
    fail(ErrorCode::kInvalidArgument, "its table lacks a function");
  }
  return table;
}

class PluginStream final : public backend::Stream {
 public:
  explicit PluginStream(std::shared_ptr<const Instance> instance)
      : instance_(std::move(instance)), device_(*instance_->table().device) {
    instance_->check(device_.open_queue(instance_->handle(), &queue_), "open a queue");
  }
  PluginStream(const PluginStream&) = delete;
  PluginStream& operator=(const PluginStream&) = delete;

  ~PluginStream() override {
    double ignored = 0;
    device_.wait(queue_, &ignored);
    device_.close_queue(queue_);
  }

  void* queue() const { return queue_; }

  void upload(backend::Address to, const void* from, size_t bytes) override {
    if (bytes == 0) return;
    instance_->check(device_.upload(queue_, address_for_plugin(to), from, bytes), "upload");
  }

  void download(void* to, backend::Address from, size_t bytes) override {
    if (bytes == 0) return;
    instance_->check(device_.download(queue_, to, address_for_plugin(from), bytes), "download");
  }

  void wait() override { finish(); }

  double time_us(const std::function<void()>& enqueue) override {
    finish();
    const auto start = std::chrono::steady_clock::now();
    enqueue();
    const double busy_us = finish();
    const std::chrono::duration<double, std::micro> passed =
        std::chrono::steady_clock::now() - start;
    return busy_us >= 0 ? busy_us : passed.count();
  }

 private:
  /// The device's time; negative if it has no clock.
  double finish() {
    double busy_us = -1;
    instance_->check(device_.wait(queue_, &busy_us), "finish its work");
    return busy_us;
  }

  std::shared_ptr<const Instance> instance_;
  const triga_plugin_device& device_;
  void* queue_ = nullptr;
};

class PluginDevice final : public backend::Device {
 public:
  explicit PluginDevice(std::shared_ptr<const Instance> instance)
      : instance_(std::move(instance)) {}

  std::shared_ptr<void> allocate(size_t bytes) override {
    const triga_plugin_device& device = *instance_->table().device;
    void* buffer = nullptr;
    instance_->check(device.allocate(instance_->handle(), std::max<size_t>(bytes, 1), &buffer),
                     "allocate memory");
    return {buffer, [&device, owner = instance_](void* freed) {
              device.free_buffer(owner->handle(), freed);
            }};
  }

  std::unique_ptr<backend::Stream> open_stream() override {
    return std::make_unique<PluginStream>(instance_);
  }

  size_t max_allocation() const override {
    const size_t limit = instance_->info().max_allocation;
    return limit > 0 ? limit : PTRDIFF_MAX;
  }

 private:
  std::shared_ptr<const Instance> instance_;
};

}  // namespace

Instance::Instance(const triga_plugin& table, const std::string& options)
    : table_(checked(table)), handle_(nullptr, table.close) {
  void* handle = nullptr;
  if (const triga_plugin_status status = table.open(options.c_str(), &handle, &info_)) {
    fail(ErrorCode::kInvalidArgument, "{}", status);
  }
  handle_.reset(handle);
  if (!info_.id || info_.id[0] == '\0' || !info_.hardware) {
    fail(ErrorCode::kInvalidArgument, "it must give an id and name its hardware");
  }
  // A table of version 1 ends before the functions for regions.
  const bool has_regions = table.abi >= 2 && table.offer_region && table.prepare_region;
  if (info_.takes_regions ? !has_regions : !table.prepare) {
    fail(ErrorCode::kInvalidArgument, "its table lacks a function");
  }
  if (!std::isfinite(info_.region_us) || info_.region_us < 0) {
    fail(ErrorCode::kInvalidArgument, "a region cannot cost {} us", info_.region_us);
  }
}

void Instance::check(triga_plugin_status status, const char* action) const {
  if (status) fail(ErrorCode::kRuntime, "plug-in {} could not {}: {}", info_.id, action, status);
}

std::unique_ptr<backend::Device> make_device(std::shared_ptr<const Instance> instance) {
  return std::make_unique<PluginDevice>(std::move(instance));
}

void* queue_of(backend::Stream& stream) { return static_cast<PluginStream&>(stream).queue(); }

}  // namespace triga::plugin
