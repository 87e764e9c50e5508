#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "triga/options.h"

namespace triga::plan {

/// The candidates of a plan, in the user's order, with `reference` last unless it was named.
using Backends = std::vector<std::shared_ptr<const backend::Backend>>;

/// Stands for host memory where a backend's index names a device's.
inline constexpr int kHost = -1;

/// One form of a tensor. A plan makes each form at most once. Graph inputs start, and graph
/// outputs must end, in the default form; variables and the operands of control operators have
/// no other.
struct Form {
  int space = kHost;
  ir::Layout layout = ir::Layout::kPlain;

  bool operator==(const Form&) const = default;
};

struct Step {
  enum class Kind {
    kKernel,
    kCopy,
    kControl,  ///< An ir::is_control operator; `offer` holds just the operator and its ports.
  };
  Kind kind = Kind::kKernel;
  /// An index into Plan::backends; for a copy, the device involved or else kHost.
  int backend = kHost;
  backend::Offer offer;

  /// For a copy. At most one side is a device: between two devices there are two copies.
  ir::TensorId tensor = ir::kNoTensor;
  Form from;
  Form to;

  /// The cores booked, numbered from 0 within the thread budget. A step that runs on a processor
  /// of its own has none.
  int first_core = 0;
  int core_count = 0;
  /// As simulated.
  double start_us = 0;
  double end_us = 0;
};

/// Where, how and in what order one graph with known shapes runs.
struct Plan {
  Backends backends;
  /// By start time, which is an order that runs. Steps that share a core or a device run in this
  /// order, and control steps and users of variables keep the graph's order.
  std::vector<Step> steps;
  Executor executor = Executor::kLinear;
  int threads = 1;
  double predicted_us = 0;
};

/// The indices in the file's subgraph of the operators whose work the offer does, ascending.
std::vector<int> file_operators(const ir::Graph& graph, const backend::Offer& offer);

/// An offer that its backend failed to prepare.
struct Rejection {
  /// Description::id
  std::string backend;
  /// The backend loses this operator: the last of the offer, or one of a region.
  ir::OpId op = ir::kNoOp;
  std::string reason;
  /// Names the region that failed, if it was one.
  std::string region;
};

}  // namespace triga::plan
