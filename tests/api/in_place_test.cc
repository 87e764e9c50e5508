// Memory that is not copied: outputs that are inputs, variables, carried tensors, shared arenas.
#include <array>
#include <random>

#include "models.h"

namespace triga::testing {
namespace {

using ir::OpKind;
using enum ErrorCode;

constexpr int kLength = 16;
constexpr size_t kBytes = kLength * sizeof(float);

ir::TensorId handle_of(GraphBuilder& b, int variable) {
  return add_op(b, OpKind::kVarHandle, {}, {{"shared_name", std::to_string(variable)}},
                {{.type = DataType::kResource}})[0];
}

ir::TensorId read_variable(GraphBuilder& b, int variable) {
  return add_op(b, OpKind::kReadVariable, {handle_of(b, variable)}, {}, {{.shape = {kLength}}})[0];
}

void assign_variable(GraphBuilder& b, int variable, ir::TensorId value) {
  add_op(b, OpKind::kAssignVariable, {handle_of(b, variable), value}, {}, {});
}

ir::TensorId update_slice(GraphBuilder& b, ir::TensorId x, int at, float value) {
  return b.op(OpKind::kDynamicUpdateSlice, {x, b.floats({1}, {value}), b.integers({at})});
}

/// A seeded tangle of updates, reads and assignments, and what it computes, worked out on the way.
struct Tangle {
  static constexpr int kPorts = 3;

  explicit Tangle(uint32_t seed) : b(seed) {
    for (int i = 0; i < kPorts; ++i) {
      given[i] = Floats(kLength, static_cast<float>(i + 1));
      add(b.input({kLength}), given[i]);
    }
    for (int variable = 0; variable < 2; ++variable) assign(variable, variable);
    for (int step = 0; step < 12; ++step) grow(pick(6), step);
    for (int variable = 0; variable < 2; ++variable)
      add(read_variable(b, variable), held[variable]);
    std::vector<ir::TensorId> outputs;
    for (Floats& result : wanted) {
      const int which = pick(2) == 0 ? recent() : pick(ids.size());
      outputs.push_back(ids[which]);
      result = values[which];
    }
    graph = b.finish(outputs);
  }

  int pick(size_t count) { return static_cast<int>(b.random()() % count); }
  int recent() { return static_cast<int>(ids.size()) - 1 - pick(3); }
  void add(ir::TensorId id, Floats value) {
    ids.push_back(id);
    values.push_back(std::move(value));
  }
  void assign(int variable, int which) {
    assign_variable(b, variable, ids[which]);
    held[variable] = values[which];
  }

  void grow(int move, int step) {
    const int variable = pick(2);
    if (move == 0) return assign(variable, recent());
    if (move <= 2) add(read_variable(b, variable), held[variable]);
    if (move == 1) return;
    const int x = move == 2 ? static_cast<int>(ids.size()) - 1 : recent();
    Floats value = values[x];
    if (pick(2) == 0) {
      value[step] = static_cast<float>(-step);
      add(update_slice(b, ids[x], step, value[step]), value);
    } else {
      const int y = pick(ids.size());
      for (int i = 0; i < kLength; ++i) value[i] += values[y][i];
      add(b.op(OpKind::kAdd, {ids[x], ids[y]}), value);
    }
    if (move == 2) assign(variable, static_cast<int>(ids.size()) - 1);
  }

  GraphBuilder b;
  std::vector<ir::TensorId> ids;
  std::vector<Floats> values;
  std::array<Floats, 2> held;
  std::array<Floats, kPorts> given;
  std::array<Floats, kPorts> wanted;
  ir::Graph graph;
};

TEST(InPlace, AnySharingOfMemoryGivesTheSameAnswers) {
  for (uint32_t seed = 0; seed < 240; ++seed) {
    const Tangle tangle(seed);
    Session session(model_of(tangle.graph), {.executor = static_cast<Executor>(seed % 3)});
    // Each output starts at an input, its own or another, or in the middle of one.
    for (const int shift : {0, kLength, kLength / 2}) {
      Floats memory;
      for (const Floats& input : tangle.given)
        memory.insert(memory.end(), input.begin(), input.end());
      memory.resize(memory.size() + kLength);
      for (ptrdiff_t i = 0; i < Tangle::kPorts; ++i) {
        session.bind_input(i, &memory[i * kLength], kBytes);
        session.bind_output(i, &memory[i * kLength + shift], kBytes);
      }
      session.run();
      for (int i = 0; i < Tangle::kPorts; ++i) {
        ASSERT_EQ(result(session, i), tangle.wanted[i]) << "seed " << seed << ", shift " << shift;
      }
    }
  }
}

/// An operator that notes where its input lies, and gives that input's first value.
struct Spy {
  ir::TensorId on(GraphBuilder& b, ir::TensorId x) const {
    return add_op(b, OpKind::kCustom, {x}, {{"custom_code", std::string("Spy")}},
                  {{.shape = {1}}})[0];
  }
  ModelOptions options() {
    const auto run = [this](const CustomOperator::Call& call) {
      address = call.inputs[0].as<float>().data();
      call.outputs[0].as<float>()[0] = *address;
    };
    return {.custom_operators = {{"Spy", {.run = run}}}};
  }

