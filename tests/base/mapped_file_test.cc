#include "base/mapped_file.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/file.h"
#include "base/sanitizers.h"
#include "support/temporary_folder.h"
#include "triga/error.h"

namespace triga {
namespace {

class MappedFile : public ::testing::Test {
 protected:
  static constexpr size_t kSize = 4 << 20;

  MappedFile() {
    write_file(path_, std::string(kSize, 'a'));
    file_ = map_file(path_);
  }

  /// As `cp` does.
  void overwrite() const { std::ofstream(path_) << "short"; }

  static bool is_original(const Bytes& bytes) {
    return std::ranges::count(bytes.as<char>(), 'a') == bytes.size();
  }

  testing::TemporaryFolder folder_;
  std::string path_ = folder_.path() + "/file";
  Bytes file_;
};

TEST_F(MappedFile, KeepsWhatIsPinnedAndRefusesTheRestOnceOverwritten) {
  ASSERT_TRUE(is_mapped(file_));
  const Bytes pinned = pin_range(file_.slice(100'001, 200'000));
  copy_pinned_ranges(file_);
  release_pages(file_);
  overwrite();
  EXPECT_TRUE(is_original(pinned));
  EXPECT_TRUE(is_original(pin_range(file_.slice(100'001, 10))));
  EXPECT_THAT([&] { pin_range(file_.slice(kSize - 8, 8)); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr(path_ + " was overwritten")));
}

TEST_F(MappedFile, KeepsALargeRangeWhetherOrNotItHasALease) {
  for (const bool is_open_for_writing : {false, true}) {
    write_file(path_, std::string(kSize, 'a'));
    std::ofstream writer;
    if (is_open_for_writing) writer.open(path_, std::ios::app);
    const Bytes file = map_file(path_);
    const Bytes pinned = pin_range(file);
    copy_pinned_ranges(file);
    overwrite();
    EXPECT_TRUE(is_original(pinned));
  }
}

TEST_F(MappedFile, KeepsALargeRangeOfAFileThatIsTouchedFirst) {
  const Bytes pinned = pin_range(file_);
  copy_pinned_ranges(file_);
  std::filesystem::last_write_time(path_,
                                   std::filesystem::last_write_time(path_) + std::chrono::hours(1));
  overwrite();
  EXPECT_TRUE(is_original(pinned));
}

TEST_F(MappedFile, LetsAForkedChildKeepALargeRangeOfItsOwn) {
#if defined(TRIGA_UNDER_TSAN)
  GTEST_SKIP() << "ThreadSanitizer starts no thread after such a fork";
#endif
  const Bytes pinned = pin_range(file_);
  copy_pinned_ranges(file_);
  const pid_t child = fork();
  if (child == 0) {
    copy_pinned_ranges(file_);
    overwrite();
    _exit(is_original(pinned) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(is_original(pinned));
}

TEST_F(MappedFile, FailsIfOverwrittenWhileItWasRead) {
  const Bytes pinned = pin_range(file_);
  overwrite();
  EXPECT_THROW(copy_pinned_ranges(file_), Error);
}

TEST_F(MappedFile, IsNotChangedByAFileThatTakesItsName) {
  write_file(path_, "short");
  EXPECT_TRUE(is_original(pin_range(file_)));
}

}  // namespace
}  // namespace triga
