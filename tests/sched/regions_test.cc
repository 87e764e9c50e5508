#include "sched/regions.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace triga::sched {
namespace {

constexpr int kNodes = 9;
constexpr int kIndices[kNodes] = {0, 1, 2, 3, 4, 5, 6, 7, 8};

/// Nothing costs but a launch.
RegionProblem random_problem(std::mt19937& random) {
  RegionProblem problem{kNodes, {{0}, {1}}};
  for (const int& node : kIndices) {
    for (const int owner : {0, 1}) {
      problem.tiles.push_back({{&node, 1}});
      problem.tile_owners.push_back(owner);
    }
    RegionProblem::Value& value = problem.values.emplace_back(RegionProblem::Value{node});
    for (int reader = node + 1; reader < kNodes; ++reader) {
      if (random() % 4 == 0) value.readers.push_back(reader);
    }
  }
  return problem;
}

/// Tries every order of single nodes and of sets of the accelerator's.
int fewest_launches(const RegionProblem& problem, unsigned accelerated) {
  const auto is_closed = [&](unsigned done) {
    return std::all_of(problem.values.begin(), problem.values.end(),
                       [&](const RegionProblem::Value& value) {
                         return (done >> value.writer & 1) != 0 ||
                                std::none_of(value.readers.begin(), value.readers.end(),
                                             [&](int reader) { return done >> reader & 1; });
                       });
  };
  std::vector<int> fewest(1 << kNodes, kNodes);
  fewest[0] = 0;
  for (unsigned done = 1; done < fewest.size(); ++done) {
    if (!is_closed(done)) continue;
    for (unsigned last = done; last > 0; last = (last - 1) & done) {
      const bool is_region = (last & ~accelerated) == 0;
      if (is_region || (last & accelerated) == 0)
        fewest[done] = std::min(fewest[done], fewest[done ^ last] + is_region);
    }
  }
  return fewest.back();
}

TEST(GroupRegions, MakesTheFewestThereCanBe) {
  std::mt19937 random;
  for (int trial = 0; trial < 60; ++trial) {
    const RegionProblem problem = random_problem(random);
    const unsigned accelerated = random() % (1 << kNodes);
    std::vector<int> owners;
    for (const int node : kIndices) owners.push_back(static_cast<int>(accelerated >> node & 1));
    const Borders borders = group_regions(problem, owners);
    EXPECT_EQ(borders.regions.size(), fewest_launches(problem, accelerated)) << trial;
    EXPECT_EQ(borders.cost, borders.regions.size());
  }
}

TEST(DrawBorders, GivesABranchToASlowerOwnerThatWorksMeanwhile) {
  RegionProblem problem{2, {{0, 0}, {1, 0}}};
  for (const int& node : std::span(kIndices, 2)) {
    problem.tiles.insert(problem.tiles.end(), {{{&node, 1}, 10}, {{&node, 1}, 12}});
    problem.tile_owners.insert(problem.tile_owners.end(), {0, 1});
  }
  EXPECT_EQ(draw_borders(problem, 10'000).cost, 20);
  problem.owners[1].lane = 1;
  EXPECT_EQ(draw_borders(problem, 10'000).cost, 13);
}

}  // namespace
}  // namespace triga::sched
