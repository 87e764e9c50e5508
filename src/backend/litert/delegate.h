#pragma once

#include <string>
#include <utility>
#include <vector>

#include "backend/litert/api.h"

namespace triga::litert {

/// A TFLite external delegate, as the one accelerator of a LiteRT environment.
class ExternalDelegate {
 public:
  using Options = std::vector<std::pair<std::string, std::string>>;

  /// What it is registered as. Anything but the CPU makes LiteRT refuse a model that the delegate
  /// does not take whole, and the NPU would have it look for a compiler.
  static constexpr Hardware kHardware = kGpu;

  /// Throws if the library does not load, or refuses the options.
  ExternalDelegate(const Api& api, const std::string& path, Options options);

  void register_with(Handle environment) const;

  /// LiteRT's callbacks carry no data of ours, so whoever compiles holds one of these meanwhile.
  class Use {
   public:
    explicit Use(const ExternalDelegate* delegate);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();
  };

 private:
  using Create = void*(const char* const* keys, const char* const* values, size_t count,
                       void (*report)(const char*));

  /// Null after a failure, whose reason is in the captured log.
  void* create() const;

  const Api& api_;
  Options options_;
  SharedLibrary library_;
  Create* create_ = library_.get<Create>("tflite_plugin_create_delegate");
  Api::Destructor destroy_ = library_.get<void(void*)>("tflite_plugin_destroy_delegate");
};

}  // namespace triga::litert
