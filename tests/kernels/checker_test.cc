#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

#include "kernels/families.h"

// The suite is worth only as much as the faults that it notices.
namespace triga::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// Changes a correct result, or whatever else a launch can reach.
using Fault = std::function<void(const backend::Launch&, size_t output_bytes)>;

/// Offers the whole graph as one kernel, which copies out the reference's result and then errs.
class FaultyBackend final : public backend::Backend, backend::Kernel {
 public:
  FaultyBackend(const Case& checked, Fault fault) : case_(checked), fault_(std::move(fault)) {}

  backend::Description describe() const override { return {"faulty"}; }

  backend::Offers offer(const ir::Topology&, ir::OpId op) const override {
    if (op + 1 < std::ssize(case_.graph.ops)) return {.refusal = "only the whole"};
    std::vector<ir::OpId> ops;
    for (ir::OpId id = 0; id <= op; ++id) ops.push_back(id);
    backend::Offer whole = backend::make_offer(case_.graph, ops, "faulty");
    whole.max_threads = 3;
    whole.shared_scratch = 4;
    return {{whole}};
  }

  std::unique_ptr<backend::Kernel> prepare(const ir::Graph&, const backend::Offer&,
                                           backend::WeightCache&) const override {
    return std::unique_ptr<backend::Kernel>(new FaultyBackend(*this));
  }

  void run(const backend::Launch& launch) const override {
    const Bytes& result = case_.values[case_.graph.ops.back().outputs[0]];
    std::memcpy(launch.outputs[0].base, result.data(), result.size());
    fault_(launch, result.size());
  }

 private:
  const Case& case_;
  Fault fault_;
};

std::vector<std::string> findings(DataType type, int layers, const Fault& fault,
                                  bool expose = false) {
  Cases cases(type, 0);
  cases.add("layers", [&](Net& net) {
    Id x = net.input({1, 6, 6, 16});
    for (int layer = 0; layer < layers; ++layer) {
      x = net.conv(x, {.channels = 16, .size = 3});
      if (expose && layer == 0) net.expose(x);
    }
  });
  const FaultyBackend faulty(cases.all().at(0), fault);
  return Checker(faulty, [](const ir::Graph&, const ir::Op&) { return false; })
      .check(cases.all()[0]);
}

void no_fault(const backend::Launch&, size_t) {}

/// Moves one int8 result towards zero.
Fault off_by(int steps) {
  return [steps](const backend::Launch& launch, size_t) {
    int8_t& value = launch.outputs[0].as<int8_t>()[100];
    value = static_cast<int8_t>(value > 0 ? value - steps : value + steps);
  };
}

TEST(Checker, AllowsOneStepForOneQuantizedOperator) {
  EXPECT_THAT(findings(DataType::kInt8, 1, off_by(1)), IsEmpty());
  EXPECT_THAT(findings(DataType::kInt8, 1, off_by(2)), ElementsAre(HasSubstr("1 of 576 values")));
}

TEST(Checker, StaysTightForFusedLayers) {
  EXPECT_THAT(findings(DataType::kInt8, 3, off_by(2)), IsEmpty());
  EXPECT_THAT(findings(DataType::kInt8, 3, off_by(12)), ElementsAre(HasSubstr("are wrong")));
  const auto nudge = [](const backend::Launch& launch, size_t) {
    *launch.outputs[0].as<float>() += 0.01f;
  };
  EXPECT_THAT(findings(DataType::kFloat32, 3, nudge), ElementsAre(HasSubstr("at [0,0,0,0]")));
}

TEST(Checker, NoticesTruncation) {
  const auto truncate = [](const backend::Launch& launch, size_t bytes) {
    int8_t* values = launch.outputs[0].as<int8_t>();
    for (size_t i = 0; i < bytes; i += 2)
      values[i] = static_cast<int8_t>(std::max(values[i] - 1, -128));
  };
  EXPECT_THAT(findings(DataType::kInt8, 1, truncate), ElementsAre(HasSubstr("on average")));
}

TEST(Checker, NoticesDependenceOnTheThreadsOrOnScratch) {
  const Fault by_thread_count = [](const backend::Launch& launch, size_t) {
    *launch.outputs[0].as<uint8_t>() ^= launch.threads.size() == 3;
  };
  const Fault by_scratch = [](const backend::Launch& launch, size_t) {
    *launch.outputs[0].as<uint8_t>() ^= *launch.shared_scratch.as<uint8_t>() >> 7;
  };
  EXPECT_THAT(findings(DataType::kFloat32, 1, by_thread_count),
              ElementsAre(HasSubstr("group of 3")));
  EXPECT_THAT(findings(DataType::kFloat32, 1, by_scratch), ElementsAre(HasSubstr("bits differ")));
}

TEST(Checker, NoticesStrayWrites) {
  const Fault into_input = [](const backend::Launch& launch, size_t) {
    ++*launch.inputs[0].as<uint8_t>();
  };
  const Fault past_scratch = [](const backend::Launch& launch, size_t) {
    launch.shared_scratch.as<uint8_t>()[4] = 0;
  };
  EXPECT_THAT(findings(DataType::kFloat32, 1, into_input), ElementsAre(HasSubstr("changed input")));
  EXPECT_THAT(findings(DataType::kFloat32, 1, past_scratch),
              ElementsAre(HasSubstr("wrote beside")));
}

TEST(Checker, NoticesAHiddenOutput) {
  EXPECT_THAT(findings(DataType::kFloat32, 2, no_fault), IsEmpty());
  EXPECT_THAT(findings(DataType::kFloat32, 2, no_fault, true),
              ElementsAre(HasSubstr("read outside")));
}

}  // namespace
}  // namespace triga::testing
