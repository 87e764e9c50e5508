#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "ir/attention.h"
#include "reference/kernel.h"

namespace triga::reference {
namespace {

using ir::Attention;

/// The output for the query that `at` addresses. `scores` has room for its keys.
void attend(const Attention& attention, const std::vector<DataType>& types, const Operands& io,
            const Attention::Offsets& at, std::span<double> scores) {
  const auto offset = [&](int operand, int64_t key, const Attention::Axis& axis, int64_t index) {
    return at[operand] + key * attention.keys.strides[operand] + index * axis.strides[operand];
  };
  const auto real = [&](int operand, int64_t key, const Attention::Axis& axis, int64_t index) {
    return double{static_cast<const float*>(io.inputs[operand])[offset(operand, key, axis, index)]};
  };
  for (int64_t key = 0; key < std::ssize(scores); ++key) {
    double score = 0;
    for (int64_t d = 0; d < attention.depth.size; ++d) {
      score += real(Attention::kQuery, 0, attention.depth, d) *
               real(Attention::kKey, key, attention.depth, d);
    }
    score *= attention.scale;
    if (attention.cap != 0) score = attention.cap * std::tanh(score);
    for (size_t i = 0; i < attention.masks.size(); ++i) {
      const Attention::Mask& mask = attention.masks[i];
      const int operand = Attention::kFirstMask + static_cast<int>(i);
      const auto integer = [&](int of) {
        return static_cast<const int32_t*>(io.inputs[of])[offset(of, key, {}, 0)];
      };
      if (types[operand] == DataType::kFloat32) {
        // Rounded as the ADD that it stands for is, since a huge mask is meant to swamp the score.
        score = static_cast<float>(score + mask.number * real(operand, key, {}, 0));
      } else if (types[operand] == DataType::kInt32) {
        if ((integer(operand) <= integer(operand + 1)) != mask.keeps) score = mask.number;
        ++i;
      } else if ((static_cast<const uint8_t*>(io.inputs[operand])[offset(operand, key, {}, 0)] !=
                  0) != mask.keeps) {
        score = mask.number;
      }
    }
    scores[key] = score;
  }

  const auto is_hidden = [](double score) { return score == -HUGE_VAL; };
  const bool gives_zeros =
      attention.zeroes_hidden_rows && std::all_of(scores.begin(), scores.end(), is_hidden);
  const double largest = *std::max_element(scores.begin(), scores.end());
  double total = 0;
  for (double& score : scores) total += score = std::exp(score - largest);
  for (int64_t w = 0; w < attention.width.size; ++w) {
    double sum = 0;
    for (int64_t key = 0; key < std::ssize(scores); ++key) {
      sum += scores[key] * real(Attention::kValue, key, attention.width, w);
    }
    static_cast<float*>(io.outputs[0])[offset(Attention::kOutput, 0, attention.width, w)] =
        gives_zeros ? 0 : static_cast<float>(sum / total);
  }
}

Routine bind_attention(const Node& node) {
  const Attention attention = ir::attention_of(node.graph, node.op);
  std::vector<DataType> types;
  for (size_t i = 0; i < node.op.inputs.size(); ++i) types.push_back(node.input(i).type);
  Scratch scratch;
  const Slot<double> scores = scratch.take(attention.keys.size);
  const auto run = [=](const Operands& io) {
    for (int64_t query = 0; query < attention.queries(); ++query) {
      Attention::Offsets at = attention.start;
      int64_t rest = query;
      for (const Attention::Axis& axis : attention.outer) {
        for (size_t k = 0; k < at.size(); ++k) at[k] += rest % axis.size * axis.strides[k];
        rest /= axis.size;
      }
      attend(attention, types, io, at, scores.in(io));
    }
  };
  return {run, scratch.bytes()};
}

}  // namespace

std::span<const Kernel> attention_kernels() {
  static constexpr Kernel kKernels[] = {
      {ir::OpKind::kScaledDotProductAttention, kFloat32s, bind_attention}};
  return kKernels;
}

}  // namespace triga::reference
