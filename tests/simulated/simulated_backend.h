#pragma once

#include <functional>
#include <memory>
#include <string>

#include "backend/backend.h"

namespace triga::testing {

/// How a simulated backend behaves. It computes as `reference` does, so any placement gives the
/// same bits, and it uses every liberty that the backend interface allows.
struct Simulation {
  std::string id;
  /// Work is then only queued, and done at the last moment: when the stream is waited for.
  bool has_memory = false;
  bool shares_host_memory = false;
  bool uses_cpu_cores = true;
  size_t max_allocation = SIZE_MAX;
  /// For tensors of rank 4.
  ir::Layout layout = ir::Layout::kPlain;
  int max_threads = 1;
  double estimate_us = 1e-3;

  /// All may be empty, and the second and third may throw.
  std::function<bool(const ir::Op&)> accepts;
  std::function<void(const ir::Op&)> on_prepare;
  /// Sees the first output, in plain layout, before it is stored.
  std::function<void(const ir::Op&, std::span<std::byte> output)> on_run;
  /// Called for each transfer that moves bytes.
  std::function<void()> on_copy;
};

std::shared_ptr<const backend::Backend> simulate(Simulation simulation);

}  // namespace triga::testing
