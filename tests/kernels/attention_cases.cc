#include <cmath>
#include <numeric>
#include <vector>

#include "ir/attention.h"
#include "kernels/families.h"

// The operators that the passes make of a transformer: attention, norms and rotary embeddings.
namespace triga::testing {
namespace {

using enum OpKind;
using Attention = ir::Attention;

enum AttentionAxis { kHeads, kGroup, kQueries, kKeys, kDepth, kWidth, kAttentionAxes };

/// Lays out the operands of one attention.
class AttentionCase {
 public:
  AttentionCase(Net& net, int queries, int keys) : net_(net) {
    const int sizes[] = {net.between(1, 2),
                         net.one_of({1, 1, 3}),
                         queries,
                         keys,
                         net.one_of({1, 4, 7, 16, 20, 64}),
                         net.one_of({1, 5, 16, 33, 64})};
    for (int axis = 0; axis < kAttentionAxes; ++axis) axes_[axis].size = sizes[axis];
    attention.scale = 1 / std::sqrt(static_cast<float>(sizes[kDepth]));
    add_input(any_order({kHeads, kGroup, kQueries, kDepth}));
    add_input(any_order({kHeads, kKeys, kDepth}));
    add_input(any_order({kHeads, kKeys, kWidth}));
  }

  /// A float mask that is `hidden` where `hides(query, key)`, or a bool one if `keeps` is given.
  template <typename Hides>
  void add_mask(const std::vector<int>& order, float hidden, const Hides& hides, bool is_bool) {
    const ir::Shape shape = lay_out(inputs_.size(), order);
    const bool keeps = net_.between(0, 1) == 1;
    std::vector<int32_t> flags;
    for (int query = 0; query < shape[0]; ++query) {
      for (int key = 0; key < (order.size() > 1 ? shape[1] : 1); ++key) {
        const bool is_hidden = order[0] == kKeys ? hides(key, query) : hides(query, key);
        flags.push_back(is_hidden == (is_bool && keeps) ? 0 : 1);
      }
    }
    const Id given = net_.integers(shape, flags);
    inputs_.push_back(net_.op(kCast, {given}, {}, is_bool ? DataType::kBool : DataType::kFloat32));
    attention.masks.push_back({hidden, keeps});
  }

  /// Hides the keys after `last` + the query's number.
  void add_positions(int last, float hidden) {
    const bool keeps = net_.between(0, 1) == 1;
    for (const int axis : {keeps ? kKeys : kQueries, keeps ? kQueries : kKeys}) {
      const ir::Shape shape = lay_out(inputs_.size(), {axis});
      std::vector<int32_t> positions(shape[0]);
      std::iota(positions.begin(), positions.end(), axis == kKeys ? 0 : last + (keeps ? 0 : 1));
      inputs_.push_back(net_.integers(shape, positions));
      attention.masks.push_back({hidden, keeps});
    }
  }

  void add_bias(const std::vector<int>& order) {
    add_input(order);
    attention.masks.push_back({net_.one_of({1.0F, -0.5F})});
  }

  void finish() {
    attention.output = lay_out(Attention::kOutput, any_order({kHeads, kGroup, kQueries, kWidth}));
    attention.outer = {axes_[kHeads], axes_[kGroup], axes_[kQueries]};
    attention.keys = axes_[kKeys];
    attention.depth = axes_[kDepth];
    attention.width = axes_[kWidth];
    net_.op(kScaledDotProductAttention, inputs_, ir::attributes_of(attention));
  }

  Id values() const { return inputs_[Attention::kValue]; }

  Attention attention;

 private:
  std::vector<int> any_order(std::vector<int> order) {
    const int last = static_cast<int>(order.size()) - 1;
    std::swap(order[last - 1], order[net_.between(0, last)]);
    if (net_.between(0, 7) == 0) std::swap(order[0], order[last]);
    return order;
  }

  ir::Shape lay_out(size_t operand, const std::vector<int>& order) {
    ir::Shape shape;
    for (const int axis : order) shape.push_back(axes_[axis].size);
    for (int i = 0; i < shape.rank(); ++i) {
      axes_[order[i]].strides[operand] = shape.elements(i + 1, shape.rank());
    }
    return shape;
  }

  void add_input(const std::vector<int>& order) {
    const ir::Shape shape = lay_out(inputs_.size(), order);
    inputs_.push_back(net_.between(0, 7) == 0 ? net_.constant(shape) : net_.input(shape, -2, 2));
  }

