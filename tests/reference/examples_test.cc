#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "base/half.h"
#include "example.h"
#include "ir/rules.h"

namespace triga::testing {
namespace {

void expect_same(const Literal& got, Literal want) {
  ASSERT_EQ(to_string(got.shape), to_string(want.shape));
  want.values.resize(got.values.size());
  for (size_t i = 0; i < got.values.size(); ++i) {
    if (got.values[i] == want.values[i]) continue;
    const bool is_exact = want.type != DataType::kFloat32 && want.type != DataType::kComplex64;
    EXPECT_NEAR(got.values[i], want.values[i], is_exact ? 0 : 1e-6 * (1 + std::abs(want.values[i])))
        << "element " << i;
  }
}

TEST(Examples, GiveTheirOutputs) {
  int position = 0;
  for (const Example& example : all_examples()) {
    SCOPED_TRACE(std::string(name_of(example.kind)) + ", example " + std::to_string(position++));
    EXPECT_EQ(error_of(example), "");
    if (!error_of(example).empty()) continue;
    const std::vector<Literal> outputs = evaluate(example).value();
    for (size_t i = 0; i < outputs.size(); ++i) expect_same(outputs[i], example.outputs[i]);
  }
}

TEST(Examples, HoldEveryOperatorThatHasARule) {
  std::set<ir::OpKind> shown;
  for (const Example& example : all_examples()) shown.insert(example.kind);
  const auto check = [&](ir::OpKind kind) {
    EXPECT_TRUE(shown.contains(kind) || !ir::is_known({.kind = kind}) || ir::is_control(kind))
        << name_of(kind);
  };
#define TRIGA_OP(enumerator, code, name) check(ir::OpKind::enumerator);
#include "ir/op_kinds.def"
#undef TRIGA_OP
}

TEST(Half, EveryValueSurvivesWideningAndNarrowing) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const float half = float_from_half(bits);
    const float brain = float_from_bfloat16(bits);
    ASSERT_TRUE(std::isnan(half) ? std::isnan(float_from_half(half_from_float(half)))
                                 : half_from_float(half) == bits)
        << bits;
    ASSERT_TRUE(std::isnan(brain) ? std::isnan(float_from_bfloat16(bfloat16_from_float(brain)))
                                  : bfloat16_from_float(brain) == bits)
        << bits;
  }
}

TEST(Half, MidpointsRoundToEven) {
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const float middle = (float_from_half(bits) + float_from_half(bits + 1)) / 2;
    ASSERT_EQ(half_from_float(middle), bits + bits % 2);
    ASSERT_EQ(half_from_float(std::nextafter(middle, 0.0f)), bits);
  }
  EXPECT_EQ(half_from_float(65520), 0x7c00);
  EXPECT_EQ(bfloat16_from_float(1 + 0x1p-8f), 0x3f80);
}

}  // namespace
}  // namespace triga::testing
