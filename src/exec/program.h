#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "triga/options.h"

namespace triga::exec {

/// Stands for the host where an index into Program::processors is expected.
inline constexpr int kHost = -1;

/// Something other than the CPU's cores that runs steps, one at a time and in the program's order.
struct Processor {
  std::string name;
  /// Null if it works in host memory.
  backend::Device* device = nullptr;
};

/// A stretch of memory whose address each session supplies.
struct Region {
  enum class Kind {
    kArena,
    kInput,
    kOutput,
    kVariable,
    kConstant,
    kResource,  ///< A resource variable, whose address each READ_VARIABLE into it gives.
    kShared,    ///< Pages of the host's that a processor works in too.
    kMirror,    ///< The same pages, as that processor addresses them.
  };
  Kind kind = Kind::kArena;
  /// The position of an input or output, the tensor id of a variable, or which of a memory space's
  /// arenas or shared buffers this is.
  int index = 0;
  size_t bytes = 0;
  /// Whose memory an arena is in, or who shares the pages.
  int processor = kHost;
  Bytes constant;
};

struct Place {
  int region = 0;
  size_t offset = 0;
};

/// A step's use of some bytes of a region.
struct Access {
  Place place;
  size_t bytes = 0;
  bool writes = false;
};

/// What the executors read of a step, kept apart from its StepInfo so that a run walks little
/// memory.
struct Step {
  /// Null for a control operator.
  std::unique_ptr<const backend::Kernel> kernel;
  /// Its inputs, outputs, shared scratch and thread scratch lie in Program::operands from here on.
  int first_operand = 0;
  int input_count = 0;
  int output_count = 0;
  int processor = kHost;
  /// The cores booked, for a step on the host.
  int first_core = 0;
  int threads = 1;
};

struct StepInfo {
  enum class Kind {
    kKernel,
    kCopy,
    kUpload,    ///< Its source must be left alone until a later download has waited.
    kDownload,  ///< Waits for the device.
    kVariable,  ///< A control operator on a resource variable.
    kCall,      ///< A control operator that runs subgraphs, with all cores and nothing beside it.
  };
  Kind kind = Kind::kKernel;
  /// The step of the plan that it serves; -1 if it only fills an output.
  int planned = -1;
  std::string backend;
  /// For a kernel. A control operator has just `ops`, and its operands are the operator's own.
  backend::Offer offer;
  /// What it moves, or else its first output, if it has one.
  ir::TensorId tensor = ir::kNoTensor;
  /// As predicted.
  double start_us = 0;
  double end_us = 0;
};

/// Steps that may run side by side, and then perhaps a call that runs alone.
struct Phase {
  int first = 0;
  int last = 0;
  bool ends_in_call = false;
};

/// What the concurrent executors must respect; empty for the linear one. Any order that keeps it
/// computes the same bits, reused memory included.
struct Precedence {
  std::vector<Phase> phases;
  /// Within a phase.
  std::vector<std::vector<int>> successors;
  std::vector<int> predecessor_counts;
  /// The predicted time from a step's start to the end of its phase.
  std::vector<double> ranks;
};

/// One graph with known shapes, ready to run. It is immutable and owns no working memory.
struct Program {
  // Declared first, since they must outlive the kernels.
  std::shared_ptr<const ir::Graph> graph;
  std::vector<std::shared_ptr<const backend::Backend>> backends;

  std::vector<Processor> processors;
  std::vector<Region> regions;
  std::vector<Place> operands;
  /// In an order that runs.
  std::vector<Step> steps;
  /// Parallel to `steps`.
  std::vector<StepInfo> infos;
  Executor executor = Executor::kLinear;
  Precedence precedence;
  /// The cores that its steps book.
  int threads = 1;
  /// By output, or empty: the input whose memory it may be given, or -1.
  std::vector<int> in_place;
  /// By step, what it may touch. Kept only where arenas are poisoned.
  std::vector<std::vector<Access>> accesses;

  /// The last operator of a kernel, or the control operator.
  const ir::Op& op(int step) const { return graph->ops[infos[step].offer.ops.back()]; }
  /// The operators of the file's subgraph that a step stands for, ascending.
  std::vector<int> origins(int step) const;
};

}  // namespace triga::exec
