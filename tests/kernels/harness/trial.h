#pragma once

#include <vector>

#include "backend/backend.h"
#include "kernels/harness/values.h"
#include "support/guarded_buffer.h"

namespace triga::testing {

/// One set of circumstances that a kernel's result must not depend on.
struct Trial {
  ThreadGroup& threads;
  Guard guard = Guard::kAfter;
  /// What outputs and scratch hold beforehand.
  std::byte poison{0xff};
  /// Puts the first output where the input that it may overwrite is.
  bool in_place = false;
};

/// Runs the kernel once, on the host or its device, and returns its outputs and then its variables,
/// in plain layout. Throws if it changed another input, wrote beside a buffer or left padded
/// channels other than zero.
std::vector<Bytes> run_trial(const backend::Backend& backend, const backend::Kernel& kernel,
                             const backend::Offer& offer, const ir::Graph& graph,
                             const Values& values, const Trial& trial);

/// The output that an offer with a `view_offset` stands for, in plain layout.
Bytes read_view(const backend::Offer& offer, const ir::Graph& graph, const Values& values);

}  // namespace triga::testing
