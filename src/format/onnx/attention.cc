// Attention is written out, in the form that the canonical rewrites make one operator of.

#include <cmath>

#include "format/onnx/builder.h"
#include "format/onnx/layers.h"

namespace triga::format::onnx {
namespace {

/// [batch, tokens, heads * width] to [batch, heads, tokens, width], unless it is that already.
Value split_heads(Value x, const Options& options, std::string_view attribute) {
  if (x.rank() == 4) return x;
  require_rank(x, 3, "an operand without an axis of heads");
  const int64_t heads = ir::require_step(options.integer(attribute), attribute);
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

Value merge_heads(Value x) {
  return reshape(transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

/// Each head as often as makes `heads` of them.
Value share_heads(Value x, int64_t heads) {
  require(x.dim(1) > 0 && heads % x.dim(1) == 0, "{} heads cannot share {}", heads, x.dim(1));
  return repeat(x, 1, heads / x.dim(1));
}

/// What is added to the scores; nothing if all of them count as they are.
Value attention_bias(Builder& b, DataType type, int64_t queries, int64_t keys) {
  using enum OpKind;
  const Options& options = b.options();
  Value bias;
  const auto keep = [&](Value allowed) {
    bias = where(allowed, bias ? bias : b.scalar(type, 0), -HUGE_VAL);
  };
  if (b.has(3)) {
    const Value mask = b.input(3);
    if (mask.type() == DataType::kBool) {
      keep(mask);
    } else {
      bias = cast(mask, type);
    }
    Dims missing(bias.rank());
    missing[bias.axis(-1)] = std::max<int64_t>(keys - bias.dim(-1), 0);
    bias = pad(bias, Dims(bias.rank()), missing, b.scalar(type, -HUGE_VAL));
  }
  const Value lengths = b.has(6) ? along(b.input(6), 0, 4) : Value();
  if (lengths) keep(binary(kLess, b.iota(keys), lengths));
  const int64_t left = options.integer("left_window_size", -1);
  const int64_t right = options.flag("is_causal") ? 0 : options.integer("right_window_size", -1);
  if (left < 0 && right < 0) return bias;
  const Value first =
      lengths ? lengths - b.integer(queries) : b.integer(b.has(4) ? b.stored(4).dim(2) : 0);
  const Value position = unsqueeze(b.iota(queries), 1) + first;
  if (left >= 0) keep(binary(kGreaterEqual, b.iota(keys), position - b.integer(left)));
  if (right >= 0) keep(binary(kLessEqual, b.iota(keys), position + b.integer(right)));
  return bias;
}

Results lower_attention(Builder& b) {
  const Options& options = b.options();
  const Value query = split_heads(b.input(0), options, "q_num_heads");
  const auto with_past = [&](size_t present, size_t past) {
    const Value x = split_heads(b.input(present), options, "kv_num_heads");
    return b.has(past) ? concat({b.input(past), x}, 2) : x;
  };
  const Value keys = with_past(1, 4);
  const Value values = with_past(2, 5);
  const double scale = options.real("scale", 1 / std::sqrt(static_cast<double>(query.dim(3))));
  const double cap = options.real("softcap", 0);
  const Value bias = attention_bias(b, query.type(), query.dim(2), keys.dim(2));

  const Value scores = apply(OpKind::kBatchMatmul, {query, share_heads(keys, query.dim(1))},
                             {{"adj_y", int64_t{1}}}) *
                       scale;
  const Value capped = cap > 0 ? apply(OpKind::kTanh, {scores / cap}) * cap : scores;
  const Value biased = bias ? capped + bias : capped;
  // A query that sees no key gives zeros, and only a mask or a length can hide them all.
  const bool may_hide_all = b.has(3) || b.has(6) || options.integer("left_window_size", -1) >= 0;
  const Value sees_any =
      may_hide_all ? binary(OpKind::kNotEqual, reduce(OpKind::kReduceMax, bias, {-1}), -HUGE_VAL)
                   : Value();
  const auto guarded = [&](Value x) { return sees_any ? where(sees_any, x, 0.0) : x; };
  const Value weights = softmax(biased, -1);
  const Value y = guarded(apply(OpKind::kBatchMatmul,
                                {cast(weights, values.type()), share_heads(values, query.dim(1))}));

  const int64_t mode = options.integer("qk_matmul_output_mode", 0);
  require(mode >= 0 && mode <= 3, "qk_matmul_output_mode cannot be {}", mode);
  const Value shown = !b.wants(3) ? Value()
                      : mode == 3 ? guarded(weights)
                                  : Results{scores, capped, biased}[mode];
  return {b.stored().rank() == 3 ? merge_heads(y) : y, keys, values, shown};
}

Results lower_rotary_embedding(Builder& b) {
  const Options& options = b.options();
  const Value x = split_heads(b.input(), options, "num_heads");
  const int64_t listed = options.integer("rotary_embedding_dim", 0);
  const int64_t width = listed == 0 ? x.dim(3) : listed;
  require(width > 0 && width % 2 == 0, "{} values cannot be rotated in pairs", width);
  const bool interleaves = options.flag("interleaved");
  const auto table = [&](size_t index) {
    const Value half =
        unsqueeze(b.has(3) ? gather(b.input(index), b.input(3), 0) : b.input(index), 1);
    return interleaves ? repeat(half, -1, 2) : concat({half, half}, -1);
  };
  const Value turned = slice(x, 3, 0, width);
  const Value pairs = interleaves ? reshape(turned, joined(x.dims(0, 3), {width / 2, 2})) : turned;
  const int64_t half = pairs.dim(-1) / 2;
  const Value swapped =
      concat({apply(OpKind::kNeg, {slice(pairs, -1, half, half)}), slice(pairs, -1, 0, half)}, -1);
  const Value rotated = turned * table(1) + reshape(swapped, turned.dims()) * table(2);
  const Value y = concat({rotated, slice(x, 3, width, x.dim(3) - width)}, 3);
  return {b.stored().rank() == 3 ? merge_heads(y) : y};
}

/// A step for each token.
Results lower_linear_attention(Builder& b) {
  const Options& options = b.options();
  const std::string_view rule =
      options.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const std::string_view state_heads =
      options.integer("v_num_heads", 0) != 0 ? "v_num_heads" : "kv_num_heads";
  const Value values = split_heads(b.input(2), options, state_heads);
  const int64_t heads = values.dim(1);
  const Value keys = share_heads(split_heads(b.input(1), options, "kv_num_heads"), heads);
  Value queries = split_heads(b.input(0), options, "q_num_heads");
  queries = share_heads(queries, std::max(heads, queries.dim(1)));
  const Value decays = rule.starts_with("gated")
                           ? apply(OpKind::kExp, {split_heads(b.input(4), options, state_heads)})
                           : Value();
  const Value rates =
      rule.ends_with("delta") ? unsqueeze(transpose(b.input(5), {0, 2, 1}), 3) : Value();

  Value state = b.has(3)
                    ? b.input(3)
                    : b.filled(keys.type(), {keys.dim(0), heads, keys.dim(3), values.dim(3)}, 0);
  std::vector<Value> outputs;
  for (int64_t token = 0; token < keys.dim(2); ++token) {
    const auto row = [&](Value x) { return slice(x, 2, token, 1); };
    const auto column = [&](Value x) { return move_axis(row(x), 2, 3); };
    if (decays) state = state * column(decays);
    const Value update =
        rates ? row(rates) * (row(values) - matmul(row(keys), state)) : row(values);
    state = state + column(keys) * update;
    outputs.push_back(matmul(row(queries), share_heads(state, queries.dim(1))));
  }
  const double scale = options.real("scale", 0);
  return {merge_heads(concat(outputs, 2)) *
              (scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(keys.dim(3)))),
          state};
}

}  // namespace

std::span<const Operator> attention_operators() {
  static constexpr Operator kOperators[] = {
      {"Attention", lower_attention, "0020"},
      {"LinearAttention", lower_linear_attention, "0s"},
      {"RotaryEmbedding", lower_rotary_embedding},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
