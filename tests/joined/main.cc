// With TRIGA_JOIN_TESTS, `joined_test FOLDER` stands for FOLDER_test, so that each folder's tests
// still have a process of their own.
#include <gtest/gtest.h>

#include <filesystem>
#include <iostream>
#include <string>

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  if (argc != 2) {
    std::cerr << "usage: joined_test FOLDER [GoogleTest's flags]\n";
    return 2;
  }
  std::string filter = GTEST_FLAG_GET(filter);
  if (filter.find('-') == std::string::npos) filter += '-';
  bool has_tests = false;
  const ::testing::UnitTest& all = *::testing::UnitTest::GetInstance();
  for (int i = 0; i < all.total_test_suite_count(); ++i) {
    const ::testing::TestSuite& suite = *all.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j) {
      const ::testing::TestInfo& test = *suite.GetTestInfo(j);
      if (std::filesystem::path(test.file()).parent_path().filename() == argv[1]) {
        has_tests = true;
      } else {
        filter += std::string(":") + suite.name() + '.' + test.name();
      }
    }
  }
  if (!has_tests) {
    std::cerr << "joined_test: no tests in the folder '" << argv[1] << "'\n";
    return 2;
  }
  GTEST_FLAG_SET(filter, filter);
  return RUN_ALL_TESTS();
}
