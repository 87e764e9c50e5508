#include "ir/constant.h"

#include <mutex>
#include <utility>

#include "base/fork.h"
#include "base/mapped_file.h"

namespace triga::ir {

struct Constant::State {
  Bytes stored;
  std::function<Bytes()> compute;
  float density = 1;
  ForkSafeMutex mutex;
  /// Of a small constant in a mapped file, made by the first pin.
  Bytes copy;
  std::weak_ptr<const Bytes> computed;
};

Constant::Constant(Bytes bytes) : state_(std::make_shared<State>()) {
  state_->stored = std::move(bytes);
}

Constant Constant::deferred(std::function<Bytes()> compute, float density) {
  Constant constant{Bytes()};
  constant.state_->compute = std::move(compute);
  constant.state_->density = density;
  return constant;
}

float Constant::density() const { return state_->density; }

Bytes Constant::pin() const {
  // Up to a page is cheaper to copy than to pin in its file, and would keep whole pages there.
  constexpr size_t kMostCopiedBytes = 4096;
  const Bytes& stored = state_->stored;
  if (!state_->compute && (stored.size() > kMostCopiedBytes || !is_mapped(stored))) {
    return pin_range(stored);
  }
  const std::lock_guard lock(state_->mutex);
  if (!state_->compute) {
    if (state_->copy.owner() == nullptr) {
      state_->copy = Bytes::copy_of(pin_range(stored).data(), stored.size());
    }
    return state_->copy;
  }
  std::shared_ptr<const Bytes> value = state_->computed.lock();
  if (!value) {
    value = std::make_shared<const Bytes>(state_->compute());
    state_->computed = value;
  }
  return {value, value->as<std::byte>()};
}

}  // namespace triga::ir
