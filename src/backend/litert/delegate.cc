#include "backend/litert/delegate.h"

#include "backend/vendor/captured_log.h"
#include "base/error.h"

namespace triga::litert {
namespace {

thread_local const ExternalDelegate* delegate_in_use = nullptr;

}  // namespace

ExternalDelegate::Use::Use(const ExternalDelegate* delegate) { delegate_in_use = delegate; }
ExternalDelegate::Use::~Use() { delegate_in_use = nullptr; }

ExternalDelegate::ExternalDelegate(const Api& api, const std::string& path, Options options)
    : api_(api), options_(std::move(options)), library_({path}) {
  const vendor::CapturedLog log;
  void* const trial = create();
  if (trial == nullptr) {
    const std::string reason = log.first_error();
    fail(ErrorCode::kUnsupported, "{} made no delegate{}{}", path, reason.empty() ? "" : ": ",
         reason);
  }
  destroy_(trial);
}

void* ExternalDelegate::create() const {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : options_) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  return create_(keys.data(), values.data(), keys.size(), [](const char* message) {
    vendor::CapturedLog::append(fmt::format("ERROR: {}\n", message));
  });
}

void ExternalDelegate::register_with(Handle environment) const {
  constexpr int kRuntimeFailure = 3;
  Handle accelerator = nullptr;
  api_.create_accelerator(&accelerator);
  api_.set_name(accelerator, [](Handle, const char** name) {
    *name = "external delegate";
    return 0;
  });
  api_.set_support(accelerator, [](Handle, int* hardware) {
    *hardware = kHardware;
    return 0;
  });
  api_.set_delegate(accelerator, [](Handle, Handle, Handle, Handle, Handle* wrapper) {
    const ExternalDelegate& self = *delegate_in_use;
    void* const delegate = self.create();
    if (delegate == nullptr) return kRuntimeFailure;
    return self.api_.wrap_delegate.attempt(delegate, self.destroy_, wrapper);
  });
  api_.register_accelerator(environment, accelerator, nullptr, nullptr);
}

}  // namespace triga::litert