  const float* address = nullptr;
};

TEST(InPlace, AnUpdatedInputIsCopiedOnlyWhereItsOldValuesAreNeeded) {
  for (const bool needs_old : {false, true}) {
    Spy spy;
    GraphBuilder b;
    const ir::TensorId x = b.input({kLength});
    const ir::TensorId y = b.op(OpKind::kAdd, {x, spy.on(b, x)});
    std::vector<ir::TensorId> outputs = {y};
    if (needs_old) outputs.push_back(b.op(OpKind::kSub, {y, x}));
    Session session(model_of(b.finish(outputs), spy.options()));
    Floats memory(kLength, 2);
    session.bind_input(0, memory.data(), kBytes);
    session.bind_output(0, memory.data(), kBytes);
    session.run();
    EXPECT_EQ(memory, Floats(kLength, 4));
    EXPECT_EQ(spy.address == memory.data(), !needs_old);
    EXPECT_EQ(result(session, outputs.size() - 1), Floats(kLength, needs_old ? 2 : 4));
  }
}

TEST(InPlace, AVariableIsUpdatedWhereItLies) {
  Spy spy;
  GraphBuilder set;
  assign_variable(set, 0, set.input({kLength}));
  GraphBuilder add;
  const ir::TensorId sum = add.op(OpKind::kAdd, {read_variable(add, 0), add.input({kLength})});
  assign_variable(add, 0, sum);
  const ir::TensorId first = spy.on(add, sum);
  const ir::Module module{{set.finish({}), add.finish({first})}, {{"set", 0}, {"add", 1}}};
  Session session(model_of(module, spy.options()));
  session.run();
  session.select_signature("add");
  EXPECT_EQ(answer(session, Floats(kLength, 1)), Floats{1});
  // The sum that the operator saw is the variable itself, so the next run starts from this.
  *const_cast<float*>(spy.address) = 40;
  EXPECT_EQ(answer(session, Floats(kLength, 2)), Floats{42});
}

/// "fill" adds `x` to `cache`, giving `next`. "grow" appends `x`, giving `longer`. "sum" adds up.
ir::Module cache_module() {
  ir::Module module;
  for (const std::string key : {"fill", "grow"}) {
    GraphBuilder b;
    const ir::TensorId x = b.input({1});
    const ir::TensorId cache = b.input({2});
    const ir::TensorId next =
        b.op(key == "fill" ? OpKind::kAdd : OpKind::kConcatenation, {cache, x});
    module.signatures.push_back({key,
                                 static_cast<int>(module.graphs.size()),
                                 {{"x", x}, {"cache", cache}},
                                 {{key == "fill" ? "next" : "longer", next}}});
    module.graphs.push_back(b.finish({next}));
  }
  GraphBuilder b;
  const ir::TensorId cache = b.input({2});
  const ir::TensorId sum = b.op(OpKind::kSum, {cache, b.integers({0})});
  module.graphs.push_back(b.finish({sum}));
  module.signatures.push_back({"sum", 2, {{"cache", cache}}, {{"sum", sum}}});
  return module;
}

TEST(Carry, ReachesEverySignatureAndFollowsTheShape) {
  Session session(model_of(cache_module()));
  session.carry("next", "cache");
  session.carry("longer", "cache");
  EXPECT_EQ(answer(session, {1}), (Floats{1, 1}));
  EXPECT_EQ(session.output(0).data, session.input(1).data);
  feed(session, 1, Floats{1, 2});
  EXPECT_EQ(answer(session, {1}), (Floats{2, 3}));
  session.select_signature("grow");
  EXPECT_EQ(answer(session, {7}), (Floats{2, 3, 7}));
  EXPECT_EQ(answer(session, {8}), (Floats{2, 3, 7, 8}));
  session.select_signature("sum");
  session.run();
  EXPECT_EQ(result(session), Floats{20});

  session.select_signature("fill");
  EXPECT_THAT([&] { session.output(0); }, fails(kInvalidArgument, "has no result"));
  EXPECT_EQ(session.verify().first_difference, std::nullopt);
  EXPECT_EQ(answer(session, {1}), (Floats{3, 4, 8, 9}));
  session.reset_state();
  EXPECT_EQ(answer(session, {5}), (Floats{5, 5}));
}

TEST(Carry, RefusesNamesThatAreAbsentOrTaken) {
  Session session(model_of(cache_module()));
  EXPECT_THAT([&] { session.carry("cache", "cache"); }, fails(kInvalidArgument, "output 'cache'"));
  EXPECT_THAT([&] { session.carry("next", "next"); }, fails(kInvalidArgument, "input 'next'"));
  session.carry("next", "cache");
  EXPECT_THAT([&] { session.carry("next", "x"); }, fails(kInvalidArgument, "already carried"));
}

TEST(Arena, IsSharedByTheSignatures) {
  constexpr int kFloats = 1 << 16;
  ir::Module module;
  for (int graph = 0; graph < 4; ++graph) {
    GraphBuilder b;
    const ir::TensorId wide = b.op(OpKind::kTile, {b.input({1}), b.integers({kFloats})});
    module.graphs.push_back(b.finish({b.op(OpKind::kSum, {wide, b.integers({0})})}));
    module.signatures.push_back({std::to_string(graph), graph});
  }
  const Model model =
      model_of(module, {.limits = {.memory_bytes = sizeof(float) * kFloats * 7 / 2}});
  Session session(model, {.backends = {"reference"}});
  for (const std::string& key : model.signatures()) {
    session.select_signature(key);
    EXPECT_EQ(answer(session, {2}), Floats{2 * kFloats});
  }
}

}  // namespace
}  // namespace triga::testing
