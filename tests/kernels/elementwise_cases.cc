#include "kernels/families.h"

namespace triga::testing {
namespace {

using enum OpKind;

ir::Shape any_vector(Net& net) { return {net.one_of({1, 3, 15, 16, 17, 63, 64, 65, 257, 1000})}; }

/// Two shapes that broadcast, in one of the ways that kernels tell apart.
std::pair<ir::Shape, ir::Shape> broadcast_pair(Net& net, int way) {
  const int n = net.between(1, 2), h = net.between(2, 5), w = net.between(2, 7);
  const int c = any_channels(net);
  const ir::Shape whole{n, h, w, c};
  const std::pair<ir::Shape, ir::Shape> ways[] = {{whole, whole},
                                                  {whole, {}},
                                                  {whole, {c}},
                                                  {whole, {n, 1, 1, c}},
                                                  {whole, {n, h, w, 1}},
                                                  {{n, h, 1, c}, {1, w, 1}},
                                                  {{2, n, h, 1, 3, c}, {1, h, 2, 1, c}}};
  return ways[way];
}

void add_binary(Cases& cases, OpKind kind) {
  const std::string name(name_of(kind));
  const auto apply = [kind](Net& net, ir::Shape left, ir::Shape right) {
    const bool compares = kind == kMaximum || kind == kMinimum;
    if (net.between(0, 1)) std::swap(left, right);
    const int constant = compares && !net.is_float() ? -1 : net.between(0, 3);
    const double low = kind == kDiv ? 0.5 : -4;
    const Id a = constant == 0 ? net.constant(left, -4, 4) : net.input(left);
    if (compares && !net.is_float()) return net.move(kind, {a, net.input_like(a, right)});
    const Id b = constant == 1 ? net.constant(right, low, 4) : net.input(right, low, 4);
    const bool activates = !compares && kind != kSquaredDifference;
    return net.binary(kind, a, b, activates ? net.any_clamp() : Activation::kNone);
  };
  for (int way = 0; way < 7; ++way) {
    cases.add(name, kind == kAdd || kind == kMul ? 3 : 1, [&](Net& net) {
      const auto [left, right] = broadcast_pair(net, way);
      apply(net, left, right);
    });
  }
  cases.add(name + ", large", [&](Net& net) { apply(net, {1, 40, 33, 24}, {1, 40, 33, 24}); });
  if (kind != kAdd && kind != kMul) return;
  cases.add(name + " with itself", [&](Net& net) {
    const Id x = net.input(any_vector(net));
    net.binary(kind, x, x);
  });
}

void add_unary(Cases& cases, OpKind kind, double low, double high,
               const ir::Attributes& options = {}) {
  cases.add(std::string(name_of(kind)), 2,
            [&](Net& net) { net.op(kind, {net.input(any_vector(net), low, high)}, options); });
}

void add_conversions(Cases& cases) {
  cases.add("quantize", 3, [](Net& net) {
    net.op(kQuantize, {net.input_of(DataType::kFloat32, any_vector(net), -3, 5)});
  });
  cases.add("cast", 3, [](Net& net) {
    net.op(kCast, {net.input(any_vector(net))},
           {{"out_data_type", static_cast<int64_t>(DataType::kFloat32)}}, DataType::kFloat32);
  });
  cases.add("dequantize", 3, [](Net& net) {
    net.op(kDequantize, {net.input(any_vector(net))}, {}, DataType::kFloat32);
  });
  for (const DataType to : {DataType::kInt8, DataType::kUInt8}) {
    cases.add("requantize", 2, [&](Net& net) { net.op(kQuantize, {net.input({5, 77})}, {}, to); });
  }
}

/// Shapes that no chain takes, with short runs or long, and several blocks of results.
std::pair<ir::Shape, ir::Shape> awkward_pair(Net& net) {
  const int run = net.one_of({2, 9, 70});
  return net.one_of<std::pair<ir::Shape, ir::Shape>>({{{3, 1, 4, 1, 5, run}, {2, 1, 3, 1, run}},
                                                      {{3, 1, 4, 1, 5, 1}, {2, 1, 3, 1, run}},
                                                      {{}, {2, 1100}},
                                                      {{2, 1, 1500}, {2, 1}}});
}

void add_comparisons(Cases& cases) {
  for (const OpKind kind : {kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual}) {
    cases.add(std::string(name_of(kind)), [&](Net& net) {
      const auto [left, right] = awkward_pair(net);
      const Id a = net.input(left);
      net.op(kind, {a, net.between(0, 1) ? net.input_like(a, right) : net.input(right)}, {},
             DataType::kBool);
      net.op(kind, {a, a}, {}, DataType::kBool);
    });
  }
  cases.add("select", 3, [](Net& net) {
    const auto [left, right] = awkward_pair(net);
    const Id a = net.input(right);
    net.move(kSelectV2, {net.input_of(DataType::kBool, left, 0, 1), a,
                         net.input_like(a, net.one_of({left, {}}))});
  });
  cases.add("select rows", [](Net& net) {
    const Id a = net.input({7, 7, 30});
    net.move(kSelect, {net.input_of(DataType::kBool, {7}, 0, 1), a, net.input_like(a, {7, 7, 30})});
  });
}

void add_integers(Cases& cases, DataType type) {
  for (const OpKind kind : {kAdd, kSub, kMul, kDiv, kFloorDiv, kFloorMod, kPow, kMaximum, kMinimum,
                            kSquaredDifference, kBitwiseXor, kRightShift, kLess, kEqual}) {
    cases.add("integer " + std::string(name_of(kind)), [&](Net& net) {
      const auto [left, right] = awkward_pair(net);
      const bool is_negative = kind != kPow && net.between(0, 1) == 1;
      const Id b = net.input_of(type, right, is_negative ? -6 : 1, is_negative ? -1 : 6);
      const Activation activation = kind == kAdd ? net.any_clamp() : Activation::kNone;
      net.op(kind, {net.input_of(type, left, -20, 20), b},
             {{"fused_activation_function", static_cast<int64_t>(activation)}},
             kind == kLess || kind == kEqual ? DataType::kBool : type);
    });
  }
  for (const OpKind kind : {kAbs, kNeg, kSign, kSquare}) {
    cases.add("integer " + std::string(name_of(kind)), [&](Net& net) {
      net.op(kind, {net.input_of(type, any_vector(net), -300, 300)}, {}, type);
    });
  }
  cases.add("one hot", [&](Net& net) {
    net.move(
        kOneHot,
        {net.input_of(type, {3, 4}, -1, 6), net.integers({}, {6}), net.constant({}), net.input({})},
        {{"axis", net.between(-1, 1)}});
  });
}

void add_plain_numbers(Cases& cases) {
  using enum DataType;
  for (const DataType type : {kInt32, kInt64}) add_integers(cases, type);
  cases.add("logic", [](Net& net) {
    const auto [left, right] = awkward_pair(net);
    const Id a = net.input_of(kBool, left, 0, 1), b = net.input_of(kBool, right, 0, 1);
    net.op(kLogicalOr,
           {net.op(kLogicalAnd, {a, b}, {}, kBool), net.op(kLogicalNot, {a}, {}, kBool)}, {},
           kBool);
  });
  for (const DataType from : {kFloat32, kInt8, kUInt8, kInt16, kInt32, kInt64, kBool}) {
    cases.add("cast", 2, [&](Net& net) {
      const double reach = net.one_of({1.0, 300.0, from == kFloat32 ? 1e10 : 7e4});
      const Id x = net.input_of(from, {net.one_of({67, 1100})}, -reach, reach);
      for (const DataType to : {kFloat32, kInt8, kUInt8, kInt16, kInt32, kInt64, kBool})
        net.op(kCast, {x}, {}, to);
    });
  }
}

void add_long_functions(Cases& cases) {
  for (const OpKind kind : {kFloor, kCeil, kRound, kSign, kErf, kRelu0To1})
    add_unary(cases, kind, -5, 5);
  if (!cases.is_float()) return add_unary(cases, kSin, -8, 8);
  for (const OpKind kind : {kSin, kCos, kRound}) add_unary(cases, kind, -2e3, 2e3);
  for (const OpKind kind : {kAtan2, kFloorDiv, kFloorMod}) {
    cases.add(std::string(name_of(kind)), 2, [&](Net& net) {
      const auto [left, right] = awkward_pair(net);
      net.op(kind, {net.input(left), net.input(right)});
    });
  }
  cases.add("POW", 2, [](Net& net) { net.op(kPow, {net.input({5, 67}, 0, 9), net.input({67})}); });
  for (const double exponent : {2.0, 3.0, -2.0, 0.5, 0.0}) {
    cases.add("POW of either sign", [&](Net& net) {
      net.op(kPow, {net.input({67}), net.constant({}, exponent, exponent)});
    });
  }
  cases.add("ADD_N", [](Net& net) {
    net.op(kAddN, {net.input({5, 9}), net.constant({5, 9}), net.input({5, 9})});
  });
  cases.add("fused tanh", [](Net& net) {
    net.binary(kMul, net.input({5, 9}), net.input({9}), Activation::kTanh);
  });
}

}  // namespace

void elementwise_cases(Cases& cases) {
  for (const OpKind kind : {kSub, kMul}) {
    cases.add("awkward broadcast", 2, [&](Net& net) {
      const auto [left, right] = awkward_pair(net);
      net.binary(kind, net.input(left), net.input(right), net.any_clamp());
    });
  }
  add_comparisons(cases);
  add_long_functions(cases);
  for (const OpKind kind : {kAdd, kSub, kMul, kMaximum, kMinimum}) add_binary(cases, kind);
  for (const OpKind kind : {kRelu, kRelu6, kReluN1To1, kLogistic, kTanh, kHardSwish}) {
    add_unary(cases, kind, -8, 8);
  }
  add_unary(cases, kLeakyRelu, -4, 4, {{"alpha", 0.2}});
  cases.add("activation, large", [](Net& net) { net.op(kLogistic, {net.input({1, 40, 33, 24})}); });
  cases.add("PRELU", 8, [](Net& net) {
    const Id x = any_image(net, any_channels(net), 1, 7);
    const ir::Shape shape = net.shape(x);
    const ir::Shape slopes = net.one_of<ir::Shape>(
        {{1, 1, shape[3]}, {1, 1, shape[3]}, {shape[3]}, {1}, {shape[1], shape[2], shape[3]}});
    net.op(kPrelu, {x, net.constant(slopes, -0.5, 1.5)});
  });
  if (cases.type() != DataType::kUInt8) {
    add_binary(cases, kSquaredDifference);
    add_unary(cases, kAbs, -4, 4);
    add_unary(cases, kRsqrt, 0.1, 9);
    for (const int approximate : {0, 1})
      add_unary(cases, kGelu, -8, 8, {{"approximate", approximate}});
  }
  if (!cases.is_float()) return add_conversions(cases);

  add_binary(cases, kDiv);
  add_plain_numbers(cases);
  for (const OpKind kind : {kExp, kNeg, kSquare, kElu, kSin, kCos}) add_unary(cases, kind, -8, 8);
  for (const OpKind kind : {kSqrt, kLog}) add_unary(cases, kind, 0.01, 50);
  // Where an approximation's range ends.
  for (const OpKind kind : {kLogistic, kTanh, kGelu, kElu}) add_unary(cases, kind, -200, 200);
  add_unary(cases, kExp, -80, 80);
}

}  // namespace triga::testing
