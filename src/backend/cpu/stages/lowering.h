#pragma once

#include <optional>
#include <span>

#include "backend/cpu/chain/builder.h"

// From operators to stages. Each `lower_` function adds one operator to a chain, or returns false.
namespace triga::cpu {

bool lower_convolution(Builder& builder, const ir::Op& op);
bool lower_depthwise(Builder& builder, const ir::Op& op);
bool lower_transposed_convolution(Builder& builder, const ir::Op& op);
bool lower_depth_to_space(Builder& builder, const ir::Op& op);
bool lower_matrix_product(Builder& builder, const ir::Op& op);
bool lower_pool(Builder& builder, const ir::Op& op);
bool lower_resize(Builder& builder, const ir::Op& op);
bool lower_reduction(Builder& builder, const ir::Op& op);
bool lower_softmax(Builder& builder, const ir::Op& op);
bool lower_normalization(Builder& builder, const ir::Op& op);
bool lower_elementwise(Builder& builder, const ir::Op& op);
bool lower_pad(Builder& builder, const ir::Op& op);
bool lower_channel_slice(Builder& builder, const ir::Op& op);
bool lower_concatenation(Builder& builder, const ir::Op& op);

/// Whether it is a concatenation along the channels, or a slice of adjacent channels.
bool moves_channels(const ir::Graph& graph, const ir::Op& op);

/// For an operator that `has_table`.
bool lower_table(Builder& builder, const ir::Op& op);

bool is_elementwise(ir::OpKind kind);
/// Whether the operator's 8-bit result is a function of one 8-bit tensor, element by element.
bool has_table(const Builder& builder, const ir::Op& op);

/// Whether an operator that works on stored values keeps their meaning: the scales must agree.
bool keeps_quantization(const ir::Graph& graph, const ir::Op& op);

/// Whether it is one of the functions that LiteRT, on int16, takes from tables or computes with few
/// bits, and so gives several steps from the truth. Only `reference` follows it there.
bool uses_int16_table(const ir::Graph& graph, const ir::Op& op);

enum class Role {
  kNone,
  /// Costs little beside a convolution, and often nothing as a part of one.
  kLight,
  /// Only moves values, and so belongs with its reader, which can often do that for nothing.
  kMover,
  kHeavy,
};

/// What an operator of this kind is in a chain, if its types and shapes let it be in one.
Role role_of(ir::OpKind kind);

/// The chain for operators of which only the last is read from outside, if they make one.
std::optional<Chain> lower_chain(const Machine& machine, const ir::Graph& graph,
                                 std::span<const ir::OpId> ops, const Variation& variation = {});

}  // namespace triga::cpu
