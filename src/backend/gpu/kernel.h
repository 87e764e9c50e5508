#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "backend/backend.h"
#include "backend/gpu/programs.h"
#include "backend/gpu/recipe.h"

namespace triga::gpu {

/// Turns recipes into kernels: builds their programs and puts their constants on the device. May be
/// used from several threads. The driver must outlive it, and it its kernels.
class KernelFactory {
 public:
  KernelFactory(Driver& driver, std::string cache_folder)
      : driver_(driver), programs_(driver, std::move(cache_folder)) {}

  std::unique_ptr<backend::Kernel> make_kernel(const ir::Graph& graph, const backend::Offer& offer,
                                               const Recipe& recipe, backend::WeightCache& weights);

 private:
  using Buffer = std::shared_ptr<void>;

  std::shared_ptr<const Buffer> upload(const Packing& packing, backend::WeightCache& weights);

  Driver& driver_;
  Programs programs_;
  std::mutex mutex_;
  /// For uploads, opened by the first.
  std::unique_ptr<Queue> queue_;
};

}  // namespace triga::gpu