  Net& net_;
  Attention::Axis axes_[kAttentionAxes];
  std::vector<Id> inputs_;
};

void add_attention_cases(Cases& cases, const std::string& label, bool has_few,
                         Precision precision = Precision::kDefault) {
  const auto add = [&](const std::string& kind, int count, const std::function<void(Net&)>& build) {
    // A narrower arithmetic changes only the two products.
    cases.add(label + kind, precision == Precision::kDefault ? count : count / 2, [&](Net& net) {
      net.allow(precision);
      build(net);
    });
  };
  const auto any_queries = [&](Net& net) {
    return has_few ? net.between(1, 2) : net.one_of({4, 9, 16, 17, 35, 50});
  };
  add("", 10, [&](Net& net) {
    const int queries = any_queries(net);
    AttentionCase made(net, queries, net.one_of({1, 5, 13, 96, 131}));
    if (net.between(0, 2) == 0) made.attention.cap = 3;
    if (net.between(0, 2) == 0) made.add_bias({kHeads, kQueries, kKeys});
    if (net.between(0, 3) == 0) made.add_bias({net.one_of({kKeys, kQueries})});
    made.finish();
  });
  add(", masked", 14, [&](Net& net) {
    const int queries = any_queries(net);
    const int keys = net.one_of({21, 140, 270});
    AttentionCase made(net, queries, keys);
    const int last = net.between(0, keys - 1), window = net.one_of({3, 40, keys});
    const int blind = net.between(0, 2) == 0 ? net.between(0, queries - 1) : -1;
    const bool is_bool = net.between(0, 1) == 1;
    const float hidden =
        net.one_of({is_bool ? -HUGE_VALF : -3e38F, -1e9F, is_bool ? -3.0F : -1e30F});
    made.attention.zeroes_hidden_rows = std::isinf(hidden);
    const auto hides = [&](int query, int key) {
      return query == blind || key > last + query || key + window <= last + query;
    };
    const bool is_transposed = net.between(0, 5) == 0;
    made.add_mask(
        is_transposed ? std::vector<int>{kKeys, kQueries} : std::vector<int>{kQueries, kKeys},
        hidden, hides, is_bool);
    if (net.between(0, 2) == 0) made.add_bias({kKeys});
    made.finish();
  });
  add(", masked by the query alone", 3, [&](Net& net) {
    AttentionCase made(net, any_queries(net), net.one_of({21, 140}));
    const int seeing = net.between(0, 20);
    made.attention.zeroes_hidden_rows = true;
    made.add_mask(
        {kQueries}, -HUGE_VALF, [&](int query, int /*key*/) { return query >= seeing; }, true);
    made.finish();
  });
  add(", causal", 4, [&](Net& net) {
    const int keys = net.one_of({21, 140});
    AttentionCase made(net, any_queries(net), keys);
    if (net.between(0, 1) == 0) made.add_bias({kKeys});
    made.add_positions(net.between(0, keys - 1), net.one_of({-HUGE_VALF, -2.0F}));
    made.finish();
  });
}

}  // namespace

void narrow_attention_cases(Cases& cases, Precision precision) {
  const std::string label = std::string(ir::name_of(precision)) + ", attention";
  add_attention_cases(cases, label, false, precision);
  cases.add(label + " beyond float16", 1, [&](Net& net) {
    net.allow(precision);
    AttentionCase made(net, 17, 21);
    net.edit(made.values(), [](int64_t /*index*/, double stored) { return stored * 1e5; });
    made.finish();
  });
}

void fused_cases(Cases& cases) {
  add_attention_cases(cases, "attention", false);
  add_attention_cases(cases, "attention of few queries", true);
  cases.add("norm", 12, [](Net& net) {
    const int channels = net.one_of({2, 7, 16, 24, 65});
    Id x = net.input({net.between(1, 2), net.between(1, 11), channels}, -1, 5);
    if (net.between(0, 1)) x = net.binary(kAdd, x, net.input(net.shape(x)));
    std::vector<Id> inputs = {x, net.constant({net.one_of({1, channels})})};
    if (net.between(0, 1)) inputs.push_back(net.constant({channels}));
    const Id normal = net.op(net.one_of({kLayerNorm, kRmsNorm}), inputs, {{"epsilon", 0.25}});
    if (net.between(0, 1)) net.fully_connected(normal, {.channels = 20}, {{"keep_num_dims", 1}});
  });
  cases.add("rotary embedding", 8, [](Net& net) {
    const int outer = net.between(1, 5), inner = net.between(1, 40),
              width = net.one_of({2, 12, 64});
    const Id x = net.input({2, outer, inner, width});
    const ir::Shape table{net.one_of({1, outer}), net.one_of({1, inner}), width};
    const Id sines = net.input(table, -1, 1);
    net.op(kRope, {x, sines, net.between(0, 1) ? net.constant({width}) : net.input(table, -1, 1)});
  });
}

}  // namespace triga::testing
