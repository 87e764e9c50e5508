#include <algorithm>
#include <map>
#include <string>

#include "format/onnx/builder.h"
#include "format/onnx/fusion.h"
#include "format/onnx/layers.h"
#include "ir/types.h"

namespace triga::format::onnx {
namespace {

/// The quantized constant that `weights` are or were dequantized from; else nothing.
Value stored_weights(Value weights) {
  if (!weights.is_constant()) return {};
  if (ir::is_quantized(weights.tensor())) return weights;
  const ir::Op* op = writer_of(weights, OpKind::kDequantize);
  return op ? weights.builder().value(op->inputs[0]) : Value();
}

Value transposed_matrix(Value matrix) {
  const int axis = quantized_axis_of(matrix);
  return arrange_weights(matrix, axis, 1 - axis, [](Value w) { return transpose(w, {1, 0}); });
}

Results lower_matmul(Builder& b) { return {matmul(b.input(0), b.input(1))}; }

Results lower_gemm(Builder& b) {
  return {gemm(b.options(), b.input(0), b.input(1), b.optional(2))};
}

Results lower_fused_matmul(Builder& b) {
  if (b.options().flag("transBatchA") || b.options().flag("transBatchB")) {
    fail(ErrorCode::kUnsupported, "transBatchA and transBatchB are not supported");
  }
  const auto operand = [&](size_t index, std::string_view option) {
    const Value x = b.input(index);
    return b.options().flag(option) && x.rank() > 1 ? move_axis(x, -1, -2) : x;
  };
  return {matmul(operand(0, "transA"), operand(1, "transB")) * b.options().real("alpha", 1)};
}

/// An operand of Einsum, with a character for each axis. Those of an ellipsis are digits, which
/// count down to '1'.
struct Term {
  bool has(char label) const { return labels.find(label) != labels.npos; }

  /// With its axes in this order, which lists them all.
  Value ordered(std::string_view order) const {
    Dims axes;
    for (const char label : order) axes.push_back(static_cast<int64_t>(labels.find(label)));
    return transpose(value, axes);
  }

  void sum_all_but(std::string_view kept) {
    Dims axes;
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      if (kept.find(labels[axis]) == kept.npos) axes.push_back(static_cast<int64_t>(axis));
    }
    value = reduce(OpKind::kSum, value, axes, false);
    std::erase_if(labels, [&](char label) { return kept.find(label) == kept.npos; });
  }

  /// Leaves each label once.
  void take_diagonals() {
    for (size_t axis = labels.size(); axis-- > 0;) {
      const size_t first = labels.find(labels[axis]);
      if (first == axis) continue;
      const int64_t size = value.dim(static_cast<int64_t>(axis));
      const Value square = move_axis(move_axis(value, static_cast<int64_t>(axis), -1),
                                     static_cast<int64_t>(first), -2);
      const Value flat = reshape(square, joined(square.dims(0, square.rank() - 2), {size * size}));
      value = move_axis(slice(flat, -1, 0, size, size + 1), -1, static_cast<int64_t>(first));
      labels.erase(axis, 1);
    }
  }

