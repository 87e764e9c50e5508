#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "ir/graph.h"
#include "triga/limits.h"

// The rules that hold for a module as a whole. Each operator's own are in ir/rules.h.
namespace triga::ir {

/// The attribute in which a loader says why an operator cannot run as the file has it.
inline constexpr std::string_view kObstacle = "obstacle";

/// Shared tables and functions let a small file stand for an enormous graph, so a loader refuses
/// one that decodes to more than this many times its size, plus the allowance. Real files decode to
/// under ten times their size.
inline constexpr int64_t kMostGrowth = 32;
inline constexpr int64_t kGrowthAllowance = 16 << 20;

/// Checks that each tensor that is read has one source, that no operator or subgraph depends on
/// itself, and that control operators agree with their subgraphs. Puts the operators in an order
/// that runs, which is the given one if that does. Needs no operator to be known, and takes linear
/// time. Tensor indices must be in range.
void validate(Module& module, const Limits& limits = {});

/// The attributes through which an operator names subgraphs, then before else and condition before
/// body. Each holds an index or a list of them.
std::vector<std::string_view> subgraph_attributes(OpKind kind);

/// The subgraphs that an operator calls, in the order of `subgraph_attributes`.
std::vector<int64_t> callees_of(const Op& op);

/// The subgraphs that `roots` reach in a validated module, themselves included, each after all
/// that it calls.
std::vector<int> callees_first(const Module& module, const std::vector<int>& roots);

/// Checks that no dimension is negative, and that the tensor is small enough for 32-bit element
/// indices and for the limit on memory.
void check_size(const Tensor& tensor, const Limits& limits);

struct GraphSize {
  int64_t operators = 0;
  int64_t tensors = 0;
};

void check_size(const GraphSize& size, const Limits& limits);

/// Runs `body`, and names any subgraph but the first in an Error that leaves it.
template <typename Body>
void in_subgraph(int index, const Body& body) {
  if (index == 0) return body();
  with_context([&] { return fmt::format("subgraph {}", index); }, body);
}

}  // namespace triga::ir
