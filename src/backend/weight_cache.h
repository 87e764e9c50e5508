#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/fork.h"
#include "ir/constant.h"

namespace triga::backend {

/// Lets the kernels of one Model share packed weights, whichever session or input shape they were
/// prepared for. An entry lasts as long as some kernel holds it, so what the tuner tried and
/// dropped costs nothing.
class WeightCache {
 public:
  /// The value that `pack` made from `sources`, made now if no kernel holds one. `variant` names
  /// the backend, the type T and everything else that the result depends on.
  template <typename T>
  std::shared_ptr<const T> get(std::vector<ir::Constant> sources, std::string variant,
                               const std::function<T()>& pack) {
    return std::static_pointer_cast<const T>(find_or_make(
        std::move(sources), std::move(variant), [&] { return std::make_shared<const T>(pack()); }));
  }

 private:
  using Value = std::shared_ptr<const void>;
  using Key = std::pair<std::vector<const void*>, std::string>;
  struct Entry {
    /// Held so that their identities, which are the key, are not reused.
    std::vector<ir::Constant> sources;
    std::weak_ptr<const void> value;
  };

  Value find_or_make(std::vector<ir::Constant> sources, std::string variant,
                     const std::function<Value()>& make);

  ForkSafeMutex mutex_;
  std::map<Key, Entry> entries_;
  size_t sweep_at_ = 0;
};

}  // namespace triga::backend
