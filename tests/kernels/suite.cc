#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <map>

#include "ir/work.h"
#include "kernels/expected_algorithms.h"
#include "kernels/families.h"
#include "kernels/subjects.h"
#include "triga/error.h"

// Every offer of every backend and instruction set, against the reference:
//
//     kernels_test --gtest_filter='cpu_avx2.depthwise_*' --gtest_random_seed=7
namespace triga::testing {
namespace {

struct Family {
  const char* name;
  void (*add_cases)(Cases&);
  bool is_only_float = false;
};

constexpr Family kFamilies[] = {
    {"convolution", convolution_cases},
    {"depthwise", depthwise_cases},
    {"transpose_conv", transpose_conv_cases},
    {"product", product_cases},
    {"pool", pool_cases},
    {"resize", resize_cases},
    {"elementwise", elementwise_cases},
    {"reduction", reduction_cases},
    {"movement", movement_cases},
    {"edge", edge_cases},
    {"audio", audio_cases},
    {"block", block_cases},
    {"transformer", transformer_cases},
    {"chain", chain_cases},
    {"narrow", narrow_cases, true},
};

constexpr size_t kMostFailuresShown = 5;

/// Built once for all subjects.
const Cases& cases_of(const Family& family, DataType type) {
  static std::map<std::pair<const Family*, DataType>, Cases> built;
  const auto [at, is_new] =
      built.try_emplace({&family, type}, type, ::testing::GTEST_FLAG(random_seed));
  if (is_new) family.add_cases(at->second);
  return at->second;
}

/// Under a simulator, TRIGA_SUITE_MOST_WORK keeps to the cases with at most that many
/// multiply-accumulates and elements.
bool is_too_large(const Case& checked) {
  const char* limit = std::getenv("TRIGA_SUITE_MOST_WORK");
  if (limit == nullptr) return false;
  double total = 0;
  for (const ir::Op& op : checked.graph.ops) {
    const ir::Work work = ir::work_of(checked.graph, op);
    total += work.macs + work.elements;
  }
  return total > std::stod(limit);
}

/// A kernel that meets a guard page takes the process down, so its name is written first.
void name_the_culprit_on_a_fault() {
  static struct sigaction previous;
  struct sigaction action = {};
  action.sa_handler = [](int signal) {
    const std::string& culprit = Checker::current();
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, culprit.data(), culprit.size());
    sigaction(signal, &previous, nullptr);
  };
  sigaction(SIGSEGV, &action, &previous);
}

class FamilyTest : public ::testing::Test {
 public:
  FamilyTest(const Subject& subject, const Family& family, DataType type)
      : subject_(subject), family_(family), type_(type) {}

  void TestBody() override {
    static std::map<std::string, std::shared_ptr<const backend::Backend>> opened;
    std::shared_ptr<const backend::Backend>& backend = opened[subject_.name];
    try {
      if (!backend) backend = subject_.open();
    } catch (const Error& error) {
      if (subject_.optional) GTEST_SKIP() << error.what();
      throw;
    }
    const Cases& cases = cases_of(family_, type_);
    ASSERT_FALSE(cases.all().empty() && cases.errors().empty());
    std::vector<std::string> failures = cases.errors();
    Checker checker(*backend, subject_.duty, subject_.epsilon);
    bool is_whole = true;
    for (const Case& checked : cases.all()) {
      if (is_too_large(checked)) {
        is_whole = false;
        continue;
      }
      // A device's float16 overflows, as its page says.
      if (backend->device() != nullptr && checked.name.find("beyond float16") != std::string::npos)
        continue;
      for (std::string& failure : checker.check(checked)) failures.push_back(std::move(failure));
    }
    // Another seed, or a part of the cases, need not meet them all.
    if (is_whole && ::testing::GTEST_FLAG(random_seed) == 0) {
      const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
      for (const std::string& lost :
           algorithms_not_met(test.test_suite_name(), test.name(), checker.algorithms())) {
        ADD_FAILURE() << "no offer had '" << lost << "', which expected_algorithms.cc lists";
      }
    }
    for (size_t i = 0; i < std::min(failures.size(), kMostFailuresShown); ++i) {
      ADD_FAILURE() << failures[i] << "\n(failure " << i + 1 << " of " << failures.size() << ")";
    }
    std::cout << "  " << cases.all().size() << " cases; offers:";
    for (const auto& [name, count] : checker.algorithms()) std::cout << ' ' << name << '=' << count;
    std::cout << '\n';
  }

 private:
  const Subject& subject_;
  const Family& family_;
  DataType type_;
};

bool register_tests() {
  name_the_culprit_on_a_fault();
  static const std::vector<Subject> kSubjects = subjects();
  for (const Subject& subject : kSubjects) {
    for (const Family& family : kFamilies) {
      for (const DataType type :
           {DataType::kFloat32, DataType::kInt8, DataType::kUInt8, DataType::kInt16}) {
        if (family.is_only_float && type != DataType::kFloat32) continue;
        const std::string name = std::string(family.name) + '_' + std::string(name_of(type));
        ::testing::RegisterTest(subject.name.c_str(), name.c_str(), nullptr, nullptr, __FILE__,
                                __LINE__,
                                [&, type] { return new FamilyTest(subject, family, type); });
      }
    }
  }
  return true;
}

[[maybe_unused]] const bool kRegistered = register_tests();

}  // namespace
}  // namespace triga::testing
