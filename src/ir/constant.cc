#include "ir/constant.h"

#include <mutex>
#include <utility>

namespace triga::ir {

struct Constant::State {
  Bytes stored;
  std::function<Bytes()> compute;
  float density = 1;
  std::mutex mutex;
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
  if (!state_->compute) return state_->stored;
  const std::lock_guard lock(state_->mutex);
  std::shared_ptr<const Bytes> value = state_->computed.lock();
  if (!value) {
    value = std::make_shared<const Bytes>(state_->compute());
    state_->computed = value;
  }
  return {value, value->as<std::byte>()};
}

}  // namespace triga::ir
