#include "exec/resources.h"

#include <algorithm>

#include "base/math.h"

namespace triga::exec {

backend::Stream& Resources::stream(backend::Device& device) {
  std::unique_ptr<backend::Stream>& stream = streams_[&device];
  if (!stream) stream = device.open_stream();
  return *stream;
}

ThreadPool& Resources::drivers(int processors) {
  if (!drivers_ || drivers_->size() <= processors) {
    drivers_ = std::make_unique<ThreadPool>(processors + 1);
  }
  return *drivers_;
}

const Workspace::SharedPages& Workspace::shared(Key key, size_t bytes) {
  SharedPages& buffer = shared_.try_emplace(key, budget_).first->second;
  if (buffer.mirror.bytes >= bytes) return buffer;
  bytes = round_up(bytes, backend::kPageBytes);
  buffer.mirror = {};
  size_t room = bytes + backend::kPageBytes;
  buffer.pages = buffer.storage.reserve(room);
  std::align(backend::kPageBytes, bytes, buffer.pages, room);
  buffer.mirror = {key.first->share(buffer.pages, bytes), bytes};
  return buffer;
}

void Workspace::release() {
  host_.release();
  devices_.clear();
  shared_.clear();
}

void* Workspace::base_of(const Program& program, const Region& region) {
  if (region.processor == kHost) return host_.reserve(region.bytes);
  backend::Device* device = program.processors[region.processor].device;
  if (region.kind != Region::Kind::kArena) {
    const SharedPages& buffer = shared({device, region.index}, region.bytes);
    return region.kind == Region::Kind::kShared ? buffer.pages : buffer.mirror.handle.get();
  }
  DeviceArena& arena = devices_[{device, region.index}];
  if (!arena.handle || arena.bytes < region.bytes) {
    arena = {};  // First, since the device may not have room for both.
    arena = {device->allocate(std::max(region.bytes, kAlignment)), region.bytes};
  }
  return arena.handle.get();
}

}  // namespace triga::exec
