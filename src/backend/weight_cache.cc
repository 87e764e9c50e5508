#include "backend/weight_cache.h"

#include <mutex>

namespace triga::backend {

WeightCache::Value WeightCache::find_or_make(std::vector<ir::Constant> sources, std::string variant,
                                             const std::function<Value()>& make) {
  Key key{{}, std::move(variant)};
  for (const ir::Constant& source : sources) key.first.push_back(source.identity());
  std::unique_lock lock(mutex_);
  if (const auto found = entries_.find(key); found != entries_.end()) {
    if (Value held = found->second.value.lock()) return held;
  }
  // Unlocked, so that threads pack different weights at once. Of two that race, the first wins.
  lock.unlock();
  Value made = make();
  lock.lock();
  if (entries_.size() >= sweep_at_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.value.expired(); });
    sweep_at_ = 2 * entries_.size() + 1;
  }
  Entry& entry = entries_[std::move(key)];
  if (Value held = entry.value.lock()) return held;
  entry = {std::move(sources), made};
  return made;
}

}  // namespace triga::backend
