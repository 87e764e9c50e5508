#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "ir/layout.h"
#include "ir/topology.h"

namespace triga::backend {

/// A tensor that a kernel is handed in each run.
struct Port {
  ir::TensorId tensor = ir::kNoTensor;
  ir::Layout layout = ir::Layout::kPlain;

  bool operator==(const Port&) const = default;
};

/// One way for a backend to run one operator, or several fused.
///
/// Only the last operator's outputs may be read outside the set. That keeps every set convex and
/// every cover acyclic, and lets the planner find the cheapest cover exactly. A region is the
/// exception: it may have any number of exits.
struct Offer {
  /// Ascending.
  std::vector<ir::OpId> ops;
  /// What the set reads from outside, each tensor once. Constants are not among them: a kernel
  /// takes those when it is prepared.
  std::vector<Port> inputs;
  /// The last operator's outputs; of a region, all that is read outside it.
  std::vector<Port> outputs;
  /// Tells this offer from the backend's others for the same operators. Plans and profiles store
  /// it.
  std::string algorithm;
  /// A guess at the time on one core, or on the device, for use until it is measured.
  double estimate_us = 0;
  /// The most threads that the kernel can keep busy.
  int max_threads = 1;
  /// Working memory in the backend's own space, for the launch and for each of its threads.
  size_t shared_scratch = 0;
  size_t thread_scratch = 0;
  /// Set where the one output is just the bytes of the first input from this offset on. Such an
  /// offer is never prepared or run.
  std::optional<size_t> view_offset;
  /// An input whose memory the first output may take over, if nothing reads it later.
  std::optional<int> overwrites;
  bool is_region = false;
  /// Whether it takes up an ir::Op::precision that is narrower than the operator's types.
  bool is_narrow = false;
};

/// A backend's answer about one operator.
struct Offers {
  std::vector<Offer> offers;
  /// With no offers, the reason: "int16 is not supported".
  std::string refusal;
};

/// An offer for `ops` (in any order) with its ports filled in, in plain layout and in the order
/// in which the operators first read them.
Offer make_offer(const ir::Graph& graph, std::vector<ir::OpId> ops, std::string algorithm);

/// Likewise for a region.
Offer make_region(const ir::Topology& topology, std::vector<ir::OpId> ops, std::string algorithm);

/// The position of `tensor` among the offer's inputs; -1 if it is not one.
int input_index(const Offer& offer, ir::TensorId tensor);

}  // namespace triga::backend
