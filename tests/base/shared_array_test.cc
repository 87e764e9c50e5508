#include "base/shared_array.h"

#include <gtest/gtest.h>

namespace triga {
namespace {

TEST(SharedArray, CopiesShareTheirElementsUntilOneGrows) {
  const SharedArray<int> whole{1, 2, 3};
  SharedArray<int> part = whole.first(2);
  EXPECT_EQ(part.data(), whole.data());
  EXPECT_NE(part, whole);
  part.push_back(7);
  EXPECT_EQ(part, (SharedArray<int>{1, 2, 7}));
  EXPECT_EQ(whole, (SharedArray<int>{1, 2, 3}));
}

}  // namespace
}  // namespace triga
