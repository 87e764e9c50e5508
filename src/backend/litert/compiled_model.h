#pragma once

#include <memory>
#include <optional>

#include "backend/litert/api.h"
#include "backend/litert/delegate.h"
#include "backend/vendor/runtime.h"

namespace triga::litert {

/// A LiteRT environment that has one accelerator.
struct Environment {
  const Api& api;
  Hardware hardware = kCpu;
  std::optional<ExternalDelegate> delegate;
  Owned handle{nullptr, api.destroy_environment};
};

/// The environment must outlive the result.
std::unique_ptr<vendor::Executable> compile(const Environment& environment,
                                            const vendor::RegionModel& model);

}  // namespace triga::litert
