#include "backend/gpu/stream.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "base/bytes.h"
#include "base/math.h"

namespace triga::gpu {

Route Routes::choose(Direction direction, size_t bytes) {
  if (forced_) return *forced_;
  // Each class is timed at its upper end: 16 KiB, and four times more for each that follows.
  int size_class = 0;
  size_t sample = size_t{16} << 10;
  for (; sample < bytes && size_class + 1 < kClasses; sample *= 4) ++size_class;
  const std::lock_guard lock(mutex_);
  std::optional<Route>& route = chosen_[static_cast<int>(direction)][size_class];
  if (!route) route = measure(direction, std::min(sample, driver_.info().max_allocation));
  return *route;
}

Route Routes::measure(Direction direction, size_t bytes) {
  using Clock = std::chrono::steady_clock;
  constexpr int kTries = 5;
  // The other routes cost the host's own time, or block it, so they must win clearly.
  constexpr double kHandicap = 1.1;
  std::vector<std::byte> host(bytes);
  const std::shared_ptr<void> buffer = driver_.allocate(bytes);
  Route best = Route::kDirect;
  std::chrono::duration<double> best_time = Clock::duration::max();
  for (const Route route : {Route::kDirect, Route::kMapped, Route::kStaged}) {
    if (route == Route::kMapped && !driver_.info().can_map) continue;
    Routes only(driver_, route);
    Stream stream(driver_, only);
    for (int attempt = 0; attempt < kTries; ++attempt) {
      const Clock::time_point start = Clock::now();
      if (direction == Direction::kUpload) {
        stream.upload({buffer.get()}, host.data(), bytes);
      } else {
        stream.download(host.data(), {buffer.get()}, bytes);
      }
      stream.wait();
      const auto time = (Clock::now() - start) * (route == Route::kDirect ? 1 : kHandicap);
      if (time < best_time) {
        best_time = time;
        best = route;
      }
    }
  }
  return best;
}

void* Stream::stage(size_t bytes) {
  constexpr size_t kSmallestBlock = size_t{1} << 20;
  constexpr size_t kMostPinned = size_t{64} << 20;
  bytes = round_up(bytes, kAlignment);
  size_t pinned = 0;
  for (Block& block : blocks_) {
    pinned += block.size;
    if (block.size - block.used < bytes) continue;
    block.used += bytes;
    return static_cast<std::byte*>(block.memory.get()) + block.used - bytes;
  }
  const size_t size = std::max(bytes, kSmallestBlock);
  if (pinned + size > kMostPinned || size > driver_.info().max_allocation) return nullptr;
  blocks_.push_back({driver_.allocate_pinned(size), size, bytes});
  return blocks_.back().memory.get();
}

void Stream::upload(Address to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  if (queue_->coincide(to, from)) return queue_->write(to, from, bytes);
  const Route route = routes_.choose(Direction::kUpload, bytes);
  if (route == Route::kMapped) return queue_->write_mapped(to, from, bytes);
  void* staged = route == Route::kStaged ? stage(bytes) : nullptr;
  queue_->write(to, staged != nullptr ? std::memcpy(staged, from, bytes) : from, bytes);
}

void Stream::download(void* to, Address from, size_t bytes) {
  if (bytes == 0) return;
  if (queue_->coincide(from, to)) return queue_->read(to, from, bytes);
  const Route route = routes_.choose(Direction::kDownload, bytes);
  if (route == Route::kMapped) return queue_->read_mapped(to, from, bytes);
  void* staged = route == Route::kStaged ? stage(bytes) : nullptr;
  queue_->read(staged != nullptr ? staged : to, from, bytes);
  if (staged != nullptr) deliveries_.push_back({to, staged, bytes});
}

template <typename Finish>
void Stream::settle(const Finish& finish) {
  try {
    finish();
  } catch (...) {
    // The caller may now free what these point to.
    deliveries_.clear();
    throw;
  }
  for (const Delivery& delivery : deliveries_)
    std::memcpy(delivery.to, delivery.from, delivery.bytes);
  deliveries_.clear();
  for (Block& block : blocks_) block.used = 0;
}

void Stream::wait() {
  settle([&] { queue_->wait(); });
}

double Stream::time_us(const std::function<void()>& enqueue) {
  double time = 0;
  settle([&] { time = queue_->time_us(enqueue); });
  return time;
}

}  // namespace triga::gpu
