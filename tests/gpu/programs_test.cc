#include "backend/gpu/programs.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "base/file.h"
#include "gpu/fake_driver.h"
#include "support/temporary_folder.h"

namespace triga::testing {
namespace {

using ::testing::HasSubstr;

class ProgramCache : public ::testing::Test {
 protected:
  /// Asks for one program, as a new process would.
  std::string get(const gpu::Program& program = {"copy", 64}) {
    return gpu::Programs(driver_, folder_).get(program).binary();
  }
  std::string stored_file() const { return std::filesystem::directory_iterator(folder_)->path(); }

  TemporaryFolder root_;
  std::string folder_ = root_.path() + "/programs";
  FakeDriver driver_;
};

TEST_F(ProgramCache, BuildsEachProgramOnce) {
  gpu::Programs programs(driver_, "");
  EXPECT_EQ(&programs.get({"copy", 64}), &programs.get({"copy", 64}));
  EXPECT_NE(&programs.get({"copy", 64}), &programs.get({"copy", 128}));
  EXPECT_EQ(driver_.builds, 2);
}

TEST_F(ProgramCache, ServesTheNextProcess) {
  const std::string built = get();
  EXPECT_EQ(get(), built);
  EXPECT_EQ(driver_.builds, 1);
}

TEST_F(ProgramCache, IsKeyedByDeviceAndSource) {
  get({"depthwise", 64, {{"SIZE", 3}}});
  get({"depthwise", 64, {{"SIZE", 5}}});
  driver_.device.hardware = "fake GPU, a later driver";
  get({"depthwise", 64, {{"SIZE", 5}}});
  driver_.device.compiler = "OpenCL 2.1 v1.r32p1";
  get({"depthwise", 64, {{"SIZE", 5}}});
  EXPECT_EQ(driver_.builds, 4);
  EXPECT_EQ(driver_.loads, 0);
}

TEST_F(ProgramCache, ACopyIsReadAndNeverWritten) {
  get();
  std::filesystem::copy(folder_, root_.path() + "/copy");
  folder_ = root_.path() + "/copy";
  const auto long_ago = std::filesystem::last_write_time(folder_) - std::chrono::hours(1);
  for (const std::string& path : {stored_file(), folder_})
    std::filesystem::last_write_time(path, long_ago);
  get();
  EXPECT_EQ(driver_.builds, 1);
  EXPECT_EQ(std::filesystem::last_write_time(folder_), long_ago);
  EXPECT_EQ(std::filesystem::last_write_time(stored_file()), long_ago);
}

TEST_F(ProgramCache, DamageNeverReachesTheDriver) {
  get();
  const std::string whole = read_text(stored_file());
  for (const std::string& damaged : {std::string(), whole.substr(0, 20),
                                     whole.substr(0, whole.size() - 1), whole + "x", "x" + whole}) {
    write_file(stored_file(), damaged);
    EXPECT_EQ(get(), "binary of\ncopy");
    EXPECT_EQ(read_text(stored_file()), whole);
  }
  EXPECT_EQ(driver_.loads, 0);
}

TEST_F(ProgramCache, BuildsWhatTheDriverWillNotLoad) {
  get();
  driver_.refuses_binaries = true;
  get();
  EXPECT_EQ(driver_.builds, 2);
}

TEST_F(ProgramCache, AFolderThatCannotBeMadeFailsNothing) {
  write_file(folder_, "a file in the way");
  EXPECT_EQ(get(), "binary of\ncopy");
}

TEST_F(ProgramCache, AFailedBuildIsNotTriedAgainAndCostsNoOtherKernel) {
  driver_.broken_kernel = "pool";
  gpu::Programs programs(driver_, folder_);
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(error_of([&] {
                  programs.get({"pool", 64});
                }),
                HasSubstr("cannot build the kernel pool: the compiler crashed"));
  }
  EXPECT_EQ(driver_.builds, 1);
  EXPECT_EQ(programs.get({"copy", 64}).binary(), "binary of\ncopy");
}

}  // namespace
}  // namespace triga::testing
