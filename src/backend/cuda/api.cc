#include "backend/cuda/api.h"

#include <string>

#include "base/error.h"

namespace triga::cuda {

const Api& api() {
  // Never destroyed, since sessions with static lifetime still free their objects through it.
  static const Api* const kApi = [] {
    try {
      return new Api{SharedLibrary({"libcuda.so.1"})};
    } catch (const Error& error) {
      fail(ErrorCode::kUnsupported, "{}; it needs an NVIDIA GPU and driver 470 or later",
           error.what());
    }
  }();
  return *kApi;
}

void Api::fail_with(const SharedLibrary& library, Status status, const char* call) {
  const char* name = nullptr;
  library.get<Status(Status, const char**)>("cuGetErrorName")(status, &name);
  fail(ErrorCode::kRuntime, "{} failed with {}", call,
       name != nullptr ? name : std::to_string(status));
}

Context::Scope::~Scope() {
  Handle popped = nullptr;
  api().pop_context.attempt(&popped);
}

std::shared_ptr<void> Context::own(Handle handle, const Api::Entry<Handle>& destroy) const {
  return {handle, [context = shared_from_this(), &destroy](Handle owned) {
            // This fails once the process has begun to exit, and then all is freed anyway.
            if (api().push_context.attempt(context->handle_) != 0) return;
            destroy.attempt(owned);
            api().pop_context.attempt(&owned);
          }};
}

}  // namespace triga::cuda
