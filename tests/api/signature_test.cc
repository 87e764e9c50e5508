#include <gmock/gmock.h>

#include "model_writer/model_writer.h"
#include "support/graph_builder.h"
#include "triga/triga.h"

namespace triga::testing {
namespace {

/// Signature "good" negates. Signature "bad" has an unknown operator, or an invalid one.
Model with_a_bad_signature(int bad_graph, ir::OpKind bad_kind) {
  GraphBuilder b;
  const ir::Graph negation = b.finish({b.op(ir::OpKind::kNeg, {b.input({1})})});
  ir::Module module{{negation, negation}};
  module.graphs[bad_graph].ops[0].kind = bad_kind;
  module.signatures = {{"good", 1 - bad_graph, {{"x", 0}}, {{"y", 1}}},
                       {"bad", bad_graph, {{"x", 0}}, {{"y", 1}}}};
  const std::string file = write_model(module);
  return Model::from_bytes(std::as_bytes(std::span(file)));
}

TEST(Signatures, OneThatCannotRunCostsNoOther) {
  for (const int bad_graph : {0, 1}) {
    for (const ir::OpKind kind : {ir::OpKind::kSkipGram, ir::OpKind::kLogicalNot}) {
      Session session(with_a_bad_signature(bad_graph, kind), {.signature = "bad"});
      EXPECT_THAT([&] { session.run(); }, ::testing::ThrowsMessage<Error>(
                                              ::testing::HasSubstr(std::string(name_of(kind)))));
      session.select_signature("good");
      session.input(0).as<float>()[0] = 3;
      session.run();
      EXPECT_EQ(session.output(0).as<float>()[0], -3);
    }
  }
}

}  // namespace
}  // namespace triga::testing
