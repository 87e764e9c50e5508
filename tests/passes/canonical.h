#pragma once

#include <cmath>
#include <set>

#include "passes/canonical/canonicalize.h"
#include "passes/evaluate.h"

namespace triga::testing {

/// A GraphBuilder with the operators that exporters write most.
class Exporter : public GraphBuilder {
 public:
  using Id = ir::TensorId;
  using Ints = std::vector<int32_t>;
  using GraphBuilder::GraphBuilder;

  ir::Shape shape(Id x) const { return (*this)[x].shape; }
  Id number(float value) { return floats({}, {value}); }
  Id reshape(Id x, const Ints& dims) { return op(kReshape, {x, integers(dims)}); }
  Id transpose(Id x, const Ints& order) { return op(kTranspose, {x, integers(order)}); }
  Id broadcast(Id x, const Ints& dims) { return op(kBroadcastTo, {x, integers(dims)}); }
  Id scale(Id x, float factor) { return op(kMul, {x, number(factor)}); }
  Id softmax(Id x, double beta = 1) { return op(kSoftmax, {x}, {{"beta", beta}}); }
  Id matmul(Id a, Id b, bool adj_x = false, bool adj_y = false) {
    return op(kBatchMatmul, {a, b}, {{"adj_x", adj_x}, {"adj_y", adj_y}});
  }
  Id reduce(ir::OpKind kind, Id x, const Ints& axes, bool keep_dims = true) {
    return op(kind, {x, integers(axes)}, {{"keep_dims", keep_dims}});
  }
  Id join(std::vector<Id> parts, int axis) {
    return op(kConcatenation, std::move(parts), {{"axis", axis}});
  }
  /// Along one axis.
  Id slice(Id x, int axis, int begin, int count) {
    Ints begins(shape(x).rank()), sizes(shape(x).rank(), -1);
    begins[axis] = begin;
    sizes[axis] = count;
    return op(kSlice, {x, integers(begins), integers(sizes)});
  }
  Id compare(ir::OpKind kind, Id a, Id b) { return op(kind, {a, b}, {}, DataType::kBool); }
  /// True for about three quarters of the elements.
  Id condition(const ir::Shape& dims) { return compare(kGreater, input(dims), number(-0.5)); }
  Id select(Id condition, Id a, Id b) {
    return op(kSelectV2, {condition, a, b}, {}, DataType::kFloat32);
  }
};

/// "TRANSPOSE ADD"
inline std::string kinds_of(const ir::Graph& graph) {
  std::string text;
  for (const ir::Op& op : graph.ops)
    text += (text.empty() ? "" : " ") + std::string(name_of(op.kind));
  return text;
}

inline std::set<int> origins_of(const ir::Graph& graph) {
  std::set<int> origins;
  for (const ir::Op& op : graph.ops) origins.insert(op.origins.begin(), op.origins.end());
  return origins;
}

/// Canonicalizes, and checks that every output keeps its shape and values and no origin is lost.
inline ir::Graph canonical(const ir::Graph& source, const passes::CanonicalOptions& options = {}) {
  ir::Graph before = specialized(prepared(source));
  ir::Graph after = before;
  passes::canonicalize(after, options);
  EXPECT_EQ(origins_of(after), origins_of(before));
  EXPECT_EQ(after.outputs, before.outputs);
  for (size_t index = 0; index < before.outputs.size(); ++index) {
    const ir::TensorId output = before.outputs[index];
    EXPECT_EQ(after.tensors[output].shape, before.tensors[output].shape);
    const std::vector<float> expected = evaluate(before, index);
    const std::vector<float> actual = evaluate(after, index);
    const auto is_close = [](float a, float b) {
      return std::isnan(a) ? std::isnan(b) : a == b || std::abs(a - b) <= 2e-5 * (1 + std::abs(a));
    };
    EXPECT_TRUE(
        std::equal(expected.begin(), expected.end(), actual.begin(), actual.end(), is_close))
        << outline(before) << "\nbecame\n"
        << outline(after);
  }
  return after;
}

}  // namespace triga::testing