  Value value;
  std::string labels;
};

std::string spelled_out(std::string_view term, int ellipsis_rank) {
  std::string labels(term);
  if (const size_t at = labels.find("..."); at != labels.npos) labels.erase(at, 3);
  require(
      std::ranges::all_of(labels, [](char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }),
      "'{}' is not a term of an equation", term);
  if (const size_t at = term.find("..."); at != term.npos) {
    for (int i = 1; i <= ellipsis_rank; ++i) labels.insert(at, 1, static_cast<char>('0' + i));
  }
  return labels;
}

/// One batched matrix product, which sums over the labels that are not `kept`.
Term contract(Term left, Term right, const std::string& kept) {
  left.sum_all_but(kept + right.labels);
  right.sum_all_but(kept + left.labels);
  std::string batch, rows, depth, columns;
  for (const char label : left.labels) {
    (!right.has(label) ? rows : kept.find(label) == kept.npos ? depth : batch) += label;
  }
  for (const char label : right.labels) {
    if (!left.has(label)) columns += label;
  }
  const Value a = left.ordered(batch + rows + depth);
  const Value b = right.ordered(batch + depth + columns);
  const auto outer = static_cast<int>(batch.size());
  const auto matrices = [&](Value x, size_t first_axes) {
    const int middle = outer + static_cast<int>(first_axes);
    return reshape(x, joined(x.dims(0, outer), {x.size(outer, middle), x.size(middle, x.rank())}));
  };
  const Value product = matmul(matrices(a, rows.size()), matrices(b, depth.size()));
  const Dims dims =
      joined(joined(product.dims(0, outer), a.dims(outer, outer + static_cast<int>(rows.size()))),
             b.dims(b.rank() - static_cast<int>(columns.size()), b.rank()));
  return {reshape(product, dims), batch + rows + columns};
}

Results lower_einsum(Builder& b) {
  std::string equation(b.options().text("equation"));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string_view rest = std::string_view(equation).substr(0, arrow);
  require(std::ranges::count(rest, ',') + 1 == b.input_count(),
          "equation '{}' does not suit {} inputs", equation, b.input_count());
  std::vector<Term> terms;
  std::map<char, int> counts;
  int ellipsis_rank = 0;
  for (size_t i = 0; i < b.input_count(); ++i) {
    const std::string_view text = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(text.size() + 1, rest.size()));
    const int spare = b.stored(i).rank() - static_cast<int>(spelled_out(text, 0).size());
    Term& term = terms.emplace_back(Term{b.input(i), spelled_out(text, spare)});
    require(std::ssize(term.labels) == term.value.rank(), "term '{}' does not suit shape {}", text,
            term.value.tensor().shape);
    ellipsis_rank = std::max(ellipsis_rank, spare);
    for (const char label : term.labels) ++counts[label];
    term.take_diagonals();
  }
  std::string output =
      spelled_out(arrow == equation.npos ? "..." : equation.substr(arrow + 2), ellipsis_rank);
  for (const auto& [label, count] : counts) {
    if (arrow == equation.npos && count == 1 && label > '9') output += label;
  }
  // What each step must keep: the labels of the output and of the terms after it.
  std::vector<std::string> kept(terms.size(), output);
  for (size_t i = terms.size() - 1; i > 0; --i) {
    kept[i - 1] = kept[i];
    for (const char label : terms[i].labels) {
      if (kept[i].find(label) == std::string::npos) kept[i - 1] += label;
    }
  }
  Term result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) result = contract(result, terms[i], kept[i]);
  result.sum_all_but(output);
  require(std::ranges::is_permutation(output, result.labels),
          "the output of equation '{}' has an unknown or repeated label", equation);
  return {result.ordered(output)};
}

}  // namespace

int quantized_axis_of(Value weights) {
  const Value stored = stored_weights(weights);
  return stored ? stored.tensor().quantization.axis : 0;
}

Value arrange_weights(Value weights, int from, int to, FunctionRef<Value(Value)> arrange) {
  const Value stored = stored_weights(weights);
  if (!stored) return arrange(weights);
  Builder& b = weights.builder();
  const auto dequantized = [&](Value x) {
    return b.emit(OpKind::kDequantize, {x}, {}, DataType::kFloat32);
  };
  ir::Quantization quantization = stored.tensor().quantization;
  if (!quantization.per_tensor() && quantization.axis != from) return arrange(dequantized(stored));
  quantization.axis = quantization.per_tensor() ? 0 : to;
  const Value arranged = with_quantization(arrange(with_quantization(stored, {})), quantization);
  return weights.is_float() ? dequantized(arranged) : arranged;
}

Value fully_connected(Value x, Value weights, Value bias) {
  return apply(OpKind::kFullyConnected, {x, weights, bias}, {{"keep_num_dims", int64_t{1}}});
}

Value matmul(Value a, Value b) {
  require_min_rank(a, 1, "the left operand");
  require_min_rank(b, 1, "the right operand");
  if (!a.is_float()) {
    // Exact while the sums stay below 2^53.
    return cast(matmul(cast(a, DataType::kFloat64), cast(b, DataType::kFloat64)), a.type());
  }
  if (b.rank() == 2 && b.is_constant() && b.size() > 0)
    return fully_connected(a, transposed_matrix(b));
  const Value y = apply(OpKind::kBatchMatmul,
                        {a.rank() == 1 ? unsqueeze(a, 0) : a, b.rank() == 1 ? unsqueeze(b, 1) : b});
  Dims dims = y.dims();
  if (a.rank() == 1) dims.erase(dims.end() - 2);
  if (b.rank() == 1) dims.pop_back();
  return reshape(y, dims);
}

Value gemm(const Options& options, Value a, Value b, Value c) {
  require_rank(a, 2, "A");
  require_rank(b, 2, "B");
  if (options.flag("transA")) a = transpose(a, {1, 0});
  const bool is_layer = options.flag("transB") && b.is_constant() && b.size() > 0 && a.is_float();
  const Value y = (is_layer ? fully_connected(a, b)
                            : matmul(a, options.flag("transB") ? transpose(b, {1, 0}) : b)) *
                  options.real("alpha", 1);
  const double beta = options.real("beta", 1);
  if (!c || beta == 0) return y;
  c = c * beta;
  return fuse_affine(y, {}, c) ? y : y + c;
}

std::span<const Operator> product_operators() {
  static constexpr Operator kOperators[] = {
      {"Einsum", lower_einsum},
      {"Gemm", lower_gemm},
      {"MatMul", lower_matmul},
      {"com.microsoft.FusedMatMul", lower_fused_matmul},
  };
  return kOperators;
}

}  // namespace triga::format::onnx
