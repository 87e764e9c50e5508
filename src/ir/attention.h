#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace triga::ir {

/// What a SCALED_DOT_PRODUCT_ATTENTION computes. For each index of the `outer` axes:
///
///     score[k]  = scale * sum over d of query[d] * key[k][d]
///     score[k]  = cap * tanh(score[k]), if there is a cap
///     score[k]  = each mask in turn, applied to score[k]
///     output[w] = sum over k of softmax(score)[k] * value[k][w]
///
/// Operands are addressed by strides, whatever their shapes. So one operator covers every order of
/// heads and tokens, slices of a joint projection, transposed caches, and grouped heads, which are
/// an outer axis along which the keys and values have a stride of 0.
struct Attention {
  static constexpr int kMaxMasks = 3;
  /// Positions among the operator's inputs, and then its output.
  enum Operand { kQuery, kKey, kValue, kFirstMask, kOutput = kFirstMask + kMaxMasks, kOperands };
  /// In elements, for each operand.
  using Offsets = std::array<int64_t, kOperands>;

  struct Axis {
    int64_t size = 1;
    Offsets strides{};
  };

  /// A float mask is multiplied by `number` and added. A bool mask puts `number` in the place of
  /// the score wherever it differs from `keeps`. Two int32 masks in a row are one bool mask, which
  /// is whether the first is at most the second. So a causal mask is two lists of positions.
  struct Mask {
    float number = 1;
    bool keeps = true;
  };

  /// Outermost first.
  std::vector<Axis> outer;
  Axis keys;
  Axis depth;
  Axis width;
  Offsets start{};
  float scale = 1;
  /// 0 for none.
  float cap = 0;
  std::vector<Mask> masks;
  /// Whether a query whose scores are all minus infinity gives zeros, and not NaN.
  bool zeroes_hidden_rows = false;
  Shape output;

  /// The product of the outer sizes.
  int64_t queries() const;
};

/// Throws if the attributes reach outside the operands.
Attention attention_of(const Graph& graph, const Op& op);

Attributes attributes_of(const Attention& attention);

}  // namespace triga::ir
