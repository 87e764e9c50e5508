#include "base/core_classes.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <numeric>

#include "base/file.h"
#include "support/temporary_folder.h"

namespace triga {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::FieldsAre;

class CoreClasses : public ::testing::Test {
 protected:
  void put(const std::string& name, const std::string& content) const {
    const std::filesystem::path path = root_.path() + "/sys/devices/" + name;
    std::filesystem::create_directories(path.parent_path());
    write_file(path, content + "\n");
  }

  void put_capacities(const std::vector<int>& capacities) const {
    for (size_t cpu = 0; cpu < capacities.size(); ++cpu)
      put("system/cpu/cpu" + std::to_string(cpu) + "/cpu_capacity",
          std::to_string(capacities[cpu]));
  }

  std::vector<CoreClass> of_first(int count) const {
    std::vector<int> cpus(count);
    std::iota(cpus.begin(), cpus.end(), 0);
    return core_classes(cpus, root_.path());
  }

  testing::TemporaryFolder root_;
};

TEST_F(CoreClasses, OfAnRk3588JoinItsTwoBigClusters) {
  put_capacities({414, 414, 414, 414, 1024, 1024, 1002, 1002});
  const std::vector<CoreClass> classes = of_first(8);
  EXPECT_THAT(classes, ElementsAre(FieldsAre(ElementsAre(4, 5, 6, 7), 1),
                                   FieldsAre(ElementsAre(0, 1, 2, 3), DoubleNear(0.4, 0.01))));
  EXPECT_EQ(&class_of_thread(classes, 3), classes.data());
  EXPECT_EQ(&class_of_thread(classes, 4), &classes[1]);
  EXPECT_EQ(&class_of_thread(classes, 9), &classes[1]);
  EXPECT_THAT(of_first(4), ElementsAre(FieldsAre(ElementsAre(0, 1, 2, 3), 1)));
}

TEST_F(CoreClasses, OfAnRk3399HaveTwoBigCores) {
  put_capacities({381, 381, 381, 381, 1024, 1024});
  EXPECT_THAT(of_first(6), ElementsAre(FieldsAre(ElementsAre(4, 5), 1),
                                       FieldsAre(ElementsAre(0, 1, 2, 3), DoubleNear(0.37, 0.01))));
}

TEST_F(CoreClasses, OfAHybridIntelComeFromItsListOfEfficiencyCores) {
  put_capacities(std::vector(8, 1024));
  EXPECT_EQ(of_first(8).size(), 1);
  put("cpu_atom/cpus", "4-6,7");
  EXPECT_THAT(of_first(8), ElementsAre(FieldsAre(ElementsAre(0, 1, 2, 3), 1),
                                       FieldsAre(ElementsAre(4, 5, 6, 7), 0.5)));
}

TEST_F(CoreClasses, AreOneWhereTheSystemSaysNothing) { EXPECT_EQ(of_first(3).size(), 1); }

}  // namespace
}  // namespace triga
