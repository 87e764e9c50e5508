#pragma once

#include <memory>
#include <string>

#include "backend/cuda/api.h"
#include "backend/gpu/driver.h"

namespace triga::cuda {

struct Function final : gpu::Function {
  std::string binary() const override { return image; }

  /// Machine code or PTX.
  std::string image;
  std::shared_ptr<void> module;
  Handle handle = nullptr;
  int group = 1;
};

/// The queue holds launches back until the next transfer or wait. A batch that it has seen before
/// goes out as one CUDA graph, which spares the host and the device most of the cost of each
/// launch.
std::unique_ptr<gpu::Queue> open_queue(std::shared_ptr<const Context> context);

}  // namespace triga::cuda
