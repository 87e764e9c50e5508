#pragma once

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "exec/program.h"

namespace triga::exec {

/// A Program before its memory is planned: steps that work on buffers without addresses.
struct Draft {
  /// Some bytes of a buffer, from `offset` on.
  struct Slice {
    int buffer = 0;
    size_t offset = 0;
  };
  struct Operands {
    std::vector<Slice> inputs;
    /// Whole buffers that nothing else writes.
    std::vector<Slice> outputs;
    size_t shared_scratch = 0;
    /// For all threads together.
    size_t thread_scratch = 0;
    /// As in an Offer.
    std::optional<int> overwrites;
    /// Buffers that it may change under another name, which only the order of steps must respect.
    std::vector<int> may_write;
  };

  /// All but `regions`, `operands`, `precedence` and the steps' operand fields.
  Program program;
  /// Those of kind kArena are temporaries, which share the arenas.
  std::vector<Region> buffers;
  /// Parallel to the program's steps.
  std::vector<Operands> operands;

  Slice add_buffer(Region buffer) {
    buffers.push_back(std::move(buffer));
    return {static_cast<int>(buffers.size()) - 1};
  }
};

/// Plans the memory, and for a concurrent executor the precedence that makes its reuse safe. Needs
/// no kernel, so a program that is too large can be refused before any is prepared.
Program finish(Draft draft);

}  // namespace triga::exec
